//! Decides who builds the descriptors of each transfer, and so which engine issues it.
//!
//! Static descriptors are the cheapest to issue, but take HBM and must be known when the program is loaded. The DGE
//! levels say which transfers may have theirs generated on the chip instead. A choice that was written by hand is
//! kept, if the levels allow it. This runs before scheduling, since generating descriptors holds GpSimd.

use floe_isa::{DgeLevel, DgeLevels, DgeMode, Engine, Instruction, Space, rules};
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::Role;
use rustc_hash::FxHashMap;

use crate::program::{Program, Slot, Step};
use crate::scheduling::time;
use crate::stage::{Failure, Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Choose static or generated descriptors for each transfer";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::AssignDge.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    let mut known = FxHashMap::default();
    for position in 0..program.steps.len() {
        let step = program.steps[position];
        let Some(instruction) = program.instruction(step).filter(|instruction| instruction.dge_mode().is_some()) else {
            continue;
        };
        let mode = choose(program, step, instruction, settings.dge)?;
        if instruction.dge_mode() != Some(mode) {
            let edited = || program.edited(step, |instruction| set_mode(instruction, mode));
            let form = *known.entry((step.form, mode)).or_insert_with(edited);
            program.steps[position].form = form;
        }
    }
    Ok(())
}

fn set_mode(instruction: &mut Instruction<Slot>, mode: DgeMode) {
    *instruction.dge_mode_mut().expect("it is a transfer") = mode;
    let engine = instruction.engine_mut().expect("several engines can issue a transfer");
    match mode {
        DgeMode::Swdge => *engine = Engine::GpSimd,
        DgeMode::Hwdge if *engine == Engine::GpSimd => *engine = Engine::Sync,
        _ => {}
    }
}

fn choose(program: &Program, step: Step, instruction: &Instruction<Slot>, levels: DgeLevels) -> Result<DgeMode> {
    let written = instruction.dge_mode().filter(|&mode| mode != DgeMode::Unknown);
    let refuse = |message: String| {
        Err(Failure::new(step.location, message)
            .help("enable the level with `--internal-enable-dge-levels`, and not at -O0"))
    };
    let casts = matches!(instruction, Instruction::DmaCopy(i) if i.dst.pattern.dtype != i.src.pattern.dtype);
    let hardware = program.target.features.hardware_dge && !casts;
    let generated = if hardware { DgeMode::Hwdge } else { DgeMode::Swdge };
    if let Some(indirection) = instruction.indirection() {
        let (level, mode) = match indirection.per_row {
            true => (DgeLevel::VectorDynamicOffsets, DgeMode::Swdge),
            false => (DgeLevel::ScalarDynamicOffset, generated),
        };
        let needed: &[DgeLevel] = match instruction {
            Instruction::DmaCompute(_) => &[DgeLevel::DstReduce, level],
            _ => &[level],
        };
        return match needed.iter().find(|&&level| !levels.contains(level)) {
            Some(level) => refuse(format!("this transfer depends on data, which needs the DGE level `{level}`")),
            None => Ok(written.unwrap_or(mode)),
        };
    }
    match written {
        Some(mode) if mode != DgeMode::None && levels == DgeLevels::NONE => {
            return refuse(format!("this transfer has the `dge_mode` {mode}, but DGE is off"));
        }
        Some(mode) => return Ok(mode),
        None => {}
    }
    // A transfer that is over before the next could be issued would leave the DMA engines idle.
    let is_large = program.form(step).timing.transfer_time() >= time(program.target.timing.dma.software_dge.busy_ns);
    let permitted = match instruction {
        Instruction::DmaCopy(_) => levels_of_copy(program, step).any(|level| levels.contains(level)),
        Instruction::DmaTranspose(_) if levels.contains(DgeLevel::Transpose) => {
            // Only hardware DGE transposes, and only some shapes.
            let mut trial = instruction.clone();
            set_mode(&mut trial, generated);
            rules::check(&trial, program.target).is_ok()
        }
        _ => false,
    };
    Ok(if permitted && is_large { generated } else { DgeMode::None })
}

/// The levels that permit DGE for a plain copy.
fn levels_of_copy(program: &Program, step: Step) -> impl Iterator<Item = DgeLevel> {
    program.uses(step).filter(|used| used.slot.space == Space::Hbm).flat_map(|used| {
        let by_role = match program[used.buffer].role {
            Role::Input | Role::Output if program.function.public || program.function.is_repeated => Some(DgeLevel::Io),
            // Its address comes from the call site.
            Role::Input | Role::Output => Some(DgeLevel::ScalarDynamicOffset),
            Role::Spill => Some(DgeLevel::SpillReload),
            Role::Temporary | Role::Constant(_) => None,
        };
        let by_motion = if used.slot.motion.is_empty() { None } else { Some(DgeLevel::ScalarDynamicOffset) };
        by_role.into_iter().chain(by_motion)
    })
}
