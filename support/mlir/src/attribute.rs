//! Builtin attributes. Each reader gives `None` for an attribute of another kind.

use mlir_sys::*;

use crate::{
    AffineMap, Context, Dense, Type,
    glue::{ffi, handle, str_from_raw, string_ref},
};

handle!(Attribute(MlirAttribute), mlirAttributePrint);

/// Making attributes.
impl<'c> Attribute<'c> {
    pub fn parse(context: Context<'c>, text: &str) -> Option<Self> {
        // The parser reads up to a null.
        let terminated = format!("{text}\0");
        ffi!(Self::try_from_raw(mlirAttributeParseGet(context.0, string_ref(&terminated[..text.len()]))))
    }

    pub fn unit(context: Context<'c>) -> Self {
        ffi!(Self::from_raw(mlirUnitAttrGet(context.0)))
    }

    pub fn bool(context: Context<'c>, value: bool) -> Self {
        ffi!(Self::from_raw(mlirBoolAttrGet(context.0, value.into())))
    }

    /// An integer or `index`, truncated to the width of `ty`.
    #[track_caller]
    pub fn int(ty: Type<'c>, value: i64) -> Self {
        assert!(ty.is_integer() || ty.is_index(), "{ty} is not an integer type");
        let value = if ty.is_bool() { value & 1 } else { value };
        ffi!(Self::from_raw(mlirIntegerAttrGet(ty.0, value)))
    }

    pub fn i64(context: Context<'c>, value: i64) -> Self {
        Self::int(Type::integer(context, 64), value)
    }

    /// A float, rounded to the nearest of type `ty`.
    #[track_caller]
    pub fn float(ty: Type<'c>, value: f64) -> Self {
        assert!(ty.is_float(), "{ty} is not a float type");
        ffi!(Self::from_raw(mlirFloatAttrDoubleGet(ty.context().0, ty.0, value)))
    }

    /// The integer or float of type `ty` that has exactly these low bits.
    pub fn from_bits(ty: Type<'c>, bits: u64) -> Self {
        let bytes = &bits.to_le_bytes()[..ty.byte_width().expect("the type is a scalar")];
        Dense::new(Type::tensor(&[], ty), bytes).splat_value().expect("one element is a splat")
    }

    pub fn string(context: Context<'c>, value: &str) -> Self {
        ffi!(Self::from_raw(mlirStringAttrGet(context.0, string_ref(value))))
    }

    /// A reference to a symbol: `@name`.
    pub fn symbol(context: Context<'c>, name: &str) -> Self {
        ffi!(Self::from_raw(mlirFlatSymbolRefAttrGet(context.0, string_ref(name))))
    }

    pub fn of_type(ty: Type<'c>) -> Self {
        ffi!(Self::from_raw(mlirTypeAttrGet(ty.0)))
    }

    /// `array<i64: ...>`.
    pub fn i64_array(context: Context<'c>, values: &[i64]) -> Self {
        ffi!(Self::from_raw(mlirDenseI64ArrayGet(context.0, values.len() as isize, values.as_ptr())))
    }

    /// `array<i32: ...>`.
    pub fn i32_array(context: Context<'c>, values: &[i32]) -> Self {
        ffi!(Self::from_raw(mlirDenseI32ArrayGet(context.0, values.len() as isize, values.as_ptr())))
    }

    pub fn array(context: Context<'c>, elements: &[Self]) -> Self {
        ffi!(Self::from_raw(mlirArrayAttrGet(context.0, elements.len() as isize, elements.as_ptr().cast())))
    }

    pub fn dictionary(context: Context<'c>, entries: &[(&str, Self)]) -> Self {
        let named =
            |(name, value): &(&str, Self)| MlirNamedAttribute { name: context.identifier(name), attribute: value.0 };
        let entries: Vec<_> = entries.iter().map(named).collect();
        ffi!(Self::from_raw(mlirDictionaryAttrGet(context.0, entries.len() as isize, entries.as_ptr())))
    }

    /// # Safety
    /// `named` must belong to a context that outlives `'c`.
    pub(crate) unsafe fn from_named(named: MlirNamedAttribute) -> (&'c str, Self) {
        // SAFETY: the context owns both the name and the attribute.
        unsafe { (str_from_raw(mlirIdentifierStr(named.name)), Self::from_raw(named.attribute)) }
    }
}

/// Reading attributes.
impl<'c> Attribute<'c> {
    pub fn context(self) -> Context<'c> {
        ffi!(Context::from_raw(mlirAttributeGetContext(self.0)))
    }

    /// The type of an integer, a float or dense elements.
    pub fn ty(self) -> Option<Type<'c>> {
        let typed =
            ffi!(mlirAttributeIsAInteger(self.0) || mlirAttributeIsAFloat(self.0) || mlirAttributeIsAElements(self.0));
        typed.then(|| ffi!(Type::from_raw(mlirAttributeGetType(self.0))))
    }

    pub fn as_bool(self) -> Option<bool> {
        ffi!(mlirAttributeIsABool(self.0).then(|| mlirBoolAttrGetValue(self.0)))
    }

    /// An integer of at most 64 bits: zero-extended if it is unsigned or `i1`, and sign-extended otherwise.
    pub fn as_int(self) -> Option<i64> {
        let ty = self.ty().filter(|ty| ffi!(mlirAttributeIsAInteger(self.0)) && ty.bit_width() <= Some(64))?;
        Some(if ty.is_unsigned() || ty.is_bool() {
            ffi!(mlirIntegerAttrGetValueUInt(self.0)) as i64
        } else {
            ffi!(mlirIntegerAttrGetValueSInt(self.0))
        })
    }

    pub fn as_float(self) -> Option<f64> {
        ffi!(mlirAttributeIsAFloat(self.0).then(|| mlirFloatAttrGetValueDouble(self.0)))
    }

    /// The exact bits of an integer or a float, zero-extended.
    pub fn as_bits(self) -> Option<u64> {
        let ty = self.ty().filter(|ty| ty.bit_width().is_some_and(|width| width <= 64))?;
        let bytes = Dense::splat(Type::tensor(&[], ty), self).bytes();
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn as_str(self) -> Option<&'c str> {
        ffi!(mlirAttributeIsAString(self.0).then(|| str_from_raw(mlirStringAttrGetValue(self.0))))
    }

    /// The name in `@name`.
    pub fn as_symbol(self) -> Option<&'c str> {
        ffi!(mlirAttributeIsAFlatSymbolRef(self.0).then(|| str_from_raw(mlirFlatSymbolRefAttrGetValue(self.0))))
    }

    pub fn as_type(self) -> Option<Type<'c>> {
        ffi!(mlirAttributeIsAType(self.0).then(|| Type::from_raw(mlirTypeAttrGetValue(self.0))))
    }

    pub fn as_affine_map(self) -> Option<AffineMap<'c>> {
        ffi!(mlirAttributeIsAAffineMap(self.0).then(|| AffineMap::from_raw(mlirAffineMapAttrGetValue(self.0))))
    }

    pub fn as_dense(self) -> Option<Dense<'c>> {
        Dense::cast(self)
    }

    pub fn is_sparse(self) -> bool {
        ffi!(mlirAttributeIsASparseElements(self.0))
    }

    /// The indices and the values of a `sparse<...>` of integers or floats.
    pub fn as_sparse(self) -> Option<(Dense<'c>, Dense<'c>)> {
        if !self.is_sparse() {
            return None;
        }
        let indices = ffi!(Self::from_raw(mlirSparseElementsAttrGetIndices(self.0)));
        indices.as_dense().zip(ffi!(Self::from_raw(mlirSparseElementsAttrGetValues(self.0))).as_dense())
    }

    pub fn as_array(self) -> Option<Vec<Self>> {
        let element = |index| ffi!(Self::from_raw(mlirArrayAttrGetElement(self.0, index)));
        ffi!(mlirAttributeIsAArray(self.0).then(|| (0..mlirArrayAttrGetNumElements(self.0)).map(element).collect()))
    }

    /// The integers of `array<i64: ...>`, `array<i32: ...>`, `[...]` or `dense<...>`.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        let indices = || 0..ffi!(mlirDenseArrayGetNumElements(self.0));
        if ffi!(mlirAttributeIsADenseI64Array(self.0)) {
            Some(indices().map(|index| ffi!(mlirDenseI64ArrayGetElement(self.0, index))).collect())
        } else if ffi!(mlirAttributeIsADenseI32Array(self.0)) {
            Some(indices().map(|index| ffi!(mlirDenseI32ArrayGetElement(self.0, index)).into()).collect())
        } else if let Some(dense) = self.as_dense() {
            dense.ints()
        } else {
            self.as_array()?.into_iter().map(Self::as_int).collect()
        }
    }

    /// As [`Self::as_ints`], if none is negative.
    pub fn as_positions(self) -> Option<Vec<usize>> {
        self.as_ints()?.into_iter().map(|position| position.try_into().ok()).collect()
    }

    /// The elements of `array<i1: ...>`.
    pub fn as_bools(self) -> Option<Vec<bool>> {
        let element = |index| ffi!(mlirDenseBoolArrayGetElement(self.0, index));
        ffi!(
            mlirAttributeIsADenseBoolArray(self.0)
                .then(|| (0..mlirDenseArrayGetNumElements(self.0)).map(element).collect())
        )
    }

    pub fn as_dictionary(self) -> Option<Vec<(&'c str, Self)>> {
        let entry = |index| ffi!(Self::from_named(mlirDictionaryAttrGetElement(self.0, index)));
        ffi!(
            mlirAttributeIsADictionary(self.0)
                .then(|| (0..mlirDictionaryAttrGetNumElements(self.0)).map(entry).collect())
        )
    }

    /// The entry `name` of a dictionary.
    pub fn get(self, name: &str) -> Option<Self> {
        let entry = || ffi!(Self::try_from_raw(mlirDictionaryAttrGetElementByName(self.0, string_ref(name))));
        ffi!(mlirAttributeIsADictionary(self.0)).then(entry)?
    }
}
