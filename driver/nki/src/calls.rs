//! An instruction as a call of `nki.isa`. Its fields have NKI's names, so only the exceptions are listed here.

use anyhow::{Result, ensure};
use floe_isa::{
    AluOp, Column, DType, DgeMode, Dim, Engine, FieldInfo, FieldKind, Immediate, Instruction, Pattern, ReduceCmd,
    Register, Space, Value,
};
use floe_walrus::model::Access;

use crate::operands::Scope;
use crate::python::{Python, list, number, pattern, tuple};

/// The fields that [`adapt`] or an indirect view say in another way.
const RESTATED: [&str; 9] = [
    "scalar_offset",
    "vector_offset",
    "offset_stride",
    "offset_limit",
    "steps",
    "counts",
    "channel_multiplier",
    "accumulate",
    "double_row",
];

pub fn write_call(python: &mut Python, instruction: &Instruction<Access>, scope: &Scope) -> Result<()> {
    let mut lacks_operator = false;
    instruction.for_each_field(|field, value| {
        if let (Value::Case(case), FieldKind::Enum(info)) = (value, field.kind) {
            lacks_operator |= info.cases[usize::from(case)] == AluOp::ArithmeticRightShift.name();
        }
    });
    ensure!(!lacks_operator, "it has no arithmetic shift to the right");
    if let Instruction::StreamTranspose(i) = instruction {
        let is_whole = i.kept_lanes == 0 && i.dst.pattern.free_elements() == i.data.pattern.free_elements();
        ensure!(is_whole, "it transposes only whole blocks");
    }
    if crate::collectives::write_call(python, instruction, scope) {
        return Ok(());
    }
    let mut instruction = instruction.clone();
    let (function, further) = adapt(&mut instruction);
    let mut moved = None;
    if let Some(offsets) = instruction.indirection() {
        let is_in_hbm = |access: &&Access| scope.function[access.buffer].space == Space::Hbm;
        let side = instruction.operands().into_iter().map(|(access, _)| access).find(is_in_hbm);
        moved = Some(scope.indirect_view(python, side.expect("offsets move a side that is in HBM"), &offsets)?);
    }
    let views = instruction.map(|access| match &moved {
        Some(view) if scope.function[access.buffer].space == Space::Hbm => view.clone(),
        _ => scope.view(access),
    });
    let mut arguments = Vec::new();
    views.for_each_field(|field, value| arguments.extend(argument(&instruction, field, value)));
    python.list(&function, &[arguments, further].concat(), "");
    Ok(())
}

/// Each engine has registers of its own.
pub fn register_name(engine: Engine, register: Register) -> String {
    format!("{engine}_{register}")
}

fn argument(instruction: &Instruction<Access>, field: &FieldInfo, value: Value<&String>) -> Option<String> {
    use Instruction::*;
    let is_stated = match (instruction, field.name) {
        _ if RESTATED.contains(&field.name) => false,
        // NKI would choose these otherwise than walrus does, if they were left out.
        (Transpose(_), "engine")
        | (LocalGather(_), "num_elem_per_idx")
        | (TensorScalarReduce(_) | TensorScalarCumulative(_) | RangeSelect(_), "reduce_cmd") => true,
        (TensorTensor(i), "engine") if i.dst.pattern.dtype.is_wide_integer() => true,
        // NKI's calls lack these, or take them only at times.
        (RegisterMove(_) | RegisterLoad(_) | RegisterStore(_), "engine" | "value") => false,
        (DmaTranspose(_) | DmaCompute(_) | Sendrecv(_), "engine") | (DmaCompute(_), "dge_mode") => false,
        (DmaCopy(i), "engine") => i.dge_mode == DgeMode::Hwdge,
        (DmaTranspose(i), "dge_mode") => i.dge_mode == DgeMode::Hwdge,
        _ => !field.is_default(&value),
    };
    let text = match (value, field.kind) {
        _ if !is_stated => return None,
        (Value::Operand(view), _) => view.clone(),
        (Value::Operands(views), _) => list(views),
        (Value::Case(case), FieldKind::Enum(info)) => match field.name {
            "engine" | "dge_mode" | "oob_mode" | "reduce_cmd" => {
                format!("nisa.{}.{}", field.name, info.cases[usize::from(case)])
            }
            _ => format!("nl.{}", info.cases[usize::from(case)]),
        },
        (Value::Integer(integer), _) => integer.to_string(),
        (Value::Integers(integers), _) => list(integers),
        (Value::Immediate(immediate), _) => number(immediate),
        (Value::Register(register), _) => register_name(instruction.engine(), register),
        (Value::Flag(_), _) => "True".to_owned(),
        (Value::Absent | Value::Case(_), _) => return None,
    };
    Some(format!("{}={text}", field.name))
}

/// Gives the fields the form that NKI expects. Returns the function to call, and the arguments that are not fields.
fn adapt(instruction: &mut Instruction<Access>) -> (String, Vec<String>) {
    use Instruction::*;
    let function = match instruction {
        Matmul(_) | Transpose(_) | FindIndex8(_) | MatchReplace8(_) | StreamShuffle(_) | NGather(_) => {
            format!("nisa.nc_{}", instruction.mnemonic())
        }
        TensorScalarReduce(i) if i.reverse0 && !ignores_order(i.op0) => "reversed_tensor_scalar_reduce".to_owned(),
        StreamTranspose(_) => "transpose_blocks".to_owned(),
        RangeSelect(i) if i.on_false_value.to_f32() != f32::MIN => "filled_range_select".to_owned(),
        _ => format!("nisa.{}", instruction.mnemonic()),
    };
    let positions = |steps: &[i64], counts: &[i64], multiplier: i64| {
        let dims = std::iter::zip(steps.iter().copied(), counts.iter().copied());
        let dims = dims.chain(steps.is_empty().then_some((0, 1)));
        vec![format!("pattern={}", pattern(dims)), format!("channel_multiplier={multiplier}")]
    };
    let arguments = match instruction {
        DmaTranspose(i) => {
            let last = i.src.pattern.dims.len() - 1;
            let axes: Vec<usize> = [last].into_iter().chain(1..last).chain([0]).collect();
            reshape(&mut i.dst.pattern, axes[1..].iter().map(|&axis| i.src.pattern.dims[axis].count));
            vec![format!("axes={}", tuple(axes))]
        }
        DmaCompute(_) => vec!["reduce_op=nl.add".into()],
        Sendrecv(_) => ["send_to_rank=1 - nl.program_id(0)", "recv_from_rank=1 - nl.program_id(0)", "pipe_id=0"]
            .map(String::from)
            .into(),
        Activation(i) if i.reduce_cmd != ReduceCmd::Idle || i.reduce_res.is_some() => vec!["reduce_op=nl.add".into()],
        Matmul(i) => {
            let mut arguments = vec![format!("accumulate={}", if i.accumulate { "True" } else { "False" })];
            if i.double_row {
                [&mut i.stationary.pattern, &mut i.moving.pattern].into_iter().for_each(halve);
                arguments.push("perf_mode=nisa.matmul_perf_mode.double_row".into());
            }
            arguments
        }
        Iota(i) => positions(&i.steps, &i.counts, i.channel_multiplier),
        AffineSelect(i) => positions(&i.steps, &i.counts, i.channel_multiplier),
        TensorScalar(i) => {
            clear_if_unary(i.op0, &mut i.operand0, &mut i.reverse0);
            if let Some(op1) = i.op1 {
                clear_if_unary(op1, i.operand1.get_or_insert(Column::integer(0)), &mut i.reverse1);
            }
            Vec::new()
        }
        TensorScalarReduce(i) => {
            clear_if_unary(i.op0, &mut i.operand0, &mut i.reverse0);
            i.reverse0 = false;
            Vec::new()
        }
        TensorReduce(i) => {
            let (kept, dims) = (i.dst.pattern.free_elements(), &mut i.data.pattern.dims);
            let leading = |end: &usize| dims[1..*end].iter().map(|dim| u64::from(dim.count)).product::<u64>() == kept;
            let first = (1..=dims.len()).find(leading).expect("the verifier has found the reduced dimensions");
            if first == dims.len() {
                dims.push(Dim::new(1, 1));
            }
            vec![format!("axis={}", tuple(first..dims.len()))]
        }
        // NKI wants a value of the tile's own kind.
        Memset(i) if i.dst.pattern.dtype.is_float() => {
            i.value = Immediate::Float(i.value.to_f32());
            write_nan_as_bits(&mut i.dst.pattern, &mut i.value);
            Vec::new()
        }
        TensorCopyPredicated(i) => {
            if let Column::Constant(value) = &mut i.src {
                write_nan_as_bits(&mut i.dst.pattern, value);
            }
            Vec::new()
        }
        // Without this, NKI ignores `num_elem_per_idx`.
        LocalGather(i) => {
            i.num_valid_indices = Some(i.dst.pattern.free_elements() as i64 / i.num_elem_per_idx);
            Vec::new()
        }
        RegisterMove(i) if i.src.is_none() => vec![format!("src={}", i.value)],
        _ => Vec::new(),
    };
    (function, arguments)
}

/// Python cannot spell a NaN's payload, which a sort reads: its padding is the NaN that comes last.
fn write_nan_as_bits(tile: &mut Pattern, value: &mut Immediate) {
    let (integers, dropped_bits) = match tile.dtype {
        DType::F32 => (DType::I32, 0),
        DType::BF16 => (DType::I16, 16),
        _ => return,
    };
    let float = value.to_f32();
    let bits = float.to_bits().cast_signed() >> dropped_bits;
    if float.to_bits() != f32::NAN.to_bits() && f32::from_bits((bits << dropped_bits).cast_unsigned()).is_nan() {
        (tile.dtype, *value) = (integers, Immediate::Integer(bits.into()));
    }
}

fn ignores_order(op: AluOp) -> bool {
    op.is_unary() || matches!(op, AluOp::Add | AluOp::Multiply | AluOp::Maximum | AluOp::Minimum)
}

/// NKI wants 0 for the side that a unary operator ignores.
fn clear_if_unary(op: AluOp, operand: &mut Column<Access>, reverse: &mut bool) {
    if op.is_unary() {
        (*operand, *reverse) = (Column::integer(0), false);
    }
}

/// Makes the two halves of a `double_row` operand its first free dimension.
fn halve(tile: &mut Pattern) {
    *tile = tile.simplified();
    let apart = tile.between_halves().expect("the verifier has found the halves");
    tile.dims[1].count /= 2;
    if tile.dims[1].count == 1 && tile.dims.len() > 2 {
        tile.dims.remove(1);
    }
    tile.dims.insert(1, Dim::new(apart, 2));
}

/// Gives a tile free dimensions of `counts`, if that walks the same elements.
fn reshape(tile: &mut Pattern, counts: impl IntoIterator<Item = u32>) {
    let simplest = tile.simplified();
    let (mut dims, mut left) = (vec![simplest.dims[0]], simplest.free_dims().iter().copied());
    let mut rest = Dim::new(1, 1);
    for count in counts {
        if rest.count == 1 {
            rest = left.next().unwrap_or(rest);
        }
        if !rest.count.is_multiple_of(count) {
            return;
        }
        rest.count /= count;
        dims.push(Dim::new(rest.stride * i64::from(rest.count), count));
    }
    tile.dims = dims.into();
}
