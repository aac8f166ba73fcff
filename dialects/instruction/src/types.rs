//! Element types as MLIR types. As in StableHLO, a signless integer is signed.

use floe_isa::{DType, ElementType};
use floe_mlir::{Context, FloatKind, Signedness, Type, TypeKind};

const fn signed(width: u32) -> TypeKind {
    TypeKind::Integer { width, signedness: Signedness::Signless }
}

const fn unsigned(width: u32) -> TypeKind {
    TypeKind::Integer { width, signedness: Signedness::Unsigned }
}

/// The commonest come first.
const KINDS: [(ElementType, TypeKind); 17] = [
    (ElementType::Native(DType::F32), TypeKind::Float(FloatKind::F32)),
    (ElementType::Native(DType::BF16), TypeKind::Float(FloatKind::BF16)),
    (ElementType::Native(DType::F16), TypeKind::Float(FloatKind::F16)),
    (ElementType::Native(DType::TF32), TypeKind::Float(FloatKind::TF32)),
    (ElementType::Native(DType::F8E4M3), TypeKind::Float(FloatKind::F8E4M3)),
    (ElementType::Native(DType::F8E5M2), TypeKind::Float(FloatKind::F8E5M2)),
    (ElementType::Native(DType::I32), signed(32)),
    (ElementType::Native(DType::U32), unsigned(32)),
    (ElementType::Native(DType::I16), signed(16)),
    (ElementType::Native(DType::U16), unsigned(16)),
    (ElementType::Native(DType::I8), signed(8)),
    (ElementType::Native(DType::U8), unsigned(8)),
    (ElementType::Bool, signed(1)),
    (ElementType::I64, signed(64)),
    (ElementType::U64, unsigned(64)),
    (ElementType::F64, TypeKind::Float(FloatKind::F64)),
    (ElementType::F8E4M3FN, TypeKind::Float(FloatKind::F8E4M3FN)),
];

pub fn element_of(ty: Type<'_>) -> Option<ElementType> {
    let kind = ty.kind();
    KINDS.iter().find(|(_, known)| *known == kind).map(|&(element, _)| element)
}

/// The type, if the engines have it.
pub fn dtype_of(ty: Type<'_>) -> Option<DType> {
    if let ElementType::Native(dtype) = element_of(ty)? { Some(dtype) } else { None }
}

pub fn type_of(context: Context<'_>, element: ElementType) -> Type<'_> {
    match KINDS.iter().find(|(known, _)| *known == element).map(|&(_, kind)| kind) {
        Some(TypeKind::Float(kind)) => Type::float(context, kind),
        Some(TypeKind::Integer { width, signedness: Signedness::Unsigned }) => Type::unsigned(context, width),
        Some(TypeKind::Integer { width, .. }) => Type::integer(context, width),
        _ => unreachable!("every element type is listed"),
    }
}
