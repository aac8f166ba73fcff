//! Whole programs: validation, bytes, cost, disassembly, control flow and bounds.

use floe_scalar::Instruction::{self, *};
use floe_scalar::{Buffer, BufferId, Code, Compiled, Conversion, Cost, Predicate, Program, Register, Type};
use proptest::prelude::*;

const I: Register = Register(0);
const X: Register = Register(1);
const ONE: Register = Register(2);
const STEPS: Register = Register(3);
const T: Register = Register(4);
const FLAG: Register = Register(5);
const IN: BufferId = BufferId(0);
const OUT: BufferId = BufferId(1);

/// Code over five `i32` registers, a flag, and two buffers of nine `i32`.
fn code(instructions: &[Instruction]) -> Code {
    Code {
        buffers: [false, true].map(|writable| Buffer { bytes: 36, writable }).into(),
        registers: [vec![Type::I32; 5], vec![Type::I1]].concat(),
        instructions: instructions.into(),
    }
}

/// How many steps of the Collatz map take each input to one.
fn collatz() -> Program {
    use floe_scalar::Binary::{AddI, ShlI, ShrUI};
    let instructions = [
        Constant { dst: ONE, bits: 1 },
        For { index: I, trips: 9, parallel: true },
        Load { dst: X, buffer: IN, index: I },
        Constant { dst: STEPS, bits: 0 },
        Loop,
        Compare { predicate: Predicate::Ugt, dst: FLAG, lhs: X, rhs: ONE },
        While { condition: FLAG },
        Convert { conversion: Conversion::Unsigned, dst: FLAG, src: X },
        If { condition: FLAG },
        Binary { op: ShlI, dst: T, lhs: X, rhs: ONE },
        Binary { op: AddI, dst: X, lhs: X, rhs: T },
        Binary { op: AddI, dst: X, lhs: X, rhs: ONE },
        Else,
        Binary { op: ShrUI, dst: X, lhs: X, rhs: ONE },
        End,
        Binary { op: AddI, dst: STEPS, lhs: STEPS, rhs: ONE },
        End,
        Store { src: STEPS, buffer: OUT, index: I },
        End,
    ];
    Program::new(code(&instructions)).unwrap()
}

fn bytes(words: [u32; 9]) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn loops_and_branches_run_in_place_at_an_odd_address() {
    for optimise in [false, true] {
        let mut memory = [[vec![7], bytes([1, 2, 3, 4, 5, 6, 7, 8, 27]), vec![7]].concat().into()];
        Compiled::with_optimiser(&collatz(), optimise)
            .unwrap()
            .run_within(&mut memory, &[(0, 1..37), (0, 1..37)], &mut 1000)
            .unwrap();
        assert_eq!(memory[0], [vec![7], bytes([0, 1, 7, 2, 5, 8, 16, 3, 111]), vec![7]].concat());
    }
}

#[test]
fn the_cost_spreads_a_parallel_loop_and_counts_an_open_loop_once() {
    let open_loop = 3 + (1 + 3) + 1 + 1;
    let trip = 20 + 1 + open_loop + 20 + 2;
    assert_eq!(
        collatz().cost(),
        Cost { cycles: 1 + 2 * trip, read_bytes: 36, written_bytes: 36, data_dependent: true }
    );
}

#[test]
fn the_disassembly_indents_blocks() {
    let listing = collatz().to_string();
    assert!(listing.starts_with("in buffer0: 36 bytes\nout buffer1: 36 bytes\nr2: i32 = 1\nparallel for r0 < 9\n"));
    assert!(listing.contains("\n    else\n      r1: i32 = shrui r1, r2\n    end\n"), "{listing}");
}

#[test]
fn an_access_out_of_bounds_stops_the_program() {
    let overrun = [For { index: I, trips: 10, parallel: false }, Store { src: I, buffer: OUT, index: I }, End];
    let compiled = Compiled::new(&Program::new(code(&overrun)).unwrap()).unwrap();
    let mut output = [0xff; 40];
    let error = compiled.run(&[&[0; 36]], &mut [&mut output]).unwrap_err().to_string();
    assert_eq!(error, "out of bounds: instruction 1 of a scalar program writes element 9 of buffer1, which has 9");
    assert_eq!(output[36..], [0xff; 4]);
}

#[test]
fn a_loop_that_would_never_end_runs_out_of_trips() {
    let endless = [Constant { dst: FLAG, bits: 1 }, Loop, While { condition: FLAG }, End];
    let long = For { index: I, trips: 600, parallel: false };
    for instructions in [endless, [long, long, End, End]] {
        for optimise in [false, true] {
            let compiled = Compiled::with_optimiser(&Program::new(code(&instructions)).unwrap(), optimise).unwrap();
            let error = compiled
                .run_within(&mut [(&[0; 36]).into()], &[(0, 0..36), (0, 0..36)], &mut 1000)
                .unwrap_err()
                .to_string();
            assert!(error.contains("the loop at instruction 1 of a scalar program runs past the limit"), "{error}");
        }
    }
}

#[test]
fn memory_that_is_not_as_declared_is_refused() {
    let compiled = Compiled::new(&collatz()).unwrap();
    let fault =
        |ranges: &[_]| compiled.run_within(&mut [(&[0; 72]).into()], ranges, &mut 1000).unwrap_err().to_string();
    assert!(fault(&[(0, 0..36), (0, 36..71)]).contains("needs 36 bytes for buffer1, and was handed 35"));
    assert!(fault(&[(0, 0..36), (0, 40..76)]).contains("bytes 40..76 of a memory of 72"));
    assert!(fault(&[]).contains("takes 2 buffers, not 0"));
    assert!(compiled.run(&[&[0; 36], &[0; 36]], &mut []).is_err());
}

#[test]
fn the_validator_names_each_fault() {
    let parallel = For { index: I, trips: 1, parallel: true };
    let faults: &[(&[Instruction], &str)] = &[
        (&[Constant { dst: Register(6), bits: 0 }], "there is no r6"),
        (&[Constant { dst: FLAG, bits: 2 }], "0x2 does not fit in i1"),
        (&[Unary { op: floe_scalar::Unary::Exp, dst: X, src: X }], "`exp` does not apply to i32"),
        (&[Select { dst: X, condition: X, on_true: X, on_false: X }], "r1 is i32, not i1"),
        (&[Convert { conversion: Conversion::Bits, dst: X, src: FLAG }], "i1 and i32 differ in width"),
        (&[Load { dst: X, buffer: BufferId(2), index: I }], "there is no buffer2"),
        (&[Load { dst: X, buffer: IN, index: FLAG }], "not i32 or i64"),
        (&[Store { src: X, buffer: IN, index: I }], "buffer0 is read-only"),
        (&[For { index: I, trips: 1 << 32, parallel: false }, End], "cannot count 4294967296 trips"),
        (&[parallel, parallel, End, End], "a parallel loop is inside another block"),
        (&[parallel, While { condition: FLAG }, End], "not directly inside a `loop`"),
        (&[Loop, End], "never ends"),
        (&[parallel, Else, End], "follows no `if`"),
        (&[End], "closes no block"),
        (&[parallel], "1 blocks have no end"),
        (&[Loop; 200], "more than 128 deep"),
    ];
    for (instructions, expected) in faults {
        let error = Program::new(code(instructions)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn only_the_whole_encoding_decodes() {
    let bytes = collatz().encode();
    assert_eq!(Program::decode(&bytes).unwrap(), collatz());
    assert!((0..bytes.len()).all(|cut| Program::decode(&bytes[..cut]).is_err()));
    assert!(Program::decode(&[bytes, vec![0]].concat()).is_err());
}

proptest! {
    /// What the validator lets through, everything after it must take.
    #[test]
    fn damaged_bytes_are_refused_or_compile(place: prop::sample::Index, byte in prop_oneof![0..16u8, any::<u8>()]) {
        let mut bytes = collatz().encode();
        *place.get_mut(&mut bytes) = byte;
        if let Ok(program) = Program::decode(&bytes) {
            prop_assert!(program.to_string().lines().count() >= program.code().instructions.len());
            prop_assert!(Compiled::with_optimiser(&program, false).is_ok());
        }
    }
}
