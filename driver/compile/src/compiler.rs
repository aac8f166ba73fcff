//! Takes a model at any level down to a lower one, by running a plan's pipelines.

use std::num::NonZeroU64;

use floe_executable::Executable;
use floe_isa::{DeviceCount, Target};
use floe_mlir::{Diagnostic, Error, FuncOp, Interrupt, Module, Op, OwnedContext, Result, Verification};
use floe_module::{HasOptLevel, OptLevel};
use floe_planes::{AutoCast, Flags, Inherited, Level, Plan};
use floe_reference::Reference;
use floe_simulator::Simulator;
use floe_source::Source;

use crate::{blame, kernels, limits, registry::registry};

/// Owns what MLIR keeps for the models that it reads.
pub struct Compiler {
    context: OwnedContext,
    verification: Verification,
    interrupt: Interrupt,
    instruction_limit: u64,
    target: Option<&'static Target>,
}

/// A program on its way down the levels.
pub struct Model<'c> {
    compiler: &'c Compiler,
    source: &'c Source,
    module: Module<'c>,
    level: Level,
}

/// The floats that the reference executor computes in.
#[derive(Clone, Copy)]
pub enum Precision {
    AsWritten,
    Cast(AutoCast),
    /// All are `f64`, the inputs and outputs too.
    Exact,
    /// They are held as `f64`, but round to their own types, with random errors.
    Shaken {
        cast: Option<AutoCast>,
        seed: NonZeroU64,
    },
}

impl Compiler {
    /// The input and the result are always verified. `verification` is about the passes between them.
    pub fn new(verification: Verification) -> Self {
        Self {
            context: OwnedContext::new(&registry()),
            verification,
            interrupt: Interrupt::default(),
            instruction_limit: Simulator::DEFAULT_INSTRUCTION_LIMIT,
            target: None,
        }
    }

    /// Holds a model that names no target to the rules of `target`, if there is one, and not to the default's.
    #[must_use]
    pub fn with_target(self, target: Option<&'static Target>) -> Self {
        Self { target, ..self }
    }

    /// Makes MLIR run every pass on the thread that compiles.
    #[must_use]
    pub fn with_one_thread(self) -> Self {
        self.context.use_one_thread();
        self
    }

    /// Stops its simulations after `limit` instructions, and its reference runs after as many ops.
    #[must_use]
    pub fn with_instruction_limit(self, limit: u64) -> Self {
        Self { instruction_limit: limit, ..self }
    }

    /// Makes its passes and its simulations fail soon after another thread has set `interrupt`.
    #[must_use]
    pub fn with_interrupt(self, interrupt: Interrupt) -> Self {
        self.context.context().watch(interrupt.clone());
        Self { interrupt, ..self }
    }

    pub fn read<'c>(&'c self, source: &'c Source) -> Result<Model<'c>> {
        let module = source.parse(&registry(), &self.context, self.target)?;
        limits::check_structure(module.op())?;
        Ok(Model { compiler: self, source, level: level_of(module.op())?, module })
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        self.context.take_warnings()
    }

    /// Makes the passes that run from now on explain their decisions.
    pub fn collect_remarks(&self) {
        self.context.context().set_wants_remarks(true);
    }

    /// The remarks since the last call.
    pub fn take_remarks(&self) -> Vec<Diagnostic> {
        self.context.take_remarks()
    }

    pub(crate) fn simulator<'a>(&'a self, executable: &'a Executable) -> Result<Simulator<'a>> {
        Ok(Simulator::new(executable)?
            .with_interrupt(self.interrupt.flag())
            .with_instruction_limit(self.instruction_limit))
    }
}

impl<'c> Model<'c> {
    pub fn level(&self) -> Level {
        self.level
    }

    /// The defaults that the module's attributes give to a compile's flags.
    pub fn inherited(&self) -> Result<Inherited> {
        floe_target_passes::inherited(self.op())
    }

    /// The model as it was before anything was run on it.
    pub fn reread(&self) -> Result<Self> {
        self.compiler.read(self.source)
    }

    /// The model for so many `devices`, in place of those that it declares.
    pub fn on(mut self, devices: Option<DeviceCount>) -> Result<Self> {
        devices.map_or(Ok(()), |devices| self.run(&format!("floe-set-target{{devices={devices}}}")))?;
        Ok(self)
    }

    /// Its replicas and its partitions, if it has shardings and so must be partitioned before `plan` can compile it.
    pub fn unpartitioned_grid(&self, plan: &Plan) -> Option<[i64; 2]> {
        let devices = plan.devices?;
        let [replicas, partitions] = floe_module::declared_grid(self.op());
        let grid =
            if replicas.saturating_mul(partitions) == 1 { [1, devices.get() as i64] } else { [replicas, partitions] };
        (self.level == Level::Hlo && floe_hlo_passes::first_sharding(self.op(), devices).is_some()).then_some(grid)
    }

    pub fn lower(&mut self, plan: &Plan, to: Level) -> Result<()> {
        self.lower_by(&plan.pipeline(self.level, to), plan, to)
    }

    fn lower_by(&mut self, pipeline: &str, plan: &Plan, to: Level) -> Result<()> {
        if self.level > to {
            return Err(Error::unlocated(format!("the program is at the {} level, which is past {to}", self.level))
                .help("start from the model that it was compiled from"));
        }
        if self.level < Level::Walrus {
            limits::check_calls(self.op(), plan.backend.instruction_limit)?;
        }
        if self.level < Level::Walrus && to >= Level::Walrus {
            limits::check_signature_fits(FuncOp::entry(self.op())?, plan.target.hbm_bytes)?;
        }
        self.module.run_with(pipeline, self.compiler.verification)?;
        if self.compiler.verification == Verification::None {
            self.module.verify().map_err(|error| blame::on_floe(error, "since the input was valid"))?;
        }
        self.level = to;
        Ok(())
    }

    /// Lowers the program all the way, and encodes it.
    pub fn encode(&mut self, plan: &Plan) -> Result<Executable> {
        self.lower(plan, Level::Neuron)?;
        floe_neuron_passes::encode(self.op())
    }

    /// Lowers the program to tiles, and writes those as Python for AWS's compiler.
    pub fn to_nki(&mut self, plan: &Plan) -> Result<String> {
        self.lower(&Plan { is_for_nki: true, ..plan.clone() }, Level::Walrus)?;
        self.module.run_with(&plan.nki_pipeline(), self.compiler.verification)?;
        floe_nki::emit(self.module.op())
    }

    /// The program as text with locations, from which a compile can resume.
    pub fn to_text(&self) -> String {
        self.module.to_text()
    }

    /// The model as it was read, with the pipeline that lowers it to `to`, as `--run-reproducer` takes them.
    pub fn reproducer(&self, plan: &Plan, to: Level) -> Result<String> {
        let model = self.reread()?;
        let options =
            format!("pipeline: {:?}, disable_threading: true, verify_each: true", plan.pipeline(model.level, to));
        Ok(format!("{}\n{{-# external_resources: {{mlir_reproducer: {{{options}}}}} #-}}\n", model.to_text()))
    }

    /// The program as the user wrote it, ready to run on the host.
    pub fn reference(&mut self, precision: Precision) -> Result<Reference<'_>> {
        if self.level > Level::Penguin {
            let message = format!("the reference executor runs HLO and penguin, and this is {}", self.level);
            return Err(Error::unlocated(message).help("compile it, and run the executable"));
        }
        let auto_cast = match precision {
            Precision::AsWritten | Precision::Exact => None,
            Precision::Cast(cast) => Some(cast),
            Precision::Shaken { cast, .. } => cast,
        };
        if self.level == Level::Hlo && matches!(precision, Precision::Exact | Precision::Shaken { .. }) {
            self.run("func.func(hlo-expose-barriers)")?;
        }
        let plan = Plan { auto_cast, ..self.plain_plan()? };
        self.lower_by(&plan.reference_pipeline(self.level), &plan, Level::Penguin)?;
        match precision {
            Precision::AsWritten | Precision::Cast(_) => {}
            Precision::Exact => self.run("func.func(penguin-widen-floats)")?,
            Precision::Shaken { seed, .. } => self.run(&format!("func.func(penguin-widen-floats{{shake={seed}}})"))?,
        }
        let limit = self.compiler.instruction_limit;
        Ok(Reference::new(&mut self.module)?.with_op_limit(limit).with_externals(kernels::Simulated::new(limit)))
    }

    /// Each function, with the `opt_level` that it has or takes from its callers.
    pub fn functions(mut self) -> Result<Vec<(String, Option<OptLevel>)>> {
        if self.level == Level::Hlo {
            self.run("hlo-assign-levels")?;
        }
        Ok(FuncOp::all(self.op()).map(|function| (function.symbol().to_owned(), function.opt_level())).collect())
    }

    pub fn compiler(&self) -> &'c Compiler {
        self.compiler
    }

    pub(crate) fn name(&self) -> &'c str {
        &self.source.name
    }

    pub(crate) fn op(&self) -> Op<'_> {
        self.module.op()
    }

    /// The plan that no flags give for this model.
    pub(crate) fn plain_plan(&self) -> Result<Plan> {
        Ok(Flags::default().resolve(self.inherited()?).map_err(Error::unlocated)?.plan)
    }

    /// Runs passes that leave the program at its level.
    pub(crate) fn run(&mut self, passes: &str) -> Result<()> {
        self.module.run(&format!("builtin.module({passes})"))
    }
}

/// The earliest level that any op belongs to.
pub fn level_of(module: Op<'_>) -> Result<Level> {
    let own_level = |op: Op| match op.dialect() {
        "stablehlo" | "chlo" | "sdy" => Some(Level::Hlo),
        "penguin" => Some(Level::Penguin),
        "walrus" => Some(Level::Walrus),
        "neuron" => Some(Level::Neuron),
        "func" if floe_walrus::KERNEL.is_on(op) => Some(Level::Penguin),
        _ => None,
    };
    let level = module.walk().filter_map(own_level).min();
    if level == Some(Level::Neuron) {
        return Ok(Level::Neuron);
    }
    let entry = FuncOp::entry(module)?;
    // A program that computes nothing, such as the identity, has only upstream's ops.
    Ok(level.unwrap_or_else(|| {
        if entry.signature().0.iter().any(|input| input.is_memref()) {
            Level::Walrus
        } else if module.walk().all(|op| matches!(op.dialect(), "builtin" | "func")) {
            Level::Hlo
        } else {
            Level::Penguin
        }
    }))
}
