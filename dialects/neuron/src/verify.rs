//! The rules for programs and streams. An instruction is held to the same check that the simulator applies to it.

use std::collections::BTreeSet;

use floe_executable::StreamRules;
use floe_isa::Instruction;
use floe_mlir::{At, FuncOp, Op, Result, ensure};
use floe_module::target_of;

use crate::ops::{AnyOp, ProgramOp, RepeatOp, StreamOp};
use crate::{Part, Repeat, StepReader};

/// The most instructions that the repeats of one stream may stand for.
const MOST_REPEATED: usize = 1 << 26;

pub fn verify(op: Op<'_>) -> Result<()> {
    match AnyOp::cast(op) {
        Some(AnyOp::Program(program)) => verify_program(program),
        Some(AnyOp::Stream(stream)) => verify_stream(stream),
        _ => Ok(()),
    }
}

fn verify_program(program: ProgramOp<'_>) -> Result<()> {
    let (used, target) = (program.hbm_bytes() as u64, target_of(*program)?);
    let (available, name) = (target.hbm_bytes, target.name);
    ensure!(used <= available, program, "uses {used} bytes of HBM, but {name} has {available}");
    for callee in program.scalar_program_names() {
        let is_defined = program.module().lookup_symbol(callee).and_then(FuncOp::cast).is_some();
        ensure!(is_defined, program, "runs `@{callee}`, which the module does not define");
    }
    let mut sequencers = Vec::new();
    for op in program.body_block().ops() {
        let (start, bytes) = match Part::of(op)? {
            Part::Input(tensor) | Part::Output(tensor) | Part::Constant(tensor, _) => (tensor.address, tensor.bytes()),
            Part::Stream(stream) => {
                let ((core, engine), cores) = (stream.sequencer(), target.max_cores as usize);
                ensure!(core < cores, op, "is for core {core}, but {name} runs a program on at most {cores}");
                ensure!(!sequencers.contains(&(core, engine)), op, "is the second for {engine} on core {core}");
                sequencers.push((core, engine));
                continue;
            }
        };
        let end = start.saturating_add(bytes);
        ensure!(end <= used, op, "takes bytes {start}..{end}, but the program has {used} in HBM");
    }
    Ok(())
}

fn verify_stream(stream: StreamOp<'_>) -> Result<()> {
    let program = stream.parent().and_then(ProgramOp::cast).expect("ODS checks the parent");
    let (engine, programs) = (stream.sequencer().1, program.scalar_program_names().len() as i64);
    let rules = StreamRules {
        target: target_of(*stream)?,
        hbm_bytes: program.hbm_bytes() as u64,
        engine,
        length: stream.body_block().ops().count(),
    };
    let mut reader = StepReader::default();
    // The positions of the ops that cannot be repeated.
    let (mut fixed, mut repeated) = (BTreeSet::new(), 0);
    for (position, op) in stream.body_block().ops().enumerate() {
        if let Some(op) = RepeatOp::cast(op) {
            let repeat = Repeat::read(op)?;
            let is_earlier = repeat.ops.start <= repeat.ops.end && repeat.ops.end <= position;
            ensure!(is_earlier, op, "can repeat only the {position} ops before it");
            ensure!(fixed.range(repeat.ops.clone()).next().is_none(), op, "would repeat a branch or a repeat");
            ensure!(repeat.reach() <= rules.hbm_bytes, op, "moves a tensor past the program's HBM");
            repeated += repeat.ops.len();
            ensure!(repeated <= MOST_REPEATED, op, "takes its stream past {MOST_REPEATED} repeated instructions");
            fixed.insert(position);
            continue;
        }
        let step = reader.read(op, engine)?;
        fixed.extend(matches!(step.instruction, Instruction::Branch(_)).then_some(position));
        rules.check(&step).at(op.location())?;
        if let Instruction::ScalarProgram(call) = step.instruction {
            ensure!(call.program < programs, op, "runs scalar program {}, but there are {programs}", call.program);
        }
    }
    Ok(())
}
