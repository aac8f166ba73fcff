//! Random allocated programs. Their buffers are few and overlap, so that most instructions conflict with some others.

use fastrand::Rng;
use floe_isa::{
    Activation, ActivationFunction, DType, DgeMode, DmaCopy, Engine, Instruction, Matmul, Pattern, Space, TensorCopy,
};
use floe_mlir::LocId;
use floe_walrus::model::{Access, Buffer, BufferId, Function, IndexId, Module, Offset, Role, Statement};

/// Of every buffer, on each partition.
const ELEMENTS: u64 = 64;
const BYTES: u64 = 4 * ELEMENTS;
/// Of every operand.
const RUN: u32 = 8;
const NOWHERE: LocId = LocId::UNKNOWN;

pub fn random(seed: u64) -> Module {
    let mut rng = Rng::with_seed(seed);
    let functions = [("main", 4), ("kernel", 2)].map(|(name, parameters)| {
        let mut generator = Generator::new(name, parameters, rng.fork());
        generator.function.body = generator.body(3, 14);
        generator.function
    });
    Module { functions: functions.into() }
}

struct Generator {
    rng: Rng,
    function: Function,
    loops: Vec<IndexId>,
}

impl Generator {
    fn new(name: &str, parameters: u64, rng: Rng) -> Self {
        let public = name == "main";
        let mut function = Function { name: name.into(), public, ..Function::default() };
        for number in 0..parameters {
            let role = if number == 0 { Role::Input } else { Role::Output };
            let address = public.then_some(number * BYTES);
            function.add_parameter(Buffer {
                address,
                role,
                ..Buffer::new(Space::Hbm, DType::F32, &[ELEMENTS], NOWHERE)
            });
        }
        let tiles = [0, 32, 256, 512].map(|address| (Space::Sbuf, address));
        for (space, address) in tiles.into_iter().chain([(Space::Psum, 0), (Space::Psum, 2048)]) {
            let tile = Buffer::new(space, DType::F32, &[64, ELEMENTS], NOWHERE);
            function.add_buffer(Buffer { address: Some(address), ..tile });
        }
        Self { rng, function, loops: Vec::new() }
    }

    fn body(&mut self, depth: u32, most: usize) -> Vec<Statement> {
        (0..self.rng.usize(0..=most)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> Statement {
        let location = NOWHERE;
        match if depth == 0 { u8::MAX } else { self.rng.u8(0..30) } {
            0..5 => {
                let index = IndexId(self.loops.len() as u32);
                self.loops.push(index);
                let body = self.body(depth - 1, 7);
                self.loops.pop();
                Statement::For { index, trips: self.rng.u64(1..=3), body, location }
            }
            5 => {
                let (before, body) = (self.body(depth - 1, 2), self.body(depth - 1, 4));
                Statement::While { before, condition: self.word(), body, location }
            }
            6 => {
                let (then_body, else_body) = (self.body(depth - 1, 3), self.body(depth - 1, 3));
                Statement::If { condition: self.word(), then_body, else_body, location }
            }
            7..10 if self.function.public => {
                let arguments = vec![BufferId(self.rng.u32(0..4)), BufferId(self.rng.u32(1..4))];
                Statement::Call { callee: "kernel".into(), arguments, location }
            }
            _ => Statement::Instruction(self.instruction(), location),
        }
    }

    fn instruction(&mut self) -> Instruction<Access> {
        use Space::{Hbm, Psum, Sbuf};
        let (near, far) = (self.choose([Sbuf, Psum]), self.choose([Sbuf, Psum]));
        let issuer = self.choose([Engine::Sync, Engine::GpSimd, Engine::Scalar]);
        let transfer = |dst, src| DmaCopy::new(dst, src).engine(issuer).dge_mode(DgeMode::None).into();
        match self.rng.u8(0..7) {
            0 | 1 => transfer(self.written(Sbuf), self.read(Hbm)),
            2 => transfer(self.written(Hbm), self.read(Sbuf)),
            3 => Matmul::new(self.written(Psum), self.read(Sbuf), self.read(Sbuf)).accumulate(self.rng.bool()).into(),
            4 => TensorCopy::new(self.written(near), self.read(far)).into(),
            5 => TensorCopy::new(self.written(Sbuf), self.read(Sbuf)).engine(Engine::GpSimd).into(),
            _ => {
                use ActivationFunction::{Copy, Exp, Log, Sqrt, Tanh};
                Activation::new(self.written(near), self.choose([Copy, Exp, Log, Sqrt, Tanh]), self.read(far)).into()
            }
        }
    }

    fn choose<T>(&mut self, choices: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
        self.rng.choice(choices).expect("there is a choice")
    }

    fn word(&mut self) -> Access {
        Access { pattern: Pattern::new(DType::I32, [(1, 1)]), ..self.read(Space::Hbm) }
    }

    fn read(&mut self, space: Space) -> Access {
        self.access(space, 0)
    }

    /// The first parameter is an input.
    fn written(&mut self, space: Space) -> Access {
        self.access(space, 1)
    }

    fn access(&mut self, space: Space, first: u32) -> Access {
        let ids = (first..self.function.buffers.len() as u32).map(BufferId);
        let buffer = self.choose(ids.filter(|&id| self.function[id].space == space).collect::<Vec<_>>());
        let mut offset = Offset::from(self.choose([0, 4, 8]));
        for index in self.loops.clone() {
            offset = offset.plus(index, self.choose([0, 0, 0, 4, 8]));
        }
        if space == Space::Hbm {
            return Access::new(buffer, offset, Pattern::new(DType::F32, [(1, RUN)]));
        }
        let (partition, partitions) = self.choose([(0, 64), (0, 32), (32, 32)]);
        Access { partition, ..Access::new(buffer, offset, Pattern::tile(DType::F32, partitions, RUN)) }
    }
}
