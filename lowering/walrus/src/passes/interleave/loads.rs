//! How long some steps keep each engine, and DMA, busy.

use std::ops::Range;

use floe_isa::Engine;

use crate::program::{Program, Step};
use crate::scheduling::Time;

/// What can bound a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Tensor,
    Vector,
    Scalar,
    GpSimd,
    Dma,
}

/// The time of each [`Resource`].
#[derive(Clone, Copy, Default)]
pub struct Loads([Time; 5]);

impl Loads {
    pub fn of(program: &Program, steps: Range<usize>) -> Self {
        let mut loads = Self::default();
        for &step in &program.steps[steps] {
            let (resource, work) = work_of(program, step);
            loads.0[resource as usize] += work;
        }
        loads
    }

    fn on(&self, resource: Resource) -> Time {
        self.0[resource as usize]
    }

    pub fn bound(&self) -> Resource {
        let all = [Resource::Tensor, Resource::Vector, Resource::Scalar, Resource::GpSimd, Resource::Dma];
        all.into_iter().max_by_key(|&resource| self.on(resource)).expect("there are five")
    }

    /// The least time in which all of it can be done.
    pub fn longest(&self) -> Time {
        self.on(self.bound())
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + other.0[at]))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }
}

pub fn work_of(program: &Program, step: Step) -> (Resource, Time) {
    let timing = &program.form(step).timing;
    if timing.needs.is_transfer() {
        // Narrow transfers run side by side.
        let [used, all] = [timing.needs.dma_engine_count(), program.target.dma.engines].map(Time::from);
        return (Resource::Dma, timing.work * used / all);
    }
    let resource = match timing.needs.engine {
        Engine::Tensor => Resource::Tensor,
        Engine::Scalar => Resource::Scalar,
        Engine::GpSimd if !program.target.features.shared_sbuf_port => Resource::GpSimd,
        _ => Resource::Vector,
    };
    (resource, timing.work)
}
