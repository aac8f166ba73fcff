//! Writes the module: a function for each computation that the entry reaches, and their values and regions.
//!
//! A small computation that calls nothing is written into each region that uses it, as a combiner is in StableHLO. Any
//! other is called, so the text grows with the proto and nothing here recurses, however the computations nest.

use anyhow::{Context, Result, ensure};
use floe_import::{Fault, Origin, list};
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    messages::{Alias, Computation, Donor, Instruction, Module},
    syntax::{Op, Type, Value, types},
};

const MOST_INSTRUCTIONS_IN_A_REGION: usize = 64;

/// Without one, MLIR would point into text that the user never sees.
const NO_LOCATION: &str = "loc(unknown)";

/// An instruction, and a value for each array in its shape.
pub struct Operand<'m> {
    pub instruction: &'m Instruction,
    pub values: Vec<Value>,
}

pub struct Writer<'m> {
    pub module: &'m Module,
    computations: FxHashMap<i64, &'m Computation>,
    called: FxHashSet<i64>,
    unwritten: Vec<&'m Computation>,
    value_count: usize,
    /// The innermost region that is being written, so far.
    text: String,
    /// The innermost instruction that is being written.
    current: Option<&'m Instruction>,
    complaints: Vec<Complaint<'m>>,
}

/// A fault that is not yet placed or worded for the form that the module came in.
pub struct Complaint<'m> {
    instruction: Option<&'m Instruction>,
    message: String,
    /// Only a valid instruction that is beyond Floe has one. Any other complaint is about damage.
    help: Option<&'static str>,
}

pub fn write<'m>(module: &'m Module, attributes: &[String]) -> Result<String, Vec<Complaint<'m>>> {
    let computations = module.computations.iter().map(|computation| (computation.id, computation)).collect();
    let (called, unwritten, value_count, text, current, complaints) = Default::default();
    let mut writer = Writer { module, computations, called, unwritten, value_count, text, current, complaints };
    match writer.functions() {
        Err(error) => Err(vec![Complaint { instruction: writer.current, message: format!("{error:#}"), help: None }]),
        Ok(_) if !writer.complaints.is_empty() => Err(writer.complaints),
        Ok(functions) => Ok(format!("module attributes {{{}}} {{\n{functions}}} {NO_LOCATION}\n", list(attributes))),
    }
}

/// A complaint about damage opens with `damaged`, and has `remedy` as its help.
pub fn faults(
    complaints: Vec<Complaint>,
    origin: impl Fn(&Instruction) -> Origin,
    damaged: &str,
    remedy: &'static str,
) -> Vec<Fault> {
    let to_fault = |Complaint { instruction, message, help }| Fault {
        origin: instruction.map(&origin).unwrap_or_default(),
        message: if help.is_some() { message } else { format!("{damaged}: {message}") },
        help: help.unwrap_or(remedy),
    };
    complaints.into_iter().map(to_fault).dedup().collect()
}

impl<'m> Writer<'m> {
    fn functions(&mut self) -> Result<String> {
        ensure!(self.computations.len() == self.module.computations.len(), "two computations have one id");
        let mut text = self.function(
            "public @main",
            self.module.entry()?,
            &self.module.aliases.entries,
            &self.module.donors.entries,
        )?;
        while let Some(callee) = self.unwritten.pop() {
            text += &self.function(&format!("private {}", callee.symbol()), callee, &[], &[])?;
        }
        Ok(text)
    }

    fn function(
        &mut self,
        head: &str,
        computation: &'m Computation,
        aliases: &[Alias],
        donors: &[Donor],
    ) -> Result<String> {
        let arguments = self.new_values(computation.argument_types()?);
        let declare = |(argument, donation, name): (&Value, String, Option<String>)| {
            format!("{argument}: {} {{{donation}}} {}", argument.ty, Origin { name, line: None }.to_location())
        };
        let (donations, names) = (computation.donations(aliases, donors)?, computation.argument_names()?);
        let declarations = list(izip!(&arguments, donations, names).map(declare));
        let results = list(computation.result_shape()?.flatten()?);
        let body = self.block("func.return", |this| this.instructions(computation, arguments))?;
        Ok(format!("func.func {head}({declarations}) -> ({results}) {{\n{body}}} {NO_LOCATION}\n"))
    }

    /// A region that takes the computation's arguments.
    pub fn region(&mut self, computation: &'m Computation) -> Result<String> {
        let arguments = self.new_values(computation.argument_types()?);
        let declarations = list(arguments.iter().map(|argument| format!("{argument}: {} {NO_LOCATION}", argument.ty)));
        Ok(format!("^entry({declarations}):\n{}", self.region_on(computation, arguments)?))
    }

    /// A region that takes nothing, and applies the computation to values from around it.
    pub fn region_on(&mut self, computation: &'m Computation, arguments: Vec<Value>) -> Result<String> {
        let instructions = &computation.instructions;
        let is_written_in_place = instructions.len() <= MOST_INSTRUCTIONS_IN_A_REGION
            && instructions.iter().all(|instruction| instruction.callee_ids.is_empty());
        self.block("stablehlo.return", |this| {
            if is_written_in_place {
                this.instructions(computation, arguments)
            } else {
                this.call(computation, arguments)
            }
        })
    }

    pub fn call(&mut self, callee: &'m Computation, arguments: Vec<Value>) -> Result<Vec<Value>> {
        if self.called.insert(callee.id) {
            self.unwritten.push(callee);
        }
        Ok(self
            .emit(&Op::new("func.call", arguments).with("callee", callee.symbol()), callee.result_shape()?.flatten()?))
    }

    pub fn callees(&self, caller: &Instruction) -> Result<Vec<&'m Computation>> {
        let find = |id| self.computations.get(id).copied().with_context(|| format!("no computation has the id {id}"));
        caller.callee_ids.iter().map(find).collect()
    }

    fn block(&mut self, terminator: &str, body: impl FnOnce(&mut Self) -> Result<Vec<Value>>) -> Result<String> {
        let outer = std::mem::take(&mut self.text);
        let results = body(self)?;
        self.emit(&Op::new(terminator, results), Vec::new());
        Ok(std::mem::replace(&mut self.text, outer))
    }

    /// Gives the values of the root.
    fn instructions(&mut self, computation: &'m Computation, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let (given, taken) = (list(types(&arguments)), list(computation.argument_types()?));
        ensure!(given == taken, "`{}` takes ({taken}), and is given ({given})", computation.name);
        let mut arguments = arguments.into_iter();
        let mut defined = FxHashMap::default();
        for instruction in computation.parameters()? {
            let values = arguments.by_ref().take(instruction.shape.locate(&[])?.len()).collect();
            defined.insert(instruction.id, Operand { instruction, values });
        }

        let outer = self.current.take();
        for instruction in computation.instructions.iter().filter(|instruction| instruction.opcode != "parameter") {
            self.current = Some(instruction);
            let find = |id| defined.get(id).with_context(|| format!("no earlier instruction has the id {id}"));
            let operands: Vec<_> = instruction.operand_ids.iter().map(find).try_collect()?;
            let values = self.instruction(instruction, &operands)?;
            let (actual, declared) = (list(types(&values)), list(instruction.shape.flatten()?));
            ensure!(actual == declared, "an instruction gives ({actual}), and says that it gives ({declared})");
            let is_new = defined.insert(instruction.id, Operand { instruction, values }).is_none();
            ensure!(is_new, "two instructions have the id {}", instruction.id);
        }
        self.current = outer;
        let root = defined.remove(&computation.root_id);
        root.map(|root| root.values).with_context(|| format!("`{}` has no root", computation.name))
    }

    pub fn emit(&mut self, op: &Op, result_types: Vec<Type>) -> Vec<Value> {
        let results = self.new_values(result_types);
        let origin = self.current.map(|instruction| instruction.origin(&self.module.stack_frames));
        let location = origin.unwrap_or_default().to_location();
        self.text += &op.to_text(&results, &location);
        results
    }

    /// Records that a valid instruction is beyond Floe. The stand-ins for its results let one run find every such case.
    pub fn refuse(&mut self, instruction: &Instruction, why: &str, help: &'static str) -> Result<Vec<Value>> {
        let message = format!("`{}` {why}", instruction.opcode.escape_debug());
        self.complaints.push(Complaint { instruction: self.current, message, help: Some(help) });
        Ok(self.new_values(instruction.shape.flatten()?))
    }

    pub fn new_values(&mut self, types: Vec<Type>) -> Vec<Value> {
        let first = self.value_count;
        self.value_count += types.len();
        (first..).zip(types).map(|(number, ty)| Value { number, ty }).collect()
    }
}
