//! Checks a program for every order that its semaphores allow, by following one of them.
//!
//! `order` works out, for each instruction as it starts, which earlier ones are complete in every order. `memory`
//! keeps, for each interval of bytes, whether it has been written and who touched it last. Two accesses race if they
//! share a byte, one of them writes, and the later does not know that the earlier is complete. `sharing` asks the
//! same of the ports and of the banks of PSUM. If no pair races, every order gives each read the same write, so one
//! order also settles what is read before it is written, and whether the program deadlocks.
//!
//! Nothing here is shared with the compiler's analysis of dependences.

mod access;
mod carry;
mod history;
mod memory;
mod order;
mod semaphore;
mod sharing;

use anyhow::{Result, anyhow, bail, ensure};
use floe_executable::{Executable, Operand};
use floe_isa::{Instruction, ReduceCmd, Role, Space};

use self::access::Access;
use self::history::{Fault, Kind};
use self::memory::Memory;
use self::order::{ActionId, Order};
use self::sharing::Sharing;
use crate::Simulator;
use crate::machine::{Guess, Issued, Machine, Started};

/// Two trips show what one leaves for the next, and none shows what a loop or a block must not be needed for.
const GUESSES: [Guess; 2] = [Guess { trips: 2 }, Guess { trips: 0 }];

pub fn verify(simulator: &Simulator) -> Result<()> {
    for guess in GUESSES {
        let (mut machine, mut checker) = (Machine::timed(simulator, guess), Checker::new(simulator));
        while let Some(group) = machine.advance()? {
            checker.observe(&group, None)?;
        }
        checker.finish()?;
        if !machine.has_guessed() {
            break;
        }
    }
    Ok(())
}

pub struct Checker<'a> {
    executable: &'a Executable,
    order: Order<'a>,
    memory: Memory,
    /// For each core.
    sharing: Vec<Sharing>,
    /// For each stream, whether its engine's accumulators hold something.
    accumulating: [bool; order::STREAMS],
}

impl<'a> Checker<'a> {
    pub fn new(&Simulator { executable, target, .. }: &Simulator<'a>) -> Self {
        Self {
            executable,
            order: Order::new(executable, target),
            memory: Memory::new(executable),
            sharing: executable.cores.iter().map(|_| Sharing::new(target)).collect(),
            accumulating: [false; order::STREAMS],
        }
    }

    /// `transfers` are what an indirect transfer came to, if its offsets are known.
    pub fn observe(&mut self, group: &[Started], transfers: Option<&[Instruction<Operand>]>) -> Result<()> {
        for (action, Started { issued, .. }) in self.order.start(group)?.zip(group) {
            self.check_accumulators(issued)?;
            let accesses = access::of(issued, transfers);
            self.memory.touch(issued, action, &accesses, &self.order).map_err(|fault| self.report(issued, fault))?;
            let sharing = &mut self.sharing[issued.place.core()];
            sharing.claim(issued, action, &accesses, &self.order).map_err(|(other, what)| {
                self.race(issued, other, &format!("{} uses {what}", self.describe(issued)), "is on it")
            })?;
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        for output in &self.executable.outputs {
            if let Some(gap) = self.memory.unwritten_hbm(output.address..output.address + output.bytes()) {
                let (start, end, name) = (gap.start - output.address, gap.end - output.address, &output.name);
                bail!("bytes {start}..{end} of `{name}`, which has {}, are left unwritten", output.bytes());
            }
        }
        Ok(())
    }

    fn check_accumulators(&mut self, issued: &Issued) -> Result<()> {
        let Some(role) = issued.instruction.accumulators() else { return Ok(()) };
        let is_set = self.accumulating[issued.place.stream()];
        ensure!(is_set || role == Role::Write, "{} reads accumulators that nothing has set", self.describe(issued));
        self.accumulating[issued.place.stream()] = match &*issued.instruction {
            Instruction::SelectReduce(i) => i.reduce_cmd != ReduceCmd::Idle,
            Instruction::RangeSelect(i) => i.reduce_cmd != ReduceCmd::Idle,
            _ => true,
        };
        Ok(())
    }

    fn describe(&self, issued: &Issued) -> String {
        issued.place.describe(self.executable)
    }

    fn report(&self, issued: &Issued, (access, fault): (&Access, Fault)) -> anyhow::Error {
        let (who, space, rows) = (self.describe(issued), access.operand.space, fault.rows);
        let mut bytes = format!("bytes {:#x}..{:#x} of {space}", fault.bytes.start, fault.bytes.end);
        if space != Space::Hbm {
            bytes += &format!(" on partitions {}..{}", rows.trailing_zeros(), u128::BITS - rows.leading_zeros());
        }
        let verb = if access.mode.writes() { "writes" } else { "reads" };
        let alone = |message: String| anyhow!("{message}\n  {who}: {}", issued.step);
        match fault.kind {
            Kind::Unwritten => alone(format!("{who} reads {bytes}, which nothing has written")),
            Kind::Unopened => alone(format!("{who} accumulates onto {bytes}, which no matmul has opened")),
            Kind::Race { other, writes } => self.race(
                issued,
                other,
                &format!("{who} {verb} {bytes}"),
                if writes { "writes them" } else { "reads them" },
            ),
            Kind::SharedWord { other } => {
                self.race(issued, other, &format!("{who} writes beside {bytes}"), "writes them, in the same word")
            }
        }
    }

    fn race(&self, issued: &Issued, other: ActionId, deed: &str, other_deed: &str) -> anyhow::Error {
        let place = self.order.place(other);
        let (earlier, step) = (place.describe(self.executable), place.step(self.executable));
        let note = match step.update {
            Some(update) if self.order.shares_semaphore(other) => {
                format!(
                    "\n  other transfers add to s{} meanwhile, so a count does not show which is done",
                    update.semaphore
                )
            }
            _ => String::new(),
        };
        let (later, later_step) = (self.describe(issued), issued.step);
        anyhow!(
            "race: {deed} without waiting for {earlier}, which {other_deed}\n  \
             {earlier}: {step}\n  {later}: {later_step}{note}"
        )
    }
}
