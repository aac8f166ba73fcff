//! Builtin types.

use mlir_sys::*;

use crate::{
    Attribute, Context,
    glue::{ffi, handle, string_ref},
};

handle!(Type(MlirType), mlirTypePrint);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Index,
    Integer {
        width: u32,
        signedness: Signedness,
    },
    Float(FloatKind),
    /// A tensor with a rank.
    Tensor,
    /// A memref with a rank.
    MemRef,
    Tuple,
    Function,
    Complex,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

/// The float formats that Floe knows. Any other is [`TypeKind::Other`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    F8E3M4,
    F8E4M3,
    F8E4M3FN,
    F8E5M2,
    BF16,
    F16,
    TF32,
    F32,
    F64,
}

type IsA = unsafe extern "C" fn(MlirType) -> bool;
type Get = unsafe extern "C" fn(MlirContext) -> MlirType;

const FLOATS: [(FloatKind, IsA, Get); 9] = [
    (FloatKind::F32, mlirTypeIsAF32, mlirF32TypeGet),
    (FloatKind::BF16, mlirTypeIsABF16, mlirBF16TypeGet),
    (FloatKind::F16, mlirTypeIsAF16, mlirF16TypeGet),
    (FloatKind::F64, mlirTypeIsAF64, mlirF64TypeGet),
    (FloatKind::TF32, mlirTypeIsATF32, mlirTF32TypeGet),
    (FloatKind::F8E3M4, mlirTypeIsAFloat8E3M4, mlirFloat8E3M4TypeGet),
    (FloatKind::F8E4M3, mlirTypeIsAFloat8E4M3, mlirFloat8E4M3TypeGet),
    (FloatKind::F8E4M3FN, mlirTypeIsAFloat8E4M3FN, mlirFloat8E4M3FNTypeGet),
    (FloatKind::F8E5M2, mlirTypeIsAFloat8E5M2, mlirFloat8E5M2TypeGet),
];

const OTHER_KINDS: [(TypeKind, IsA); 6] = [
    (TypeKind::Tensor, mlirTypeIsARankedTensor),
    (TypeKind::MemRef, mlirTypeIsAMemRef),
    (TypeKind::Index, mlirTypeIsAIndex),
    (TypeKind::Tuple, mlirTypeIsATuple),
    (TypeKind::Function, mlirTypeIsAFunction),
    (TypeKind::Complex, mlirTypeIsAComplex),
];

/// Making types.
impl<'c> Type<'c> {
    pub fn parse(context: Context<'c>, text: &str) -> Option<Self> {
        // The parser reads up to a null.
        let terminated = format!("{text}\0");
        ffi!(Self::try_from_raw(mlirTypeParseGet(context.0, string_ref(&terminated[..text.len()]))))
    }

    pub fn index(context: Context<'c>) -> Self {
        ffi!(Self::from_raw(mlirIndexTypeGet(context.0)))
    }

    /// A signless integer type.
    pub fn integer(context: Context<'c>, width: u32) -> Self {
        ffi!(Self::from_raw(mlirIntegerTypeGet(context.0, width)))
    }

    pub fn unsigned(context: Context<'c>, width: u32) -> Self {
        ffi!(Self::from_raw(mlirIntegerTypeUnsignedGet(context.0, width)))
    }

    pub fn float(context: Context<'c>, kind: FloatKind) -> Self {
        let (_, _, get) = FLOATS.iter().find(|(found, ..)| *found == kind).expect("every format is listed");
        ffi!(Self::from_raw(get(context.0)))
    }

    pub fn tensor(shape: &[i64], element: Self) -> Self {
        let rank = shape.len() as isize;
        ffi!(Self::from_raw(mlirRankedTensorTypeGet(rank, shape.as_ptr(), element.0, mlirAttributeGetNull())))
    }

    /// A row-major memref.
    pub fn memref(shape: &[i64], element: Self, space: Option<Attribute<'c>>) -> Self {
        let space = space.map_or(ffi!(mlirAttributeGetNull()), Attribute::raw);
        ffi!(Self::from_raw(mlirMemRefTypeContiguousGet(element.0, shape.len() as isize, shape.as_ptr(), space)))
    }

    pub fn tuple(context: Context<'c>, members: &[Self]) -> Self {
        ffi!(Self::from_raw(mlirTupleTypeGet(context.0, members.len() as isize, members.as_ptr().cast())))
    }

    pub fn function(context: Context<'c>, inputs: &[Self], results: &[Self]) -> Self {
        let (input_count, result_count) = (inputs.len() as isize, results.len() as isize);
        let (inputs, results) = (inputs.as_ptr().cast(), results.as_ptr().cast());
        ffi!(Self::from_raw(mlirFunctionTypeGet(context.0, input_count, inputs, result_count, results)))
    }
}

/// Reading types.
impl<'c> Type<'c> {
    pub fn context(self) -> Context<'c> {
        ffi!(Context::from_raw(mlirTypeGetContext(self.0)))
    }

    pub fn kind(self) -> TypeKind {
        if self.is_integer() {
            return TypeKind::Integer { width: ffi!(mlirIntegerTypeGetWidth(self.0)), signedness: self.signedness() };
        }
        let floats = FLOATS.into_iter().map(|(kind, is_a, _)| (TypeKind::Float(kind), is_a));
        OTHER_KINDS
            .into_iter()
            .chain(floats)
            .find(|(_, is_a)| ffi!(is_a(self.0)))
            .map_or(TypeKind::Other, |(kind, _)| kind)
    }

    pub fn is_index(self) -> bool {
        ffi!(mlirTypeIsAIndex(self.0))
    }

    /// Whether this is an integer type of any width and signedness. `index` is not.
    pub fn is_integer(self) -> bool {
        ffi!(mlirTypeIsAInteger(self.0))
    }

    pub fn is_bool(self) -> bool {
        self.is_integer() && self.bit_width() == Some(1)
    }

    pub fn is_unsigned(self) -> bool {
        self.signedness() == Signedness::Unsigned
    }

    pub fn is_float(self) -> bool {
        ffi!(mlirTypeIsAFloat(self.0))
    }

    /// Whether this is a tensor with a rank.
    pub fn is_tensor(self) -> bool {
        ffi!(mlirTypeIsARankedTensor(self.0))
    }

    /// Whether this is a memref with a rank.
    pub fn is_memref(self) -> bool {
        ffi!(mlirTypeIsAMemRef(self.0))
    }

    /// The width of an integer or a float, or 64 for `index`.
    pub fn bit_width(self) -> Option<u32> {
        if self.is_integer() {
            Some(ffi!(mlirIntegerTypeGetWidth(self.0)))
        } else if self.is_float() {
            Some(ffi!(mlirFloatTypeGetWidth(self.0)))
        } else {
            self.is_index().then_some(64)
        }
    }

    /// The bytes that a scalar takes in memory, where `i1` takes one.
    pub fn byte_width(self) -> Option<usize> {
        self.bit_width().map(|bits| bits.div_ceil(8) as usize)
    }

    /// An integer type without its signedness, as `arith` wants it. Any other type is unchanged.
    pub fn signless(self) -> Self {
        match self.kind() {
            TypeKind::Integer { width, .. } => Self::integer(self.context(), width),
            _ => self,
        }
    }

    /// The element type of a shaped type. Any other type is its own.
    pub fn element(self) -> Self {
        if self.is_shaped() { ffi!(Self::from_raw(mlirShapedTypeGetElementType(self.0))) } else { self }
    }

    /// The extents of a shaped type, where a dynamic one is negative. A type without a rank has none.
    pub fn shape(self) -> Vec<i64> {
        (0..self.rank() as isize).map(|axis| ffi!(mlirShapedTypeGetDimSize(self.0, axis))).collect()
    }

    pub fn rank(self) -> usize {
        let ranked = self.is_shaped() && ffi!(mlirShapedTypeHasRank(self.0));
        if ranked { ffi!(mlirShapedTypeGetRank(self.0)) as usize } else { 0 }
    }

    /// False only for a shaped type with a dynamic extent or no rank.
    pub fn is_static(self) -> bool {
        !self.is_shaped() || ffi!(mlirShapedTypeHasStaticShape(self.0))
    }

    /// The product of the extents, which must be static. It saturates.
    pub fn element_count(self) -> i64 {
        self.shape().into_iter().fold(1, i64::saturating_mul)
    }

    pub fn memory_space(self) -> Option<Attribute<'c>> {
        if self.is_memref() { ffi!(Attribute::try_from_raw(mlirMemRefTypeGetMemorySpace(self.0))) } else { None }
    }

    pub fn as_tuple(self) -> Option<Vec<Self>> {
        ffi!(mlirTypeIsATuple(self.0)).then(|| self.list(mlirTupleTypeGetNumTypes, mlirTupleTypeGetType))
    }

    /// The inputs and the results of a function type.
    pub fn as_function(self) -> Option<(Vec<Self>, Vec<Self>)> {
        ffi!(mlirTypeIsAFunction(self.0)).then(|| {
            let inputs = self.list(mlirFunctionTypeGetNumInputs, mlirFunctionTypeGetInput);
            (inputs, self.list(mlirFunctionTypeGetNumResults, mlirFunctionTypeGetResult))
        })
    }

    fn is_shaped(self) -> bool {
        ffi!(mlirTypeIsAShaped(self.0))
    }

    fn signedness(self) -> Signedness {
        if self.is_integer() && ffi!(mlirIntegerTypeIsUnsigned(self.0)) {
            Signedness::Unsigned
        } else if self.is_integer() && ffi!(mlirIntegerTypeIsSigned(self.0)) {
            Signedness::Signed
        } else {
            Signedness::Signless
        }
    }

    fn list(
        self,
        count: unsafe extern "C" fn(MlirType) -> isize,
        get: unsafe extern "C" fn(MlirType, isize) -> MlirType,
    ) -> Vec<Self> {
        (0..ffi!(count(self.0))).map(|index| ffi!(Self::from_raw(get(self.0, index)))).collect()
    }
}
