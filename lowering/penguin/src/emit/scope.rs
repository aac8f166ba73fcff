//! Loops, and the spans that they narrow the axes to.

use std::ops::Range;

use floe_walrus::model::{IndexId, Statement};
use itertools::Itertools;
use num_integer::div_ceil;
use smallvec::{SmallVec, smallvec};

use super::{Emitter, Purpose, Result};
use crate::heuristics::{FEW_TRIPS, MOST_UNROLLED_CHUNKS, MOST_UNROLLED_STRIPS, WORTHWHILE_TRANSFER_BYTES};
use crate::kernel::{Axes, Axis, AxisSet, Linear};

/// A number that depends on the trips of the open loops.
pub type Position = Linear<IndexId>;

#[derive(Clone, Debug)]
pub struct Span {
    pub start: Position,
    pub len: i64,
}

/// What a loop steps by, from coarse to fine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grain {
    /// The plan's blocks. A matmul's operands are on the chip for a block.
    Block,
    /// A few strips of partitions. Other data is loaded for a batch.
    Batch,
    /// What one instruction takes.
    Piece,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub axis: Axis,
    pub len: i64,
    pub grain: Grain,
}

pub type Steps = SmallVec<[Step; 8]>;

pub struct Scope {
    pub id: u32,
    grain: Grain,
    binds: AxisSet,
    pub trips: i64,
    /// The spans outside it. While it is set aside, those inside it.
    shadowed: SmallVec<[(Axis, Span); 1]>,
    statements: Vec<Statement>,
}

impl Scope {
    pub fn new(id: u32, grain: Grain, binds: AxisSet, trips: i64) -> Self {
        Self { id, grain, binds, trips, shadowed: SmallVec::new(), statements: Vec::new() }
    }
}

/// Told whether this is the first visit to the elements that it accumulates into.
pub type Visit<'v, 'a> = dyn FnMut(&mut Emitter<'a>, bool) -> Result<()> + 'v;

impl<'a> Emitter<'a> {
    pub fn span(&self, axis: Axis) -> &Span {
        &self.spans[axis.index()]
    }

    pub fn len(&self, axis: Axis) -> i64 {
        self.span(axis).len
    }

    pub fn statements(&mut self) -> &mut Vec<Statement> {
        &mut self.scopes.last_mut().expect("the function's scope is always open").statements
    }

    /// Those of `axes` that run along a partition for more than one step, in the order of storage.
    pub fn free_axes(&self, axes: AxisSet) -> Axes {
        let is_free = |&axis: &Axis| axes.contains(axis) && Some(axis) != self.lanes && self.len(axis) > 1;
        let mut free: Axes = self.facts.order.iter().copied().filter(is_free).collect();
        // A matmul reads its operand in any order, so each side of a choice may as well be contiguous.
        if self.lanes != self.plan.lanes {
            free.sort_by_key(|&axis| !self.facts.chosen.contains(axis));
        }
        free
    }

    /// How many elements each partition holds of a value that varies along `axes`.
    pub fn row_length(&self, axes: AxisSet) -> i64 {
        axes.iter().filter(|&axis| Some(axis) != self.lanes).map(|axis| self.len(axis)).fold(1, i64::saturating_mul)
    }

    /// How many elements a block has of a value that varies along `axes`.
    pub fn block_points(&self, axes: AxisSet) -> i64 {
        axes.iter().map(|axis| self.plan.block(axis)).fold(1, i64::saturating_mul)
    }

    /// The value of `linear` at the start of every span.
    pub fn at_start(&self, linear: &Linear) -> Position {
        let term = |sum: Position, &(axis, factor): &(Axis, i64)| sum.plus_scaled(&self.span(axis).start, factor);
        linear.terms().iter().fold(Position::constant(linear.constant), term)
    }

    /// The least and the greatest value of `linear`, over the spans and over the trips of the open loops.
    pub fn bounds(&self, linear: &Linear) -> (i64, i64) {
        let start = self.at_start(linear);
        let over_trips =
            start.terms().iter().map(|&(index, factor)| factor * (self.scopes[index.0 as usize].trips - 1));
        let over_spans = linear.terms().iter().map(|&(axis, factor)| factor * (self.len(axis) - 1));
        let widen = |(low, high): (i64, i64), reach: i64| (low + reach.min(0), high + reach.max(0));
        over_trips.chain(over_spans).fold((start.constant, start.constant), widen)
    }

    pub fn blocks(&self, axes: &[Axis]) -> Steps {
        axes.iter().map(|&axis| Step { axis, len: self.plan.block(axis), grain: Grain::Block }).collect()
    }

    /// Enough strips to make a transfer of rows of `row_bytes` worthwhile.
    pub fn batch(&self, row_bytes: i64) -> Option<Step> {
        let strips = if self.facts.shares_rows { 1 } else { (WORTHWHILE_TRANSFER_BYTES / row_bytes).max(1) };
        self.lanes.map(|axis| Step { axis, len: strips * self.partitions(), grain: Grain::Batch })
    }

    pub fn strips(&self, axes: AxisSet) -> Option<Step> {
        self.lanes.filter(|&axis| axes.contains(axis)).map(|axis| self.piece(axis, self.partitions()))
    }

    pub fn piece(&self, axis: Axis, len: i64) -> Step {
        Step { axis, len, grain: Grain::Piece }
    }

    /// Cuts `axes` into pieces of at most `elements`, in which only the `dimensions` longest of them vary.
    pub fn pieces(&self, axes: AxisSet, elements: i64, dimensions: usize) -> Steps {
        let free = self.free_axes(axes);
        let longest: AxisSet =
            free.iter().copied().sorted_by_key(|&axis| self.len(axis)).rev().take(dimensions).collect();
        let mut steps = Steps::new();
        let mut room = elements;
        for &axis in free.iter().rev() {
            let whole = self.len(axis);
            let len = match longest.contains(axis) {
                false => 1,
                true if room == elements => whole.min(room),
                true => evenly(whole, room),
            };
            room = if longest.contains(axis) && len < whole { 1 } else { room / len };
            steps.insert(0, self.piece(axis, len));
        }
        steps
    }

    pub fn each(&mut self, steps: &[Step], visit: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.accumulating(steps, AxisSet::EMPTY, false, &mut |emitter, _| visit(emitter))
    }

    /// Nests a loop for each step. While `first` holds, the first trip along an axis in `summed` is written apart.
    pub fn accumulating(
        &mut self,
        steps: &[Step],
        summed: AxisSet,
        first: bool,
        visit: &mut Visit<'_, 'a>,
    ) -> Result<()> {
        let Some((&step, inner)) = steps.split_first() else { return visit(self, first) };
        let Span { start, len } = self.span(step.axis).clone();
        if len <= step.len {
            return self.accumulating(inner, summed, first, visit);
        }
        let trips = len / step.len;
        let rest = len % step.len;
        let peeled = i64::from(first && summed.contains(step.axis));
        let mut run = |emitter: &mut Self, from: i64, trips: i64, len: i64, stride: i64| {
            let first = first && (peeled == 0 || from == 0);
            emitter.scoped(step.grain, AxisSet::of(&[step.axis]), trips, |emitter, trip| {
                let start = start.clone().plus(from * step.len).plus_scaled(&trip, stride);
                emitter.narrow(step.axis, Span { start, len });

                emitter.accumulating(inner, summed, first, visit)
            })
        };
        run(self, 0, peeled, step.len, 0)?;
        for (Range { start, end }, are_alike) in self.stretches(step, peeled..trips) {
            match self.purpose {
                _ if are_alike => run(self, start, end - start, step.len, step.len)?,
                Purpose::Run => (start..end).try_for_each(|trip| run(self, trip, 1, step.len, 0))?,
                Purpose::Estimate if self.has_two_middles(step.axis, end - start) => {
                    let upper = (start + end) / 2;
                    (upper - 1..=upper).try_for_each(|trip| run(self, trip, (end - start) / 2, step.len, 0))?
                }
                Purpose::Estimate => run(self, (start + end) / 2, end - start, step.len, 0)?,
            }
        }
        run(self, trips, i64::from(rest > 0), rest, 0)
    }

    /// Choices nest deeply, as in a sort, so there two trips for each loop would be all of them.
    fn has_two_middles(&self, axis: Axis, trips: i64) -> bool {
        trips % 2 == 0 && trips <= FEW_TRIPS && !self.facts.chosen.contains(axis)
    }

    /// Cuts `trips` into stretches, and says of each whether its trips are alike. The others are written out, so that
    /// each knows where a mask falls, or which side a choice takes.
    fn stretches(&mut self, step: Step, trips: Range<i64>) -> SmallVec<[(Range<i64>, bool); 4]> {
        let axis = step.axis;
        let is_strips = step.len >= self.partitions() && trips.end <= MOST_UNROLLED_STRIPS;
        let is_chunks = self.facts.shares_rows && step.len == 1 && trips.end <= MOST_UNROLLED_CHUNKS;
        let follows_masks = (is_strips || is_chunks) && self.would_place_a_mask(axis);
        let has_border = step.grain == Grain::Block && self.border(axis) != [0; 2];
        let is_chosen = self.facts.chosen.contains(axis);
        if is_chosen || !(follows_masks || has_border) {
            return smallvec![(trips, !is_chosen)];
        }

        let whole = self.span(axis).clone();
        let mut kinds: SmallVec<[(Range<i64>, Option<_>); 4]> = SmallVec::new();
        for trip in trips {
            self.spans[axis.index()] = Span { start: whole.start.clone().plus(trip * step.len), len: step.len };
            let sides = if follows_masks { self.mask_sides(axis) } else { Some(Vec::new()) };
            let kind = sides.map(|sides| (sides, has_border.then(|| self.border(axis))));
            match kinds.last_mut() {
                Some((stretch, last)) if *last == kind => stretch.end += 1,
                _ => kinds.push((trip..trip + 1, kind)),
            }
        }
        self.spans[axis.index()] = whole;
        kinds.into_iter().map(|(stretch, kind)| (stretch, kind.is_some())).collect()
    }

    /// Runs `work` on `len` steps of `axis`, from `skipped` steps into its span.
    pub fn part(
        &mut self,
        axis: Axis,
        skipped: i64,
        len: i64,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if (skipped, len) == (0, self.len(axis)) {
            return work(self);
        }
        self.within(axis, Span { start: self.span(axis).start.clone().plus(skipped), len }, work)
    }

    /// Runs `work` on `span` of `axis`, unless that is empty.
    pub fn within(&mut self, axis: Axis, span: Span, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scoped(Grain::Piece, AxisSet::of(&[axis]), i64::from(span.len > 0), |emitter, _| {
            emitter.narrow(axis, span);
            work(emitter)
        })
    }

    /// The same, for a span that is cut into blocks. What is made for a block is then made for this span alone.
    pub fn within_blocks(&mut self, axis: Axis, span: Span, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let grain = if self.plan.block(axis) < self.len(axis) { Grain::Block } else { Grain::Piece };
        self.scoped(grain, AxisSet::of(&[axis]), 1, |emitter, _| {
            emitter.narrow(axis, span);
            work(emitter)
        })
    }

    /// A loop along no axis.
    pub fn repeat(&mut self, trips: i64, work: impl FnOnce(&mut Self, Position) -> Result<()>) -> Result<()> {
        if trips == 1 {
            work(self, Position::default())
        } else {
            self.scoped(Grain::Piece, AxisSet::EMPTY, trips, work)
        }
    }

    fn scoped(
        &mut self,
        grain: Grain,
        binds: AxisSet,
        trips: i64,
        work: impl FnOnce(&mut Self, Position) -> Result<()>,
    ) -> Result<()> {
        if trips == 0 {
            return Ok(());
        }
        let index = IndexId(self.scopes.len() as u32);
        self.scopes_opened += 1;
        self.scopes.push(Scope::new(self.scopes_opened, grain, binds, trips));
        work(self, if trips > 1 { Position::variable(index) } else { Position::default() })?;
        let Scope { shadowed, statements: body, .. } = self.scopes.pop().expect("it was just pushed");
        shadowed.into_iter().rev().for_each(|(axis, span)| self.spans[axis.index()] = span);
        // A loop of one trip still ends the lives of its tiles.
        if trips > 1 || body.iter().any(|statement| matches!(statement, Statement::Alloc(_))) {
            let repeated = Statement::For { index, trips: trips as u64, body, location: self.location };
            self.statements().push(repeated);
        } else if self.statements().is_empty() {
            *self.statements() = body;
        } else {
            self.statements().extend(body);
        }
        Ok(())
    }

    pub fn narrow(&mut self, axis: Axis, span: Span) {
        let outer = std::mem::replace(&mut self.spans[axis.index()], span);
        self.scopes.last_mut().expect("a scope is open").shadowed.push((axis, outer));
    }

    /// Narrows `axis` for the rest of a block, as [`Self::within_blocks`] does.
    pub fn narrow_blocks(&mut self, axis: Axis, span: Span) {
        if self.plan.block(axis) < self.len(axis) {
            let scope = self.scopes.last_mut().expect("a scope is open");
            scope.binds = scope.binds.with(axis);
        }
        self.narrow(axis, span);
    }

    /// The depth of the innermost loop along any of `axes` that is no finer than `grain`.
    pub fn home(&self, axes: AxisSet, grain: Grain) -> usize {
        self.scopes.iter().rposition(|scope| scope.grain <= grain && scope.binds.meets(axes)).unwrap_or(0)
    }

    /// Whether a loop outside `depth` goes round along none of `axes`.
    pub fn repeats_outside(&self, depth: usize, axes: AxisSet) -> bool {
        self.scopes[..depth].iter().any(|scope| scope.trips > 1 && !scope.binds.meets(axes))
    }

    /// Runs `work` as if the loops inside `depth` had not been opened yet. Its code comes before them.
    pub fn hoisted<T>(&mut self, depth: usize, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut inner = self.scopes.split_off(depth + 1);
        for (axis, span) in inner.iter_mut().flat_map(|scope| &mut scope.shadowed).rev() {
            std::mem::swap(span, &mut self.spans[axis.index()]);
        }
        let result = work(self)?;
        for (axis, span) in inner.iter_mut().flat_map(|scope| &mut scope.shadowed) {
            std::mem::swap(span, &mut self.spans[axis.index()]);
        }
        self.scopes.append(&mut inner);
        Ok(result)
    }
}

/// The size of the fewest equal parts of `whole` that are each at most `most`.
fn evenly(whole: i64, most: i64) -> i64 {
    div_ceil(whole, div_ceil(whole, most))
}
