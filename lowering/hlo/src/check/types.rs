//! The types that Floe compiles.

use floe_hlo::{is_complex, part_of};
use floe_mlir::{Error, FloatKind, Result, Signedness, Type, TypeKind};

use crate::flatten_tuples::leaves;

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
            "convert to i1, an integer of 4, 8, 16, 32 or 64 bits, f8E4M3, f8E4M3FN, f8E5M2, f16, bf16, f32, f64 or \
             complex<f32>",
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
        TypeKind::Float(kind) => !matches!(kind, FloatKind::F8E3M4 | FloatKind::TF32),
        _ => is_complex(element) && part_of(element).kind() == TypeKind::Float(FloatKind::F32),
    }
}
