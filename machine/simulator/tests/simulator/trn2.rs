//! What trn2 adds, and one program on two cores.

use floe_executable::{Core, Executable, Operand, Step, Tensor};
use floe_isa::DType::*;
use floe_isa::target::TRN2;
use floe_isa::*;
use floe_simulator::Simulator;

use crate::builder::*;

const SCRATCH: u64 = 1 << 20;

fn on_cores<const N: usize>(streams: [Vec<Step>; N]) -> Executable {
    let cores: Vec<Core> = streams.into_iter().map(|steps| program(steps).cores.remove(0)).collect();
    Executable { target: "trn2".into(), cores, ..program([]) }
}

fn latency_ns(executable: &Executable) -> f64 {
    Simulator::new(executable).unwrap().timeline().unwrap().latency_ns()
}

fn range_select(dst: Operand, data: Operand, low: Operand, high: Operand) -> RangeSelect<Operand> {
    RangeSelect::new(dst, data, AluOp::GreaterEqual, AluOp::Less, low, high, (-1f32).into())
}

#[test]
fn trn1_refuses_what_only_trn2_has() {
    let (tile, column, bytes) = (sbuf(0, F32, 1, 2), sbuf(0, F32, 1, 1), sbuf(0, F8E4M3, 1, 32));
    let instructions: [Instruction<Operand>; 6] = [
        range_select(tile.clone(), tile.clone(), column.clone(), column).into(),
        Matmul::new(psum(0, 16, 16), bytes.clone(), bytes).double_row(true).into(),
        TensorCopy::new(tile.clone(), tile.clone()).engine(Engine::Scalar).into(),
        dma(&tile, &tile).dge_mode(DgeMode::Hwdge).into(),
        Sendrecv::new(tile.clone(), tile).into(),
        CoreBarrier::new(vec![]).into(),
    ];
    for instruction in instructions {
        rules::check(&instruction, &TRN2).unwrap();
        assert_fails(rules::check(&instruction, Target::DEFAULT), &["trn1"]);
    }
    assert_fails(on_cores([vec![Step::new(CoreBarrier::new(vec![]))]]).check(), &["needs a second core"]);
}

/// Executables of earlier releases hold these.
#[test]
fn what_awss_compiler_refuses_is_never_made_but_still_runs() {
    let (tile, column, bytes) = (sbuf(0, F32, 2, 2), sbuf(0, F32, 2, 1), sbuf(0, F8E4M3, 2, 2));
    let unequal =
        RangeSelect { comp_op0: AluOp::NotEqual, ..range_select(tile.clone(), tile.clone(), column.clone(), column) };
    let in_psum = |dtype| Operand::new(Space::Psum, 0, Pattern::tile(dtype, 2, 2));
    let cases: [(Instruction<Operand>, _); 5] = [
        (dma(&sbuf(64, BF16, 2, 2), &tile).dge_mode(DgeMode::Hwdge).into(), "hwdge only moves bytes"),
        (Memset::new(sbuf(0, I32, 2, 2), 2.5f32.into()).into(), "must be an integer"),
        (unequal.into(), "the one comparison that it lacks"),
        (Matmul::new(psum(0, 1, 1), bytes.clone(), bytes.clone()).double_row(true).into(), "a multiple of 16"),
        (Transpose::new(in_psum(BF16), bytes).into(), "must hold f8e4m3"),
    ];
    for (instruction, rule) in cases {
        assert_fails(rules::check_new(&instruction, &TRN2), &[rule]);
        on_cores([vec![Step::new(instruction)]]).check().unwrap();
    }
}

#[test]
fn an_fp8_transpose_keeps_its_type_in_every_second_byte() {
    let mut p = Serial::on(&TRN2);
    let dst = Operand::new(Space::Psum, 0, Pattern::new(F8E5M2, [(1, 2), (2, 2)]));
    let data = p.tile(F8E5M2, 2, &[1., f32::INFINITY, -0., 4.]);
    rules::check(&Transpose::new(dst.clone(), data.clone()).into(), &TRN2).unwrap();
    p.push(Transpose::new(dst.clone(), data));
    assert_same(&p.read(&dst), &[1., -0., f32::INFINITY, 4.]);
}

#[test]
fn range_select_keeps_each_rows_own_range() {
    let mut p = Serial::on(&TRN2);
    let (data, low, high, largest) =
        (p.floats(2, &ramp(6)), p.floats(2, &[10., 11.]), p.floats(2, &[12., 99.]), p.empty(F32, 2, 1));
    let select = |dst| {
        range_select(dst, data, low, high)
            .range_start(10)
            .reduce_cmd(ReduceCmd::ResetReduce)
            .reduce_res(largest.clone())
    };
    assert_eq!(p.result(2, 3, select), [0., 1., -1., -1., 4., 5.]);
    assert_eq!(p.read(&largest), [1., 5.]);
}

#[test]
fn transposes_are_exact_and_double_rows_contract_both_halves() {
    let mut p = Serial::on(&TRN2);
    let dst = Operand::new(Space::Psum, 0, Pattern::tile(BF16, 2, 2));
    for dtype in [BF16, F8E5M2] {
        let data = p.tile(dtype, 2, &[1., f32::INFINITY, -0., 4.]);
        p.push(Transpose::new(dst.clone(), data));
        assert_same(&p.read(&dst), &[1., -0., f32::INFINITY, 4.]);
    }
    let (stationary, moving) =
        (p.tile(F8E4M3, 2, &[1., 2., 3., 4.]), p.tile(F8E4M3, 2, &[1., 0., 8., 0., 0., 1., 0., 8.]));
    p.push(Matmul::new(psum(1, 1, 2), stationary, moving).double_row(true));
    assert_eq!(p.read(&psum(1, 1, 2)), [17., 35.]);
}

#[test]
fn double_rows_and_sixteen_bit_tiles_are_faster() {
    let cycles = |instruction: Instruction<Operand>| {
        (cost::cost(&instruction, &TRN2).busy / TRN2.cycles_to_ns(instruction.engine(), 1.)).round()
    };
    assert_eq!(
        cycles(
            Matmul::new(psum(0, 128, 512), sbuf(0, F8E4M3, 128, 256), sbuf(0, F8E4M3, 128, 1024))
                .double_row(true)
                .into()
        ),
        512. + 6.
    );
    let (dense, wide) = (sbuf(0, F16, 128, 400), sbuf(0, F32, 128, 400));
    let copy = |src: &Operand| cycles(TensorCopy::new(dense.clone(), src.clone()).into()) - 68.;
    assert_eq!([&dense, &view(&dense, 0, [(1, 128), (2, 400)]), &wide].map(copy), [100., 200., 200.]);
    assert_eq!(cycles(TensorTensor::new(dense.clone(), dense.clone(), dense, AluOp::Maximum).into()), 468.);
    let scattered = view(&sbuf(0, F16, 128, 1), 0, [(1, 128), (9, 400)]);
    assert_eq!(cycles(TensorCopy::new(scattered, sbuf(8192, F16, 128, 400)).into()), 68. + 1459.);
}

#[test]
fn the_hardware_orders_the_ports_and_only_one_bank_makes_engines_take_turns() {
    let fill = |dst, engine| Step::new(Memset::new(dst, 0f32.into()).engine(engine));
    let both = on_cores([vec![fill(sbuf(0, F32, 1, 8), Engine::Vector), fill(sbuf(32, F32, 1, 8), Engine::GpSimd)]]);
    Simulator::new(&both).unwrap().verify().unwrap();

    let read = |bank, engine| {
        Step::new(TensorCopy::new(sbuf(engine as u64 * 2048, F32, 1, 500), psum(bank, 1, 500)).engine(engine))
    };
    let with_scalar_on = |bank| latency_ns(&on_cores([vec![read(0, Engine::Vector), read(bank, Engine::Scalar)]]));
    let (streams_ns, vector_tail_ns, scalar_ns) = (568. / 0.96, 78. / 0.96, (575. + 115.) / 1.2);
    assert!((with_scalar_on(1) - streams_ns - vector_tail_ns).abs() < 0.01);
    assert!((with_scalar_on(0) - streams_ns - scalar_ns).abs() < 0.01);
}

#[test]
fn two_cores_share_the_bandwidth_of_hbm() {
    let stream =
        || (0..100).map(|_| Step::new(dma(&sbuf(0, U8, 128, 8192), &hbm(0, U8, 128, 8192)))).collect::<Vec<_>>();
    let rate = |cores: f64, ns: f64| cores * 100. * 128. * 8192. / (ns - 1987.);
    assert_eq!(rate(1., latency_ns(&on_cores([stream(), vec![]]))).round(), 380.);
    let both = rate(2., latency_ns(&on_cores([stream(), stream()])));
    assert!((620. ..=660.).contains(&both), "{both} GB/s");
}

fn word(address: u64) -> Operand {
    hbm(address, U32, 1, 1)
}

fn run(mut executable: Executable, words: u64) -> anyhow::Result<Vec<u8>> {
    executable.outputs.push(Tensor {
        name: "output0".into(),
        complex: false,
        element: U32.into(),
        shape: vec![words],
        address: SCRATCH,
    });
    let (simulator, input) = (Simulator::new(&executable)?, (0..1 << 20).map(|byte| byte as u8).collect::<Vec<_>>());
    simulator.verify()?;
    let outputs = simulator.run(&[&input])?;
    (0..5).for_each(|seed| assert_eq!(simulator.run_shuffled(&[&input], seed).unwrap(), outputs));
    Ok(outputs.concat())
}

#[test]
fn a_barrier_hands_over_only_what_was_waited_for() {
    let barrier = || Step::new(CoreBarrier::new(vec![word(2 * SCRATCH)]));
    let handover = |first: Step, second: Step| {
        let producer = vec![Step::new(dma(&word(2 * SCRATCH), &word(4))).then_add(0, 16), first];
        on_cores([producer, vec![second, Step::new(dma(&word(SCRATCH), &word(2 * SCRATCH)))]])
    };
    let right = handover(barrier().after(0, 16), barrier());
    let profile = profile_of(&right);
    assert_eq!((profile.cores, profile.hbm_read_bytes, profile.engines_by_core[1].sync.instructions), (2, Some(8), 2));
    assert_eq!(run(right, 1).unwrap(), [4, 5, 6, 7]);
    assert_fails(run(handover(barrier(), barrier()), 1), &["race: sync instruction 1 of core 1", "of core 0"]);
    let stood_up = handover(barrier().after(0, 16), Step::new(Wait::new()).after(0, 16));
    assert_fails(run(stood_up, 1), &["deadlock", "of core 0 waits to meet sync of the other core"]);
}

/// Stores `count` words from `column` on, in one of the four rows of eight words of a table.
fn scatter(column: u64, count: u32, row: i64) -> Vec<Step> {
    let (offset, words) = (sbuf(0, U32, 1, 1), sbuf(0, U32, 1, count));
    let store = dma(&hbm(SCRATCH + 4 * column, U32, 1, count), &words).scalar_offset(offset);
    vec![
        Step::new(Memset::new(words, 0f32.into())).then_add(0, 1),
        Step::new(store.offset_stride(row).offset_limit(4).dge_mode(DgeMode::Hwdge)).after(0, 1).then_add(1, 16),
    ]
}

#[test]
fn two_cores_may_scatter_only_into_different_columns() {
    let verify = |second| Simulator::new(&on_cores([scatter(0, 4, 8), second]))?.verify();
    verify(scatter(4, 4, 8)).unwrap();
    // They overlap, wrap around the row's end, or have other rows.
    for (column, count, row) in [(3, 4, 8), (4, 5, 8), (4, 2, 6), (0, 8, 8)] {
        assert_fails(verify(scatter(column, count, row)), &["race"]);
    }
    assert_fails(verify(vec![Step::new(dma(&word(SCRATCH + 32), &word(0)))]), &["race"]);
}

#[test]
fn a_scatter_does_not_hide_an_earlier_store_from_the_other_core() {
    let fill = Step::new(dma(&hbm(SCRATCH, U32, 1, 32), &hbm(0, U32, 1, 32))).then_add(2, 16);
    let first = [vec![fill, Step::new(Wait::new()).after(2, 16)], scatter(0, 4, 8)].concat();
    let late = Step::new(dma(&sbuf(64, U8, 128, 8192), &hbm(0, U8, 128, 8192))).then_add(2, 16);
    let second =
        [vec![late.clone(), late.after(2, 16), Step::new(Wait::new()).after(2, 32)], scatter(4, 4, 8)].concat();
    assert_fails(Simulator::new(&on_cores([first, second])).unwrap().verify(), &["race", "instruction 0 of core 0"]);
}

#[test]
fn sendrecv_swaps_tiles() {
    let core = |number: u64, dtype| {
        let (own, other) = (sbuf(0, dtype, 1, 1), sbuf(32, dtype, 1, 1));
        vec![
            Step::new(dma(&own, &word(4 * number))).then_add(0, 16),
            Step::new(Sendrecv::new(other.clone(), own)).after(0, 16).then_add(0, 16),
            Step::new(dma(&word(SCRATCH + 4 * number), &other)).after(0, 32),
        ]
    };
    assert_eq!(run(on_cores([core(0, U32), core(1, U32)]), 2).unwrap(), [4, 5, 6, 7, 0, 1, 2, 3]);
    assert_fails(run(on_cores([core(0, U32), core(1, U16)]), 2), &["does not match"]);
}
