//! Prints an executable: the program only, with no paths, so that equal programs give equal text.

use std::fmt::{self, Display, Formatter};

use floe_isa::{Engine, FieldInfo, FieldKind, Presence, Value};

use crate::{Change, Condition, Executable, Operand, Source, Step, Threshold, Update};

impl Executable {
    /// Names a step for a message, such as "vector instruction 12 (stablehlo.add at model.py:3:8)".
    pub fn describe(&self, core: usize, engine: Engine, position: usize) -> String {
        let mut text = format!("{engine} instruction {position}");
        if self.cores.len() > 1 {
            text += &format!(" of core {core}");
        }
        match self.cores[core].stream(engine).get(position).and_then(|step| self.source_of(step)) {
            Some(source) if *source != Source::default() => format!("{text} ({source})"),
            _ => text,
        }
    }

    fn write_stream(&self, f: &mut Formatter, steps: &[Step]) -> fmt::Result {
        for (position, step) in steps.iter().enumerate() {
            write!(f, "{position:>7}  {step}")?;
            match self.source_of(step) {
                Some(source) if !source.op.is_empty() => writeln!(f, "  // {}", source.op.escape_debug())?,
                _ => writeln!(f)?,
            }
        }
        Ok(())
    }
}

impl Display for Executable {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "target {}", self.target.escape_debug())?;
        if self.devices.is_several() {
            writeln!(f, "devices {}", self.devices)?;
        }
        writeln!(f, "hbm {} bytes", self.hbm_bytes)?;
        for (role, tensors) in [("input", &self.inputs), ("output", &self.outputs)] {
            for tensor in tensors {
                let name = tensor.name.escape_debug();
                writeln!(f, "{role} {name}: {}{:?} at {:#x}", tensor.element, tensor.shape, tensor.address)?;
            }
        }
        if let Some(address) = self.random_key {
            writeln!(f, "random key at {address:#x}")?;
        }
        for constant in &self.constants {
            let (bytes, checksum) = (constant.data.len(), crc32fast::hash(&constant.data));
            writeln!(f, "constant of {bytes} bytes at {:#x}, crc32 {checksum:08x}", constant.address)?;
        }
        for (number, program) in self.scalar_programs.iter().enumerate() {
            writeln!(f, "\nscalar program {number}:")?;
            program.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        for (number, core) in self.cores.iter().enumerate() {
            for engine in Engine::ALL.into_iter().filter(|&engine| !core.stream(engine).is_empty()) {
                writeln!(f, "\ncore {number}, {engine}:")?;
                self.write_stream(f, core.stream(engine))?;
            }
        }
        Ok(())
    }
}

impl Display for Step {
    /// Reads like NKI's call: the required fields in order, then the others by name. The stream shows the engine.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.instruction.mnemonic())?;
        let mut fields = Vec::new();
        self.instruction.for_each_field(|field, value| fields.push((field, value)));
        fields.retain(|(field, value)| field.name != "engine" && !field.is_default(value));
        fields.sort_by_key(|(field, _)| field.presence != Presence::Required);
        for (position, (field, value)) in fields.into_iter().enumerate() {
            f.write_str(if position == 0 { " " } else { ", " })?;
            write_field(f, field, value)?;
        }
        if let Some(queue) = self.declared_queue {
            write!(f, " on q{queue}")?;
        }
        if let Some(wait) = self.wait {
            write!(f, " after {wait}")?;
        }
        if let Some(update) = self.update {
            write!(f, " then {update}")?;
        }
        if self.chained {
            f.write_str(" (chained)")?;
        }
        if self.spill { f.write_str(" (spill)") } else { Ok(()) }
    }
}

fn write_field(f: &mut Formatter, field: &FieldInfo, value: Value<&Operand>) -> fmt::Result {
    if field.presence != Presence::Required && field.kind != FieldKind::Flag {
        write!(f, "{} = ", field.name)?;
    }
    match (value, field.kind) {
        (Value::Operand(operand), _) => operand.fmt(f),
        (Value::Operands(operands), _) => {
            write!(f, "({})", operands.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
        }
        (Value::Case(case), FieldKind::Enum(info)) => f.write_str(info.cases[usize::from(case)]),
        (Value::Integer(integer), _) => integer.fmt(f),
        (Value::Integers(words), _) if field.name == "words" => write!(f, "{words:08x?}"),
        (Value::Integers(integers), _) => write!(f, "{integers:?}"),
        (Value::Immediate(immediate), _) => immediate.fmt(f),
        (Value::Register(register), _) => register.fmt(f),
        (Value::Flag(_) | Value::Case(_) | Value::Absent, _) => f.write_str(field.name),
    }
}

impl Display for Operand {
    /// Writes `sbuf.p64@0x400+r3 f32[64, 512]`, without the first partition if it is 0.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.space)?;
        if self.partition != 0 {
            write!(f, ".p{}", self.partition)?;
        }
        write!(f, "@{:#x}", self.address)?;
        if let Some(register) = self.base {
            write!(f, "+{}*{register}", Self::BASE_UNIT)?;
        }
        if let Some(register) = self.offset {
            write!(f, "+{register}")?;
        }
        write!(f, " {}", self.pattern)
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.threshold {
            Threshold::Constant(count) => write!(f, "s{} >= {count}", self.semaphore),
            Threshold::Register(register) => write!(f, "s{} >= {register}", self.semaphore),
        }
    }
}

impl Display for Update {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let operator = match self.change {
            Change::Add => "+=",
            Change::Subtract => "-=",
            Change::Set => "=",
        };
        write!(f, "s{} {operator} {}", self.semaphore, self.value)
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.op)?;
        if self.file.is_empty() {
            return Ok(());
        }
        write!(f, "{}{}:{}:{}", if self.op.is_empty() { "" } else { " at " }, self.file, self.line, self.column)
    }
}
