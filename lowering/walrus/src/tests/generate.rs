//! Makes a valid module from a list of choices, so that a failing one shrinks with the list.
//!
//! Tiles are large and sums are many, so that SBUF and PSUM overflow. Every buffer is written whole before it is read.

use floe_isa::{
    Activation, ActivationFunction, AluOp, DType, DmaCopy, Instruction, Matmul, Memset, Pattern, ReduceCmd, Space,
    TensorCopy, TensorTensor,
};
use floe_walrus::model::{Access, Buffer, BufferId, Function, IndexId, LocId, Module, Offset, Role, Statement};

const HERE: LocId = LocId::UNKNOWN;
/// Operands are this many elements wide, and buffers a multiple of it.
const UNIT: u32 = 256;
/// Of every tensor in HBM, in units. Each has `ROWS` rows.
const TENSOR_UNITS: u32 = 64;
/// Enough for a loop to stay one when level 6 has joined its trips.
const MOST_TRIPS: u32 = 19;
/// Just enough for an operand to start on another partition than the first.
const ROWS: u32 = 34;

pub fn module(choices: &[u8]) -> Module {
    let mut choices = choices.chunks(choices.len().div_ceil(3).max(1));
    let mut functions: Vec<Function> = Vec::new();
    for name in ["kernel", "layer", "main"] {
        let function = Function { name: name.into(), public: name == "main", ..Function::default() };
        let choices = choices.next().unwrap_or_default().iter();
        let callee = functions.last().map(|last| last.name.clone());
        functions.push(Generator { choices, function, callee, visible: Vec::new(), indices: Vec::new() }.finish());
    }
    Module { functions }
}

struct Generator<'a> {
    choices: std::slice::Iter<'a, u8>,
    function: Function,
    callee: Option<String>,
    visible: Vec<BufferId>,
    indices: Vec<IndexId>,
}

fn run(instruction: impl Into<Instruction<Access>>) -> Statement {
    Statement::Instruction(instruction.into(), HERE)
}

impl Generator<'_> {
    fn finish(mut self) -> Function {
        let tensor = Buffer::new(Space::Hbm, DType::F32, &[ROWS.into(), (TENSOR_UNITS * UNIT).into()], HERE);
        for role in [Role::Input, Role::Output] {
            let parameter = self.function.add_parameter(tensor.clone().with_role(role));
            self.visible.push(parameter);
        }
        let mut body = Vec::new();
        self.allocate(Space::Sbuf, &mut body);
        self.allocate(Space::Psum, &mut body);
        while self.choices.len() > 0 {
            self.statement(0, &mut body);
        }
        // Keeps everything alive to the end.
        for buffer in self
            .visible
            .clone()
            .into_iter()
            .filter(|&buffer| self.function[buffer].space == Space::Sbuf)
            .collect::<Vec<_>>()
        {
            let tile = self.part_of(buffer, ROWS, 1);
            body.push(run(DmaCopy::new(self.written(Space::Hbm, ROWS, 1), tile)));
        }
        Function { body, ..self.function }
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.choices.next().map_or(0, |&choice| u32::from(choice) % limit)
    }

    fn body(&mut self, depth: u32) -> Vec<Statement> {
        let mut body = Vec::new();
        let visible = self.visible.len();
        (0..=self.below(6)).for_each(|_| self.statement(depth, &mut body));
        self.visible.truncate(visible);
        body
    }

    fn statement(&mut self, depth: u32, body: &mut Vec<Statement>) {
        let rows = [ROWS, ROWS, 20, 2][self.below(4) as usize];
        let statement = match self.below(if depth < 2 { 19 } else { 15 }) {
            0..=2 => return self.allocate(Space::Sbuf, body),
            3 | 4 => return self.allocate(Space::Psum, body),
            5 => return self.allocate(Space::Hbm, body),
            6 | 7 => run(DmaCopy::new(self.written(Space::Sbuf, rows, 1), self.read(Space::Hbm, rows))),
            8 | 9 => run(DmaCopy::new(self.written(Space::Hbm, rows, 1), self.read(Space::Sbuf, rows))),
            10 => {
                let dst = self.written(Space::Sbuf, rows, 1);
                let left = self.read(Space::Sbuf, rows);
                run(TensorTensor::new(dst, left, self.read(Space::Psum, rows), AluOp::Add))
            }
            11 => run(TensorCopy::new(self.written(Space::Sbuf, rows, 1), self.read(Space::Sbuf, rows))),
            12 => {
                let dst = self.written(Space::Psum, ROWS, 1);
                let accumulates = self.below(3) > 0;
                run(self.matmul(dst).accumulate(accumulates))
            }
            13 => {
                let command = [ReduceCmd::Idle, ReduceCmd::ResetReduce, ReduceCmd::Reduce][self.below(3) as usize];
                let function = [ActivationFunction::Exp, ActivationFunction::Silu][self.below(2) as usize];
                let dst = self.written(Space::Sbuf, rows, 1);
                let data = self.read(Space::Sbuf, rows);
                run(Activation::new(dst, function, data).reduce_cmd(command))
            }
            14 => {
                let Some(callee) = self.callee.clone() else { return };
                let arguments = vec![self.read(Space::Hbm, 1).buffer, self.written(Space::Hbm, 1, 1).buffer];
                Statement::Call { callee, arguments, location: HERE }
            }
            15 | 16 => {
                let index = IndexId(depth);
                let trips = self.below(MOST_TRIPS + 1).into();
                self.indices.push(index);
                let body = self.body(depth + 1);
                self.indices.pop();
                Statement::For { index, trips, body, location: HERE }
            }
            17 => Statement::While {
                before: self.body(depth + 1),
                condition: self.word(),
                body: self.body(depth + 1),
                location: HERE,
            },
            _ => Statement::If {
                condition: self.word(),
                then_body: self.body(depth + 1),
                else_body: self.body(depth + 1),
                location: HERE,
            },
        };
        body.push(statement);
    }

    fn allocate(&mut self, space: Space, body: &mut Vec<Statement>) {
        let units = match space {
            Space::Hbm => TENSOR_UNITS,
            Space::Sbuf => [1, 2, 7, 24, 40, 50][self.below(6) as usize],
            Space::Psum => [1, 2, 4][self.below(3) as usize],
        };
        let buffer =
            self.function.add_buffer(Buffer::new(space, DType::F32, &[ROWS.into(), (units * UNIT).into()], HERE));
        let whole = self.part_of(buffer, ROWS, units);
        body.push(Statement::Alloc(buffer));
        match space {
            Space::Hbm => body.push(run(DmaCopy::new(whole, self.part_of(BufferId(0), ROWS, units)))),
            Space::Sbuf if self.below(2) == 0 => body.push(run(Memset::new(whole, 1.0.into()))),
            Space::Sbuf => body.push(run(DmaCopy::new(whole, self.part_of(BufferId(0), ROWS, units)))),
            Space::Psum => {
                let unit =
                    |unit: u32| Access::new(buffer, i64::from(unit * UNIT), Pattern::tile(DType::F32, ROWS, UNIT));
                body.extend((0..units).map(|at| run(self.matmul(unit(at)))));
            }
        }
        self.visible.push(buffer);
    }

    fn matmul(&mut self, dst: Access) -> Matmul<Access> {
        let stationary = Access { pattern: Pattern::tile(DType::F32, ROWS, ROWS), ..self.read(Space::Sbuf, ROWS) };
        Matmul::new(dst, stationary, self.read(Space::Sbuf, ROWS))
    }

    fn word(&mut self) -> Access {
        Access { pattern: Pattern::tile(DType::I32, 1, 1), ..self.read(Space::Sbuf, 1) }
    }

    fn read(&mut self, space: Space, rows: u32) -> Access {
        let buffer = self.pick(|buffer| buffer.space == space);
        self.part_of(buffer, rows, 1)
    }

    fn written(&mut self, space: Space, rows: u32, units: u32) -> Access {
        let buffer = self.pick(|buffer| buffer.space == space && buffer.role != Role::Input);
        self.part_of(buffer, rows, units)
    }

    fn pick(&mut self, suits: impl Fn(&Buffer) -> bool) -> BufferId {
        let suitable: Vec<BufferId> = self.visible.iter().copied().filter(|&id| suits(&self.function[id])).collect();
        suitable[suitable.len() - 1 - self.below(suitable.len() as u32) as usize]
    }

    fn part_of(&mut self, buffer: BufferId, rows: u32, units: u32) -> Access {
        let space = self.function[buffer].space;
        let width = self.function[buffer].shape[1] as u32;
        let spare = width / UNIT - units;
        let mut offset = Offset::from(i64::from(self.below(spare.min(3) + 1) * UNIT));
        if let Some(&index) = self.indices.last().filter(|_| spare > 3 + MOST_TRIPS)
            && (space == Space::Hbm || self.below(8) == 0)
        {
            offset = offset.plus(index, UNIT.into());
        }
        let pitch = if space == Space::Hbm { width } else { 1 };
        let access = Access::new(buffer, offset, Pattern::new(DType::F32, [(pitch.into(), rows), (1, units * UNIT)]));
        Access { partition: if space != Space::Hbm && rows <= 2 { 32 * self.below(2) as u8 } else { 0 }, ..access }
    }
}
