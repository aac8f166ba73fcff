//! What a `penguin.collective` gives each device. Sums are in `f64`.

use floe_isa::{AluOp, CollectiveKind, ElementType};
use floe_mlir::{Result, Type, bail};
use floe_penguin::CollectiveOp;
use floe_tensors::{push, value};

use crate::interpreter::{Bytes, Each};
use crate::signature::element_type;

/// `given` has the devices that have come to it.
pub fn exchange(op: CollectiveOp<'_>, given: &Each) -> Result<Each> {
    let (exchange, mut results) = (op.exchange(), Each::new());
    for &(device, _) in given {
        let is_own = |group: &&[i64]| match exchange.kind {
            CollectiveKind::Permute => group[1] == device as i64,
            _ => group.contains(&(device as i64)),
        };
        let mut group = exchange.groups().iter().find(is_own).unwrap_or_default();
        if exchange.kind == CollectiveKind::Permute {
            group = &group[..group.len() / 2];
        }
        let mut members = Vec::new();
        for &member in group {
            let Ok(found) = given.binary_search_by_key(&(member as usize), |&(device, _)| device) else {
                bail!(op, "makes device {device} wait for device {member}, which has taken another branch")
            };
            members.push(&given[found].1);
        }
        let position = group.iter().position(|&member| member == device as i64).unwrap_or(0);
        let result = |(number, result): (usize, floe_mlir::Value)| {
            let matrices = Vec::from_iter(members.iter().map(|own| &own[number][..]));
            receive(exchange.kind, result.ty(), &matrices, position)
        };
        results.push((device, op.results().into_iter().enumerate().map(result).collect()));
    }
    Ok(results)
}

/// The result of type `ty` at `position` of a group that has given `matrices`. It is zeros if they are none.
fn receive(kind: CollectiveKind, ty: Type<'_>, matrices: &[&[u8]], position: usize) -> Bytes {
    let (element, rows) = (element_type(ty.element()).expect("a tensor has a known type"), ty.shape()[0] as usize);
    let is_scattered = matches!(kind, CollectiveKind::ReduceScatter(_) | CollectiveKind::AllToAll);
    let mut result = Vec::new();
    for row in (0..rows).filter(|_| !matrices.is_empty()) {
        let whole = matrices.iter().map(|matrix| part(matrix, row, rows));
        let terms =
            Vec::from_iter(whole.map(|row| if is_scattered { part(row, position, matrices.len()) } else { row }));
        match kind.combiner() {
            Some(op) => combine(op, element, &terms, &mut result),
            None => result.extend(terms.concat()),
        }
    }
    result.resize(ty.element_count() as usize * element.bytes() as usize, 0);
    result.into()
}

/// The one at `index` of `count` equal parts.
fn part(bytes: &[u8], index: usize, count: usize) -> &[u8] {
    let length = bytes.len() / count;
    &bytes[index * length..][..length]
}

fn combine(op: AluOp, element: ElementType, terms: &[&[u8]], result: &mut Vec<u8>) {
    let step = |a: f64, b: f64| match op {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        AluOp::Maximum => std::cmp::max_by(a, b, f64::total_cmp),
        AluOp::Minimum => std::cmp::min_by(a, b, f64::total_cmp),
        _ => a + b,
    };
    let width = element.bytes() as usize;
    for start in (0..terms[0].len()).step_by(width) {
        let values = terms.iter().map(|term| value(element, &term[start..][..width]));
        push(element, values.reduce(step).expect("a group has a member"), result);
    }
}
