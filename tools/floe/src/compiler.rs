//! Takes MLIR at any level down to a lower one, by running the plan's pipelines.

use floe_mlir::{Diagnostic, Error, FuncOp, Module, Op, OwnedContext, Result, Verification};
use floe_planes::{Level, Plan};

use crate::registry::registry;

const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

/// The contents of a file, and the name by which messages call it.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub struct Compiler {
    context: OwnedContext,
    plan: Plan,
    verification: Verification,
}

impl Compiler {
    /// The input and the result are always verified. `verification` is about the passes between them.
    pub fn new(plan: Plan, verification: Verification) -> Self {
        Self { context: OwnedContext::new(&registry()), plan, verification }
    }

    /// The program at `level`, as text with locations.
    pub fn emit(&self, source: &Source, level: Level) -> Result<String> {
        Ok(self.lower(source, level)?.to_text())
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        self.context.take_warnings()
    }

    fn lower(&self, source: &Source, to: Level) -> Result<Module<'_>> {
        let mut module = self.parse(source)?;
        let from = level_of(module.op())?;
        if from > to {
            return Err(Error::unlocated(format!("the program is at the {from} level, which is past {to}"))
                .help("start from the model that it was compiled from"));
        }
        module.run_with(&self.plan.pipeline(from, to), self.verification)?;
        if self.verification == Verification::None {
            module.verify()?;
        }
        Ok(module)
    }

    fn parse(&self, Source { name, bytes }: &Source) -> Result<Module<'_>> {
        if bytes.trim_ascii().is_empty() {
            return Err(Error::unlocated("the file is empty"));
        }
        // MLIR's lexer would take a null for a space, and quote the rest of a binary file back at the user.
        if !bytes.starts_with(BYTECODE_MAGIC) && bytes.contains(&0) {
            return Err(Error::unlocated("the file is neither MLIR text nor MLIR bytecode")
                .help("in JAX, `jax.jit(f).lower(*inputs).as_text()` gives the text of a model"));
        }
        Module::parse(&self.context, bytes, name)
    }
}

/// The earliest level that any op belongs to.
fn level_of(module: Op<'_>) -> Result<Level> {
    let entry = FuncOp::entry(module)?;
    let own_level = |op: Op| match op.dialect() {
        "stablehlo" | "chlo" => Some(Level::Hlo),
        dialect => dialect.parse().ok(),
    };
    if let Some(level) = module.walk().filter_map(own_level).min() {
        return Ok(level);
    }
    // A program that computes nothing, such as the identity, has only upstream's ops.
    Ok(if entry.signature().0.iter().any(|input| input.is_memref()) {
        Level::Walrus
    } else if module.walk().all(|op| matches!(op.dialect(), "builtin" | "func")) {
        Level::Hlo
    } else {
        Level::Penguin
    })
}
