//! Hands out the registers of one sequencer that the program does not name itself.
//!
//! Loops and routines nest, so their registers are a stack.

use floe_isa::{Engine, Register, Target, Unit, Value};
use floe_mlir::LocId;

use crate::listing::{Listing, Refusal, Term, for_each_run};

/// For the offsets and the threshold of one instruction.
const SCRATCH: usize = 6;
/// A loop leaves this many for the indices of the loops inside it.
const KEPT_FOR_INDICES: usize = 8;

/// A sum of multiples of indices, and the register that follows it.
pub type Held = (Vec<Term>, Register);

pub struct Registers {
    /// The barrier's total, a spare, the scratch registers, and then the stack.
    available: Vec<Register>,
    scratch_taken: usize,
    /// Where the free part of the stack starts.
    top: usize,
    /// For each enclosing loop.
    loops: Vec<Vec<Held>>,
}

const FIRST_SCRATCH: usize = 2;
const BOTTOM: usize = FIRST_SCRATCH + SCRATCH;

impl Registers {
    pub fn new(listing: &Listing, engine: Engine, target: &Target) -> Result<Self, Refusal> {
        let mut available: Vec<Register> = (0..floe_walrus::condition_register(target).0).map(Register).collect();
        let mut last_named = LocId::UNKNOWN;
        for body in listing.routines.iter().map(|routine| &routine.body).chain([&listing.entry]) {
            for_each_run(body, &mut |run| {
                if run.instruction.info().unit == Unit::Sequencer && run.instruction.engine() == engine {
                    last_named = run.location;
                    run.instruction.for_each_field(|_, value| {
                        available.retain(|&free| !matches!(value, Value::Register(named) if named == free));
                    });
                }
            });
        }
        if available.len() < BOTTOM {
            return Err(exhausted(last_named));
        }
        Ok(Self { available, scratch_taken: 0, top: BOTTOM, loops: Vec::new() })
    }

    /// Counts the arrivals that this stream expects at barriers.
    pub fn arrivals(&self) -> Register {
        self.available[0]
    }

    /// For a value that the next step uses up.
    pub fn spare(&self) -> Register {
        self.available[1]
    }

    pub fn scratch(&mut self, location: LocId) -> Result<Register, Refusal> {
        self.scratch_taken += 1;
        self.available[FIRST_SCRATCH..BOTTOM].get(self.scratch_taken - 1).copied().ok_or_else(|| exhausted(location))
    }

    pub fn release_scratch(&mut self) {
        self.scratch_taken = 0;
    }

    fn push(&mut self, location: LocId) -> Result<Register, Refusal> {
        self.top += 1;
        self.available.get(self.top - 1).copied().ok_or_else(|| exhausted(location))
    }

    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    pub fn holding(&self, terms: &[Term]) -> Option<Register> {
        self.loops[terms.last()?.depth].iter().find(|(held, _)| held == terms).map(|&(_, register)| register)
    }

    /// Takes a register for the loop's index, which comes first, and for as many of `sums` as there is room for.
    pub fn enter_loop(&mut self, sums: Vec<&[Term]>, location: LocId) -> Result<Vec<Held>, Refusal> {
        let index = [Term { depth: self.depth(), multiple: 1 }];
        let room = self.available.len().saturating_sub(self.top + 1 + KEPT_FOR_INDICES);
        let sums = [&index[..]].into_iter().chain(sums.into_iter().filter(|&sum| sum != index).take(room));
        let held = sums.map(|sum| Ok((sum.to_vec(), self.push(location)?))).collect::<Result<Vec<_>, _>>()?;
        self.loops.push(held.clone());
        Ok(held)
    }

    pub fn leave_loop(&mut self) {
        self.top -= self.loops.pop().expect("a loop was entered").len();
    }

    /// The register for the caller's number, and one for each of `parameters`. No loop is open, so a caller and its
    /// routine get the same.
    pub fn enter_routine(
        &mut self,
        parameters: &[u32],
        at: LocId,
    ) -> Result<(Register, Vec<(u32, Register)>), Refusal> {
        let caller = self.push(at)?;
        Ok((caller, parameters.iter().map(|&parameter| Ok((parameter, self.push(at)?))).collect::<Result<_, _>>()?))
    }

    pub fn leave_routine(&mut self) {
        self.top = BOTTOM;
    }
}

fn exhausted(location: LocId) -> Refusal {
    Refusal::new(location, "a sequencer has too few registers left for the loops, calls and barriers of this program")
}
