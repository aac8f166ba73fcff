//! Checks a program for every order that its semaphores allow, by following one of them.
//!
//! `order` works out, for each instruction as it starts, which earlier ones are complete in every order. `memory`
//! keeps, for each interval of bytes, whether it has been written and who touched it last. Two accesses race if they
//! share a byte, one of them writes, and the later does not know that the earlier is complete. `sharing` asks the
//! same of the ports and of the banks of PSUM. If no pair races, every order gives each read the same write, so one
//! order also settles what is read before it is written, and whether the program deadlocks.
//!
//! Nothing here is shared with the compiler's analysis of dependences, but for the geometry of [`floe_isa::Columns`].

mod access;
mod carry;
mod coverage;
mod history;
mod memory;
mod order;
mod semaphore;
mod sharing;
mod tables;
mod unwritten;

use anyhow::{Result, anyhow, bail, ensure};
use floe_executable::{Executable, Operand};
use floe_isa::{Instruction, ReduceCmd, Role, Space};

use self::access::Access;
use self::coverage::Coverage;
use self::history::{Fault, Kind};
use self::memory::Memory;
use self::order::{ActionId, Order};
use self::sharing::Sharing;
use self::unwritten::UnwrittenRead;
use crate::machine::{Guess, Issued, Machine, Started};
use crate::{Place, Simulator};

/// Two trips show what one leaves for the next, and none shows what a loop or a block must not be needed for.
const TWICE: Guess = Guess { trips: 2 };
/// The most passes that may follow those two, for the arms that they have not entered.
const MOST_SCRIPTS: usize = 256;

pub fn verify(simulator: &Simulator) -> Result<()> {
    let mut coverage = Coverage::default();
    follow(simulator, TWICE, &[], &mut coverage)?;
    if !coverage.end_pass() {
        return Ok(());
    }
    follow(simulator, Guess::NEVER, &[], &mut coverage)?;
    coverage.end_pass();
    for _ in 0..MOST_SCRIPTS {
        let Some(denied) = coverage.next_script() else { break };
        follow(simulator, TWICE, &denied, &mut coverage)?;
        if !coverage.end_pass() {
            break;
        }
    }
    Ok(())
}

/// Checks one way through the program, on which the conditions of the `denied` branches never hold.
fn follow(simulator: &Simulator, guess: Guess, denied: &[Place], coverage: &mut Coverage) -> Result<()> {
    let (mut machine, mut checker) = (Machine::timed(simulator, guess), Checker::new(simulator));
    denied.iter().for_each(|&branch| machine.sequencer(branch).deny(branch));
    while let Some(group) = machine.advance()? {
        coverage.observe(&group[0].issued, &checker.memory);
        if let Err(mut fault) = checker.observe(&group, None) {
            if let Some(read) = fault.downcast_mut::<UnwrittenRead>() {
                read.name_writer(&mut machine, simulator.executable);
            }
            return Err(fault);
        }
    }
    checker.finish()
}

pub struct Checker<'a> {
    executable: &'a Executable,
    order: Order<'a>,
    memory: Memory,
    /// For each core.
    sharing: Vec<Sharing>,
    /// For each stream, on how many partitions its engine's accumulators hold something.
    accumulating: [u32; order::STREAMS],
}

impl<'a> Checker<'a> {
    pub fn new(&Simulator { executable, target, .. }: &Simulator<'a>) -> Self {
        Self {
            executable,
            order: Order::new(executable, target),
            memory: Memory::new(executable),
            sharing: executable.cores.iter().map(|_| Sharing::new(target)).collect(),
            accumulating: [0; order::STREAMS],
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
            let gaps = self.memory.unwritten_hbm(output.address..output.address + output.bytes());
            let Some((first, others)) = gaps.split_first() else { continue };
            let (start, end, name) = (first.start - output.address, first.end - output.address, &output.name);
            let more = match others.iter().map(|gap| gap.end - gap.start).sum::<u64>() {
                0 => String::new(),
                bytes => format!(", and so are {bytes} of its later bytes"),
            };
            bail!("bytes {start}..{end} of `{name}`, which has {}, are left unwritten{more}", output.bytes());
        }
        Ok(())
    }

    fn check_accumulators(&mut self, issued: &Issued) -> Result<()> {
        let Some(role) = issued.instruction.accumulators() else { return Ok(()) };
        let (set, used) =
            (self.accumulating[issued.place.stream()], issued.instruction.operands()[0].0.pattern.partitions());
        ensure!(
            used <= set || role == Role::Write,
            "{} reads accumulators that nothing has set, on partitions {set}..{used}",
            self.describe(issued)
        );
        self.accumulating[issued.place.stream()] = match &*issued.instruction {
            Instruction::SelectReduce(i) if i.reduce_cmd == ReduceCmd::Idle => 0,
            Instruction::RangeSelect(i) if i.reduce_cmd == ReduceCmd::Idle => 0,
            _ => set.max(used),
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
        let alone = |message: String| format!("{message}\n  {who}: {}", issued.step);
        match fault.kind {
            Kind::Unwritten => {
                let message = alone(format!("{who} reads {bytes}, which nothing has written"));
                UnwrittenRead { message, core: issued.place.core(), space, bytes: fault.bytes, rows }.into()
            }
            Kind::Unopened => anyhow!(alone(format!("{who} accumulates onto {bytes}, which no matmul has opened"))),
            Kind::Overlap => {
                anyhow!(alone(format!("race: {who} writes {bytes}, which it also reads, in no fixed order")))
            }
            Kind::OutOfMemory => self.order.out_of_memory().into(),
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
