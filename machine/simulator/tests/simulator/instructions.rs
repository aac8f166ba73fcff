//! What each compute instruction gives, with the limits of the hardware's arithmetic.

use floe_isa::AluOp::*;
use floe_isa::DType::*;
use floe_isa::*;

use crate::builder::*;

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;
/// The first integer that fp32 cannot hold.
const ODD: u32 = (1 << 24) + 1;

#[test]
fn matmul_overwrites_and_then_accumulates() {
    let mut p = Serial::new();
    let (stationary, moving) = (p.tile(BF16, 2, &[1., 2., 3., 4.]), p.tile(F16, 2, &[1., 0., 2., 0., 1., 10.]));
    let matmul = Matmul::new(psum(1, 2, 3), stationary, moving);
    p.push(matmul.clone());
    p.push(matmul.clone());
    assert_eq!(p.read(&matmul.dst), [1., 3., 32., 2., 4., 44.]);
    p.push(matmul.clone().accumulate(true));
    assert_eq!(p.read(&matmul.dst), [2., 6., 64., 4., 8., 88.]);
    p.push(Matmul { dst: view(&matmul.dst, 2, [(1, 2), (-1, 3)]), ..matmul.clone() }.accumulate(true));
    assert_eq!(p.read(&matmul.dst), [34., 9., 65., 48., 12., 90.]);
}

#[test]
fn a_matmul_that_threads_share_is_exact_on_small_integers() {
    let (k, m, n) = (127, 101, 509);
    let values = |count: u32, period: u32| (0..count).map(|i| (i * i % period) as f32 - 5.).collect::<Vec<_>>();
    let (left, right, mut p) = (values(k * m, 11), values(k * n, 13), Serial::new());
    let matmul = Matmul::new(psum(0, m, n), p.tile(BF16, k, &left), p.tile(BF16, k, &right));
    p.push(matmul.clone());
    for (position, actual) in (0..).zip(p.read(&matmul.dst)).step_by(37) {
        let term = |k: u32| left[(k * m + position / n) as usize] * right[(k * n + position % n) as usize];
        assert_eq!(actual, (0..k).map(term).sum::<f32>(), "element {position}");
    }
}

#[test]
fn tensor_transposes_by_an_identity_and_vector_bit_for_bit() {
    let mut p = Serial::new();
    let data = p.floats(2, &[1., INF, -0., 4., 5., 6.]);
    p.push(Transpose::new(psum(0, 3, 2), data.clone()));
    assert_same(&p.read(&psum(0, 3, 2)), &[1., 4., INF, NAN, 0., 6.]);
    assert_same(&p.result(3, 2, |dst| Transpose::new(dst, data).engine(Engine::Vector)), &[1., 4., INF, 5., -0., 6.]);
}

#[test]
fn activation_scales_biases_and_sums_before_rounding() {
    let mut p = Serial::new();
    p.push(LoadActivationTable::new(ActivationTable::Sqrt));
    let (data, bias, sums) = (p.floats(2, &[1., 2., 3., 4.]), p.floats(2, &[0.25, -7.]), p.empty(F32, 2, 1));
    let relu = |dst| {
        let relu = Activation::new(dst, ActivationFunction::Relu, data.clone()).reduce_res(sums.clone());
        relu.scale(Column::float(2.)).bias(Column::Tile(bias.clone()))
    };
    assert_eq!(p.result_bits(U8, 2, 2, |dst| relu(dst).reduce_cmd(ReduceCmd::ResetReduce)), [2, 4, 0, 1]);
    assert_eq!(p.read(&sums), [6.5, 1.]);
    for (command, expected) in
        [(ReduceCmd::Reduce, [13., 2.]), (ReduceCmd::Idle, [13., 2.]), (ReduceCmd::Reset, [0., 0.])]
    {
        p.result(2, 2, |dst| relu(dst).reduce_cmd(command));
        assert_eq!(p.read(&sums), expected, "{command}");
    }
}

#[test]
fn tensor_tensor_has_every_arithmetic_operator() {
    let mut p = Serial::new();
    let (a, b) = (p.floats(1, &[2., 0., 3., NAN, -0.]), p.floats(1, &[3., 5., 3., 1., 0.]));
    for (op, expected) in [
        (Add, [5., 5., 6., NAN, 0.]),
        (Subtract, [-1., -5., 0., NAN, -0.]),
        (Multiply, [6., 0., 9., NAN, -0.]),
        (Maximum, [3., 5., 3., NAN, 0.]),
        (Minimum, [2., 0., 3., NAN, -0.]),
        (Equal, [0., 0., 1., 0., 1.]),
        (NotEqual, [1., 1., 0., 1., 0.]),
        (Greater, [0.; 5]),
        (GreaterEqual, [0., 0., 1., 0., 1.]),
        (Less, [1., 1., 0., 0., 0.]),
        (LessEqual, [1., 1., 1., 0., 1.]),
        (LogicalAnd, [1., 0., 1., 1., 0.]),
        (LogicalOr, [1., 1., 1., 1., 0.]),
        (LogicalXor, [0., 1., 0., 0., 0.]),
        (Power, [8., 0., 27., NAN, 1.]),
    ] {
        let engine = if op == Power { Engine::GpSimd } else { Engine::Vector };
        assert_same(&p.result(1, 5, |dst| TensorTensor::new(dst, a.clone(), b.clone(), op).engine(engine)), &expected);
    }
}

#[test]
fn integers_are_exact_on_gpsimd_and_pass_through_fp32_on_vector() {
    let mut p = Serial::new();
    let (a, b) = (p.bits(I32, 1, &[ODD, i32::MAX as u32, -3i32 as u32]), p.bits(I32, 1, &[0, 1, 2]));
    let mut on =
        |engine, op| p.result_bits(I32, 1, 3, |dst| TensorTensor::new(dst, a.clone(), b.clone(), op).engine(engine));
    assert_eq!(on(Engine::GpSimd, Add), [ODD, 1 << 31, u32::MAX]);
    assert_eq!(on(Engine::GpSimd, Less), [0, 0, 1]);
    assert_eq!(on(Engine::Vector, Add), [ODD - 1, i32::MAX as u32, u32::MAX]);
    assert_eq!(on(Engine::Vector, BitwiseXor), [ODD, i32::MAX as u32 - 1, u32::MAX]);
    assert_eq!(on(Engine::Vector, RightShift), [ODD, (1 << 30) - 1, (1 << 30) - 1]);
}

#[test]
fn tensor_scalar_applies_two_operators_either_way_round() {
    let mut p = Serial::new();
    let (data, column) = (p.floats(2, &[1., 2., 3., 4.]), Column::Tile(p.floats(2, &[10., 20.])));
    let first = |dst| TensorScalar::new(dst, data.clone(), Subtract, column.clone());
    assert_eq!(p.result(2, 2, |dst| first(dst).op1(Multiply).operand1(Column::float(2.))), [-18., -16., -34., -32.]);
    assert_eq!(p.result(2, 2, |dst| first(dst).reverse0(true)), [9., 8., 17., 16.]);
    assert_eq!(p.result(2, 2, |dst| first(dst).op1(Abs).reverse1(true)), [9., 8., 17., 16.]);

    let bytes = p.bits(I8, 1, &[0x80, 0x7f]);
    let shift = |dst| TensorScalar::new(dst, bytes, RightShift, Column::integer(4));
    assert_eq!(p.result_bits(I8, 1, 2, |dst| shift(dst).op1(BitwiseXor).operand1(Column::integer(-1))), [0xf7, 0xf8]);
}

#[test]
fn scalar_tensor_tensor_and_reciprocal() {
    let mut p = Serial::new();
    let (x, y) = (p.floats(1, &[1., 0., 2f32.powi(100)]), p.floats(1, &[5., 6., 0.]));
    let fused = |dst| ScalarTensorTensor::new(dst, x.clone(), Multiply, Column::float(2.), Subtract, y).reverse1(true);
    assert_eq!(p.result(1, 3, fused), [3., 6., -2f32.powi(101)]);
    assert_eq!(p.result(1, 3, |dst| floe_isa::Reciprocal::new(dst, x)), [1., INF, 2f32.powi(-100)]);
}

#[test]
fn copies_keep_bits_and_casts_round_to_even_and_saturate() {
    let mut p = Serial::new();
    let (words, values) = (p.bits(I32, 1, &[ODD]), p.floats(1, &[2.5, 257., -300., 1e10]));
    assert_eq!(p.result_bits(I32, 1, 1, |dst| TensorCopy::new(dst, words.clone())), [ODD]);
    assert_eq!(p.result_bits(U32, 1, 1, |dst| TensorCopy::new(dst, words)), [ODD - 1]);
    for (dtype, expected) in
        [(I8, [2., 127., -128., 127.]), (F16, [2.5, 257., -300., INF]), (F8E4M3, [2.5, INF, -INF, INF])]
    {
        let bits = p.result_bits(dtype, 1, 4, |dst| TensorCopy::new(dst, values.clone()));
        assert_eq!(bits.into_iter().map(|bits| dtype.decode(bits)).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn patterns_repeat_reverse_and_start_on_other_partitions() {
    let mut p = Serial::new();
    let data = p.floats(2, &ramp(8));
    let src = view(&data, 3, [(1, 2), (-2, 2), (0, 2)]);
    let dst = floe_executable::Operand { partition: 96, ..p.empty(F32, 2, 4) };
    p.push(TensorCopy::new(view(&dst, 0, [(1, 2), (1, 2), (2, 2)]), src));
    assert_eq!(p.read(&dst), [3., 1., 3., 1., 7., 5., 7., 5.]);
}

#[test]
fn memset_and_iota_are_exact_on_integers() {
    let mut p = Serial::new();
    assert_eq!(p.result_bits(I32, 1, 2, |dst| Memset::new(dst, i64::from(ODD).into())), [ODD; 2]);
    assert_eq!(p.result_bits(BF16, 2, 1, |dst| Memset::new(dst, 1f32.into())), [0x3f80; 2]);
    let iota = |dst| Iota::new(dst, vec![10, -1], vec![2, 2]).channel_multiplier(100);
    assert_eq!(p.result(2, 4, iota), [0., -1., 10., 9., 100., 99., 110., 109.]);
    assert_eq!(p.result_bits(I32, 1, 4, |dst| iota(dst).offset(ODD.into())), [ODD, ODD - 1, ODD + 10, ODD + 9]);
}

#[test]
fn selects() {
    let mut p = Serial::new();
    let (data, mask, largest) = (p.floats(2, &[1., 2., 3., 4.]), p.bits(U8, 2, &[7, 0, 0, 0]), p.empty(F32, 2, 1));
    let causal = |dst| AffineSelect::new(dst, vec![-1], vec![2], data.clone(), (-INF).into());
    assert_eq!(p.result(2, 2, |dst| causal(dst).channel_multiplier(1).cmp_op(GreaterEqual)), [1., -INF, 3., 4.]);

    let select = |dst| SelectReduce::new(dst, mask.clone(), data.clone(), Column::float(-1.));
    assert_eq!(
        p.result(2, 2, |dst| select(dst).reduce_cmd(ReduceCmd::ResetReduce).reduce_res(largest.clone())),
        [1., -1., -1., -1.]
    );
    assert_eq!(p.read(&largest), [1., -1.]);

    let other = p.floats(2, &[5., 6., 7., 8.]);
    p.push(TensorCopyPredicated::new(data.clone(), Column::Tile(other), mask.clone()).reverse_pred(true));
    p.push(TensorCopyPredicated::new(data.clone(), Column::float(9.), mask));
    assert_eq!(p.read(&data), [9., 6., 7., 8.]);
}

#[test]
fn tensor_reduce_takes_trailing_dimensions() {
    let mut p = Serial::new();
    let (data, long) = (p.floats(1, &[1., 2., 3., 4., 5., 0.]), p.floats(1, &ramp(1001)));
    let groups = view(&data, 0, [(1, 1), (3, 2), (1, 3)]);
    for (op, expected) in
        [(Add, [6., 9.]), (Subtract, [-4., -1.]), (Multiply, [6., 0.]), (Minimum, [1., 0.]), (LogicalAnd, [1., 0.])]
    {
        assert_eq!(p.result(1, 2, |dst| TensorReduce::new(dst, op, groups.clone())), expected, "{op}");
    }
    assert_eq!(p.result(1, 1, |dst| TensorReduce::new(dst, Add, long.clone())), [500_500.]);
    assert_eq!(p.result(1, 1, |dst| TensorReduce::new(dst, Maximum, long).negate(true)), [-1000.]);
    let words = p.bits(U32, 1, &[ODD, 6]);
    assert_eq!(p.result_bits(U32, 1, 1, |dst| TensorReduce::new(dst, BitwiseOr, words)), [ODD + 6]);
}

#[test]
fn vector_accumulators_carry_over() {
    let mut p = Serial::new();
    let (data, total) = (p.floats(1, &[1., 2., 3.]), p.empty(F32, 1, 1));
    let doubled = |dst| TensorScalarReduce::new(dst, data.clone(), Multiply, Column::float(2.), Add);
    assert_eq!(
        p.result(1, 3, |dst| doubled(dst).reduce_cmd(ReduceCmd::LoadReduce).reduce_init(Column::float(100.))),
        [2., 4., 6.]
    );
    p.result(1, 3, |dst| doubled(dst).reduce_cmd(ReduceCmd::Reduce).reduce_res(total.clone()).reduce_res_negate(true));
    assert_eq!(p.read(&total), [-124.]);
    let running = |dst| TensorScalarCumulative::new(dst, data.clone(), Add, Add, Column::float(1.));
    assert_eq!(p.result(1, 3, |dst| running(dst).reduce_cmd(ReduceCmd::Reduce)), [126., 129., 133.]);
    assert_eq!(p.result(1, 3, running), [2., 5., 9.]);
}

#[test]
fn scans_and_reductions_across_partitions() {
    let mut p = Serial::new();
    let (a, b) = (p.floats(2, &[2., 3., 4., 5.]), p.floats(2, &[1., 1., 0., 2.]));
    assert_eq!(
        p.result(2, 2, |dst| TensorTensorScan::new(dst, a.clone(), b, Column::float(1.), Multiply, Add)),
        [3., 10., 4., 22.]
    );
    for (op, expected) in
        [(PartitionOp::Add, [6., 8.]), (PartitionOp::Average, [3., 4.]), (PartitionOp::Maximum, [4., 5.])]
    {
        assert_eq!(p.result(1, 2, |dst| TensorPartitionReduce::new(dst, op, a.clone())), expected);
    }
    let words = p.bits(U16, 2, &[6, 3]);
    assert_eq!(p.result_bits(U16, 1, 1, |dst| TensorPartitionReduce::new(dst, PartitionOp::BitwiseAnd, words)), [2]);
}

#[test]
fn batch_norm_statistics() {
    let mut p = Serial::new();
    let (data, statistics) = (p.floats(1, &[1., 2., 3., 6., 8.]), p.empty(F32, 1, 6));
    p.push(BnStats::new(statistics.clone(), data));
    assert_eq!(p.read(&statistics), [3., 4., 26., 2., 4., 8.]);
    assert_eq!(p.result(1, 2, |dst| BnAggr::new(dst, statistics)), [4., 6.8]);
}

#[test]
fn searches_count_equal_values_apart() {
    let mut p = Serial::new();
    let data = p.floats(1, &[3., 9., 1., 9., 4., 0., 5., 2., 6., -1.]);
    assert_eq!(p.result(1, 8, |dst| Max8::new(dst, data.clone())), [9., 9., 6., 5., 4., 3., 2., 1.]);
    let (sought, places) = (p.floats(1, &[9., 9., 9., 6., 7., 7., 7., 3.]), p.empty(U16, 1, 8));
    let absent = 0xffff;
    let found = p.result_bits(U16, 1, 8, |dst| FindIndex8::new(dst, data.clone(), sought.clone()));
    assert_eq!(found, [1, 3, absent, 8, absent, absent, absent, 0]);
    let replaced = p.result(1, 10, |dst| MatchReplace8::new(dst, data, sought, (-5f32).into()).dst_idx(places.clone()));
    assert_eq!(replaced, [-5., -5., 1., -5., 4., 0., 5., 2., -5., -1.]);
    assert_eq!(p.read_bits(&places), [absent, 3, 1, 8, absent, absent, absent, 0]);
}

#[test]
fn a_shuffle_works_in_place_within_each_group() {
    let mut p = Serial::new();
    let (data, mut mask, mut expected) = (p.floats(64, &ramp(64)), vec![255; 32], ramp(64));
    mask[..2].copy_from_slice(&[1, 0]);
    p.push(StreamShuffle::new(data.clone(), data.clone(), mask));
    expected.swap(0, 1);
    expected.swap(32, 33);
    assert_eq!(p.read(&data), expected);
}

#[test]
fn gathers_on_the_chip_refuse_an_index_past_the_row() {
    let mut p = Serial::new();
    let (data, indices) = (p.floats(2, &ramp(6)), p.bits(U32, 2, &[2, 0, 1, 1]));
    assert_eq!(p.result(2, 2, |dst| NGather::new(dst, data.clone(), indices)), [2., 0., 4., 4.]);

    let (rows, mut list) = (p.floats(16, &ramp(64)), [0; 16]);
    list[..2].copy_from_slice(&[2, 1]);
    let list = p.bits(U16, 16, &list);
    let pairs = p.result(16, 4, |dst| LocalGather::new(dst, rows, list).num_elem_per_idx(2).num_valid_indices(2));
    assert_eq!(pairs[..8], [2., 3., 1., 2., 6., 7., 5., 6.]);

    let (indices, dst) = (p.bits(U32, 2, &[0, 3]), p.empty(F32, 2, 1));
    p.push(NGather::new(dst.clone(), data, indices));
    assert_fails(p.try_read_bits(&dst), &["gpsimd instruction 2", "index 3 in a row of 3"]);
}
