//! What the DMA engines move.

use floe_executable::Operand;
use floe_isa::DType::*;
use floe_isa::{DgeMode, DmaCompute, DmaCopy, DmaTranspose, Engine, OobMode};

use crate::builder::*;

fn by_software(dst: &Operand, src: &Operand) -> DmaCopy<Operand> {
    dma(dst, src).dge_mode(DgeMode::Swdge).engine(Engine::GpSimd)
}

#[test]
fn a_copy_reshapes_repeats_and_casts() {
    let mut p = Serial::new();
    let src = p.hbm(BF16, 2, &ramp(6));
    assert_eq!(p.result(3, 2, |dst| dma(&dst, &src)), ramp(6));
    assert_eq!(p.result(2, 3, |dst| dma(&dst, &view(&src, 5, [(0, 2), (-2, 3)]))), [5., 3., 1., 5., 3., 1.]);
}

#[test]
fn a_copy_keeps_every_bit() {
    let (mut p, signalling_nan) = (Serial::new(), 0xff80_0001);
    let tile = p.bits(F32, 1, &[signalling_nan]);
    assert_eq!(p.read_bits(&tile), [signalling_nan]);
}

#[test]
fn a_transpose_swaps_the_first_and_last_dimensions() {
    let mut p = Serial::new();
    let src = view(&p.hbm(F32, 1, &ramp(12)), 0, [(6, 2), (3, 2), (1, 3)]);
    let transposed = p.result(3, 4, |dst| DmaTranspose::new(dst, src).dge_mode(DgeMode::None));
    assert_eq!(transposed, [0., 6., 3., 9., 1., 7., 4., 10., 2., 8., 5., 11.]);
}

#[test]
fn offsets_gather_rows_or_move_the_whole_pattern() {
    let mut p = Serial::new();
    let (table, rows, one) = (p.hbm(F32, 4, &ramp(8)), p.bits(I32, 2, &[3, 1]), p.bits(U32, 1, &[1]));
    let gather = |dst| by_software(&dst, &view(&table, 0, [(0, 2), (1, 2)])).vector_offset(rows).offset_stride(2);
    assert_eq!(p.result(2, 2, gather), [6., 7., 2., 3.]);
    let slice = |dst| by_software(&dst, &view(&table, 0, [(2, 2), (1, 2)])).scalar_offset(one).offset_stride(3);
    assert_eq!(p.result(2, 2, slice), [3., 4., 5., 6.]);
}

#[test]
fn an_offset_out_of_range_is_skipped_or_refused() {
    let mut p = Serial::new();
    let (table, rows, data) =
        (p.hbm(F32, 3, &[0.; 3]), p.bits(I32, 3, &[2, -100i32 as u32, 3]), p.floats(3, &[7., 8., 9.]));
    let scatter = by_software(&view(&table, 0, [(0, 3), (1, 1)]), &data).vector_offset(rows);
    let after = |scatter| {
        let mut p = p.clone();
        p.push(scatter);
        p.try_read_bits(&table)
    };
    assert_eq!(after(scatter.clone().offset_limit(3).oob_mode(OobMode::Skip)).unwrap(), [0, 0, 7f32.to_bits()]);
    assert_fails(after(scatter.clone().offset_limit(3)), &["the offset of row 1 is -100, outside 0..3"]);
    assert_fails(after(scatter.clone()), &["out of bounds", "row 1"]);
    assert_fails(after(scatter.offset_stride(i64::MAX)), &["out of bounds"]);
}

#[test]
fn sums_add_their_sources_and_scatter_to_distinct_rows() {
    let mut p = Serial::new();
    let (table, data) = (p.hbm(F32, 2, &[1., 2.]), p.floats(2, &[10., 20.]));
    let terms = vec![table.clone(), data.clone(), table.clone()];
    assert_eq!(p.result(2, 1, |dst| DmaCompute::new(dst, terms).dge_mode(DgeMode::None)), [12., 24.]);

    let rows = view(&table, 0, [(0, 2), (1, 1)]);
    let scatter = DmaCompute::new(rows.clone(), vec![rows, data]).dge_mode(DgeMode::Swdge).engine(Engine::GpSimd);
    let (distinct, equal) = (p.bits(I32, 2, &[1, 0]), p.bits(I32, 2, &[1, 1]));
    p.push(scatter.clone().vector_offset(distinct));
    assert_eq!(p.read(&table), [21., 12.]);
    p.push(scatter.vector_offset(equal));
    assert_fails(p.try_read_bits(&table), &["the same offset"]);
}
