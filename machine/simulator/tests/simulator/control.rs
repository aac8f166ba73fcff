//! Registers, branches, semaphores, scalar programs, and the programs that are refused.

use std::sync::atomic::{AtomicBool, Ordering};

use floe_executable::{Change, Condition, Executable, Operand, Source, Step, Tensor, Threshold, Update};
use floe_isa::DType::*;
use floe_isa::*;
use floe_scalar::{Binary, Buffer, Code, Program, Type};
use floe_simulator::Simulator;

use crate::builder::*;

const R0: Register = Register(0);
const R1: Register = Register(1);
/// The first address after the input.
const OUTPUT: u64 = 1 << 20;

fn run(mut executable: Executable, words: &[u32]) -> anyhow::Result<u32> {
    executable.outputs.push(Tensor {
        name: "output0".into(),
        complex: false,
        element: U32.into(),
        shape: vec![],
        address: OUTPUT,
    });
    let mut input: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    input.resize(1 << 20, 0);
    let output = Simulator::new(&executable)?.with_instruction_limit(1000).run(&[&input])?.remove(0);
    Ok(u32::from_le_bytes(output.try_into().unwrap()))
}

fn store(register: Register) -> Step {
    Step::new(RegisterStore::new(hbm(OUTPUT, U32, 1, 1), register))
}

/// Counts the words of the input before the first zero.
fn count_words() -> Executable {
    program([
        Step::new(RegisterLoad::new(R1, Operand { offset: Some(R0), ..hbm(0, U32, 1, 1) })),
        Step::new(Branch::new(4).condition(BranchCondition::Equal).lhs(R1)),
        Step::new(RegisterAlu::new(R0, RegisterOp::Add, R0).value(1)),
        Step::new(Branch::new(0)),
        store(R0),
    ])
}

#[test]
fn data_decides_a_loop_in_a_run_and_a_profile_counts_it_once() {
    assert_eq!(run(count_words(), &[5, 6, 7, 0, 9]).unwrap(), 3);
    let profile = profile_of(&count_words());
    assert_eq!((profile.stored_instructions, profile.executed_instructions, profile.data_dependent), (5, 7, true));
    assert!(profile.to_string().contains("counted once"));
}

#[test]
fn register_arithmetic_wraps() {
    use RegisterOp::*;
    for (op, value, expected) in [
        (Add, 3, 1),
        (Subtract, -4, 2),
        (Multiply, -3, 6),
        (BitwiseAnd, 7, 6),
        (BitwiseOr, 1, u32::MAX),
        (BitwiseXor, -1, 1),
        (LeftShift, 32, 0),
        (RightShift, 30, 3),
    ] {
        let steps = [
            Step::new(RegisterMove::new(R0).value(-2)),
            Step::new(RegisterAlu::new(R1, op, R0).value(value)),
            store(R1),
        ];
        assert_eq!(run(program(steps), &[]).unwrap(), expected, "{op}");
    }
}

#[test]
fn a_counted_loop_waits_on_a_register_and_needs_no_data() {
    let wait = Some(Condition { semaphore: 1, threshold: Threshold::Register(R1) });
    let copy = dma(&hbm(OUTPUT, U32, 1, 1), &Operand { offset: Some(R0), ..hbm(0, U32, 1, 1) });
    let executable = program([
        Step { wait, ..Step::new(copy).then_add(1, 16) },
        Step::new(RegisterAlu::new(R1, RegisterOp::Add, R1).value(16)),
        Step::new(RegisterAlu::new(R0, RegisterOp::Add, R0).value(1)),
        Step::new(Branch::new(0).condition(BranchCondition::Less).lhs(R0).value(3)),
    ]);
    let profile = profile_of(&executable);
    assert_eq!(
        (profile.executed_instructions, profile.static_descriptor_bytes, profile.data_dependent),
        (12, Some(48), false)
    );
    assert_eq!(run(executable, &[5, 6, 7, 8]).unwrap(), 7);
}

#[test]
fn registers_move_an_address_but_not_out_of_bounds() {
    let copy = |base: i64, offset: i64| {
        let src = Operand { base: Some(R0), offset: Some(R1), ..hbm(0, U32, 1, 1) };
        let moves =
            [(R0, base), (R1, offset)].map(|(register, value)| Step::new(RegisterMove::new(register).value(value)));
        run(program(moves.into_iter().chain([Step::new(dma(&hbm(OUTPUT, U32, 1, 1), &src))])), &[0, 1, 2, 3, 4, 5, 6])
    };
    assert_eq!(copy(1, -2).unwrap(), 6);
    assert_fails(copy(0, -1), &["sync instruction 2", "out of bounds", "by -4 bytes"]);
    assert_fails(copy(1 << 19, 0), &["out of bounds"]);

    let fill = Memset::new(Operand { offset: Some(R0), ..sbuf(0, F32, 1, 2) }, 0f32.into());
    let steps = [Step::new(RegisterMove::new(R0).value(49151).engine(Engine::Vector)), Step::new(fill)];
    assert_fails(run(program(steps), &[]), &["bytes 196604..196612 of sbuf"]);
}

#[test]
fn static_descriptors_cannot_follow_data() {
    let copy = dma(&hbm(OUTPUT, U32, 1, 1), &Operand { offset: Some(R0), ..hbm(0, U32, 1, 1) });
    let steps = [Step::new(RegisterLoad::new(R0, hbm(0, U32, 1, 1))), Step::new(copy)];
    assert_fails(run(program(steps), &[]), &["depends on data", "static descriptors"]);
}

#[test]
fn a_loop_that_never_ends_meets_the_limit() {
    assert_fails(run(program([Step::new(Branch::new(0))]), &[]), &["not ended after 1000 instructions"]);
}

#[test]
fn another_thread_can_stop_the_simulator() {
    let (endless, interrupted) = (program([Step::new(Branch::new(0))]), AtomicBool::new(false));
    let simulator = Simulator::new(&endless).unwrap().with_interrupt(&interrupted);
    std::thread::scope(|scope| {
        scope.spawn(|| interrupted.store(true, Ordering::Relaxed));
        assert_fails(simulator.timeline().map(drop), &["interrupted"]);
    });
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    let mut executable = program([
        Step { source: Some(0), ..Step::new(Wait::new().engine(Engine::Vector)).after(1, 1).then_add(2, 1) },
        Step::new(Wait::new().engine(Engine::Scalar).semaphore(2).threshold(1)).then_add(1, 1),
        Step { update: Some(Update { semaphore: 3, change: Change::Set, value: 4 }), ..Step::new(Wait::new()) },
        Step::new(Wait::new()).after(3, 5),
    ]);
    executable.sources.push(Source { op: "stablehlo.add".into(), file: "model.py".into(), line: 3, column: 8 });
    let expected = [
        "deadlock",
        "vector instruction 0 (stablehlo.add at model.py:3:8) waits for s1 >= 1",
        "which stands at 0 until scalar instruction 0",
        "sync instruction 1 waits for s3 >= 5, which stands at 4 and has no rise to come",
    ];
    assert_fails(Simulator::new(&executable).unwrap().timeline().map(drop), &expected);
}

#[test]
fn illegal_instructions_and_inputs_are_refused() {
    let wide = Matmul::new(psum(0, 128, 513), sbuf(0, BF16, 128, 128), sbuf(0, BF16, 128, 513));
    assert_fails(
        run(program([Step::new(wide)]), &[]),
        &["tensor instruction 0", "513 elements per partition, over 512"],
    );
    let outside = dma(&sbuf(0, F32, 1, 1), &hbm(1 << 24, F32, 1, 1));
    assert_fails(run(program([Step::new(outside)]), &[]), &["out of bounds"]);
    let empty = program([]);
    assert_fails(Simulator::new(&empty).unwrap().run(&[]), &["takes 1 inputs, not 0"]);
    assert_fails(Simulator::new(&empty).unwrap().run(&[&[0]]), &["`input0` takes 1048576 bytes, not 1"]);
}

/// Divides the input's first word by the one that its second word indexes, among the first four.
fn divide() -> Executable {
    use floe_scalar::Instruction::{Binary as Compute, Constant, Load, Store};
    let mut code = Code::default();
    let input = code.add_buffer(Buffer { bytes: 16, writable: false });
    let output = code.add_buffer(Buffer { bytes: 4, writable: true });
    let [zero, index, lhs, rhs] = [(); 4].map(|()| code.add_register(Type::I32));
    code.instructions = vec![
        Constant { dst: index, bits: 1 },
        Load { dst: index, buffer: input, index },
        Load { dst: lhs, buffer: input, index: zero },
        Load { dst: rhs, buffer: input, index },
        Compute { op: Binary::DivUI, dst: lhs, lhs, rhs },
        Store { src: lhs, buffer: output, index: zero },
    ];
    let call = ScalarProgram::new(0, vec![hbm(0, U32, 1, 4)], vec![hbm(OUTPUT, U32, 1, 1)]);
    Executable { scalar_programs: vec![Program::new(code).unwrap()], ..program([Step::new(call)]) }
}

#[test]
fn a_scalar_program_runs_within_its_buffers_and_costs_its_cycles() {
    assert_eq!(run(divide(), &[91, 3, 0, 7]).unwrap(), 13);
    assert_fails(run(divide(), &[91, 4]), &["gpsimd instruction 0", "out of bounds"]);
    let profile = profile_of(&divide());
    assert_eq!((profile.scalar_programs, profile.hbm_read_bytes, profile.hbm_write_bytes), (1, Some(12), Some(4)));
    assert!((profile.latency_us - (150. + 101.) / 1400.).abs() < 1e-9, "{}", profile.latency_us);
    assert!(profile.to_string().contains("run as scalar programs"));
}

#[test]
fn a_scalar_program_that_never_ends_meets_the_limit() {
    use floe_scalar::Instruction::{Constant, End, For, Loop, While};
    let mut code = Code::default();
    let (index, condition) = (code.add_register(Type::I64), code.add_register(Type::I1));
    let counted = |trips| vec![For { index, trips, parallel: false }, End];
    let outcome = |instructions| {
        let scalar_programs = vec![Program::new(Code { instructions, ..code.clone() }).unwrap()];
        let call = Step::new(ScalarProgram::new(0, vec![], vec![]));
        run(Executable { scalar_programs, ..program([call.clone(), call]) }, &[])
    };
    outcome(counted(128_000)).unwrap();
    assert_fails(outcome(counted(128_001)), &["gpsimd instruction 1", "limit"]);
    assert_fails(outcome(vec![Constant { dst: condition, bits: 1 }, Loop, While { condition }, End]), &["limit"]);
}
