//! Safetensors, `.npz` and `.npy`. A tensor that is read has the bytes that its type says, and survives every format.

#![no_main]

use floe_isa::ElementType;
use floe_tensors::{Format, Stored, TensorType, bind, read};

const MOST_BYTES: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    for tensor in read(file, MOST_BYTES).unwrap_or_default() {
        tensor.to_string();
        let Some(ty) = type_of(&tensor) else { continue };
        assert_eq!(tensor.data.len() as u64, ty.bytes());
        for format in [Format::Safetensors, Format::Npz, Format::Npy] {
            let mut written = Vec::new();
            if format.write(&[(&floe_tensors::Port { name: "x".into(), ty: ty.clone() }, &tensor.data)], &mut written).is_ok() {
                let again = &read(&written, u64::MAX).unwrap()[0];
                assert!(again.holds(&ty) && again.data == tensor.data, "{tensor} comes back as {again}");
            }
        }
        _ = bind(vec![tensor], &floe_tensors::Port::numbered(&[ty], floe_tensors::input_name));
    }
});

fn type_of(tensor: &Stored) -> Option<TensorType> {
    let real = |element| TensorType::new(element, tensor.shape.clone(), false);
    let complex = |element| TensorType::new(element, [&tensor.shape[..], &[2]].concat(), true);
    ElementType::all().flat_map(|element| [real(element), complex(element)]).find(|ty| tensor.holds(ty))
}
