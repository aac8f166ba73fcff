//! Reads HLO text into the messages of a proto, so that both forms share all that follows.
//!
//! It takes every style that XLA prints: with or without `%`, the operands' shapes, signatures and tables of frames.
//! An instruction whose metadata names no source line is located in the text itself.

mod attributes;
mod devices;
mod literal;
mod scanner;
mod shape;

use floe_import::{Fault, Origin, SourceLine};
use rustc_hash::FxHashMap;

use self::scanner::{Result, Scanner};
use crate::{
    file::File,
    messages::{Alias, Computation, Config, Donor, FilePosition, Instruction, Module, StackFrame},
    writer,
};

const HELP: &str = "print the module again, and do not edit or cut the text";

/// Whether the text starts as a module does, or as a computation, which is all that XLA asks.
pub fn is_text(text: &[u8]) -> bool {
    let mut scanner = Scanner::new(text, "");
    let opens_computation = |scanner: &mut Scanner| -> Result<bool> {
        scanner.name()?;
        opening(scanner)?;
        scanner.eat_word("ROOT");
        scanner.key().map(|_| scanner.is_at_shape())
    };
    scanner.eat_word("HloModule") || scanner.eat_word("ENTRY") || opens_computation(&mut scanner).unwrap_or(false)
}

/// `name` is the file's, for locations. Fails with at least one fault.
pub fn import_text(text: &[u8], name: &str) -> Result<String, Vec<Fault>> {
    let (module, config, computations, places) = Default::default();
    let mut parser = Parser { scanner: Scanner::new(text, name), module, config, computations, places };
    parser.module().map_err(|fault| vec![*fault])?;
    let Parser { module, config, places, .. } = parser;
    let file = File { module, module_bytes: Vec::new(), config };
    writer::write(&file.module, &file.device_attributes()).map_err(|complaints| {
        let place = |instruction: &Instruction| {
            let (line, column) = places[instruction.id as usize];
            Origin { name: None, line: Some(SourceLine { file: name.to_owned(), line, column }) }
        };
        writer::faults(complaints, place, "the HLO text is not valid", HELP)
    })
}

struct Parser<'t> {
    scanner: Scanner<'t>,
    module: Module,
    config: Config,
    /// The id of each computation so far.
    computations: FxHashMap<&'t str, i64>,
    /// The line and the column of each instruction, by id.
    places: Vec<(u32, u32)>,
}

impl<'t> Parser<'t> {
    fn module(&mut self) -> Result<()> {
        let has_header = self.scanner.eat_word("HloModule");
        if has_header {
            self.scanner.name()?;
            // The oldest modules end their name with a colon.
            self.scanner.eat(":");
            while self.scanner.eat(",") {
                self.module_attribute()?;
            }
        }
        self.frame_tables()?;
        let mut entry = None;
        while self.scanner.peek().is_some() {
            if self.scanner.eat_word("ENTRY") && entry.replace(self.module.computations.len()).is_some() {
                return Err(self
                    .scanner
                    .error("this is a second entry computation")
                    .with_help("put each module in a file of its own"));
            }
            self.computation()?;
        }
        // XLA always falls back on the last computation, but a dump that was cut short would then be another program.
        let last = self.module.computations.len().checked_sub(1).filter(|_| !has_header);
        self.module.entry_id =
            entry.or(last).ok_or_else(|| self.scanner.expected("a computation marked `ENTRY`"))? as i64;
        Ok(())
    }

    /// Those that are skipped describe no op.
    fn module_attribute(&mut self) -> Result<()> {
        let scanner = &mut self.scanner;
        // `(parameter, {path})`, and perhaps whether the alias is a must.
        let parameter = |scanner: &mut Scanner| -> Result<_> {
            scanner.expect("(")?;
            let number = scanner.integer()?;
            scanner.expect(",")?;
            let path = scanner.integers()?;
            if scanner.eat(",") {
                scanner.name()?;
            }
            scanner.expect(")").map(|()| (number, path))
        };
        match scanner.key()? {
            "input_output_alias" => {
                self.module.aliases.entries = scanner.list("{", "}", |scanner| {
                    let output_path = scanner.integers()?;
                    scanner.expect(":")?;
                    parameter(scanner).map(|(parameter, parameter_path)| Alias {
                        output_path,
                        parameter,
                        parameter_path,
                    })
                })?;
            }
            "buffer_donor" => {
                let donors = scanner.list("{", "}", parameter)?.into_iter();
                self.module.donors.entries =
                    donors.map(|(parameter, parameter_path)| Donor { parameter, parameter_path }).collect();
            }
            "replica_count" => self.config.replicas = scanner.integer()?,
            "num_partitions" => self.config.partitions = scanner.integer()?,
            _ => drop(scanner.value()?),
        }
        Ok(())
    }

    /// Each is a title, and then rows that count from 1.
    fn frame_tables(&mut self) -> Result<()> {
        let (scanner, frames) = (&mut self.scanner, &mut self.module.stack_frames);
        for title in ["FileNames", "FunctionNames", "FileLocations", "StackFrames"] {
            let is_present = scanner.eat_word(title);
            while is_present && scanner.peek().is_some_and(|next| next.is_ascii_digit()) {
                scanner.integer::<i64>()?;
                match title {
                    "FileNames" => frames.files.push(scanner.text()?),
                    "FunctionNames" => drop(scanner.text()?),
                    _ => {
                        let (mut position, mut frame) = (FilePosition::default(), StackFrame::default());
                        scanner.fields(|scanner, key| match key {
                            "file_name_id" => scanner.integer().map(|id| position.file_id = id),
                            "line" => scanner.integer().map(|line| position.line = line),
                            "column" => scanner.integer().map(|column| position.column = column),
                            "file_location_id" => scanner.integer().map(|id| frame.position_id = id),
                            _ => scanner.value().map(drop),
                        })?;
                        if title == "StackFrames" { frames.frames.push(frame) } else { frames.positions.push(position) }
                    }
                }
            }
        }
        Ok(())
    }

    fn computation(&mut self) -> Result<()> {
        let start = self.scanner.clone();
        let (name, id) = (self.scanner.name()?, self.module.computations.len() as i64);
        if name == "HloModule" {
            return Err(start.error("this is a second module").with_help("put each module in a file of its own"));
        }
        opening(&mut self.scanner)?;
        let (mut instructions, mut ids, mut root_id) = (Vec::new(), FxHashMap::default(), None);
        while instructions.is_empty() || !self.scanner.eat("}") {
            if self.scanner.eat_word("ROOT") && root_id.replace(self.places.len() as i64).is_some() {
                return Err(self.scanner.error("this is a second root"));
            }
            instructions.push(self.instruction(&mut ids)?);
        }
        // The thread that it runs on, and settings for a back end.
        while self.scanner.eat(",") {
            self.scanner.key()?;
            self.scanner.value()?;
        }
        if self.computations.insert(name, id).is_some() {
            return Err(start.error(format!("two computations are called `{name}`")));
        }
        let root_id = root_id.unwrap_or(self.places.len() as i64 - 1);
        self.module.computations.push(Computation { name: name.to_owned(), instructions, id, root_id });
        Ok(())
    }

    /// `ids` has those of the computation's earlier instructions.
    fn instruction(&mut self, ids: &mut FxHashMap<&'t str, i64>) -> Result<Instruction> {
        let (scanner, id) = (&mut self.scanner, self.places.len() as i64);
        let (line, column) = scanner.place();
        self.places.push((line, column));
        let start = scanner.clone();
        let name = scanner.name()?;
        scanner.expect("=")?;
        let (shape, opcode) = (scanner.shape()?, scanner.name()?.to_owned());
        let mut instruction = Instruction { id, name: name.to_owned(), opcode, shape, ..Instruction::default() };
        match instruction.opcode.as_str() {
            "parameter" => instruction.parameter_number = scanner.within("(", ")", Scanner::integer)?,
            "constant" => {
                let literal = scanner.within("(", ")", |scanner| scanner.literal(&instruction.shape, name))?;
                instruction.literal = Some(literal.into());
            }
            _ => instruction.operand_ids = scanner.list("(", ")", |scanner| operand(scanner, ids))?,
        }
        attributes::read(scanner, &mut instruction, &self.computations)?;
        let metadata = &mut instruction.metadata;
        if metadata.file.is_empty() && metadata.stack_frame_id == 0 {
            (metadata.file, metadata.line, metadata.column) = (scanner.file.to_owned(), line as i32, column as i32);
        }
        if ids.insert(name, id).is_some() {
            return Err(start.error(format!("two instructions are called `{name}`")));
        }
        Ok(instruction)
    }
}

/// What lies between a computation's name and its instructions. A signature only repeats what those say.
fn opening(scanner: &mut Scanner) -> Result<()> {
    if scanner.peek() == Some(b'(') {
        scanner.group()?;
        scanner.expect("->")?;
        scanner.shape()?;
    }
    scanner.expect("{")
}

/// Older text repeats an operand's shape before its name.
fn operand(scanner: &mut Scanner, ids: &FxHashMap<&str, i64>) -> Result<i64> {
    if scanner.is_at_shape() {
        scanner.shape()?;
    }
    scanner.reference(ids, "instruction")
}
