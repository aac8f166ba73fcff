//! Where in the user's model an instruction came from.

use floe_import::{Origin, SourceLine};

use crate::messages::{Instruction, Metadata, StackFrames};

impl Instruction {
    /// Its name is the framework's for the op, or else XLA's for the instruction.
    pub fn origin(&self, frames: &StackFrames) -> Origin {
        let Metadata { op_name, file, line, column, stack_frame_id } = &self.metadata;
        let name = if op_name.is_empty() { &self.name } else { op_name };
        let line = source_line(file, *line, *column).or_else(|| frames.line(*stack_frame_id));
        Origin { name: Some(name.clone()), line }
    }

    /// What the model calls a parameter. XLA adds a number to the name of an instruction, to make it unique.
    pub fn argument_name(&self) -> &str {
        let stem = self.name.rsplit_once('.').filter(|(_, number)| number.parse::<u64>().is_ok());
        match self.metadata.op_name.as_str() {
            "" => stem.map_or(&self.name, |(stem, _)| stem),
            name => name,
        }
    }
}

fn source_line(file: &str, line: i32, column: i32) -> Option<SourceLine> {
    let (line, column) = (line.max(0) as u32, column.max(0) as u32);
    (!file.is_empty()).then(|| SourceLine { file: file.to_owned(), line, column })
}

impl StackFrames {
    /// Metadata never decides a result, so an id that leads nowhere only loses the line.
    fn line(&self, frame_id: i32) -> Option<SourceLine> {
        fn entry<T>(table: &[T], id: i32) -> Option<&T> {
            table.get(usize::try_from(id).ok()?.checked_sub(1)?)
        }
        let position = entry(&self.positions, entry(&self.frames, frame_id)?.position_id)?;
        source_line(entry(&self.files, position.file_id)?, position.line, position.column)
    }
}
