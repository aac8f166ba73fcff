//! Affine maps, as far as they are linear.

use mlir_sys::*;

use crate::{
    Attribute, Context,
    glue::{ffi, handle},
};

handle!(AffineMap(MlirAffineMap), mlirAffineMapPrint);

/// `constant + coefficients[0] * d0 + coefficients[1] * d1 + ...`, over a map's dimensions and then its symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub coefficients: Vec<i64>,
    pub constant: i64,
}

impl<'c> AffineMap<'c> {
    /// A map without symbols. Each result has at most `dimensions` coefficients.
    #[track_caller]
    pub fn new(context: Context<'c>, dimensions: usize, results: &[Linear]) -> Self {
        assert!(results.iter().all(|result| result.coefficients.len() <= dimensions), "too many coefficients");
        let constant = |value| ffi!(mlirAffineConstantExprGet(context.0, value));
        let term = |(dimension, factor)| {
            ffi!(mlirAffineMulExprGet(mlirAffineDimExprGet(context.0, dimension), constant(factor)))
        };
        let add = |sum, term| ffi!(mlirAffineAddExprGet(sum, term));
        let expression = |linear: &Linear| {
            add(
                (0..).zip(linear.coefficients.iter().copied()).map(term).fold(constant(0), add),
                constant(linear.constant),
            )
        };
        let mut results: Vec<_> = results.iter().map(expression).collect();
        let count = results.len() as isize;
        ffi!(Self::from_raw(mlirAffineMapGet(context.0, dimensions as isize, 0, count, results.as_mut_ptr())))
    }

    /// `() -> (value)`.
    pub fn constant(context: Context<'c>, value: i64) -> Self {
        ffi!(Self::from_raw(mlirAffineMapConstantGet(context.0, value)))
    }

    pub fn attribute(self) -> Attribute<'c> {
        ffi!(Attribute::from_raw(mlirAffineMapAttrGet(self.0)))
    }

    /// The number of dimensions and symbols.
    pub fn input_count(self) -> usize {
        ffi!(mlirAffineMapGetNumInputs(self.0)) as usize
    }

    pub fn result_count(self) -> usize {
        ffi!(mlirAffineMapGetNumResults(self.0)) as usize
    }

    /// The only result, if it is a constant.
    pub fn as_constant(self) -> Option<i64> {
        ffi!(mlirAffineMapIsSingleConstant(self.0).then(|| mlirAffineMapGetSingleConstantResult(self.0)))
    }

    /// The results, unless one divides, takes a remainder, multiplies two inputs or overflows.
    pub fn linear_results(self) -> Option<Vec<Linear>> {
        let read = |index| {
            let mut linear = Linear { coefficients: vec![0; self.input_count()], constant: 0 };
            self.accumulate(ffi!(mlirAffineMapGetResult(self.0, index)), 1, &mut linear).map(|()| linear)
        };
        (0..self.result_count() as isize).map(read).collect()
    }

    /// Adds `scale * expression` to `sum`.
    fn accumulate(self, expression: MlirAffineExpr, scale: i64, sum: &mut Linear) -> Option<()> {
        let constant = |of| ffi!(mlirAffineExprIsAConstant(of).then(|| mlirAffineConstantExprGetValue(of)));
        let sides = || ffi!((mlirAffineBinaryOpExprGetLHS(expression), mlirAffineBinaryOpExprGetRHS(expression)));
        if let Some(value) = constant(expression) {
            sum.constant = sum.constant.checked_add(value.checked_mul(scale)?)?;
        } else if let Some(input) = self.input_of(expression) {
            let coefficient = sum.coefficients.get_mut(input)?;
            *coefficient = coefficient.checked_add(scale)?;
        } else if ffi!(mlirAffineExprIsAAdd(expression)) {
            self.accumulate(sides().0, scale, sum)?;
            self.accumulate(sides().1, scale, sum)?;
        } else if ffi!(mlirAffineExprIsAMul(expression)) {
            // MLIR keeps a constant factor on the right.
            self.accumulate(sides().0, scale.checked_mul(constant(sides().1)?)?, sum)?;
        } else {
            return None;
        }
        Some(())
    }

    fn input_of(self, expression: MlirAffineExpr) -> Option<usize> {
        if ffi!(mlirAffineExprIsADim(expression)) {
            return Some(ffi!(mlirAffineDimExprGetPosition(expression)) as usize);
        }
        let position = || ffi!(mlirAffineMapGetNumDims(self.0) + mlirAffineSymbolExprGetPosition(expression)) as usize;
        ffi!(mlirAffineExprIsASymbol(expression)).then(position)
    }
}
