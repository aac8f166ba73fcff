//! Reads an NTFF, a device's trace of one run, as a [`Timeline`]. `docs/neff.md` says what is read.
//!
//! A trace holds the code that ran, with the runtime's own instructions around the program's, but no descriptors.

mod causes;
mod code;
mod header;
mod records;
mod transfers;

use anyhow::{Context, Result, bail, ensure};
use floe_executable::{Core, Executable, Step};
use floe_isa::target::{TRN1, TRN2};
use floe_isa::{Engine, Instruction, Target};
use floe_neff::{Id, Sources};
use floe_simulator::{Cause, Measured, Place, Span, Timeline};

use self::header::Root;
pub use self::header::is_ntff;
use self::records::{Execution, Records};
use self::transfers::Trigger;

pub struct Ntff {
    /// What ran, for its instructions to be named. A transfer is `opaque` in it.
    executable: Executable,
    target: &'static Target,
    spans: Vec<Span>,
    measured: Measured,
    /// That of its NEFF, as far as the first zero byte, and perhaps with other bytes after it.
    id: Vec<u8>,
}

/// One core's part of the run, in the device's own time.
struct Run {
    core: Core,
    /// In the order of their starts.
    spans: Vec<Span>,
    triggers: Vec<Trigger>,
    records: Records,
    total_ns: f64,
}

impl Ntff {
    pub fn read(file: &[u8]) -> Result<Self> {
        let (root, raw) = Root::read(file)?;
        let target = match root.chip {
            1 => &TRN1,
            2 => &TRN2,
            chip => bail!("it is from the chip numbered {chip}, but Floe knows 1 (trn1) and 2 (trn2)"),
        };

        let (mut runs, mut sources) = (Vec::new(), Sources::default());
        for core in &root.cores(target)? {
            let run = Run::read(&root, core, raw, runs.len() as u8, target, &mut sources);
            let run = run.with_context(|| format!("the core {:?}", core.name))?;
            if runs.is_empty() || !run.core.streams.iter().flatten().all(Step::is_idle) {
                runs.push(run);
            }
        }
        let all = || runs.iter().flat_map(|run| &run.spans);
        let start = all().map(|span| span.start).reduce(f64::min).context("it records no instruction of a program")?;
        let end = all().map(|span| span.done).fold(start, f64::max);
        let total_ns = runs.iter().map(|run| run.total_ns).fold(0.0, f64::max);

        let mut ntff = Self {
            executable: Executable { target: target.name.into(), sources: sources.0, ..Executable::default() },
            target,
            spans: Vec::new(),
            measured: Measured {
                launch_ns: (total_ns - (end - start)).max(0.0),
                dma_busy_ns: Vec::new(),
                dma_bytes: 0,
                untimed: Vec::new(),
            },
            id: root.id,
        };
        runs.into_iter().for_each(|run| ntff.add(run, start, end));
        Ok(ntff)
    }

    pub fn timeline(&self) -> Timeline<'_> {
        let Self { executable, target, spans, measured, .. } = self;
        let (spans, measured) = (spans.clone(), Some(measured.clone()));
        Timeline { executable, target, spans, guessed: false, compulsory_bytes: 0, measured }
    }

    /// Whether it may be the trace of the NEFF with `id`.
    pub fn is_of(&self, id: &Id) -> bool {
        id.iter().take_while(|&&byte| byte != 0).eq(self.id.iter().take(id.len()).take_while(|&&byte| byte != 0))
    }

    fn add(&mut self, mut run: Run, start: f64, end: f64) {
        run.records.keep(start, end);
        for span in &mut run.spans {
            (span.start, span.done) = (span.start - start, span.done - start);
        }
        let first = self.spans.len() as u32;
        let (completions, untimed) =
            transfers::complete(&mut run.spans, &run.triggers, &run.records, self.target, first);
        causes::find(&mut run.spans, &run.core, completions, first);
        self.measured.untimed.extend(untimed);

        let packets = &run.records.packets;
        let busy_ns: f64 = packets.iter().map(|packet| packet.end - packet.start).sum();
        self.measured.dma_busy_ns.push(busy_ns / f64::from(self.target.dma.engines));
        self.measured.dma_bytes += packets.iter().map(|packet| u64::from(packet.bytes)).sum::<u64>();
        self.spans.extend(run.spans);
        self.executable.cores.push(run.core);
    }
}

impl Run {
    fn read(
        root: &Root,
        core: &header::Core,
        raw: &[u8],
        number: u8,
        target: &Target,
        sources: &mut Sources,
    ) -> Result<Self> {
        let records = Records::read(root, core, raw)?;
        let (mut streams, mut started) = (Core::default(), Vec::new());
        for engine in Engine::ALL {
            let code = code::Code::read(core, engine, raw).with_context(|| format!("the code of {engine}"))?;
            let steps = code.steps(engine, target, sources);
            let executions = records.executions(engine, &code);
            let has_ended = executions.iter().any(|execution| execution.position as usize + 1 == steps.len());
            ensure!(has_ended || steps.is_empty(), "its records stop before the end of the code of {engine}");
            for (execution, free) in executions.iter().zip(free_times(&executions, &steps)) {
                let span = Span {
                    place: Place::new(number, engine, execution.position),
                    start: execution.start,
                    busy: free - execution.start,
                    done: execution.end,
                    cause: Cause::Launch,
                    movement: None,
                };
                started.push((span, code.signal_of(engine, execution.position)));
            }
            streams.streams[engine as usize] = steps;
        }
        started.sort_by(|(a, _), (b, _)| a.start.total_cmp(&b.start));
        let signals = started.iter().map(|(_, signal)| *signal).enumerate();
        let triggers = signals.filter_map(|(span, signal)| Some(Trigger { span, signal: signal? })).collect();
        let spans = started.into_iter().map(|(span, _)| span).collect();
        Ok(Self { core: streams, spans, triggers, records, total_ns: core.total_ps as f64 / 1e3 })
    }
}

/// When each instruction lets go of its engine, which takes the next before the last has left its pipeline.
///
/// Weights load beside the matmul before them, so that is the one that holds the engine.
fn free_times(executions: &[Execution], steps: &[Step]) -> Vec<f64> {
    let (mut next_start, mut next_work) = (f64::INFINITY, f64::INFINITY);
    let mut times = vec![0.0; executions.len()];
    for (index, Execution { position, start, end }) in executions.iter().enumerate().rev() {
        let is_load = |position: u32| matches!(steps[position as usize].instruction, Instruction::LoadWeights(_));
        if is_load(*position) {
            let is_hidden = executions[..index].last().is_some_and(|before| before.end > *start);
            times[index] = if is_hidden { *start } else { end.min(next_start) };
        } else {
            times[index] = end.min(next_work);
            next_work = *start;
        }
        next_start = *start;
    }
    times
}
