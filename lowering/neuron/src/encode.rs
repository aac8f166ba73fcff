//! Turns a `neuron.program` into an executable. Nothing is decided here but the bytecode of scalar programs.

use floe_executable::{Constant, Core, Executable, FallbackReason, Source, Step, Tensor};
use floe_isa::Instruction;
use floe_mlir::{FuncOp, Location, Op, Position, Result};
use floe_module::{CallerType, DONATED_INPUTS, HOST_TOKEN, LEAST_WORK, RANDOM_KEY, Seen, Side};
use floe_neuron::ops::{RepeatOp, StreamOp};
use floe_neuron::{Part, Repeat, StepReader, program_of};
use floe_penguin::{FALLBACK_REASON, FALLBACK_REMEDY};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

/// The executable of a verified module at the neuron level.
pub fn encode(module: Op<'_>) -> Result<Executable> {
    let program = program_of(module)?;
    let mut executable = Executable {
        target: floe_walrus::target_of(module)?.name.to_owned(),
        hbm_bytes: program.hbm_bytes() as u64,
        cores: vec![Core::default()],
        devices: floe_module::DEVICES.read(module)?.unwrap_or_default(),
        model_names: floe_module::INPUT_NAMES.read(module)?.unwrap_or_default(),
        least_work: LEAST_WORK.read(module)?,
        ..Executable::default()
    };
    for name in program.scalar_program_names() {
        let function = module.lookup_symbol(name).and_then(FuncOp::cast).expect("the verifier has found it");
        if let Some(text) = FALLBACK_REASON.read(*function)? {
            let reason = FallbackReason { text, remedy: FALLBACK_REMEDY.read(*function)? };
            executable.fallback_reasons.insert(executable.scalar_programs.len() as u32, reason);
        }
        executable.scalar_programs.push(floe_scalar_passes::translate(function)?);
    }
    let mut encoder = StreamEncoder::default();
    for op in program.body_block().ops() {
        match Part::of(op)? {
            Part::Input(tensor) => push_named(&mut executable.inputs, Side::Input, tensor),
            Part::Output(tensor) => push_named(&mut executable.outputs, Side::Output, tensor),
            Part::Constant(Tensor { address, .. }, data) => {
                executable.constants.push(Constant { address, data: data.bytes().into() })
            }
            Part::Stream(stream) => encoder.encode(stream, &mut executable.cores)?,
        }
    }
    restore_types(module, Side::Input, &mut executable.inputs)?;
    restore_types(module, Side::Output, &mut executable.outputs)?;
    if RANDOM_KEY.is_on(module) {
        match executable.inputs.pop() {
            Some(key) if key.bytes() == Executable::RANDOM_KEY_BYTES => executable.random_key = Some(key.address),
            _ => return Err(module.error(format!("has `{RANDOM_KEY}`, so its last input must have 8 bytes"))),
        }
    }
    if HOST_TOKEN.is_on(module) && executable.outputs.pop().is_none() {
        return Err(module.error(format!("has `{HOST_TOKEN}`, so it must have an output")));
    }
    let is_taken = |input: &Tensor| executable.outputs.iter().any(|output| output.address == input.address);
    let mut unused = DONATED_INPUTS.read(module)?.unwrap_or_default();
    unused.retain(|&position| executable.inputs.get(position).is_some_and(|input| !is_taken(input)));
    executable.unused_donations = unused.into_iter().map(|position| position as u32).collect();
    executable.sources = encoder.sources.into_iter().collect();
    Ok(executable)
}

fn push_named(tensors: &mut Vec<Tensor>, side: Side, tensor: Tensor) {
    tensors.push(Tensor { name: format!("{side}{}", tensors.len()), ..tensor });
}

/// Gives `tensors` the types that a caller sees.
fn restore_types(module: Op<'_>, side: Side, tensors: &mut [Tensor]) -> Result<()> {
    let seen = tensors.iter_mut().map(|Tensor { element, shape, complex, .. }| Seen { element, shape, complex });
    CallerType::restore_all(module, side, &mut seen.collect::<Vec<_>>())
}

/// Where the steps of each op of `stream` start, and where those of the last end.
fn starts_of(stream: StreamOp<'_>) -> Vec<usize> {
    let mut starts = vec![0];
    for op in stream.body_block().ops() {
        let count =
            RepeatOp::cast(op).map_or(1, |repeat| starts[repeat.end() as usize] - starts[repeat.start() as usize]);
        starts.push(starts[starts.len() - 1] + count);
    }
    starts
}

#[derive(Default)]
struct StreamEncoder<'c> {
    reader: StepReader,
    sources: IndexSet<Source>,
    /// The position of each location in `sources`.
    known: FxHashMap<Location<'c>, Option<u32>>,
}

impl<'c> StreamEncoder<'c> {
    fn encode(&mut self, stream: StreamOp<'c>, cores: &mut Vec<Core>) -> Result<()> {
        let (core, engine) = stream.sequencer();
        cores.resize_with(cores.len().max(core + 1), Core::default);
        let steps = &mut cores[core].streams[engine as usize];
        // Growing by copies would touch the memory of millions of steps twice.
        let starts = starts_of(stream);
        steps.reserve_exact(starts[starts.len() - 1]);
        for op in stream.body_block().ops() {
            if let Some(repeat) = RepeatOp::cast(op) {
                self.repeat(repeat, &starts, steps)?;
            } else {
                steps.push(Step { source: self.source(op.location()), ..self.reader.read(op, engine)? });
            }
        }
        for step in steps {
            if let Instruction::Branch(branch) = &mut step.instruction {
                branch.target = starts[branch.target as usize] as i64;
            }
        }
        Ok(())
    }

    fn repeat(&mut self, op: RepeatOp<'c>, starts: &[usize], steps: &mut Vec<Step>) -> Result<()> {
        let repeat = Repeat::read(op)?;
        let substitutions = op.location().substitutions().into_iter();
        let sources: FxHashMap<_, _> = substitutions.map(|pair| pair.map(|it| self.source(it)).into()).collect();
        let first = steps.len();
        steps.extend_from_within(starts[repeat.ops.start]..starts[repeat.ops.end]);
        for step in &mut steps[first..] {
            repeat.relocate(step);
            step.source = sources.get(&step.source).copied().unwrap_or(step.source);
        }
        Ok(())
    }

    fn source(&mut self, location: Location<'c>) -> Option<u32> {
        *self.known.entry(location).or_insert_with(|| {
            let place = location.place();
            let mut source = Source { op: place.name.unwrap_or_default(), ..Source::default() };
            if let Some(Position { file, line, column }) = place.position {
                source = Source { file, line, column, ..source };
            }
            (source != Source::default()).then(|| self.sources.insert_full(source).0 as u32)
        })
    }
}
