//! The JIT's arithmetic against Rust's, at the inputs where a host traps or LLVM leaves the result undefined.

use floe_scalar::{Binary, Buffer, Code, Compiled, Conversion, Instruction, Predicate, Program, Register, Type, Unary};

/// Runs one instruction on each row of operands, given as bits, and checks that the optimiser changes nothing.
fn apply<const N: usize>(
    (from, to): (Type, Type),
    rows: &[[u64; N]],
    instruction: impl Fn(Register, [Register; N]) -> Instruction,
) -> Vec<u64> {
    let mut code = Code::default();
    let (index, dst) = (code.add_register(Type::I32), code.add_register(to));
    let operands = [(); N].map(|()| code.add_register(from));
    let trips = rows.len() as u64;
    code.instructions.push(Instruction::For { index, trips, parallel: true });
    for dst in operands {
        let buffer = code.add_buffer(Buffer { bytes: trips * from.bytes(), writable: false });
        code.instructions.push(Instruction::Load { dst, buffer, index });
    }
    let buffer = code.add_buffer(Buffer { bytes: trips * to.bytes(), writable: true });
    code.instructions.extend([instruction(dst, operands), Instruction::Store { src: dst, buffer, index }]);
    code.instructions.push(Instruction::End);
    let program = Program::new(code).unwrap();

    let column =
        |n: usize| rows.iter().flat_map(move |row| row[n].to_le_bytes().into_iter().take(from.bytes() as usize));
    let columns: Vec<Vec<u8>> = (0..N).map(|n| column(n).collect()).collect();
    let inputs: Vec<&[u8]> = columns.iter().map(Vec::as_slice).collect();
    let [plain, optimised] = [false, true].map(|optimise| {
        let mut output = vec![0; (trips * to.bytes()) as usize];
        Compiled::with_optimiser(&program, optimise).unwrap().run(&inputs, &mut [&mut output]).unwrap();
        output
    });
    assert_eq!(plain, optimised);
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    plain.chunks(to.bytes() as usize).map(bits).collect()
}

fn binary(op: Binary, of: Type, rows: &[[u64; 2]]) -> Vec<u64> {
    apply((of, of), rows, |dst, [lhs, rhs]| Instruction::Binary { op, dst, lhs, rhs })
}

fn convert(conversion: Conversion, types: (Type, Type), values: &[u64]) -> Vec<u64> {
    let rows: Vec<_> = values.iter().map(|&value| [value]).collect();
    apply(types, &rows, |dst, [src]| Instruction::Convert { conversion, dst, src })
}

fn single(x: f32) -> u64 {
    x.to_bits().into()
}

fn signed(bits: u64, of: Type) -> i128 {
    i128::from((bits << (64 - of.bits())) as i64 >> (64 - of.bits()))
}

/// An integer operator, in arithmetic too wide to overflow.
fn integer_model(op: Binary, of: Type, [a, b]: [u64; 2]) -> u64 {
    let (sa, sb, ua, ub) = (signed(a, of), signed(b, of), i128::from(a), i128::from(b));
    let shift = b.min(of.bits().into());
    let result = match op {
        Binary::AddI => sa + sb,
        Binary::SubI => sa - sb,
        Binary::MulI => sa * sb,
        Binary::MulHighSI => (sa * sb) >> of.bits(),
        Binary::MulHighUI => ua.wrapping_mul(ub) >> of.bits(),
        Binary::DivSI => sa.checked_div(sb).unwrap_or(-1),
        Binary::DivUI => ua.checked_div(ub).unwrap_or(-1),
        Binary::RemSI => sa.checked_rem(sb).unwrap_or(sa),
        Binary::RemUI => ua.checked_rem(ub).unwrap_or(ua),
        Binary::IPowI if sb < 0 => i128::from(sa.abs() == 1) * sa.pow(b as u32 & 1),
        Binary::IPowI => {
            let squares = std::iter::successors(Some(sa), |x| Some(x.wrapping_mul(*x)));
            (0..64).zip(squares).filter(|(bit, _)| b >> bit & 1 == 1).fold(1, |power, (_, x)| x.wrapping_mul(power))
        }
        Binary::AndI => ua & ub,
        Binary::OrI => ua | ub,
        Binary::XorI => ua ^ ub,
        Binary::ShlI => ua << shift,
        Binary::ShrSI => sa >> shift,
        Binary::ShrUI => ua >> shift,
        Binary::MinSI => sa.min(sb),
        Binary::MinUI => ua.min(ub),
        Binary::MaxSI => sa.max(sb),
        Binary::MaxUI => ua.max(ub),
        _ => unreachable!("{op:?} takes floats"),
    };
    result as u64 & of.mask()
}

#[test]
fn integer_operators_are_total_at_every_width() {
    for of in Type::ALL.into_iter().filter(|of| !of.is_float()) {
        let (width, top) = (u64::from(of.bits()), 1 << (of.bits() - 1));
        let edges = [0, 1, 3, width - 1, width, top - 1, top, u64::MAX - 6, u64::MAX].map(|edge| edge & of.mask());
        let rows: Vec<_> = edges.iter().flat_map(|&a| edges.map(|b| [a, b])).collect();
        for &op in Binary::INTEGER {
            let expected: Vec<_> = rows.iter().map(|&row| integer_model(op, of, row)).collect();
            assert_eq!(binary(op, of, &rows), expected, "{op:?} on {of}");
        }
    }
}

#[test]
fn bit_counts_are_defined_at_zero() {
    let run = |op| apply((Type::I8, Type::I8), &[[0], [6], [0x80]], |dst, [src]| Instruction::Unary { op, dst, src });
    assert_eq!(run(Unary::Ctlz), [8, 5, 0]);
    assert_eq!(run(Unary::Cttz), [8, 1, 7]);
    assert_eq!(run(Unary::Ctpop), [0, 2, 1]);
    assert_eq!(run(Unary::AbsI), [0, 6, 0x80]);
}

#[test]
fn single_and_double_functions_agree() {
    for &op in Unary::FLOAT {
        let x = if op == Unary::Acosh { 1.75 } else { 0.75 };
        let run = |of, bits| apply((of, of), &[[bits]], |dst, [src]| Instruction::Unary { op, dst, src })[0];
        let narrow = f32::from_bits(run(Type::F32, single(x)) as u32);
        let wide = f64::from_bits(run(Type::F64, f64::from(x).to_bits()));
        assert!((f64::from(narrow) - wide).abs() <= 2e-7 * wide.abs(), "{op:?}: {narrow} and {wide}");
    }
}

#[test]
fn maximum_spreads_nan_and_maxnum_does_not() {
    let rows = [[f32::NAN, 1.0], [1.0, f32::NAN], [-0.0, 0.0]].map(|row| row.map(single));
    let spread = binary(Binary::MaximumF, Type::F32, &rows);
    assert!(spread[..2].iter().all(|&bits| f32::from_bits(bits as u32).is_nan()));
    assert_eq!(spread[2], single(0.0));
    assert_eq!(binary(Binary::MaxNumF, Type::F32, &rows[..2]), [single(1.0); 2]);
}

#[test]
fn narrow_floats_round_after_every_operation() {
    let bf16 = |x: f32| single(x) >> 16;
    let rows = [[256.0, 1.0], [258.0, 1.0]].map(|row| row.map(bf16));
    assert_eq!(binary(Binary::AddF, Type::BF16, &rows), [256.0, 260.0].map(bf16));
}

#[test]
fn float_predicates_have_their_truth_tables() {
    // From the lowest bit: true when equal, greater, less, unordered.
    let rows = [[1.0, 1.0], [2.0, 1.0], [1.0, 2.0], [f32::NAN, 1.0]].map(|row| row.map(single));
    let truth_tables = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 8, 15];
    for (&predicate, table) in Predicate::FLOAT.iter().zip(truth_tables) {
        let actual =
            apply((Type::F32, Type::I1), &rows, |dst, [lhs, rhs]| Instruction::Compare { predicate, dst, lhs, rhs });
        assert_eq!(actual, [0, 1, 2, 3].map(|bit| table >> bit & 1), "{predicate:?}");
    }
}

#[test]
fn floats_saturate_into_integers() {
    let values = [f32::NAN, f32::INFINITY, -1e9, -1.9, 200.7].map(single);
    assert_eq!(convert(Conversion::Signed, (Type::F32, Type::I8), &values), [0, 0x7f, 0x80, 0xff, 0x7f]);
    assert_eq!(convert(Conversion::Unsigned, (Type::F32, Type::I8), &values), [0, 0xff, 0, 0, 200]);
}

#[test]
fn one_is_one_between_all_types() {
    let one = |of| convert(Conversion::Unsigned, (Type::I1, of), &[1])[0];
    let ones = Type::ALL.map(one);
    assert_eq!(ones[5..], [0x38, 0x38, 0x3c, 0x3c00, 0x3f80, single(1.0), 1f64.to_bits()]);
    for (from, bits) in Type::ALL.into_iter().zip(ones) {
        assert_eq!(Type::ALL.map(|to| convert(Conversion::Unsigned, (from, to), &[bits])[0]), ones, "from {from}");
    }
}
