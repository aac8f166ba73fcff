//! Shows that the simulator's checks can fail, and that what they pass is harmless.
//!
//! Each mutant of a compiled program must be refused, or give the same result in many random legal orders. If only
//! its waits have changed, that must be the result of the original. A moved address or a swap can make another
//! well-ordered program, and it is for the back end's checker to notice that.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use floe_executable::{Executable, Step, Threshold};
use floe_isa::Instruction;
use floe_simulator::Simulator;

const MUTANTS_OF_EACH_KIND: usize = 40;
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

fn judge_mutants(original: &Executable) {
    let mut random = Rng::with_seed(1);
    let floats = |bytes| (0..bytes / 4).flat_map(|_| (0.2 * random.f32() - 0.1).to_le_bytes()).collect::<Vec<_>>();
    let inputs: Vec<_> = original.inputs.iter().map(|input| input.bytes()).map(floats).collect();
    let inputs: Vec<_> = inputs.iter().map(Vec::as_slice).collect();
    let disagrees = |simulator: &Simulator, expected: &Vec<Vec<u8>>| {
        (0..ORDERS).any(|seed| simulator.run_shuffled(&inputs, seed).ok().as_ref() != Some(expected))
    };
    let simulator = Simulator::new(original).unwrap();
    let right = simulator.verify().and_then(|()| simulator.run(&inputs)).unwrap();
    assert!(!disagrees(&simulator, &right));

    for mutation in [Mutation::DropWait, Mutation::LowerThreshold, Mutation::ShiftAddress, Mutation::Swap] {
        let (mut refused, mut seen_to_harm) = (0, false);
        for number in 0..MUTANTS_OF_EACH_KIND {
            let mutant = mutation.mutant(original, &mut random);
            let Ok(simulator) = Simulator::new(&mutant) else { continue };
            let simulator = simulator.with_instruction_limit(20_000);
            if let Ok(result) = simulator.verify().and_then(|()| simulator.run(&inputs)) {
                let keeps_meaning = matches!(mutation, Mutation::DropWait | Mutation::LowerThreshold);
                let expected = if keeps_meaning { &right } else { &result };
                assert!(!disagrees(&simulator, expected), "{mutation:?} {number} passes, but is harmful:\n{mutant}");
            } else {
                refused += 1;
                seen_to_harm = seen_to_harm || disagrees(&simulator, &right);
            }
        }
        println!("{mutation:?}: {refused} of {MUTANTS_OF_EACH_KIND} are refused");
        assert!(seen_to_harm, "no {mutation:?} is both refused and seen to do harm");
    }
}

#[test]
fn mutants_of_a_dense_program() {
    judge_mutants(&compile(DENSE, &[]));
}

#[test]
fn mutants_of_a_loop_on_data() {
    judge_mutants(&compile(LOOP, &[]));
}
