//! Builds small executables by hand.

use floe_executable::{Constant, Core, Executable, Operand, Step, Tensor};
use floe_isa::{DType, DgeMode, DmaCopy, Instruction, Pattern, Space, Target, TensorCopy};
use floe_profile::Profile;
use floe_simulator::Simulator;

pub fn sbuf(address: u64, dtype: DType, rows: u32, columns: u32) -> Operand {
    Operand::new(Space::Sbuf, address, Pattern::tile(dtype, rows, columns))
}

pub fn psum(bank: u64, rows: u32, columns: u32) -> Operand {
    Operand::new(Space::Psum, bank * 2048, Pattern::tile(DType::F32, rows, columns))
}

pub fn hbm(address: u64, dtype: DType, rows: u32, columns: u32) -> Operand {
    Operand::new(Space::Hbm, address, Pattern::row_major(dtype, &[rows, columns]))
}

/// Other elements of `operand`, from the one that is `skip` after its first. Dimensions are `(stride, count)`.
pub fn view<const N: usize>(operand: &Operand, skip: u64, dims: [(i64, u32); N]) -> Operand {
    let dtype = operand.pattern.dtype;
    let address = operand.address + skip * dtype.bytes();
    Operand { address, pattern: Pattern::new(dtype, dims).into(), ..operand.clone() }
}

pub fn dma(dst: &Operand, src: &Operand) -> DmaCopy<Operand> {
    DmaCopy::new(dst.clone(), src.clone()).dge_mode(DgeMode::None)
}

/// A program for one core of trn1, whose first MiB of HBM is an input.
pub fn program(steps: impl IntoIterator<Item = Step>) -> Executable {
    let mut core = Core::default();
    steps.into_iter().for_each(|step| core.push(step));
    let input =
        Tensor { name: "input0".into(), complex: false, element: DType::U8.into(), shape: vec![1 << 20], address: 0 };
    Executable {
        target: "trn1".into(),
        hbm_bytes: 1 << 24,
        inputs: vec![input],
        cores: vec![core],
        ..Executable::default()
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: anyhow::Result<T>, parts: &[&str]) {
    let Err(error) = outcome else { panic!("it succeeded, but should have failed with {parts:?}") };
    let message = format!("{error:#}");
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}

/// A program in which each instruction waits for the one before.
#[derive(Clone)]
pub struct Serial {
    pub executable: Executable,
    count: u32,
    sbuf_bytes: u64,
}

impl Serial {
    pub fn new() -> Self {
        Self::on(Target::DEFAULT)
    }

    pub fn on(target: &Target) -> Self {
        let executable =
            Executable { target: target.name.into(), cores: vec![Core::default()], ..Executable::default() };
        Self { executable, count: 0, sbuf_bytes: 0 }
    }

    pub fn push(&mut self, instruction: impl Into<Instruction<Operand>>) {
        let step = Step::new(instruction).after(0, self.count);
        let increment = if step.instruction.is_dma() { 16 } else { 1 };
        self.count += increment;
        self.executable.cores[0].push(step.then_add(0, increment));
    }

    pub fn empty(&mut self, dtype: DType, rows: u32, columns: u32) -> Operand {
        let tile = sbuf(self.sbuf_bytes, dtype, rows, columns);
        self.sbuf_bytes += (u64::from(columns) * dtype.bytes()).next_multiple_of(32);
        tile
    }

    pub fn empty_hbm(&mut self, dtype: DType, rows: u32, columns: u32) -> Operand {
        let tensor = hbm(self.executable.hbm_bytes, dtype, rows, columns);
        self.executable.hbm_bytes += tensor.pattern.bytes().next_multiple_of(32);
        tensor
    }

    pub fn hbm_bits(&mut self, dtype: DType, rows: u32, bits: &[u32]) -> Operand {
        let tensor = self.empty_hbm(dtype, rows, bits.len() as u32 / rows);
        let data = bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.bytes() as usize)).collect();
        self.executable.constants.push(Constant { address: tensor.address, data });
        tensor
    }

    pub fn hbm(&mut self, dtype: DType, rows: u32, values: &[f32]) -> Operand {
        self.hbm_bits(dtype, rows, &values.iter().map(|&value| dtype.encode(value)).collect::<Vec<_>>())
    }

    fn load(&mut self, src: &Operand) -> Operand {
        let tile = self.empty(src.pattern.dtype, src.pattern.partitions(), src.pattern.free_elements() as u32);
        self.push(dma(&tile, src));
        tile
    }

    pub fn bits(&mut self, dtype: DType, rows: u32, bits: &[u32]) -> Operand {
        let src = self.hbm_bits(dtype, rows, bits);
        self.load(&src)
    }

    pub fn tile(&mut self, dtype: DType, rows: u32, values: &[f32]) -> Operand {
        let src = self.hbm(dtype, rows, values);
        self.load(&src)
    }

    pub fn floats(&mut self, rows: u32, values: &[f32]) -> Operand {
        self.tile(DType::F32, rows, values)
    }

    /// Runs the program so far, and returns what is then in `operand`.
    pub fn try_read_bits(&self, operand: &Operand) -> anyhow::Result<Vec<u32>> {
        let (mut this, pattern) = (self.clone(), &operand.pattern);
        let (dtype, rows, columns) = (pattern.dtype, pattern.partitions(), pattern.free_elements() as u32);
        let mut src = operand.clone();
        if operand.space == Space::Psum {
            src = this.empty(dtype, rows, columns);
            this.push(TensorCopy::new(src.clone(), operand.clone()));
        }
        let output = this.empty_hbm(dtype, rows, columns);
        this.push(dma(&output, &src));
        let (shape, address) = (vec![pattern.elements()], output.address);
        this.executable.outputs.push(Tensor {
            name: "output0".into(),
            complex: false,
            element: dtype.into(),
            shape,
            address,
        });
        let simulator = Simulator::new(&this.executable)?;
        let bytes = simulator.run(&[])?.remove(0);
        simulator.verify()?;
        let word = |element: &[u8]| element.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        Ok(bytes.chunks(dtype.bytes() as usize).map(word).collect())
    }

    pub fn read_bits(&self, operand: &Operand) -> Vec<u32> {
        self.try_read_bits(operand).unwrap()
    }

    pub fn read(&self, operand: &Operand) -> Vec<f32> {
        self.read_bits(operand).into_iter().map(|bits| operand.pattern.dtype.decode(bits)).collect()
    }

    /// Pushes the instruction that `make` builds around a new tile, and returns what it writes there.
    pub fn result<I: Into<Instruction<Operand>>>(
        &mut self,
        rows: u32,
        columns: u32,
        make: impl FnOnce(Operand) -> I,
    ) -> Vec<f32> {
        self.result_bits(DType::F32, rows, columns, make).into_iter().map(f32::from_bits).collect()
    }

    pub fn result_bits<I: Into<Instruction<Operand>>>(
        &mut self,
        dtype: DType,
        rows: u32,
        columns: u32,
        make: impl FnOnce(Operand) -> I,
    ) -> Vec<u32> {
        let dst = self.empty(dtype, rows, columns);
        self.push(make(dst.clone()));
        self.read_bits(&dst)
    }
}

/// 0, 1, 2 and so on.
pub fn ramp(count: u32) -> Vec<f32> {
    (0..count).map(|value| value as f32).collect()
}

/// Equality in which a NaN equals a NaN, and the two zeros differ.
#[track_caller]
pub fn assert_same(actual: &[f32], expected: &[f32]) {
    assert_eq!(format!("{actual:?}"), format!("{expected:?}"));
}

pub fn profile_of(executable: &Executable) -> Profile {
    Profile::of(&Simulator::new(executable).unwrap().timeline().unwrap())
}
