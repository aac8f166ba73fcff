//! An instruction as a call of `nki.isa`. Its fields have NKI's names, so only the exceptions are listed here.

use anyhow::Result;
use floe_isa::{
    AluOp, Column, DgeMode, Dim, Engine, FieldInfo, FieldKind, Instruction, Pattern, ReduceCmd, Register, Space, Value,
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
    if let Instruction::CoreBarrier(_) = instruction {
        // NKI's barrier names one whole tensor, and both cores must come to the same number of them.
        python.open("for handed_over in shared:");
        python.close("nisa.core_barrier(data=handed_over, cores=(0, 1))");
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
                for input in [&mut i.stationary.pattern, &mut i.moving.pattern] {
                    reshape(input, [2, (input.free_elements() / 2) as u32]);
                }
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
        RegisterMove(i) if i.src.is_none() => vec![format!("src={}", i.value)],
        _ => Vec::new(),
    };
    (function, arguments)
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
