//! The formats are also tested against NumPy itself, in `test/e2e`.

use floe_isa::{DType, ElementType};
use floe_tensors::{Floats, Format, Spread, TensorType, bind, random, read, value};

const FORMATS: [Format; 3] = [Format::Safetensors, Format::Npz, Format::Npy];

fn of(element: impl Into<ElementType>, shape: &[u64]) -> TensorType {
    TensorType::new(element.into(), shape.to_vec(), false)
}

fn written(format: Format, ty: &TensorType, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    format.write(&[(ty, data)], &mut file).unwrap();
    file
}

#[test]
fn every_type_and_shape_survives_every_format() {
    for (format, element) in FORMATS.into_iter().flat_map(|format| ElementType::all().map(move |each| (format, each))) {
        for ty in [of(element, &[]), of(element, &[5]), of(element, &[2, 0]), of(element, &[2, 3, 4])] {
            let data = random(std::slice::from_ref(&ty), 1, Spread::default()).remove(0);
            let file = written(format, &ty, &data);
            let [stored] = &read(&file, 1 << 20).unwrap()[..] else { panic!("one tensor was written") };
            assert!(stored.holds(&ty) && *stored.data == data, "{ty} as {format:?}");
        }
    }
}

#[test]
fn a_cut_file_is_refused_and_an_altered_one_does_no_harm() {
    for format in FORMATS {
        let file = written(format, &of(DType::I16, &[2, 2]), &[7; 8]);
        for at in 0..file.len() {
            assert!(read(&file[..at], 1 << 20).is_err(), "{format:?} cut at {at}");
            for byte in [0, b'9', 0xff] {
                let mut altered = file.clone();
                altered[at] = byte;
                let tensors = read(&altered, 1 << 20).unwrap_or_default();
                assert!(tensors.iter().all(|tensor| tensor.data.len() == 8), "{format:?} altered at {at}");
            }
        }
    }
}

#[test]
fn an_archive_cannot_expand_past_the_limit() {
    let file = written(Format::Npz, &of(DType::U8, &[1 << 17]), &[0; 1 << 17]);
    assert_eq!(read(&file, 100).unwrap_err().to_string(), "the archive expands to more than the limit of 100 bytes");
}

#[test]
fn every_mismatch_is_reported() {
    let floats = written(Format::Npy, &of(DType::F32, &[2]), &[0; 8]);
    let named = written(Format::Safetensors, &of(DType::F32, &[2]), &[0; 8]);
    let given = [&floats, &floats, &named].into_iter().flat_map(|file| read(file, 100).unwrap()).collect();
    assert_eq!(
        bind(given, &[of(DType::BF16, &[2]), of(DType::F32, &[1, 2]), of(DType::I8, &[])]).unwrap_err(),
        [
            "the program has no input called `output0`",
            "`input0` is f32[2], but the program takes bf16[2]",
            "`input1` is f32[2], but the program takes f32[1, 2]",
            "`input2` is missing: the program takes i8[]",
        ]
    );
}

#[test]
fn any_nonzero_byte_is_true() {
    let ty = of(ElementType::Bool, &[3]);
    let file = written(Format::Npy, &ty, &[0, 1, 255]);
    assert_eq!(*bind(read(&file, 100).unwrap(), &[ty]).unwrap()[0], [0, 1, 1]);
}

#[test]
fn random_floats_have_the_variance_asked_for() {
    let ty = of(DType::F32, &[100, 200]);
    for (floats, variance) in [(Floats::StandardNormal, 1.0), (Floats::Scaled, 0.01)] {
        let data = random(std::slice::from_ref(&ty), 0, Spread { floats, ..Spread::default() }).remove(0);
        let measured = ty.elements(&data).map(|bytes| value(ty.element, bytes).powi(2)).sum::<f64>() / 20_000.0;
        assert!((measured / variance - 1.0).abs() < 0.05, "{measured} for {floats:?}");
    }
}

#[test]
fn e4m3fn_ends_at_448() {
    assert_eq!([0x77, 0x78, 0xfe].map(|byte| value(ElementType::F8E4M3FN, &[byte])), [240.0, 256.0, -448.0]);
    assert!(value(ElementType::F8E4M3FN, &[0x7f]).is_nan());
}
