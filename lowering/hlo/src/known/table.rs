//! The elements of small tensors that no input reaches, computed one by one.

use std::rc::Rc;

use floe_hlo::{is_complex, stablehlo::AnyOp};
use floe_mlir::{Dense, Op, Value};
use itertools::{Itertools, izip};

use super::{Affine, Known, Number, Pattern, affine::is_view, deep, number::evaluate};
use crate::regions::is_elementwise;

/// Broadcasts do not count. It is enough for the rows or the columns of any image.
const MOST_ELEMENTS: i64 = 1 << 16;

#[derive(Clone)]
pub struct Table {
    elements: Rc<[Number]>,
    /// Where in `elements` each position of the tensor is.
    pub places: Affine,
}

impl Table {
    /// For a constant of integers.
    pub fn of_constant(elements: Dense<'_>) -> Option<Self> {
        let ty = elements.ty();
        if ty.element_count() > MOST_ELEMENTS {
            return None;
        }
        let numbers = elements.ints()?.into_iter().map(|bits| Number::wrapped(bits.into(), ty.element()));
        Some(Self { elements: numbers.collect(), places: Affine::row_major(&ty.shape()) })
    }

    /// The tensor that is `element` at each position of `shape`, and repeats along its dimensions of size 1.
    fn tabulate(shape: &[i64], element: impl FnMut(Vec<i64>) -> Option<Number>) -> Option<Self> {
        if shape.iter().product::<i64>() > MOST_ELEMENTS {
            return None;
        }
        Some(Self { elements: positions(shape).map(element).collect::<Option<_>>()?, places: Affine::row_major(shape) })
    }

    pub fn at(&self, position: &[i64]) -> Number {
        self.elements[self.places.at(position) as usize]
    }

    /// The linear function that gives its elements in a tensor of `shape`, if one does.
    pub fn as_affine(&self, shape: &[i64]) -> Option<Affine> {
        let varying = varying_part(shape, [self]);
        let constant = self.at(&vec![0; shape.len()]).as_whole()?;
        let step = |dim: usize| Some(self.at(&Affine::index(&varying, dim).steps).as_whole()? - constant);
        let affine = Affine { constant, steps: (0..shape.len()).map(step).collect::<Option<_>>()? };
        positions(&varying)
            .all(|position| self.at(&position).as_whole() == Some(affine.at(&position)))
            .then_some(affine)
    }
}

/// `shape`, with the size 1 where all of `tables` only repeat.
fn varying_part<'t>(shape: &[i64], tables: impl IntoIterator<Item = &'t Table> + Clone) -> Vec<i64> {
    let varies = |dim: usize| tables.clone().into_iter().any(|it| it.places.steps.get(dim).is_some_and(|&by| by != 0));
    izip!(0.., shape).map(|(dim, &size)| if varies(dim) { size } else { 1 }).collect()
}

fn positions(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    shape.iter().map(|&size| 0..size).multi_cartesian_product()
}

impl<'c> Known<'c> {
    pub(super) fn table(&mut self, value: Value<'c>) -> Option<Table> {
        if let Some(known) = self.tables.get(&value) {
            return known.clone();
        }
        self.tables.insert(value, None);
        let found = deep(|| self.find_table(value));
        self.tables.insert(value, found.clone());
        found
    }

    fn find_table(&mut self, value: Value<'c>) -> Option<Table> {
        let shape = value.ty().shape();
        if shape.contains(&0) || is_complex(value.ty()) {
            return None;
        }
        if let Some(Pattern::Splat(number)) = self.pattern(value) {
            return Table::tabulate(&vec![1; shape.len()], |_| Some(number));
        }
        if let Ok(&only) = self.sources.get(value).iter().all_equal_value() {
            return self.table(only);
        }
        let op = value.defining_op()?;
        match AnyOp::cast(op)? {
            AnyOp::Constant(constant) => Table::of_constant(constant.value().as_dense()?),
            AnyOp::Iota(iota) => {
                let (dim, element) = (iota.iota_dimension() as usize, value.ty().element());
                let line = izip!(0.., &shape).map(|(other, &size)| if other == dim { size } else { 1 }).collect_vec();
                Table::tabulate(&line, |position| match position[dim] {
                    index if element.is_float() => Number::rounded(index as f64, element),
                    index => Some(Number::wrapped(index.into(), element)),
                })
            }
            _ if is_view(op) => self.viewed(op),
            _ if is_elementwise(op) => {
                let operands: Vec<Table> = op.operands().map(|operand| self.table(operand)).collect::<Option<_>>()?;
                Table::tabulate(&varying_part(&shape, &operands), |position| {
                    evaluate(op, &operands.iter().map(|operand| Some(operand.at(&position))).collect_vec())
                })
            }
            _ => None,
        }
    }

    pub(super) fn viewed(&mut self, view: Op<'c>) -> Option<Table> {
        let table = self.table(view.operand(0))?;
        if let Some(places) = table.places.through(view) {
            return Some(Table { places, ..table });
        }
        // Only a reshape can fail so, and it takes any dense tensor.
        let dense = Table::tabulate(&view.operand(0).ty().shape(), |position| Some(table.at(&position)))?;
        Some(Table { places: Affine::row_major(&view.result(0).ty().shape()), ..dense })
    }
}
