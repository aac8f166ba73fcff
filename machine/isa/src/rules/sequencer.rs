//! The rules for registers, waits and branches.

use super::broken::{Result, bail, ensure};

use super::operands::{fits_word, holds_words};
use crate::generated::{any_compute, any_dma};
use crate::{BranchCondition, Instruction, Target, View};

pub fn check(instruction: &Instruction<View>, target: &Target) -> Result<()> {
    match instruction {
        Instruction::RegisterMove(i) => fits_word("value", i.value),
        Instruction::RegisterAlu(i) => fits_word("value", i.value),
        Instruction::RegisterLoad(i) => holds_words("src", &i.src, 1),
        Instruction::RegisterStore(i) => holds_words("dst", &i.dst, 1),
        Instruction::RankId(i) => holds_words("dst", &i.dst, 1),
        Instruction::Wait(i) => {
            i.semaphore.map_or(Ok(()), |semaphore| check_semaphore(semaphore, target))?;
            ensure!(
                u32::try_from(i.threshold).is_ok(),
                "`threshold` is {}, outside a semaphore's 32 bits",
                i.threshold
            );
            Ok(())
        }
        Instruction::Branch(i) => {
            ensure!(i.target >= 0, "`target` is {}, but counts from 0", i.target);
            let compares = i.condition != BranchCondition::Always;
            ensure!(i.lhs.is_some() == compares, "`lhs` goes with a comparison, and only with one");
            fits_word("value", i.value)
        }
        Instruction::CoreBarrier(_) => Ok(()),
        Instruction::Opaque(_) => bail!("what it does is not known"),
        any_compute!() | any_dma!() => unreachable!("another unit has its own rules"),
    }
}

pub fn check_semaphore(semaphore: i64, target: &Target) -> Result<()> {
    let count = target.semaphores;
    ensure!((0..count.into()).contains(&semaphore), "there is no semaphore {semaphore}: {} has {count}", target.name);
    Ok(())
}
