//! The types that Floe compiles.

use floe_hlo::part_of;
use floe_mlir::{Error, FloatKind, Result, Signedness, Type, TypeKind};

use crate::{emulate_small_floats::small_float, flatten_tuples::leaves};

/// Far beyond any memory, and far below where index arithmetic overflows.
const MOST_ELEMENTS: i64 = 1 << 48;

/// `error` places a message that starts with a verb.
pub fn check_type(ty: Type<'_>, error: &dyn Fn(String) -> Error) -> Result<()> {
    leaves(ty).into_iter().try_for_each(|leaf| check_tensor(leaf, error))
}

fn check_tensor(ty: Type<'_>, error: &dyn Fn(String) -> Error) -> Result<()> {
    let element = ty.element();
    Err(if !ty.is_static() {
        error(format!("has a dynamic dimension: {ty}"))
            .note("tiles and addresses are fixed when the program is compiled")
            .help("export one program per size, and pad each input to the nearest")
    } else if !ty.is_tensor() || ty != Type::tensor(&ty.shape(), element) {
        error(format!("has a value that is not a plain tensor: {ty}"))
    } else if !is_supported(element) {
        error(format!("has elements of type {element}, which Floe does not support: {ty}")).help(
            "convert to i1, an integer of 4, 8, 16, 32 or 64 bits, a float of up to 64 bits other than tf32, \
             complex<f32> or complex<f64>",
        )
    } else if ty.shape().into_iter().map(|size| size.max(1)).fold(1, i64::saturating_mul) > MOST_ELEMENTS {
        error(format!("has a tensor of more than 2^48 elements: {ty}"))
    } else {
        return Ok(());
    })
}

fn is_supported(element: Type<'_>) -> bool {
    match element.kind() {
        TypeKind::Integer { width: 1, signedness } => signedness == Signedness::Signless,
        TypeKind::Integer { width: 4 | 8 | 16 | 32 | 64, signedness } => signedness != Signedness::Signed,
        TypeKind::Float(kind) => kind != FloatKind::TF32,
        TypeKind::Complex => matches!(part_of(element).kind(), TypeKind::Float(FloatKind::F32 | FloatKind::F64)),
        _ => small_float(element).is_some(),
    }
}
