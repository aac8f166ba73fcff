//! Sums a timeline into a profile.

use floe_executable::{Operand, Source, Step};
use floe_isa::{DType, DgeMode, Engine, Instruction, Space, Target, cost};
use floe_simulator::{Measured, Span, Timeline};

use crate::advice::{advise, shared_advice};
use crate::critical_path::{Phase, Stretch, critical_path};
use crate::{ByEngine, Collectives, CriticalPath, MatmulRate, OpProfile, Profile, Roofline, is_transpose};

impl Profile {
    pub fn of(timeline: &Timeline) -> Self {
        let Timeline { executable, target, .. } = *timeline;
        let sources = (0..).zip(&executable.sources).map(|(number, source)| op_profile(Some(number), source));
        let counted = timeline.measured.is_none().then_some(0);
        let mut profile = Profile {
            target: target.name,
            cores: executable.cores.len(),
            devices: executable.devices.get(),
            collectives: Collectives::of(timeline),
            latency_us: timeline.latency_ns() / 1e3,
            times: timeline.times(),
            untimed_transfers: timeline.measured.as_ref().map_or(0, |measured| measured.untimed.len()),
            launch_us: timeline.measured.as_ref().map_or(target.timing.launch_ns, |it| it.launch_ns) / 1e3,
            peak_hbm_bytes: counted.and(Some(executable.hbm_bytes)),
            hbm_read_bytes: counted,
            hbm_write_bytes: counted,
            dge_transfers: counted,
            static_descriptor_bytes: counted,
            stored_instructions: executable.steps().count() as u64,
            executed_instructions: timeline.spans.len() as u64,
            scalar_programs: executable.scalar_programs.len(),
            data_dependent: timeline.guessed,
            engines_by_core: vec![ByEngine::default(); executable.cores.len()],
            ops: [op_profile(None, &Source::default())].into_iter().chain(sources).collect(),
            ..Profile::default()
        };
        let programs: Vec<_> = executable.scalar_programs.iter().map(|program| program.cost()).collect();
        for span in &timeline.spans {
            let step = span.place.step(executable);
            let mut work = Work::of(&step.instruction, target, &programs);
            if span.place.core() > 0 && step.instruction.is_collective() {
                // The first core's copy has counted its operands.
                (work.read_bytes, work.written_bytes, work.dma_bytes) = (0, 0, 0);
            }
            if let Some(movement) = span.movement.filter(|_| timeline.measured.is_some()) {
                work.dma_ns = movement.end - movement.begin;
            }
            profile.add(span, step, &work);
        }
        if let Some(Measured { dma_busy_ns, dma_bytes, .. }) = &timeline.measured {
            for (engines, busy_ns) in profile.engines_by_core.iter_mut().zip(dma_busy_ns) {
                engines.dma.busy_us = busy_ns / 1e3;
            }
            (profile.engines.dma.busy_us, profile.dma_bytes) = (dma_busy_ns.iter().sum::<f64>() / 1e3, *dma_bytes);
        }
        for step in executable.steps() {
            if let Instruction::ScalarProgram(call) = &step.instruction
                && let Some(reason) = executable.fallback_reasons.get(&(call.program as u32))
            {
                profile.op_of(step).fallback_reasons.insert(reason.text.clone());
                profile.op_of(step).fallback_remedies.extend(reason.remedy.clone());
            }
        }
        let path = critical_path(timeline);
        path.iter().for_each(|stretch| profile.charge(stretch, stretch.span.place.step(executable)));

        let cores = profile.cores as f64;
        profile.matmul_peak_us /= cores;
        for op in &mut profile.ops {
            op.matmul_peak_us /= cores;
            op.bound = op.critical_path_us.bound().0;
        }
        // The compiled program may also do less than was asked, as under a mask, and then that is the bound.
        let asked = executable.least_work;
        let bytes = timeline.compulsory_bytes.min(asked.map_or(u64::MAX, |work| work.hbm_bytes));
        profile.roofline = Roofline {
            matmul_us: profile
                .matmul_peak_us
                .min(asked.map_or(f64::INFINITY, |work| work.matmul_ns(target) / cores / 1e3)),
            hbm_us: bytes as f64 / (cores * target.peak_dma_bytes_per_ns()) / 1e3,
        };
        if timeline.measured.is_none() {
            advise(&mut profile, timeline, &path);
        }
        profile.ops.retain(|op| op.instructions > 0);
        profile.ops.sort_by(|a, b| b.critical_us.total_cmp(&a.critical_us));
        profile.shared_advice = shared_advice(&profile.ops);
        profile
    }
}

/// Where the op of a source is among a profile's, until they are sorted.
pub fn slot_of(source: Option<u32>) -> usize {
    source.map_or(0, |source| source as usize + 1)
}

fn op_profile(source: Option<u32>, Source { op, file, line, column }: &Source) -> OpProfile {
    OpProfile { op: op.clone(), file: file.clone(), line: *line, column: *column, source, ..OpProfile::default() }
}

/// What one execution of an instruction does, besides holding its engine.
#[derive(Default)]
struct Work {
    flops: u64,
    transpose_flops: u64,
    /// What a matmul would take at the peak rate of its types.
    peak_ns: f64,
    read_bytes: u64,
    written_bytes: u64,
    /// The mean over the DMA engines.
    dma_ns: f64,
    dma_bytes: u64,
    descriptors: u64,
    descriptor_bytes: u64,
    data_dependent: bool,
}

impl Work {
    fn of(instruction: &Instruction<Operand>, target: &Target, programs: &[floe_scalar::Cost]) -> Self {
        let mut work = Self::default();
        match instruction {
            Instruction::Matmul(i) => work.flops = 2 * i.stationary.pattern.elements() * i.dst.pattern.free_elements(),
            Instruction::MatmulLoaded(i) => {
                let flops = 2 * i.moving.pattern.elements() * u64::from(i.dst.pattern.partitions());
                let is_fp32 = i.moving.pattern.dtype == DType::F32;
                // A product of fp32 is two of these, one for each part of the weights.
                work.flops = if is_fp32 && !i.is_transpose { flops / 2 } else { flops };
                if i.is_transpose {
                    work.transpose_flops = flops;
                }
            }
            Instruction::Transpose(i) if i.engine == Engine::Tensor => {
                work.flops = 2 * i.data.pattern.elements() * u64::from(i.data.pattern.partitions());
                work.transpose_flops = work.flops;
            }
            Instruction::ScalarProgram(call) => {
                let cost = programs[call.program as usize];
                (work.read_bytes, work.written_bytes) = (cost.read_bytes, cost.written_bytes);
                work.data_dependent = cost.data_dependent;
            }
            Instruction::CoreBarrier(_) => {}
            _ => instruction.for_each_operand(|field, operand| {
                if operand.space == Space::Hbm {
                    let total = if field.role.writes() { &mut work.written_bytes } else { &mut work.read_bytes };
                    *total = total.saturating_add(operand.pattern.bytes());
                }
            }),
        }
        if let Some(rate) = MatmulRate::of(instruction) {
            work.peak_ns = rate.passes() * work.flops as f64 / target.peak_flops_per_ns();
        }
        if let Some(transfer) = instruction.is_dma().then(|| cost::cost(instruction, target).transfer).flatten() {
            work.dma_ns = transfer.total_ns / f64::from(target.dma.engines);
            (work.dma_bytes, work.descriptors) = (instruction.operands()[0].0.pattern.bytes(), transfer.descriptors);
            work.descriptor_bytes = transfer.descriptors.saturating_mul(target.dma.descriptor_bytes);
        }
        work
    }
}

impl Profile {
    /// The entry of `ops` for a step, until they are sorted.
    fn op_of(&mut self, step: &Step) -> &mut OpProfile {
        &mut self.ops[slot_of(step.source)]
    }

    fn charge(&mut self, Stretch { span, phase, times, .. }: &Stretch, step: &Step) {
        let (us, engine) = ((times.end - times.start) / 1e3, span.place.engine);
        let lengthen = |path: &mut CriticalPath| {
            *match phase {
                Phase::Engine => path.engines.of(engine),
                Phase::Dma => &mut path.engines.dma,
                Phase::DmaLatency => &mut path.dma_latency,
                Phase::Collective => &mut path.collectives,
                Phase::Handover => &mut path.handover,
            } += us
        };
        lengthen(&mut self.critical_path_us);
        lengthen(&mut self.op_of(step).critical_path_us);
        for engines in [&mut self.engines, &mut self.engines_by_core[span.place.core()]] {
            match phase {
                Phase::Engine => engines.of(engine).critical_us += us,
                Phase::Dma => engines.dma.critical_us += us,
                Phase::DmaLatency | Phase::Handover | Phase::Collective => {}
            }
        }
        if let Some(overhead) = self.overheads.of(step) {
            overhead.critical_us += us;
        }
        self.op_of(step).critical_us += us;
    }

    fn add(&mut self, span: &Span, step: &Step, work: &Work) {
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        let (engine, instruction) = (span.place.engine, &step.instruction);
        let bytes = work.read_bytes.saturating_add(work.written_bytes);
        let spilled = if step.spill { bytes } else { 0 };
        for engines in [&mut self.engines, &mut self.engines_by_core[span.place.core()]] {
            engines.of(engine).busy_us += span.busy / 1e3;
            engines.of(engine).instructions += 1;
            engines.dma.busy_us += work.dma_ns / 1e3;
            engines.dma.instructions += u64::from(span.movement.is_some());
        }
        if let Some(overhead) = self.overheads.of(step) {
            let us = if instruction.is_dma() { work.dma_ns } else { span.busy } / 1e3;
            overhead.busy_us += us;
            overhead.instructions += 1;
            self.op_of(step).overhead_us += us;
        }
        self.matmul_rates.extend(MatmulRate::of(instruction));
        self.matmul_flops += work.flops;
        self.transpose_flops += work.transpose_flops;
        self.matmul_peak_us += work.peak_ns / 1e3;
        self.data_dependent |= work.data_dependent;
        let add_if_counted = |total: &mut Option<u64>, more| total.iter_mut().for_each(|total| add(total, more));
        add_if_counted(&mut self.hbm_read_bytes, work.read_bytes);
        add_if_counted(&mut self.hbm_write_bytes, work.written_bytes);
        add(&mut self.dma_bytes, work.dma_bytes);
        add(&mut self.spill_bytes, spilled);
        match instruction.dge_mode() {
            Some(DgeMode::Swdge | DgeMode::Hwdge) => add_if_counted(&mut self.dge_transfers, (!step.chained).into()),
            _ => add_if_counted(&mut self.static_descriptor_bytes, work.descriptor_bytes),
        }

        let op = self.op_of(step);
        *op.busy_us.of(engine) += span.busy / 1e3;
        op.busy_us.dma += work.dma_ns / 1e3;
        op.instructions += 1;
        op.matmul_flops += work.flops;
        op.transpose_flops += work.transpose_flops;
        op.matmul_peak_us += work.peak_ns / 1e3;
        add(&mut op.hbm_bytes, bytes);
        add(&mut op.spill_bytes, spilled);
        add(&mut op.dma_bytes, work.dma_bytes);
        add(&mut op.dma_descriptors, work.descriptors);
        match instruction {
            transpose if is_transpose(transpose) => op.transposes += 1,
            Instruction::LoadActivationTable(_) => op.table_loads += 1,
            Instruction::ScalarProgram(_) => op.scalar_programs += 1,
            _ => {}
        }
    }
}
