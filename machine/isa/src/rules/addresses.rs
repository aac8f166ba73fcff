//! The rules for GpSimd's arithmetic on 64-bit addresses.

use super::broken::{Result, bail, ensure};

use super::operands::fits_word;
use crate::{AddressAlu, AluOp, Column, DType, Immediate, RangeCheck, View};

pub fn alu(i: &AddressAlu<View>) -> Result<()> {
    for op in [i.op0].into_iter().chain(i.op1) {
        ensure!(matches!(op, AluOp::Add | AluOp::Subtract | AluOp::Multiply), "it cannot compute `{op}`");
    }
    ensure!(i.op1.is_some() == i.operand1.is_some(), "`operand1` goes with `op1`, and only with it");
    has_values("dst", &i.dst, values_in("data", &i.data)?)?;
    is_one_value("operand0", &i.operand0)?;
    i.operand1.iter().try_for_each(|operand| is_one_value("operand1", operand))
}

pub fn range_check(i: &RangeCheck<View>) -> Result<()> {
    let (addresses, results) = (values_in("data", &i.data)?, i.dst.free_elements());
    ensure!(addresses == results, "`data` has {addresses} addresses per partition, but `dst` {results} elements");
    fits_word("bytes", i.bytes).and(is_one_value("start", &i.start))
}

/// On each partition.
fn values_in(name: &str, tile: &View) -> Result<u64> {
    match (tile.dtype(), tile.free_elements()) {
        (DType::I32, words) => Ok(words),
        (DType::U32, words) if words.is_multiple_of(2) => Ok(words / 2),
        _ => bail!("`{name}` is {}, but must hold i32, or pairs of u32", tile.pattern),
    }
}

fn has_values(name: &str, tile: &View, expected: u64) -> Result<()> {
    let found = values_in(name, tile)?;
    ensure!(found == expected, "`{name}` has {found} values per partition, but must have {expected}");
    Ok(())
}

fn is_one_value(name: &str, column: &Column<View>) -> Result<()> {
    match column {
        Column::Tile(tile) => has_values(name, tile, 1),
        Column::Constant(Immediate::Integer(_)) => Ok(()),
        Column::Constant(float) => bail!("`{name}` is {float}, but must be an integer"),
    }
}
