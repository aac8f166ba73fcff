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
fn only_a_matmul_that_finds_the_array_idle_loads_weights() {
    let steps = [matmul(BF16, 512), matmul(F32, 512), matmul(BF16, 1).then_add(0, 1), matmul(BF16, 512).after(0, 1)];
    let times = times(&program(steps), Engine::Tensor);
    assert_near(times[1].0, (64. + 512.) / 2.8);
    assert_near(times[2].0 - times[1].0, 4. * 512. / 2.8);
    assert_near(times[3].0 - times[2].0, 64. / 2.8 + 175. + 30.);
    assert_near(times[3].1 - times[3].0, (64. + 512.) / 2.8 + 175.);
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
    assert_near(times[1].0, 100.);
    assert_near(times[1].1, 1000. + 2. * moving + 300.);
}

#[test]
fn each_dma_engine_serves_its_own_eight_partitions() {
    let elsewhere = DmaCopy { dst: Operand { partition: 8, ..sbuf(0, U8, 8, 256) }, ..load(8, 256) };
    let times = times(&program([Step::new(load(8, 4096)), Step::new(elsewhere)]), Engine::Sync);
    assert_near(times[0].1, 1300. + 8. * 4096. / 17.);
    assert_near(times[1].1, 100. + 1300. + 8. * 256. / 6.5);
}

#[test]
fn software_dge_holds_gpsimd_and_a_taken_branch_costs_more() {
    let generated = load(1, 4).dge_mode(DgeMode::Swdge).engine(Engine::GpSimd);
    let branch =
        |condition, target| Step::new(Branch::new(target).condition(condition).lhs(Register(0)).engine(Engine::GpSimd));
    let steps = [Step::new(generated), branch(BranchCondition::Less, 0), branch(BranchCondition::Equal, 3)];
    assert_eq!(times(&program(steps), Engine::GpSimd)[1..], [(500., 520.), (520., 620.)]);
}
