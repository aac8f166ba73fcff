//! The instructions whose results each depend on one element of each input.

use anyhow::{Context, Result, bail, ensure};
use floe_executable::Operand;
use floe_isa::ActivationFunction::{self, *};
use floe_isa::{
    Activation, ActivationTable, AddressAlu, AffineSelect, AluOp, Column, DType, Dim, Immediate, Iota,
    LoadActivationTable, LoadParameters, Memset, RangeCheck, ReduceCmd, StreamShuffle, StreamTranspose, TensorCopy,
    TensorCopyPredicated, TensorScalar, TensorTensor,
};

use super::{Decoded, Decoder, Fields, dtype};

const FUNCTIONS: &[(u8, ActivationFunction)] = &[
    (1, Copy),
    (2, Relu),
    (5, Sigmoid),
    (6, Tanh),
    (7, Exp),
    (8, Sqrt),
    (9, Softplus),
    (10, Log),
    (19, Sin),
    (21, Erf),
    (22, ErfDx),
    (23, Gelu),
    (24, Mish),
    (25, GeluApprxTanh),
    (26, GeluApprxSigmoid),
    (28, Arctan),
    (29, Rsqrt),
    (30, Square),
    (31, Sign),
    (32, GeluDx),
    (33, Abs),
    (36, Silu),
    (37, SiluDx),
    (128, Copy),
    (129, Reciprocal),
];

const ACCUMULATOR_COMMANDS: &[(u8, ReduceCmd)] =
    &[(0, ReduceCmd::Idle), (1, ReduceCmd::Reset), (2, ReduceCmd::Reduce), (3, ReduceCmd::ResetReduce)];

/// The entry of a mask that leaves a partition as it is.
const LEAVE: u8 = 255;

/// The result and the input of an instruction with two patterns of four dimensions.
pub(super) fn unary(fields: &Fields) -> Result<(Operand, Operand)> {
    let partitions = fields.u8(34);
    Ok((fields.tile(44, 4, fields.dtype(33)?, partitions)?, fields.tile(12, 4, fields.dtype(32)?, partitions)?))
}

/// The result and the two inputs of an instruction with three patterns.
pub(super) fn binary(fields: &Fields) -> Result<[Operand; 3]> {
    let ([left, right], partitions) = (fields.nibbles(12), fields.u8(15));
    let tile = |at, code| fields.tile(at, 3, dtype(code)?, partitions);
    Ok([tile(48, fields.u8(13))?, tile(16, left)?, tile(32, right)?])
}

impl Decoder {
    pub(super) fn activate(&mut self, fields: &Fields) -> Decoded {
        let ([data_type, bias_type], partitions) = (fields.nibbles(32), fields.u8(34));
        // No function that is decoded takes the further scalar, whose source this is.
        fields.flag(12, "source of the further scalar")?;
        let scale = fields.scalar(36, fields.flag(13, "source of the scale")?, DType::F32, partitions)?;
        let bias = if fields.flag(15, "source of the bias")? {
            Column::float(fields.f32(40))
        } else {
            Column::Tile(fields.column(40, 1, dtype(bias_type)?, partitions)?)
        };
        Ok(Activation {
            dst: fields.tile(48, 3, fields.dtype(33)?, partitions)?,
            op: fields.choice(35, "function", FUNCTIONS)?,
            data: fields.tile(16, 3, dtype(data_type)?, partitions)?,
            bias: (bias != Column::float(0.0)).then_some(bias),
            scale: (scale != Column::float(1.0)).then_some(scale),
            reduce_res: None,
            reduce_cmd: fields.choice(14, "accumulator command", ACCUMULATOR_COMMANDS)?,
        }
        .into())
    }

    pub(super) fn load_table(&mut self, fields: &Fields) -> Decoded {
        let _set = fields.u8(35);
        Ok(LoadActivationTable::new(ActivationTable::Packaged).into())
    }

    pub(super) fn tensor_tensor(&mut self, fields: &Fields) -> Decoded {
        let ([dst, left, right], op) = (binary(fields)?, fields.operator(14)?.context("it has no operator")?);
        Ok(TensorTensor::new(dst, left, right, op).into())
    }

    pub(super) fn predicated_copy(&mut self, fields: &Fields) -> Decoded {
        let [dst, mut predicate, src] = binary(fields)?;
        // Only its bits count.
        let unsigned = DType::unsigned(predicate.pattern.dtype.bytes()).expect("every type has one");
        std::sync::Arc::make_mut(&mut predicate.pattern).dtype = unsigned;
        Ok(TensorCopyPredicated::new(dst, Column::Tile(src), predicate).into())
    }

    pub(super) fn tensor_scalar(&mut self, fields: &Fields) -> Decoded {
        let partitions = fields.u8(34);
        let (dst, data) =
            (fields.tile(48, 3, fields.dtype(33)?, partitions)?, fields.tile(16, 3, fields.dtype(32)?, partitions)?);
        let reversed = fields.choice(
            38,
            "order of operands",
            &[(0, [false; 2]), (1, [true, false]), (2, [false, true]), (3, [true; 2])],
        )?;
        let mut stages = Vec::new();
        for (index, source_at) in [35, 39].into_iter().enumerate() {
            let (is_column, at) = (fields.flag(source_at, "source of a scalar")?, 40 + 4 * index);
            let bits = fields.u32(at);
            let Some(op) = fields.operator(36 + index)? else { continue };
            let operand = match (op.is_bitwise(), is_column) {
                (true, false) => Column::integer(bits.into()),
                (true, true) => fields.scalar(at, true, data.pattern.dtype, partitions)?,
                (false, _) => fields.scalar(at, is_column, DType::F32, partitions)?,
            };
            stages.push((op, operand, reversed[index]));
        }
        let mut stages = stages.into_iter();
        let Some((op0, operand0, reverse0)) = stages.next() else { return Ok(TensorCopy::new(dst, data).into()) };
        let first = TensorScalar::new(dst, data, op0, operand0).reverse0(reverse0);
        Ok(match stages.next() {
            Some((op1, operand1, reverse1)) => first.op1(op1).operand1(operand1).reverse1(reverse1).into(),
            None => first.into(),
        })
    }

    pub(super) fn copy(&mut self, fields: &Fields) -> Decoded {
        unary(fields).map(|(dst, src)| TensorCopy::new(dst, src).into())
    }

    pub(super) fn reciprocal(&mut self, fields: &Fields) -> Decoded {
        unary(fields).map(|(dst, data)| floe_isa::Reciprocal::new(dst, data).into())
    }

    pub(super) fn memset(&mut self, fields: &Fields) -> Decoded {
        let (dtype, count) = (fields.dtype(32)?, fields.u32(28));
        let (dst, bits) =
            (fields.tile(44, 4, dtype, fields.u8(34))?, fields.u32(40) & u32::MAX >> (32 - 8 * dtype.bytes()));
        ensure!(dst.pattern.free_elements() == u64::from(count), "its count is {count}, but it writes {}", dst.pattern);
        let value =
            if dtype.is_integer() { Immediate::Integer(bits.into()) } else { Immediate::Float(dtype.decode(bits)) };
        Ok(Memset::new(dst, value).into())
    }

    pub(super) fn load_mask(&mut self, fields: &Fields) -> Decoded {
        self.mask = Some(fields.bytes(32));
        Ok(LoadParameters::new().into())
    }

    pub(super) fn shuffle(&mut self, fields: &Fields) -> Decoded {
        let ((dst, src), mask) = (unary(fields)?, self.mask.context("no mask has been loaded")?);
        Ok(StreamShuffle::new(dst, src, mask.map(i64::from).into()).into())
    }

    pub(super) fn transpose(&mut self, fields: &Fields) -> Decoded {
        let ((dst, data), is_masked) = (unary(fields)?, fields.flag(38, "mask flag")?);
        let mask = if is_masked { self.mask.context("no mask has been loaded")? } else { [0; 32] };
        let kept_lanes = mask.iter().rfold(0, |lanes, &entry| lanes << 1 | i64::from(entry == LEAVE));
        Ok(StreamTranspose { dst, data, kept_lanes }.into())
    }

    pub(super) fn iota(&mut self, fields: &Fields) -> Decoded {
        let (offset, steps, counts) = positions(fields, 12);
        let dst = fields.tile(44, 4, fields.dtype(33)?, fields.u8(34))?;
        Ok(Iota { dst, steps, counts, offset, channel_multiplier: fields.i32(36).into() }.into())
    }

    pub(super) fn affine_select(&mut self, fields: &Fields) -> Decoded {
        use AluOp::{Equal, Greater, GreaterEqual, NotEqual};
        let (partitions, [input, output], register) = (fields.u8(12), fields.nibbles(13), fields.u8(15));
        let fill =
            self.constants.get(&register).with_context(|| format!("its fill, in r{register}, is no constant"))?;
        let (offset, steps, counts) = positions(fields, 16);
        Ok(AffineSelect {
            dst: fields.tile(48, 2, dtype(output)?, partitions)?,
            steps,
            counts,
            on_true_tile: fields.tile(36, 2, dtype(input)?, partitions)?,
            on_false_value: f32::from_bits(*fill).into(),
            cmp_op: fields.choice(14, "comparison", &[(0, Greater), (1, GreaterEqual), (2, Equal), (3, NotEqual)])?,
            offset,
            channel_multiplier: fields.i32(60).into(),
        }
        .into())
    }

    pub(super) fn address_alu(&mut self, fields: &Fields) -> Decoded {
        let ([input, output], partitions) = (fields.nibbles(41), fields.u8(46));
        let (op1, operand1) = (fields.operator(45)?, wide_scalar(fields, 1)?);
        Ok(AddressAlu {
            dst: wide_tile(fields, 52, output, partitions)?,
            data: wide_tile(fields, 12, input, partitions)?,
            op0: fields.operator(44)?.context("it has no operator")?,
            operand0: wide_scalar(fields, 0)?,
            op1,
            operand1: op1.and(Some(operand1)),
        }
        .into())
    }

    /// On a device, a check that fails skips the transfer by way of a label, and the runtime then reports it.
    pub(super) fn range_check(&mut self, fields: &Fields) -> Decoded {
        let ([input, output], partitions, _label) = (fields.nibbles(41), fields.u8(46), fields.u32(48));
        let Column::Constant(Immediate::Integer(bytes)) = wide_scalar(fields, 1)? else {
            bail!("its size is no constant")
        };
        let (dst, data) = (fields.tile(52, 2, dtype(output)?, partitions)?, wide_tile(fields, 12, input, partitions)?);
        Ok(RangeCheck { dst, data, start: wide_scalar(fields, 0)?, bytes }.into())
    }
}

/// The first value, and the steps and the counts of four indices, outermost first.
fn positions(fields: &Fields, at: usize) -> (i64, Vec<i64>, Vec<i64>) {
    let dims = fields.walk(at, 4).dims.into_iter().filter(|dim| dim.count != 1);
    let (steps, counts) = dims.map(|dim| (dim.stride, i64::from(dim.count))).unzip();
    (fields.i32(at).into(), steps, counts)
}

/// Whether a type of address arithmetic has 64 bits, and is not i32.
fn is_wide(code: u8) -> Result<bool> {
    match code {
        1 | 12 => Ok(true),
        8 => Ok(false),
        _ => bail!("Floe does not know the element type {code} here"),
    }
}

fn wide_tile(fields: &Fields, at: usize, code: u8, partitions: u8) -> Result<Operand> {
    let mut walk = fields.walk(at, 2);
    if !is_wide(code)? {
        return walk.tile(DType::I32, partitions);
    }
    walk.dims.iter_mut().for_each(|dim| dim.stride *= 2);
    walk.dims.push(Dim::new(1, 2));
    walk.tile(DType::U32, partitions)
}

/// The first or the second of two scalars of 8 bytes.
fn wide_scalar(fields: &Fields, index: usize) -> Result<Column<Operand>> {
    let (at, is_wide) = (24 + 8 * index, is_wide(fields.nibbles(40)[index])?);
    if !fields.flag(42 + index, "source of a scalar")? {
        let value = i64::from_le_bytes(fields.bytes(at));
        return Ok(Column::integer(if is_wide { value } else { (value as i32).into() }));
    }
    let (words, dtype) = if is_wide { (2, DType::U32) } else { (1, DType::I32) };
    fields.column(at, words, dtype, fields.u8(46)).map(Column::Tile)
}
