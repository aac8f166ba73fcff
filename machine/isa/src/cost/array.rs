//! What an instruction asks of Tensor's array: a load of weights, passes of a moving operand, or both.
//!
//! The array holds two sets of weights, so a load runs beside the passes before it, and the slower sets the pace.

use super::cycles::is_scattered;
use crate::contention::Time;
use crate::timing::WeightLoad;
use crate::{DType, Engine, Instruction, Matmul, Part, Target, Transpose, View};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ArrayWork<T> {
    pub load: Stage<T>,
    pub passes: Stage<T>,
}

/// It takes the longer of two times.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stage<T> {
    /// In the array, at full speed. Throttling stretches this.
    pub active: T,
    /// To feed the array.
    pub feeding: T,
}

impl Stage<f64> {
    fn times(self, count: u64) -> Self {
        Self { active: self.active * count as f64, feeding: self.feeding * count as f64 }
    }

    pub fn in_units<T: Time>(self) -> Stage<T> {
        Stage { active: T::from_ns(self.active), feeding: T::from_ns(self.feeding) }
    }
}

impl ArrayWork<f64> {
    pub(super) fn of(instruction: &Instruction<View>, target: &Target) -> Option<Self> {
        let (array, none) = (&target.timing.array, Stage::default());
        Some(match instruction {
            Instruction::Matmul(i) => matmul(i, target),
            Instruction::Transpose(i) if i.engine == Engine::Tensor => transpose(i, target),
            Instruction::LoadWeights(i) => {
                let kind = match i.stationary.dtype() {
                    DType::F32 if i.is_transpose => array.whole_load,
                    DType::F32 => array.part_load,
                    _ => array.narrow_load,
                };
                Self { load: load(kind, &i.stationary, i.stationary.free_elements(), target), passes: none }
            }
            Instruction::MatmulLoaded(i) => {
                let cycles = if i.moving.dtype() == DType::F32 && i.part == Part::Whole { 2 } else { 1 };
                Self { load: none, passes: pass(cycles, &i.dst, Some(&i.moving), target) }
            }
            _ => return None,
        })
    }

    /// The time from one to the next in a run of them, at full speed.
    pub(super) fn period_ns(&self) -> f64 {
        let Self { load, passes } = self;
        load.active.max(load.feeding).max(passes.active).max(passes.feeding)
    }
}

/// fp32 weights load in two parts, and each is passed both parts of the moving operand. 0 and 1 have only one part.
fn matmul(i: &Matmul<View>, target: &Target) -> ArrayWork<f64> {
    let array = &target.timing.array;
    let is_fp32 = i.stationary.dtype() == DType::F32 || i.moving.dtype() == DType::F32;
    let (kind, loads, cycles) = match (is_fp32, i.is_stationary_onezero, i.is_moving_onezero) {
        (false, ..) => (array.narrow_load, 1, 1),
        (true, true, _) => (array.part_load, 1, 2),
        (true, false, true) => (array.part_load, 2, 1),
        (true, false, false) => (array.part_load, 2, 2),
    };
    ArrayWork {
        load: load(kind, &i.stationary, i.dst.partitions(), target).times(loads),
        passes: pass(cycles, &i.dst, Some(&i.moving), target).times(loads),
    }
}

/// The data is the weights, and an identity moves.
fn transpose(i: &Transpose<View>, target: &Target) -> ArrayWork<f64> {
    let array = &target.timing.array;
    let (kind, loads, cycles) = match i.data.dtype() {
        DType::F32 if target.features.exact_transpose => (array.whole_load, 1, array.fp32_transpose_cycles),
        DType::F32 => (array.part_load, 2, array.fp32_transpose_cycles),
        _ => (array.narrow_load, 1, 1),
    };
    ArrayWork {
        load: load(kind, &i.data, i.dst.partitions(), target).times(loads),
        passes: pass(cycles, &i.dst, None, target),
    }
}

fn load(kind: WeightLoad, weights: &View, columns: u64, target: &Target) -> Stage<f64> {
    let ns = |cycles| target.cycles_to_ns(Engine::Tensor, cycles);
    let scattered = kind.scattered_read * columns as f64 + target.timing.array.scattered_load_cycles as f64;
    Stage {
        active: ns(kind.shift * columns as f64),
        feeding: if is_scattered(weights, &target.timing) { ns(scattered) } else { 0.0 },
    }
}

fn pass(cycles_per_column: u64, dst: &View, moving: Option<&View>, target: &Target) -> Stage<f64> {
    let (timing, columns) = (&target.timing, dst.free_elements());
    let ns = |cycles: u64| target.cycles_to_ns(Engine::Tensor, cycles as f64);
    // No trace has a scattered moving operand, so AWS's rule for trn1 stands on both targets.
    let slowdown = if [dst].into_iter().chain(moving).any(|tile| is_scattered(tile, timing)) { 2 } else { 1 };
    let streamed = cycles_per_column * columns * slowdown + timing.array.gap_cycles;
    Stage {
        active: ns(cycles_per_column * columns),
        feeding: ns(streamed.max(cycles_per_column * timing.array.floor_cycles)),
    }
}
