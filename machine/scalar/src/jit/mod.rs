//! Runs a scalar program on the host, as machine code.
//!
//! The program may be a stranger's. It stays inside the memory that it is handed because the emitter writes all the
//! LLVM IR itself, checks every access against its buffer's declared size, and emits no operation that LLVM leaves
//! undefined. This file checks that the memory is as large as declared. It ends, because every loop spends trips
//! from an allowance.

#![allow(unsafe_code)]

mod arithmetic;
mod emit;
mod minifloat;
mod runtime;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::{error, fmt};

use anyhow::{Context as _, Result, anyhow, ensure};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::execution_engine::ExecutionEngine;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};

use crate::{Instruction, Program};

/// For a limit on executed instructions, this many trips of a program's loops are as much as one.
pub const TRIPS_PER_INSTRUCTION: u64 = 256;

/// A program that costs fewer cycles finishes, unoptimised, before the optimiser would.
const CYCLES_WORTH_OPTIMISING: u64 = 4_000_000;

/// Registers become values, and index arithmetic and bounds checks leave inner loops. No pass here makes a library
/// call or changes a float's rounding.
const OPTIMISER: &str = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm,indvars),simplifycfg)";

/// Takes the buffers' addresses, a place for an index that is out of bounds, and the trips that are left. Returns zero,
/// or one more than the position of the access or the loop that stopped it.
type Entry = unsafe extern "C" fn(*const *mut u8, *mut u64, *mut u64) -> u64;

/// The loop at `position` was stopped, because no trips were left.
#[derive(Debug)]
pub struct OutOfTrips {
    position: usize,
}

impl fmt::Display for OutOfTrips {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.position;
        write!(f, "the loop at instruction {position} of a scalar program runs past the limit on executed instructions")
    }
}

impl error::Error for OutOfTrips {}

/// A program calls a function of the host, and whatever runs it has none.
#[derive(Debug)]
pub struct NoHost;

impl fmt::Display for NoHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the program calls back into Python, so it runs only in the process that traced it")
    }
}

impl error::Error for NoHost {}

/// A program as machine code for the host.
pub struct Compiled {
    program: Program,
    entry: Entry,
    _code: Arc<MachineCode>,
}

/// Holds the programs that were compiled together.
struct MachineCode {
    // Fields drop in order: the engine, which owns the code, before the context that it borrows.
    engine: ExecutionEngine<'static>,
    _context: Box<Context>,
}

// SAFETY: LLVM ties neither to a thread. Once the code is compiled, nothing else refers to the engine or the context, and
// they are touched only to be dropped.
unsafe impl Send for MachineCode {}
// SAFETY: as above. The code itself keeps all of its state in its frame.
unsafe impl Sync for MachineCode {}

impl Compiled {
    /// Compiles with as much effort as one run repays.
    pub fn new(program: &Program) -> Result<Self> {
        Self::with_optimiser(program, is_worth_optimising(program))
    }

    /// As [`new`](Self::new) for each, in any order. Setting LLVM up costs more than a small program, so they share that.
    pub fn all<'p>(programs: impl IntoIterator<Item = &'p Program>) -> Result<Vec<Self>> {
        let (long, short): (Vec<_>, Vec<_>) = programs.into_iter().partition(|program| is_worth_optimising(program));
        let mut compiled = Self::together(&short, false)?;
        compiled.extend(Self::together(&long, true)?);
        Ok(compiled)
    }

    /// Compiles with the optimiser or without. The results are the same, but for the payloads of NaNs.
    pub fn with_optimiser(program: &Program, optimise: bool) -> Result<Self> {
        Ok(Self::together(&[program], optimise)?.remove(0))
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    fn together(programs: &[&Program], optimise: bool) -> Result<Vec<Self>> {
        if programs.is_empty() {
            return Ok(Vec::new());
        }
        ensure!(programs.iter().all(|program| program.host_function().is_none()), NoHost);
        static HOST: OnceLock<Result<(), String>> = OnceLock::new();
        let host = HOST.get_or_init(|| Target::initialize_native(&InitializationConfig::default()));
        host.clone().map_err(|error| anyhow!("LLVM cannot compile for this machine: {error}"))?;

        let owned_context = Box::new(Context::create());
        // SAFETY: the box never moves its contents, and outlives all that borrows it: the locals below, and the
        // engine, which `MachineCode` drops first and never hands out.
        let context: &'static Context = unsafe { &*std::ptr::from_ref(&*owned_context) };
        let module = emit::module(context, programs.iter().map(|program| program.code()))?;
        let level = if optimise { OptimizationLevel::Less } else { OptimizationLevel::None };
        if optimise {
            let machine = host_machine(level)?;
            module.set_data_layout(&machine.get_target_data().get_data_layout());
            module.run_passes(OPTIMISER, &machine, PassBuilderOptions::create()).map_err(|error| anyhow!("{error}"))?;
        }
        let engine = module.create_jit_execution_engine(level).map_err(|error| anyhow!("{error}"))?;
        drop(module);
        let code = Arc::new(MachineCode { engine, _context: owned_context });
        let compiled = |(number, &program): (usize, &&Program)| {
            // SAFETY: the emitter gives the function this signature, and `code` keeps it for as long as `Self`.
            let entry = unsafe { code.engine.get_function::<Entry>(&emit::entry(number))?.into_raw() };
            Ok(Self { program: program.clone(), entry, _code: code.clone() })
        };
        programs.iter().enumerate().map(compiled).collect()
    }

    /// Whether it has a loop whose trips depend on data.
    pub fn may_not_end(&self) -> bool {
        self.program.code().instructions.contains(&Instruction::Loop)
    }

    /// Runs on a slice for each read-only buffer, and one for each writable buffer, for as long as it takes.
    pub fn run(&self, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) -> Result<()> {
        self.run_at_most(inputs, outputs, &mut { u64::MAX })
    }

    /// As [`run`](Self::run). Each trip of a loop takes one from `trips_left`, and the run fails when none is left.
    pub fn run_at_most(&self, inputs: &[&[u8]], outputs: &mut [&mut [u8]], trips_left: &mut u64) -> Result<()> {
        let read_only = self.program.buffers().iter().filter(|buffer| !buffer.writable).count();
        ensure!(inputs.len() == read_only, "the scalar program takes {read_only} inputs, not {}", inputs.len());
        let inputs = inputs.iter().map(|bytes| (bytes.as_ptr().cast_mut(), bytes.len()));
        let outputs = outputs.iter_mut().map(|bytes| (bytes.as_mut_ptr(), bytes.len()));
        // SAFETY: each pair is a live slice. The writable buffers come last, so they are the mutable ones.
        unsafe { self.call(inputs.chain(outputs).collect(), trips_left) }
    }

    /// As [`run_at_most`](Self::run_at_most), on a range of one of `memories` for each buffer. The ranges may overlap.
    /// A borrowed memory that it may write is copied first.
    pub fn run_within(
        &self,
        memories: &mut [Cow<[u8]>],
        ranges: &[(usize, Range<usize>)],
        trips_left: &mut u64,
    ) -> Result<()> {
        for ((memory, range), buffer) in ranges.iter().zip(self.program.buffers()) {
            if buffer.writable {
                memories[*memory].to_mut();
            }
            let length = memories[*memory].len();
            let is_inside = range.start <= range.end && range.end <= length;
            ensure!(is_inside, "a scalar program was handed bytes {range:?} of a memory of {length} bytes");
        }
        let address = |(memory, range): &(usize, Range<usize>)| {
            let base = match &mut memories[*memory] {
                Cow::Owned(bytes) => bytes.as_mut_ptr(),
                Cow::Borrowed(bytes) => bytes.as_ptr().cast_mut(),
            };
            (base.wrapping_add(range.start), range.len())
        };
        // SAFETY: the range of each buffer is inside its memory, and a writable one's memory is owned, and borrowed mutably.
        unsafe { self.call(ranges.iter().map(address).collect(), trips_left) }
    }

    /// # Safety
    /// Each address must be valid to read for its length, and to write if the buffer in its place is writable.
    unsafe fn call(&self, handed: Vec<(*mut u8, usize)>, trips_left: &mut u64) -> Result<()> {
        let buffers = self.program.buffers();
        ensure!(
            handed.len() == buffers.len(),
            "the scalar program takes {} buffers, not {}",
            buffers.len(),
            handed.len()
        );
        for (number, (buffer, &(_, bytes))) in buffers.iter().zip(&handed).enumerate() {
            ensure!(
                bytes as u64 >= buffer.bytes,
                "the scalar program needs {} bytes for buffer{number}, and was handed {bytes}",
                buffer.bytes
            );
        }
        let addresses: Vec<_> = handed.iter().map(|&(address, _)| address).collect();
        let mut index = 0;
        // SAFETY: the code touches only the declared bytes of each buffer, which were just checked to be there, and
        // the validator has refused any store to a read-only one.
        let stopped_after = unsafe { (self.entry)(addresses.as_ptr(), &raw mut index, trips_left) };
        match stopped_after.checked_sub(1) {
            None => Ok(()),
            Some(position) => Err(self.why_stopped(position as usize, index)),
        }
    }

    fn why_stopped(&self, position: usize, index: u64) -> anyhow::Error {
        let code = self.program.code();
        let (verb, value, buffer) = match code.instructions[position] {
            Instruction::Load { dst, buffer, .. } => ("reads", dst, buffer),
            Instruction::Store { src, buffer, .. } => ("writes", src, buffer),
            _ => return OutOfTrips { position }.into(),
        };
        let elements = code.buffers[buffer.0 as usize].bytes / code.type_of(value).bytes();
        anyhow!(
            "out of bounds: instruction {position} of a scalar program {verb} element {index} of {buffer}, \
             which has {elements}"
        )
    }
}

fn is_worth_optimising(program: &Program) -> bool {
    let cost = program.cost();
    cost.data_dependent || cost.cycles >= CYCLES_WORTH_OPTIMISING
}

/// The baseline of the host's architecture, so that results do not depend on its model.
fn host_machine(level: OptimizationLevel) -> Result<TargetMachine> {
    let triple = TargetMachine::get_default_triple();
    let target = Target::from_triple(&triple).map_err(|error| anyhow!("{error}"))?;
    target
        .create_target_machine(&triple, "", "", level, RelocMode::Default, CodeModel::JITDefault)
        .context("LLVM cannot compile for this machine")
}
