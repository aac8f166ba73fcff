//! The forms that AWS's compiler refuses, but that executables of Floe's earlier releases hold.
//!
//! Their meaning is plain, so the simulator still runs them. No compile makes one. Each rule is
//! from the pages of NKI 0.6.0, or from AWS's library of kernels. The other rules have passed by now.

use super::broken::{Result, bail, ensure};

use super::operands::has_one_of;
use crate::{AluOp, DgeMode, Engine, Immediate, Instruction, Target, Transpose, View};

/// What the elements between the two halves of a `double_row` operand are a multiple of.
pub const PAIR_ALIGNMENT: i64 = 16;

/// The forms that only a hand-written kernel could have.
pub fn check(instruction: &Instruction<View>) -> Result<()> {
    match instruction {
        Instruction::DmaCopy(i) if i.dge_mode == DgeMode::Hwdge => {
            let (from, to) = (i.src.dtype(), i.dst.dtype());
            ensure!(from == to, "it casts {from} to {to}, but hwdge only moves bytes; swdge and none can cast");
        }
        Instruction::Memset(i) if i.dst.dtype().is_integer() => {
            let (value, dtype) = (i.value, i.dst.dtype());
            ensure!(matches!(value, Immediate::Integer(_)), "`value` is {value}, but must be an integer for {dtype}");
        }
        Instruction::RangeSelect(i) => {
            for (name, op) in [("comp_op0", i.comp_op0), ("comp_op1", i.comp_op1)] {
                ensure!(op != AluOp::NotEqual, "`{name}` is `{op}`, the one comparison that it lacks");
            }
        }
        _ => {}
    }
    Ok(())
}

/// The forms that those releases made themselves. IR that users have stored holds them, so no verifier refuses them.
pub fn check_new(instruction: &Instruction<View>, target: &Target) -> Result<()> {
    match instruction {
        Instruction::Matmul(i) if i.double_row => {
            halves_are_aligned("stationary", &i.stationary)?;
            halves_are_aligned("moving", &i.moving)
        }
        Instruction::Transpose(i) if i.engine == Engine::Tensor && target.features.exact_transpose => keeps_type(i),
        _ => Ok(()),
    }
}

fn halves_are_aligned(name: &str, input: &View) -> Result<()> {
    let Some(apart) = input.pattern.between_halves() else {
        bail!("`{name}` is {}, but `double_row` needs an outermost free dimension that it can halve", input.pattern);
    };
    ensure!(
        apart % PAIR_ALIGNMENT == 0,
        "the halves of `{name}` are {apart} elements apart, but `double_row` needs a multiple of {PAIR_ALIGNMENT}"
    );
    Ok(())
}

fn keeps_type(Transpose { dst, data, .. }: &Transpose<View>) -> Result<()> {
    has_one_of("dst", dst, &[data.dtype()])?;
    if data.dtype().bytes() == 1 {
        let mut dims = dst.pattern.free_dims().iter().rev().filter(|dim| dim.count > 1);
        let is_spaced = dims.next().is_none_or(|dim| dim.stride == 2) && dims.all(|dim| dim.stride % 2 == 0);
        ensure!(is_spaced, "`dst` is {}, but each fp8 takes 16 bits there, so it needs a stride of 2", dst.pattern);
        ensure!(dst.address.is_none_or(|address| address % 2 == 0), "`dst` holds fp8, and must start on an even byte");
    }
    Ok(())
}
