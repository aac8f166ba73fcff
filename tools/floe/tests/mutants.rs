//! Shows that the simulator's checks can fail, and that what they pass is harmless.
//!
//! Each mutant of a compiled program must be refused, or give the same result in many random legal orders. If only
//! its waits have changed, that must be the result of the original. A moved address or a swap can make another
//! well-ordered program, and it is for the back end's checker to notice that.

use std::process::Command;
use std::{fs, iter};

use fastrand::Rng;
use floe_executable::{Executable, Step, Threshold};
use floe_isa::{Engine, Instruction, Wait};
use floe_simulator::Simulator;

const ORDERS: u64 = 12;

const DENSE: &str = r#"
func.func @main(%x: tensor<260x200xf32>, %w: tensor<200x96xf32>) -> tensor<260x96xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<260x200xf32>, tensor<200x96xf32>) -> tensor<260x96xf32>
  %t = stablehlo.tanh %y : tensor<260x96xf32>
  %sum = stablehlo.reduce(%t init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<260x96xf32>, tensor<f32>) -> tensor<96xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [1] : (tensor<96xf32>) -> tensor<260x96xf32>
  %result = stablehlo.multiply %t, %sums : tensor<260x96xf32>
  return %result : tensor<260x96xf32>
}"#;

const LOOP: &str = r#"
func.func @main(%x: tensor<3x160xf32>, %start: tensor<1x160xf32>) -> tensor<1x160xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %result:2 = stablehlo.while(%i = %zero, %state = %start) : tensor<i32>, tensor<1x160xf32>
  cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %x, %i, %zero, sizes = [1, 160]
        : (tensor<3x160xf32>, tensor<i32>, tensor<i32>) -> tensor<1x160xf32>
    %sum = stablehlo.add %state, %row : tensor<1x160xf32>
    %next = stablehlo.tanh %sum : tensor<1x160xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next : tensor<i32>, tensor<1x160xf32>
  }
  return %result#1 : tensor<1x160xf32>
}"#;

/// Each core needs the other's half of the first product.
const SHARED: &str = r#"
func.func @main(%x: tensor<32x640xf32>) -> tensor<640x640xf32> {
  %p = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0]
      : (tensor<32x640xf32>, tensor<32x640xf32>) -> tensor<640x640xf32>
  %t = stablehlo.tanh %p : tensor<640x640xf32>
  %y = stablehlo.dot_general %t, %t, contracting_dims = [1] x [0]
      : (tensor<640x640xf32>, tensor<640x640xf32>) -> tensor<640x640xf32>
  return %y : tensor<640x640xf32>
}"#;

#[derive(Clone, Copy, Debug)]
enum Mutation {
    DropWait,
    LowerThreshold,
    ShiftAddress,
    Swap,
}

impl Mutation {
    /// Changes the step at `position`, if it has anything to change.
    fn apply(self, stream: &mut [Step], position: usize, random: &mut Rng) -> Option<()> {
        let step = &mut stream[position];
        match self {
            Self::DropWait => _ = step.wait.take()?,
            Self::LowerThreshold => match &mut step.wait.as_mut()?.threshold {
                Threshold::Constant(count) => *count = count.checked_sub(random.choice([1, 2, 16])?)?,
                Threshold::Register(_) => return None,
            },
            Self::ShiftAddress => {
                let mut operands = Vec::new();
                step.instruction.for_each_operand_mut(|_, operand| operands.push(operand));
                let operand = random.choice(operands)?;
                operand.address = operand.address.checked_add_signed(random.choice([-2048, -32, 4, 32, 2048])?)?;
            }
            Self::Swap => {
                let pair = stream.get_mut(position..position + 2)?;
                let branches = pair.iter().any(|step| matches!(step.instruction, Instruction::Branch(_)));
                (!branches).then(|| pair.swap(0, 1))?;
            }
        }
        Some(())
    }

    fn mutant(self, original: &Executable, random: &mut Rng) -> Executable {
        let mut mutant = original.clone();
        loop {
            let mut position = random.usize(..original.steps().count());
            for stream in mutant.cores.iter_mut().flat_map(|core| &mut core.streams) {
                if position < stream.len() && self.apply(stream, position, random).is_some() {
                    return mutant;
                }
                position = position.wrapping_sub(stream.len());
            }
        }
    }
}

fn compile(model: &str, flags: &[&str]) -> Executable {
    let folder = tempfile::tempdir().unwrap();
    let (source, output) = (folder.path().join("model.mlir"), folder.path().join("model.floe"));
    fs::write(&source, model).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_floe"));
    assert!(command.arg("compile").arg(source).arg("--output").arg(&output).args(flags).status().unwrap().success());
    Executable::decode(&fs::read(output).unwrap()).unwrap()
}

/// A program that passes the checks, and what it gives on seeded inputs.
struct Subject {
    original: Executable,
    inputs: Vec<Vec<u8>>,
    right: Vec<Vec<u8>>,
}

impl Subject {
    fn new(model: &str, flags: &[&str]) -> Self {
        let (original, mut random) = (compile(model, flags), Rng::with_seed(0));
        let floats = |bytes| (0..bytes / 4).flat_map(|_| (0.2 * random.f32() - 0.1).to_le_bytes()).collect();
        let inputs = original.inputs.iter().map(|input| input.bytes()).map(floats).collect();
        let mut subject = Self { original, inputs, right: Vec::new() };
        subject.right = subject.check(&subject.original).unwrap();
        assert!(!subject.disagrees(&subject.original, &subject.right));
        subject
    }

    fn inputs(&self) -> Vec<&[u8]> {
        self.inputs.iter().map(Vec::as_slice).collect()
    }

    /// The result, unless the checks refuse the program.
    fn check(&self, program: &Executable) -> anyhow::Result<Vec<Vec<u8>>> {
        let simulator = simulator(program)?;
        simulator.verify().and_then(|()| simulator.run(&self.inputs()))
    }

    fn disagrees(&self, program: &Executable, expected: &[Vec<u8>]) -> bool {
        let simulator = simulator(program).unwrap();
        (0..ORDERS).any(|seed| simulator.run_shuffled(&self.inputs(), seed).ok().as_deref() != Some(expected))
    }
}

fn simulator(program: &Executable) -> anyhow::Result<Simulator<'_>> {
    Ok(Simulator::new(program)?.with_instruction_limit(20_000))
}

/// Goes on past `of_each_kind` mutants until a refused one has been seen to do harm.
fn judge_mutants(subject: &Subject, of_each_kind: usize) {
    let mut random = Rng::with_seed(1);
    for mutation in [Mutation::DropWait, Mutation::LowerThreshold, Mutation::ShiftAddress, Mutation::Swap] {
        let (mut judged, mut refused, mut seen_to_harm) = (0, 0, false);
        let mutants = iter::repeat_with(|| mutation.mutant(&subject.original, &mut random));
        // An illegal instruction would be refused without the checks.
        for mutant in mutants.filter(|mutant| simulator(mutant).is_ok()).take(10 * of_each_kind) {
            if judged >= of_each_kind && seen_to_harm {
                break;
            }
            judged += 1;
            if let Ok(result) = subject.check(&mutant) {
                let keeps_meaning = matches!(mutation, Mutation::DropWait | Mutation::LowerThreshold);
                let expected = if keeps_meaning { &subject.right } else { &result };
                assert!(!subject.disagrees(&mutant, expected), "a {mutation:?} passes, but is harmful:\n{mutant}");
            } else {
                refused += 1;
                seen_to_harm = seen_to_harm || subject.disagrees(&mutant, &subject.right);
            }
        }
        println!("{mutation:?}: {refused} of {judged} are refused");
        assert!(seen_to_harm, "no {mutation:?} is both refused and seen to do harm");
    }
}

#[test]
fn mutants_of_a_dense_program() {
    judge_mutants(&Subject::new(DENSE, &[]), 40);
}

#[test]
fn mutants_of_a_loop_on_data() {
    judge_mutants(&Subject::new(LOOP, &[]), 40);
}

#[test]
fn mutants_on_two_cores() {
    judge_mutants(&Subject::new(SHARED, &["--target=trn2"]), 10);
}

#[test]
fn a_dropped_barrier_is_a_deadlock_or_a_race() {
    let subject = Subject::new(SHARED, &["--target=trn2"]);
    let without_barriers_on = |cores: usize| {
        let mut mutant = subject.original.clone();
        for core in &mut mutant.cores[..cores] {
            for (engine, stream) in Engine::ALL.into_iter().zip(&mut core.streams) {
                let barriers = stream.iter_mut().filter(|step| step.instruction.meets_other_core());
                barriers.for_each(|step| step.instruction = Wait::new().engine(engine).into());
            }
        }
        mutant
    };
    // Which of these is met first depends on the timing.
    let faults = ["deadlock", "race", "nothing has written"];
    for cores in [1, 2] {
        let mutant = without_barriers_on(cores);
        let report = subject.check(&mutant).expect_err("the mutant should be refused").to_string();
        assert!(faults.iter().any(|fault| report.contains(fault)), "{report}");
        assert!(subject.disagrees(&mutant, &subject.right));
    }
}
