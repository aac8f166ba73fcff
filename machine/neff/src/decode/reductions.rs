//! Reductions, searches, and the gradient of a batch normalisation.

use anyhow::{Context, Result, ensure};
use floe_executable::Operand;
use floe_isa::{
    AluOp, BnBackprop, BnGradients, DType, LoadParameters, MatchReplace8, Max8, PartitionOp, Pool, ReadAccumulators,
    TensorPartitionReduce, TensorReduce,
};

use super::elementwise::{binary, unary};
use super::{BnParameters, Decoded, Decoder, Fields, dtype};

/// The result and the input of a reduction, whose shapes then say which dimensions it reduces.
fn reduction(fields: &Fields) -> Result<(Operand, Operand)> {
    let (dst, data) = unary(fields)?;
    let reduced = fields.choice(37, "number of reduced dimensions", &[(2, 1), (3, 2), (4, 3), (5, 4)])?;
    let kept: u64 = fields.walk(12, 4).dims[..4 - reduced].iter().map(|dim| u64::from(dim.count)).product();
    ensure!(kept == dst.pattern.free_elements(), "it leaves {kept} elements of a row, but writes {}", dst.pattern);
    Ok((dst, data))
}

impl Decoder {
    pub(super) fn reduce(&mut self, fields: &Fields) -> Decoded {
        let ((dst, data), op) = (reduction(fields)?, fields.operator(36)?.context("it has no operator")?);
        Ok(TensorReduce { dst, op, data, negate: fields.flag(35, "negate flag")? }.into())
    }

    pub(super) fn pool(&mut self, fields: &Fields) -> Decoded {
        let ((dst, data), op) =
            (reduction(fields)?, fields.choice(36, "function", &[(1, AluOp::Maximum), (2, AluOp::Add)])?);
        let scale = fields.f32(40);
        Ok(Pool { dst, op, data, scale: if op == AluOp::Add { scale } else { 1.0 }.into() }.into())
    }

    pub(super) fn partition_reduce(&mut self, fields: &Fields) -> Decoded {
        use PartitionOp::{Add, Average, Maximum};
        let (partitions, op) = (fields.u8(34), fields.choice(35, "operator", &[(0, Add), (1, Average), (2, Maximum)])?);
        let (dst, data) =
            (fields.tile(44, 4, fields.dtype(33)?, 1)?, fields.tile(12, 4, fields.dtype(32)?, partitions)?);
        let (keeps_rows, scale) = (fields.flag(36, "axis")?, fields.f32(40));
        ensure!(keeps_rows || data.pattern.free_elements() == 1, "Floe does not know one that reduces along rows too");
        ensure!(op != Average || scale == f32::from(partitions).recip(), "its scale, {scale}, gives no mean");
        Ok(TensorPartitionReduce { dst, op, data }.into())
    }

    pub(super) fn read_accumulator(&mut self, fields: &Fields) -> Decoded {
        let (count, dst) = (fields.u32(28), fields.tile(44, 1, fields.dtype(32)?, fields.u8(34))?);
        ensure!(count == 1, "its count is {count}, not 1");
        Ok(ReadAccumulators::new(dst).into())
    }

    /// The hardware writes the smallest of the eight first.
    pub(super) fn max8(&mut self, fields: &Fields) -> Decoded {
        let (result, partitions) = (fields.dtype(33)?, fields.u8(34));
        let dst = fields.walk(48, 2).reversed(result)?.tile(result, partitions)?;
        Ok(Max8 { dst, src: fields.tile(12, 4, fields.dtype(32)?, partitions)? }.into())
    }

    pub(super) fn load_match_values(&mut self, fields: &Fields) -> Decoded {
        self.match_values = Some(fields.tile(16, 2, fields.dtype(32)?, fields.u8(34))?);
        Ok(LoadParameters::new().into())
    }

    pub(super) fn match_replace(&mut self, fields: &Fields) -> Decoded {
        let ((dst, data), values) = (unary(fields)?, self.match_values.take().context("it follows no load of values")?);
        Ok(MatchReplace8::new(dst, data, values, fields.f32(40).into()).into())
    }

    pub(super) fn bn_gradients(&mut self, fields: &Fields) -> Decoded {
        let ([data, gradient], statistics, partitions) = (fields.nibbles(60), fields.dtype(61)?, fields.u8(63));
        Ok(BnGradients {
            dst: fields.tile(48, 1, fields.dtype(62)?, partitions)?,
            data: fields.tile(16, 3, dtype(data)?, partitions)?,
            gradient: fields.tile(32, 3, dtype(gradient)?, partitions)?,
            mean: fields.column(12, 1, statistics, partitions)?,
            factor: fields.column(56, 1, statistics, partitions)?,
        }
        .into())
    }

    pub(super) fn load_bn_parameters(&mut self, fields: &Fields) -> Decoded {
        let partitions = fields.u8(34);
        self.bn_parameters = Some(BnParameters {
            coefficients: fields.tile(16, 2, fields.dtype(32)?, partitions)?,
            mean: fields.scalar(44, fields.flag(48, "source of the mean")?, DType::F32, partitions)?,
            count: fields.f32(28).into(),
        });
        Ok(LoadParameters::new().into())
    }

    pub(super) fn bn_backprop(&mut self, fields: &Fields) -> Decoded {
        let [dst, data, gradient] = binary(fields)?;
        let BnParameters { coefficients, mean, count } =
            self.bn_parameters.take().context("it follows no load of parameters")?;
        Ok(BnBackprop { dst, data, gradient, coefficients, mean, count }.into())
    }
}
