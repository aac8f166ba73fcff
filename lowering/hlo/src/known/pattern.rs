//! How a tensor's elements follow from their positions.
//!
//! A comparison of linear functions cuts a tensor in two. Elementwise ops on such masks are understood by trying them on
//! each side of each cut, so it does not matter how a library has spelled its mask.

use floe_hlo::{
    Direction, is_complex,
    stablehlo::{AnyOp, ReduceWindowOp},
};
use floe_mlir::{Attribute, Dense, Op, Type, Value};
use itertools::Itertools;

use super::{Affine, Known, Number, Range, affine::is_view, deep, number::evaluate, table::Table};
use crate::{
    known::mantissa_bits,
    regions::{is_elementwise, sole_op},
    to_penguin::as_scan,
};

/// An op is tried on 2 to this many cells. A causal window on padded rows has three cuts.
const MOST_CUTS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Splat(Number),
    /// Whole numbers that fit 32 bits, and that the element type holds exactly.
    Affine(Affine),
    Mask(Mask),
}

/// A tensor that is one constant outside a region.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    /// The region is where none of these is negative. Each is negative somewhere.
    pub cuts: Vec<Affine>,
    pub inside: Option<Number>,
    pub outside: Number,
}

impl Mask {
    /// The same tensor as a mask whose value outside passes `test`, if it can be written so.
    pub fn with_outside(&self, test: impl Fn(Number) -> bool) -> Option<Self> {
        match (&self.cuts[..], self.inside) {
            _ if test(self.outside) => Some(self.clone()),
            ([cut], Some(inside)) if test(inside) => {
                Some(Self { cuts: vec![cut.complement()], inside: Some(self.outside), outside: inside })
            }
            _ => None,
        }
    }

    /// Drops the cuts that miss a tensor of `shape`.
    fn within(mut self, shape: &[i64]) -> Option<Pattern> {
        if self.cuts.iter().any(|cut| cut.bounds(shape).1 < 0) {
            return Some(Pattern::Splat(self.outside));
        }
        self.cuts.retain(|cut| cut.bounds(shape).0 < 0);
        let fits = |cut: &Affine| Range::of_bounds(cut.bounds(shape)).is_inside(Range::I32);
        match &self.cuts[..] {
            [] => self.inside.map(Pattern::Splat),
            cuts if cuts.iter().all(fits) => Some(Pattern::Mask(self)),
            _ => None,
        }
    }
}

impl Pattern {
    /// `affine` as a tensor of the type `ty`, if that holds it.
    fn linear(affine: Affine, ty: Type<'_>) -> Option<Self> {
        let (element, range) = (ty.element(), Range::of_bounds(affine.bounds(&ty.shape())));
        let exact = if element.is_float() {
            let limit = 2 << mantissa_bits(element);
            Range { low: -limit, high: limit }
        } else {
            Range::of_type(element)
        };
        if element.is_bool() || !range.is_inside(exact) || !range.is_inside(Range::I32) {
            return None;
        }
        // A float that is 0 may have either sign, which only a comparison or a conversion can ignore.
        if range.low == range.high && element.is_integer() {
            return Some(Self::Splat(Number::Int(range.low)));
        }
        Some(Self::Affine(affine))
    }

    fn as_affine(&self, rank: usize) -> Option<Affine> {
        match self {
            Self::Splat(number) => Some(Affine::constant(number.as_whole()?, rank)),
            Self::Affine(affine) => Some(affine.clone()),
            Self::Mask(_) => None,
        }
    }

    fn through(self, view: Op<'_>) -> Option<Self> {
        let ty = view.result(0).ty();
        match self {
            Self::Splat(_) => Some(self),
            Self::Affine(affine) => Self::linear(affine.through(view)?, ty),
            Self::Mask(mask) => {
                let cuts = mask.cuts.iter().map(|cut| cut.through(view)).collect::<Option<_>>()?;
                Mask { cuts, ..mask }.within(&ty.shape())
            }
        }
    }
}

impl<'c> Known<'c> {
    pub fn pattern(&mut self, value: Value<'c>) -> Option<Pattern> {
        if let Some(known) = self.patterns.get(&value) {
            return known.clone();
        }
        // A value that depends on itself, through a loop or a call, meets this.
        self.patterns.insert(value, None);
        let found = deep(|| self.find_pattern(value));
        self.patterns.insert(value, found.clone());
        found
    }

    /// The value of every element, if they are all the same.
    pub fn splat(&mut self, value: Value<'c>) -> Option<Number> {
        if let Pattern::Splat(number) = self.pattern(value)? { Some(number) } else { None }
    }

    pub fn mask(&mut self, value: Value<'c>) -> Option<Mask> {
        if let Pattern::Mask(mask) = self.pattern(value)? { Some(mask) } else { None }
    }

    fn find_pattern(&mut self, value: Value<'c>) -> Option<Pattern> {
        let ty = value.ty();
        if ty.element_count() == 0 || is_complex(ty) {
            return None;
        }
        let sources = self.sources.get(value);
        if !sources.is_empty() {
            return sources.into_iter().map(|source| self.pattern(source)).all_equal_value().ok()?;
        }
        let op = value.defining_op()?;
        match AnyOp::cast(op)? {
            AnyOp::Constant(constant) => of_constant(constant.value().as_dense()?),
            AnyOp::Iota(iota) => Pattern::linear(Affine::index(&ty.shape(), iota.iota_dimension() as usize), ty),
            AnyOp::ReduceWindow(window) => self.running_count(window),
            AnyOp::Slice(_)
                if ty.element_count() == 1
                    && let Some(table) = self.viewed(op) =>
            {
                Some(Pattern::Splat(table.at(&vec![0; ty.rank()])))
            }
            _ if is_view(op) => self.pattern(op.operand(0))?.through(op),
            _ if is_elementwise(op) => {
                let operands = op.operands().map(|operand| self.pattern(operand)).collect_vec();
                by_cells(op, &operands).or_else(|| by_algebra(op, &operands))
            }
            _ => None,
        }
    }

    /// The cumulative sum of a constant, by which PyTorch's models number their tokens.
    fn running_count(&mut self, window: ReduceWindowOp<'c>) -> Option<Pattern> {
        let Some(AnyOp::Add(_)) = sole_op(window.body_block()) else { return None };
        let (dim, is_reversed) = as_scan(window)?;
        let step = self.splat(window.operand(0))?.as_whole()?;
        let ty = window.result(0).ty();
        let place = Affine::index(&ty.shape(), dim);
        let count = if is_reversed { place.scaled(-1).plus(ty.shape()[dim]) } else { place.plus(1) };
        Pattern::linear(count.scaled(step), ty)
    }
}

fn of_constant(elements: Dense<'_>) -> Option<Pattern> {
    if let Some(splat) = elements.splat_value() {
        return Number::of(splat).map(Pattern::Splat);
    }
    let ty = elements.ty();
    let linear = || Pattern::linear(Table::of_constant(elements)?.as_affine(&ty.shape())?, ty);
    band(elements).or_else(linear)
}

/// A constant whose last two dimensions hold a triangle or a band of one value, in another.
fn band(elements: Dense<'_>) -> Option<Pattern> {
    let (shape, element) = (elements.ty().shape(), elements.ty().element());
    let &[.., rows @ 2..=i64::MAX, columns @ 2..=i64::MAX] = &shape[..] else { return None };
    let (bytes, width) = (elements.bytes(), element.byte_width()?);
    let at = |number: i64| &bytes[number as usize * width..][..width];

    // A diagonal is numbered by its column less its row.
    let diagonal = |number: i64| at(if number < 0 { -number * columns } else { number });
    let starts = (1 - rows..columns).dedup_by(|&a, &b| diagonal(a) == diagonal(b)).take(4).collect_vec();
    let number = Affine::index(&shape, shape.len() - 1).plus_scaled(&Affine::index(&shape, shape.len() - 2), -1);
    let from = |start: i64| number.clone().plus(-start);
    let cuts = match starts[..] {
        [_, second] => vec![from(second)],
        [first, second, third] if diagonal(first) == diagonal(third) => vec![from(second), from(third).complement()],
        _ => return None,
    };
    if !(0..elements.ty().element_count()).all(|n| at(n) == diagonal(n % columns - n / columns % rows)) {
        return None;
    }
    let value = |start: i64| {
        let bits = diagonal(start).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Number::of(Attribute::from_bits(element, bits))
    };
    Mask { cuts, inside: value(starts[1]), outside: value(starts[0])? }.within(&shape)
}

/// Evaluates `op` in each cell into which the masks among its operands cut the tensor.
fn by_cells(op: Op<'_>, operands: &[Option<Pattern>]) -> Option<Pattern> {
    let mut cuts: Vec<&Affine> = Vec::new();
    for operand in operands {
        let Some(Pattern::Mask(mask)) = operand else { continue };
        for cut in &mask.cuts {
            if !cuts.contains(&cut) && !cuts.contains(&&cut.complement()) {
                cuts.push(cut);
            }
        }
    }
    if cuts.len() > MOST_CUTS {
        return None;
    }

    // A cell has a bit for each cut, which is set if the cell is on its inner side.
    let is_inside = |cut: &Affine, cell: usize| {
        (0..cuts.len()).any(|bit| *cuts[bit] == if cell >> bit & 1 == 1 { cut.clone() } else { cut.complement() })
    };
    let value_in = |operand: &Option<Pattern>, cell: usize| match operand.as_ref()? {
        Pattern::Splat(number) => Some(*number),
        Pattern::Affine(_) => None,
        Pattern::Mask(mask) if mask.cuts.iter().all(|cut| is_inside(cut, cell)) => mask.inside,
        Pattern::Mask(mask) => Some(mask.outside),
    };
    let result_in = |cell| evaluate(op, &operands.iter().map(|operand| value_in(operand, cell)).collect_vec());
    let results = (0..1 << cuts.len()).map(result_in).collect_vec();
    if let Ok(&everywhere) = results.iter().all_equal_value() {
        return everywhere.map(Pattern::Splat);
    }

    // For each value, the cuts that keep all the other values on one side.
    let around = |outside: Number| {
        let others = results.iter().positions(|&result| result != Some(outside)).collect_vec();
        let side = |bit: usize| others.iter().map(|cell| cell >> bit & 1).all_equal_value().ok();
        let kept = |bit: usize| Some(if side(bit)? == 1 { cuts[bit].clone() } else { cuts[bit].complement() });
        let cuts_kept = (0..cuts.len()).filter_map(kept).collect_vec();
        let is_filled = others.len() << cuts_kept.len() == results.len();
        let inside = others.iter().map(|&cell| results[cell]).all_equal_value().ok().flatten().filter(|_| is_filled);
        Mask { cuts: cuts_kept, inside, outside }
    };
    let tightest = results.iter().flatten().map(|&outside| around(outside)).max_by_key(|mask| mask.cuts.len())?;
    tightest.within(&op.result(0).ty().shape())
}

/// Follows `op` on linear functions.
fn by_algebra(op: Op<'_>, operands: &[Option<Pattern>]) -> Option<Pattern> {
    use AnyOp::*;
    let ty = op.result(0).ty();
    let any = AnyOp::cast(op)?;
    if let (Select(_), [Some(Pattern::Splat(condition)), chosen, other]) = (any, operands) {
        return if *condition == Number::TRUE { chosen.clone() } else { other.clone() };
    }
    let operands: Vec<Affine> = operands.iter().map(|it| it.as_ref()?.as_affine(ty.rank())).collect::<Option<_>>()?;
    let is_constant = |affine: &Affine| affine.steps.iter().all(|&step| step == 0);
    let result = match (any, &operands[..]) {
        (Convert(_), [x]) => x.clone(),
        (Negate(_), [x]) => x.scaled(-1),
        (Add(_), [a, b]) => a.clone().plus_scaled(b, 1),
        (Subtract(_), [a, b]) => a.clone().plus_scaled(b, -1),
        (Multiply(_), [a, b]) if is_constant(b) => a.scaled(b.constant),
        (Multiply(_), [a, b]) if is_constant(a) => b.scaled(a.constant),
        (Compare(compare), [a, b]) if !compare.is_total_order() => {
            let excess = a.clone().plus_scaled(b, -1);
            let cut = match compare.direction() {
                Direction::Ge => excess,
                Direction::Gt => excess.plus(-1),
                Direction::Lt => excess.complement(),
                Direction::Le => excess.scaled(-1),
                Direction::Eq | Direction::Ne => return None,
            };
            return Mask { cuts: vec![cut], inside: Some(Number::TRUE), outside: Number::FALSE }.within(&ty.shape());
        }
        _ => return None,
    };
    Pattern::linear(result, ty)
}
