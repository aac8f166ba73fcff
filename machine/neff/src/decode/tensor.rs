//! Tensor's instructions.

use anyhow::{Result, ensure};
use floe_isa::{DType, LoadWeights, MatmulLoaded, Part};

use super::{Decoded, Decoder, Fields};

/// The rows or columns of the array for each bit of a group mask.
const STRIP: i64 = 32;
/// A mask takes a quarter, a half or all of the array.
const FIRST_STRIPS: &[(u8, i64)] = &[(1, 0), (2, 1), (4, 2), (8, 3), (3, 0), (12, 2), (15, 0)];

/// What a load and a matmul have in common.
struct Tile {
    dtype: DType,
    part: Part,
    is_transpose: bool,
    /// K and M.
    rows: u8,
    columns: u8,
    /// Where it lies in the array.
    row: i64,
    column: i64,
}

impl Tile {
    fn of(fields: &Fields) -> Result<Self> {
        let first_strip = |at, what| anyhow::Ok(STRIP * fields.choice(at, what, FIRST_STRIPS)?);
        let _bus = fields.u8(46);
        let is_transpose = fields.flag(34, "transpose flag")?;
        let part =
            fields.choice(33, "fp32 mode", &[(0, Part::Whole), (1, Part::Low), (2, Part::High), (3, Part::Whole)])?;
        Ok(Self {
            dtype: fields.dtype(32)?,
            part: if is_transpose { Part::Whole } else { part },
            is_transpose,
            rows: fields.u8(38),
            columns: fields.u8(39),
            row: first_strip(44, "mask of rows")?,
            column: first_strip(45, "mask of columns")?,
        })
    }
}

impl Decoder {
    /// The first element that is read is shifted on to the last column.
    pub(super) fn load_weights(&mut self, fields: &Fields) -> Decoded {
        let Tile { dtype, part, is_transpose, rows, columns, row, column } = Tile::of(fields)?;
        let stationary = fields.walk(16, 3).reversed(dtype)?.tile(dtype, rows)?;
        let elements = stationary.pattern.free_elements();
        ensure!(elements == u64::from(columns), "it reads {elements} elements for {columns} columns");
        Ok(LoadWeights { stationary, part, row, column, is_transpose }.into())
    }

    pub(super) fn matmul(&mut self, fields: &Fields) -> Decoded {
        let Tile { dtype, part, is_transpose, rows, columns, row, column } = Tile::of(fields)?;
        // The second bit closes a group, which changes no result.
        let opens = fields.choice(43, "flags", &[(0, false), (1, true), (2, false), (3, true)])?;
        let result = match dtype {
            DType::F8E4M3 | DType::F8E5M2 if is_transpose => anyhow::bail!("Floe does not know how it transposes fp8"),
            _ if is_transpose => dtype,
            DType::U8 => DType::U32,
            _ => DType::F32,
        };
        let (dst, moving) = (fields.tile(48, 3, result, columns)?, fields.tile(16, 3, dtype, rows)?);
        Ok(MatmulLoaded { dst, moving, opens, part, row, column, is_transpose }.into())
    }
}
