//! The timing model. Each expected time is worked out from the target's published and assumed figures.

use floe_executable::{Executable, Operand, Step};
use floe_isa::DType::*;
use floe_isa::*;
use floe_simulator::Simulator;

use crate::builder::*;

/// When each instruction of one stream starts, and when it is done.
fn times(executable: &Executable, engine: Engine) -> Vec<(f64, f64)> {
    let timeline = Simulator::new(executable).unwrap().timeline().unwrap();
    timeline.spans.iter().filter(|span| span.place.engine == engine).map(|span| (span.start, span.done)).collect()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 0.01, "{actual} ns, not {expected}");
}

fn matmul(dtype: DType, columns: u32) -> Step {
    Step::new(Matmul::new(psum(0, 128, columns), sbuf(0, dtype, 128, 128), sbuf(1024, dtype, 128, columns)))
}

fn load(rows: u32, bytes: u32) -> DmaCopy<Operand> {
    dma(&sbuf(0, U8, rows, bytes), &hbm(0, U8, rows, bytes))
}

#[test]
fn only_a_matmul_that_finds_the_array_idle_waits_for_its_weights() {
    let steps = [matmul(BF16, 512), matmul(F32, 512), matmul(BF16, 1).then_add(0, 1), matmul(BF16, 512).after(0, 1)];
    let times = times(&program(steps), Engine::Tensor);
    assert_near(times[1].0, (32. + 512.) / 2.8);
    assert_near(times[2].0 - times[1].0, 4. * 512. / 2.8);
    assert_near(times[3].0 - times[2].0, 64. / 2.8 + 148. + 30.);
    assert_near(times[3].1 - times[3].0, (32. + 512.) / 2.8 + 148.);
}

fn on_trn2(steps: impl IntoIterator<Item = Step>) -> Executable {
    Executable { target: "trn2".into(), ..program(steps) }
}

/// From the start of each of Tensor's instructions to that of the next, in whole nanoseconds.
fn periods(executable: &Executable) -> Vec<f64> {
    times(executable, Engine::Tensor).windows(2).map(|pair| (pair[1].0 - pair[0].0).round()).collect()
}

/// Traces show one every 427 ns and then every 215, and with scattered weights of fp32, a narrow pass every 226.
#[test]
fn trn2_must_earn_its_full_speed_and_loses_it_when_idle() {
    let wide = || std::iter::repeat_n(matmul(BF16, 512), 40);
    let pause = Step::new(Memset::new(sbuf(8192, F32, 1, 10_000), 0f32.into())).after(0, 1).then_add(1, 1);
    let between = [matmul(BF16, 512).then_add(0, 1), pause, matmul(BF16, 512).after(1, 1)];
    let periods = periods(&on_trn2(wide().chain(between).chain(wide())));
    assert_eq!([periods[5], periods[20], periods[45], periods[70]], [427., 216., 427., 216.]);
}

#[test]
fn narrow_matmuls_wait_for_their_weights_and_never_earn_the_full_speed() {
    let scattered = view(&sbuf(0, F32, 128, 1), 0, [(1, 128), (18, 128)]);
    let load = Step::new(LoadWeights::new(scattered).part(Part::High));
    let pass = Step::new(MatmulLoaded::new(psum(0, 128, 14), sbuf(16384, F32, 128, 14)).opens(true));
    let times = times(&on_trn2([load, pass].into_iter().cycle().take(400)), Engine::Tensor);
    assert_eq!((times[399].1 - times[397].1).round(), 223.);

    let fp32 = periods(&on_trn2(std::iter::repeat_n(matmul(F32, 1), 200)));
    assert_eq!(fp32[198], 427.);
}

#[test]
fn a_sequencer_passes_a_wait_while_its_engine_is_busy() {
    let wait = || Step::new(Wait::new().engine(Engine::Tensor));
    let ends = |steps: Vec<Step>| times(&program(steps), Engine::Tensor).last().unwrap().1;
    let pair = ends(vec![matmul(BF16, 512), matmul(BF16, 512)]);
    assert_near(ends(vec![matmul(BF16, 512), wait(), wait(), matmul(BF16, 512)]), pair);
    assert_near(ends(vec![wait(), matmul(BF16, 512), matmul(BF16, 512)]), pair + 20.);
}

#[test]
fn on_trn2_the_first_transfer_is_late_and_tiny_ones_within_hbm_are_slow() {
    let words = |address| Operand::new(Space::Hbm, address, Pattern::new(F32, [(2, 160)]));
    let steps = [Step::new(load(1, 4)).then_add(0, 16), Step::new(load(1, 4)).after(0, 16).then_add(0, 16)];
    let last = Step::new(dma(&words(4096), &words(0))).after(0, 32);
    let lasts: Vec<_> =
        times(&on_trn2(steps.into_iter().chain([last])), Engine::Sync).iter().map(|it| it.1 - it.0).collect();
    assert_near(lasts[0] - lasts[1], 589.);
    assert_near(lasts[2], 1010. + 10. * 104. + 490.);
}

#[test]
fn only_a_program_with_software_dge_must_leave_room_in_sbuf() {
    let ends = |mode| {
        let issued = load(1, 4).dge_mode(mode).engine(Engine::GpSimd);
        program([Step::new(issued), Step::new(Memset::new(sbuf(196_604, F32, 1, 1), 0f32.into()))]).check().map(drop)
    };
    ends(DgeMode::None).unwrap();
    assert_fails(ends(DgeMode::Swdge), &["software DGE leaves it only 180224"]);
}

/// AWS's profile of such a chain shows each lasting 159 ns, and one starting every 189.
#[test]
fn dependent_activations_wait_for_the_pipeline() {
    let mut p = Serial::new();
    p.push(LoadActivationTable::new(ActivationTable::ExpTanh));
    (0..2).for_each(|_| p.push(Activation::new(sbuf(0, F32, 1, 1), ActivationFunction::Exp, sbuf(0, F32, 1, 1))));
    let times = times(&p.executable, Engine::Scalar);
    assert_near(times[1].0, 370. + 30.);
    assert_eq!([times[1].1 - times[1].0, times[2].0 - times[1].0].map(f64::round), [159., 189.]);
}

#[test]
fn updates_land_in_program_order() {
    let steps = [matmul(BF16, 512), Step::new(Wait::new().engine(Engine::Tensor))];
    let times = times(&program(steps), Engine::Tensor);
    assert_eq!(times[1].1, times[0].1);
}

#[test]
fn engines_that_share_a_port_take_turns() {
    let fill = |dst, engine| Step::new(Memset::new(dst, 0f32.into()).engine(engine));
    let gpsimd_starts = |dst| {
        times(&program([fill(dst, Engine::Vector), fill(sbuf(0, F32, 1, 1), Engine::GpSimd)]), Engine::GpSimd)[0].0
    };
    assert_near(gpsimd_starts(sbuf(4096, F32, 1, 460)), (100. + 460.) / 1.12);
    assert_near(gpsimd_starts(psum(0, 1, 460)), 0.);
}

#[test]
fn transfers_overlap_their_fixed_delays_and_queue_for_the_engines() {
    let times = times(&program([Step::new(load(128, 4096)), Step::new(load(128, 4096))]), Engine::Sync);
    let moving = 8. * 4096. / 17.;
    assert_near(times[0].1, 1000. + moving + 300.);
    assert_near(times[1].0, 80.);
    assert_near(times[1].1, 1000. + 2. * moving + 300.);
}

#[test]
fn each_dma_engine_serves_its_own_eight_partitions() {
    let elsewhere = DmaCopy { dst: Operand { partition: 8, ..sbuf(0, U8, 8, 256) }, ..load(8, 256) };
    let done = |second: Step| times(&program([Step::new(load(8, 4096)), second]), Engine::Sync)[1].1;
    assert_near(done(Step { declared_queue: Some(0), ..Step::new(elsewhere.clone()) }), 80. + 1300. + 8. * 256. / 6.5);
    // In the same queue, it is not done before the first is.
    assert_near(done(Step::new(elsewhere)), 1300. + 8. * 4096. / 17.);
}

#[test]
fn software_dge_holds_gpsimd_and_a_taken_branch_costs_more() {
    let generated = load(1, 4).dge_mode(DgeMode::Swdge).engine(Engine::GpSimd);
    let branch =
        |condition, target| Step::new(Branch::new(target).condition(condition).lhs(Register(0)).engine(Engine::GpSimd));
    let steps = [Step::new(generated), branch(BranchCondition::Less, 0), branch(BranchCondition::Equal, 3)];
    assert_eq!(times(&program(steps), Engine::GpSimd)[1..], [(500., 520.), (520., 620.)]);
}
