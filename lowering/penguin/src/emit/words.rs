//! Runs bitwise instructions on bytes or halves a word at a time, since Vector takes a cycle for an element of any size.

use floe_isa::{AluOp, Column, DType, Immediate, Instruction, TensorScalar};
use floe_walrus::model::{Access, Statement, walk_mut};

pub fn widen_bitwise(body: &mut [Statement]) {
    walk_mut(body, &mut |statement| {
        if let Statement::Instruction(instruction, _) = statement
            && let Some(wide) = on_words(instruction)
        {
            *instruction = wide;
        }
    });
}

fn on_words(instruction: &Instruction<Access>) -> Option<Instruction<Access>> {
    match instruction {
        Instruction::TensorTensor(i) if is_bit_by_bit(i.op) => {
            let mut wide = i.clone();
            [wide.dst, wide.data1, wide.data2] = all_in_words([&i.dst, &i.data1, &i.data2])?;
            Some(wide.into())
        }
        Instruction::TensorScalar(i) if i.op0.is_bitwise() && !i.reverse0 => {
            let [dst, data] = all_in_words([&i.dst, &i.data])?;
            let bits = 8 * i.dst.pattern.dtype.bytes() as u32;
            let element = (1 << bits) - 1;
            let repeated = |value: i64| Column::integer((value & element) * (i64::from(u32::MAX) / element));
            let first = integer(&i.operand0)?;
            let second = match i.op1 {
                Some(op) => Some((op, integer(i.operand1.as_ref()?)?)),
                None => None,
            };
            // A shift brings in a neighbour's bits, which the second stage must clear.
            let (operand0, second) = match (i.op0, second) {
                (AluOp::RightShift | AluOp::LeftShift, None | Some((AluOp::BitwiseAnd, _))) if first < bits.into() => {
                    let own = if i.op0 == AluOp::RightShift { element >> first } else { element << first };
                    (Column::integer(first), Some((AluOp::BitwiseAnd, own & second.map_or(element, |mask| mask.1))))
                }
                (op, _) if is_bit_by_bit(op) && second.is_none_or(|it| is_bit_by_bit(it.0)) => {
                    (repeated(first), second)
                }
                _ => return None,
            };
            let (op1, operand1) = second.map(|(op, value)| (op, repeated(value))).unzip();
            Some(TensorScalar { op1, operand1, ..TensorScalar::new(dst, data, i.op0, operand0) }.into())
        }
        _ => None,
    }
}

fn is_bit_by_bit(op: AluOp) -> bool {
    matches!(op, AluOp::BitwiseAnd | AluOp::BitwiseOr | AluOp::BitwiseXor)
}

fn integer(column: &Column<Access>) -> Option<i64> {
    match column {
        Column::Constant(Immediate::Integer(value @ 0..)) => Some(*value),
        _ => None,
    }
}

fn all_in_words<const N: usize>(operands: [&Access; N]) -> Option<[Access; N]> {
    let bytes = operands[0].pattern.dtype.bytes();
    let is_alike = bytes < 4 && operands.iter().all(|operand| operand.pattern.dtype.bytes() == bytes);
    let words: Option<Vec<Access>> =
        operands.into_iter().map(|operand| in_words(operand).filter(|_| is_alike)).collect();
    words?.try_into().ok()
}

/// The same elements as words, if they are consecutive and each run is whole words.
pub fn in_words(narrow: &Access) -> Option<Access> {
    let per_word = 4 / narrow.pattern.dtype.bytes() as i64;
    let mut words = narrow.clone();
    words.pattern.dtype = DType::U32;
    let [_, outer @ .., innermost] = &mut words.pattern.dims[..] else { return None };
    if innermost.stride != 1 || i64::from(innermost.count) % per_word != 0 {
        return None;
    }
    innermost.count /= per_word as u32;
    let offset = words.offset.terms.iter_mut().map(|term| &mut term.1).chain([&mut words.offset.constant]);
    for distance in outer.iter_mut().map(|dim| &mut dim.stride).chain(offset) {
        if *distance % per_word != 0 {
            return None;
        }
        *distance /= per_word;
    }
    Some(words)
}
