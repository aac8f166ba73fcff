//! Where in the user's model an instruction came from.

use crate::{
    messages::{Instruction, Metadata, StackFrames},
    syntax::quote,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The framework's name for the op, or else XLA's for the instruction.
    pub name: String,
    pub line: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Origin {
    pub(crate) fn of(Instruction { name, metadata, .. }: &Instruction, frames: &StackFrames) -> Self {
        let Metadata { op_name, file, line, column, stack_frame_id } = metadata;
        let name = if op_name.is_empty() { name } else { op_name }.clone();
        Self { name, line: SourceLine::new(file, *line, *column).or_else(|| frames.line(*stack_frame_id)) }
    }

    pub(crate) fn to_location(&self) -> String {
        match &self.line {
            Some(SourceLine { file, line, column }) => {
                format!("loc({}({}:{line}:{column}))", quote(&self.name), quote(file))
            }
            None => format!("loc({})", quote(&self.name)),
        }
    }
}

impl SourceLine {
    fn new(file: &str, line: i32, column: i32) -> Option<Self> {
        let (line, column) = (line.max(0) as u32, column.max(0) as u32);
        (!file.is_empty()).then(|| Self { file: file.to_owned(), line, column })
    }
}

impl StackFrames {
    /// Metadata never decides a result, so an id that leads nowhere only loses the line.
    fn line(&self, frame_id: i32) -> Option<SourceLine> {
        fn entry<T>(table: &[T], id: i32) -> Option<&T> {
            table.get(usize::try_from(id).ok()?.checked_sub(1)?)
        }
        let position = entry(&self.positions, entry(&self.frames, frame_id)?.position_id)?;
        SourceLine::new(entry(&self.files, position.file_id)?, position.line, position.column)
    }
}
