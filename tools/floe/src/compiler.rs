//! Takes a model at any level down to a lower one, by running a plan's pipelines.

use floe_executable::Executable;
use floe_mlir::{Diagnostic, Error, FuncOp, Module, Op, OptLevel, OwnedContext, Result, Verification};
use floe_planes::{Flags, Inherited, Level, Plan};
use floe_reference::Reference;
use floe_tensors::TensorType;

use crate::{Source, registry::registry};

/// Owns what MLIR keeps for the models that it reads.
pub struct Compiler {
    context: OwnedContext,
    verification: Verification,
}

/// A program on its way down the levels.
pub struct Model<'c> {
    compiler: &'c Compiler,
    module: Module<'c>,
    level: Level,
}

impl Compiler {
    /// The input and the result are always verified. `verification` is about the passes between them.
    pub fn new(verification: Verification) -> Self {
        Self { context: OwnedContext::new(&registry()), verification }
    }

    pub fn read(&self, source: &Source) -> Result<Model<'_>> {
        let module = source.parse(&self.context)?;
        Ok(Model { compiler: self, level: level_of(module.op())?, module })
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        self.context.take_warnings()
    }
}

impl Model<'_> {
    pub fn level(&self) -> Level {
        self.level
    }

    /// The defaults that the module's attributes give to a compile's flags.
    pub fn inherited(&self) -> Result<Inherited> {
        floe_target_passes::inherited(self.module.op())
    }

    pub fn lower(&mut self, plan: &Plan, to: Level) -> Result<()> {
        if self.level > to {
            return Err(Error::unlocated(format!("the program is at the {} level, which is past {to}", self.level))
                .help("start from the model that it was compiled from"));
        }
        self.module.run_with(&plan.pipeline(self.level, to), self.compiler.verification)?;
        if self.compiler.verification == Verification::None {
            self.module.verify()?;
        }
        self.level = to;
        Ok(())
    }

    /// Lowers the program all the way, and encodes it.
    pub fn encode(&mut self, plan: &Plan) -> Result<Executable> {
        self.lower(plan, Level::Neuron)?;
        floe_neuron_passes::encode(self.module.op())
    }

    /// The program as text with locations, from which a compile can resume.
    pub fn to_text(&self) -> String {
        self.module.to_text()
    }

    /// The program as the user wrote it, ready to run on the host. No flag has a say in it.
    pub fn reference(&mut self) -> Result<Reference<'_>> {
        let plain = Flags::default().resolve(self.inherited()?).map_err(Error::unlocated)?.plan;
        self.lower(&plain, Level::Penguin).map_err(|error| match self.level {
            Level::Hlo | Level::Penguin => error,
            Level::Walrus | Level::Neuron => error.note("the reference executor runs loop nests, not instructions"),
        })?;
        Reference::new(&mut self.module)
    }

    /// Each function, with the `opt_level` that it has or takes from its callers.
    pub fn functions(mut self) -> Result<Vec<(String, Option<OptLevel>)>> {
        if self.level == Level::Hlo {
            self.module.run("builtin.module(hlo-assign-levels)")?;
        }
        Ok(FuncOp::all(self.module.op()).map(|function| (function.symbol().to_owned(), function.opt_level())).collect())
    }
}

/// The earliest level that any op belongs to.
fn level_of(module: Op<'_>) -> Result<Level> {
    let own_level = |op: Op| match op.dialect() {
        "stablehlo" | "chlo" => Some(Level::Hlo),
        "penguin" => Some(Level::Penguin),
        "walrus" => Some(Level::Walrus),
        "neuron" => Some(Level::Neuron),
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

/// The types of an executable's inputs or outputs.
pub fn types_of(tensors: &[floe_executable::Tensor]) -> Vec<TensorType> {
    tensors.iter().map(|tensor| TensorType::new(tensor.element, tensor.shape.clone(), tensor.complex)).collect()
}
