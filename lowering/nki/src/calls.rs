//! An instruction as a call of `nki.isa`. Its fields have NKI's names, so only the exceptions are listed here.

use anyhow::{Result, bail};
use floe_isa::{Dim, Engine, FieldInfo, FieldKind, Instruction, ReduceCmd, Register, Space, Value};
use floe_walrus::model::Access;

use crate::operands::Scope;
use crate::python::{number, pattern, tuple};

/// The fields that [`further_arguments`] or an indirect view say in another way.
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

/// The function to call, and its keyword arguments.
pub fn call(instruction: &Instruction<Access>, scope: &Scope) -> Result<(String, Vec<String>)> {
    use Instruction::*;
    let prefix = match instruction {
        Matmul(_) | Transpose(_) | FindIndex8(_) | MatchReplace8(_) | StreamShuffle(_) | NGather(_) => "nc_",
        CoreBarrier(_) | Sendrecv(_) => bail!("`{}` needs a program for each core", instruction.mnemonic()),
        _ => "",
    };
    let mut instruction = instruction.clone();
    let further = further_arguments(&mut instruction);
    let views = instruction.try_map(|access| match instruction.indirection() {
        Some(offsets) if scope.function[access.buffer].space == Space::Hbm => scope.indirect_view(access, &offsets),
        _ => Ok(scope.view(access)),
    })?;
    let mut arguments = Vec::new();
    views.for_each_field(|field, value| arguments.extend(argument(&instruction, field, value)));
    arguments.extend(further);
    Ok((format!("nisa.{prefix}{}", instruction.mnemonic()), arguments))
}

/// Each engine has registers of its own.
pub fn register_name(engine: Engine, register: Register) -> String {
    format!("{engine}_{register}")
}

fn argument(instruction: &Instruction<Access>, field: &FieldInfo, value: Value<&String>) -> Option<String> {
    // NKI would choose these otherwise than walrus does, if they were left out.
    let is_stated = match instruction {
        Instruction::Transpose(_) => field.name == "engine",
        Instruction::TensorScalarReduce(_) | Instruction::TensorScalarCumulative(_) => field.name == "reduce_cmd",
        _ => false,
    };
    let is_unknown = match instruction {
        Instruction::RegisterMove(_) | Instruction::RegisterLoad(_) | Instruction::RegisterStore(_) => {
            matches!(field.name, "engine" | "value")
        }
        Instruction::DmaTranspose(_) => field.name == "engine",
        Instruction::DmaCompute(_) => matches!(field.name, "engine" | "dge_mode"),
        _ => false,
    };
    if RESTATED.contains(&field.name) || is_unknown || field.is_default(&value) && !is_stated {
        return None;
    }
    let text = match (value, field.kind) {
        (Value::Operand(view), _) => view.clone(),
        (Value::Operands(views), _) => tuple(views),
        (Value::Case(case), FieldKind::Enum(info)) => match field.name {
            "engine" | "dge_mode" | "oob_mode" | "reduce_cmd" => {
                format!("nisa.{}.{}", field.name, info.cases[usize::from(case)])
            }
            _ => format!("nl.{}", info.cases[usize::from(case)]),
        },
        (Value::Integer(integer), _) => integer.to_string(),
        (Value::Integers(integers), _) => tuple(integers),
        (Value::Immediate(immediate), _) => number(immediate),
        (Value::Register(register), _) => register_name(instruction.engine(), register),
        (Value::Flag(_), _) => "True".to_owned(),
        (Value::Absent | Value::Case(_), _) => return None,
    };
    Some(format!("{}={text}", field.name))
}

/// What NKI states and walrus leaves to the shapes. This may give an operand the dimensions that NKI expects.
fn further_arguments(instruction: &mut Instruction<Access>) -> Vec<String> {
    let positions = |steps: &[i64], counts: &[i64], multiplier: i64| {
        let dims = std::iter::zip(steps.iter().copied(), counts.iter().copied());
        let dims = dims.chain(steps.is_empty().then_some((0, 1)));
        vec![format!("pattern={}", pattern(dims)), format!("channel_multiplier={multiplier}")]
    };
    match instruction {
        Instruction::DmaTranspose(i) => {
            let last = i.src.pattern.dims.len() - 1;
            vec![format!("axes={}", tuple([last].into_iter().chain(1..last).chain([0])))]
        }
        Instruction::DmaCompute(_) => vec!["reduce_op=nl.add".into()],
        Instruction::Activation(i) if i.reduce_cmd != ReduceCmd::Idle || i.reduce_res.is_some() => {
            vec!["reduce_op=nl.add".into()]
        }
        Instruction::Matmul(i) => {
            let mut arguments = vec![format!("accumulate={}", if i.accumulate { "True" } else { "False" })];
            if i.double_row {
                [&mut i.stationary, &mut i.moving].into_iter().for_each(split_in_two);
                arguments.push("perf_mode=nisa.matmul_perf_mode.double_row".into());
            }
            arguments
        }
        Instruction::Iota(i) => positions(&i.steps, &i.counts, i.channel_multiplier),
        Instruction::AffineSelect(i) => positions(&i.steps, &i.counts, i.channel_multiplier),
        Instruction::TensorReduce(i) => {
            let (kept, dims) = (i.dst.pattern.free_elements(), &mut i.data.pattern.dims);
            let leading = |end: &usize| dims[1..*end].iter().map(|dim| u64::from(dim.count)).product::<u64>() == kept;
            let first = (1..=dims.len()).find(leading).expect("the verifier has found the reduced dimensions");
            if first == dims.len() {
                dims.push(Dim::new(1, 1));
            }
            vec![format!("axis={}", tuple(first..dims.len()))]
        }
        Instruction::RegisterMove(i) if i.src.is_none() => vec![format!("src={}", i.value)],
        _ => Vec::new(),
    }
}

fn split_in_two(tile: &mut Access) {
    if let [_, Dim { stride, count }] = tile.pattern.dims[..] {
        tile.pattern.dims[1] = Dim::new(stride * i64::from(count / 2), 2);
        tile.pattern.dims.push(Dim::new(stride, count / 2));
    }
}
