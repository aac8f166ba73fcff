//! Each fault that `verify` looks for, beside a program that differs only in not having it.

use floe_executable::{Change, Executable, Operand, Step, Tensor, Update};
use floe_isa::DType::*;
use floe_isa::Engine::{GpSimd, Scalar, Sync, Tensor as Array, Vector};
use floe_isa::*;
use floe_simulator::Simulator;

use crate::builder::*;

/// The first address after the input.
const SCRATCH: u64 = 1 << 20;

fn verify(steps: impl IntoIterator<Item = Step>) -> anyhow::Result<()> {
    Simulator::new(&program(steps))?.verify()
}

fn tile(number: u64) -> Operand {
    sbuf(number * 64, F32, 128, 16)
}

fn fill(dst: &Operand) -> Step {
    Step::new(Memset::new(dst.clone(), 1f32.into()))
}

fn copy(dst: &Operand, src: &Operand) -> Step {
    Step::new(TensorCopy::new(dst.clone(), src.clone()))
}

fn load(dst: &Operand) -> Step {
    let pattern = &dst.pattern;
    Step::new(dma(dst, &hbm(0, pattern.dtype, pattern.partitions(), pattern.free_elements() as u32)))
}

fn wait(engine: Engine) -> Step {
    Step::new(Wait::new().engine(engine))
}

fn on(engine: Engine, mut step: Step) -> Step {
    *step.instruction.engine_mut().unwrap() = engine;
    step
}

/// `second` is at fault after `first`, unless it waits for it.
#[track_caller]
fn needs_a_wait(setup: &[Step], first: Step, second: Step, parts: &[&str]) {
    let count = if first.instruction.is_dma() { 16 } else { 1 };
    let with = |second| verify(setup.iter().cloned().chain([first.clone().then_add(9, count), second]));
    assert_fails(with(second.clone()), parts);
    assert_fails(with(second.clone().after(9, count - 1)), parts);
    with(second.after(9, count)).unwrap();
}

/// Fills tile 0, and holds every stream until that is done.
fn filled() -> Vec<Step> {
    [fill(&tile(0)).then_add(8, 1)].into_iter().chain(Engine::ALL.map(|engine| wait(engine).after(8, 1))).collect()
}

#[test]
fn every_dependence_needs_a_wait_even_within_one_engine() {
    let read =
        ["race: vector instruction 1 reads bytes 0x0..0x40 of sbuf on partitions 0..128", "vector instruction 0"];
    needs_a_wait(&[], fill(&tile(0)), copy(&tile(1), &tile(0)), &read);
    needs_a_wait(&[], fill(&tile(0)), fill(&tile(0)), &["race", "which writes them"]);
    needs_a_wait(&filled(), copy(&tile(1), &tile(0)), fill(&tile(0)), &["race", "which reads them"]);
    needs_a_wait(&[], load(&tile(0)), Step::new(dma(&hbm(SCRATCH, F32, 128, 16), &tile(0))), &["race"]);
}

#[test]
fn overwriting_an_input_waits_for_its_readers() {
    needs_a_wait(
        &filled(),
        load(&tile(1)),
        Step::new(dma(&hbm(8188, F32, 128, 16), &tile(0))),
        &["0x1ffc..0x2000 of hbm"],
    );
}

#[test]
fn other_partitions_and_interleaved_elements_are_independent() {
    let half = |partition| Operand { partition, ..sbuf(0, F32, 64, 16) };
    let every_other = |skip| view(&tile(1), skip, [(1, 128), (2, 8)]);
    let writes = [fill(&half(0)), fill(&half(64)), fill(&every_other(0)), fill(&every_other(1)).then_add(0, 1)];
    verify(writes.into_iter().chain([copy(&sbuf(128, F32, 128, 32), &sbuf(0, F32, 128, 32)).after(0, 1)])).unwrap();
}

#[test]
fn knowledge_passes_along_chains_but_a_counter_does_not_cover_transfers() {
    let relayed = |relay: Step| {
        verify([load(&tile(0)).then_add(0, 16), relay.then_add(1, 1), copy(&tile(1), &tile(0)).after(1, 1)])
    };
    relayed(wait(Scalar).after(0, 16)).unwrap();
    assert!(relayed(wait(Sync)).is_err());
}

#[test]
fn transfers_in_flight_together_are_proved_only_by_their_total() {
    let steps = |second: Step, count| {
        [load(&tile(0)).then_add(0, 16), second.then_add(0, 16), copy(&tile(2), &tile(0)).after(0, count)]
    };
    verify(steps(load(&tile(1)), 32)).unwrap();
    verify(steps(load(&tile(1)).after(0, 16), 16)).unwrap();
    assert_fails(verify(steps(load(&tile(1)), 16)), &["race", "other transfers add to s0"]);

    // In the simulated order the second transfer comes long after the wait has passed. Nothing makes it.
    let delays = (0..100).map(|_| wait(GpSimd));
    let late = verify(delays.chain(steps(on(GpSimd, load(&tile(1))), 16)));
    assert_fails(
        late,
        &["race on s0: vector instruction 0 may stop waiting before sync instruction 0", "gpsimd instruction 100"],
    );
}

#[test]
fn a_shuffled_run_shows_what_the_timed_order_hides() {
    let outcomes = |count| {
        let store = Step::new(dma(&hbm(SCRATCH, F32, 128, 16), &tile(0))).after(0, count);
        let mut executable = program([load(&tile(0)).then_add(0, 16), load(&tile(1)).then_add(0, 16), store]);
        executable.outputs.push(Tensor {
            name: "output0".into(),
            complex: false,
            element: U8.into(),
            shape: vec![1],
            address: SCRATCH,
        });
        let (simulator, input) = (Simulator::new(&executable).unwrap(), vec![7; 1 << 20]);
        assert_eq!(simulator.run(&[&input]).unwrap(), [[7]]);
        (0..40).filter(|&seed| simulator.run_shuffled(&[&input], seed).unwrap() != [[7]]).count()
    };
    assert!(outcomes(16) > 0);
    assert_eq!(outcomes(32), 0);
}

#[test]
fn transfers_of_two_queues_must_not_share_a_word() {
    let bytes = |address| load(&sbuf(address, U8, 1, 2));
    needs_a_wait(&[], bytes(0), on(GpSimd, bytes(2)), &["the same word"]);
    verify([bytes(2), on(GpSimd, bytes(4))]).unwrap();
    verify([bytes(0), bytes(2)]).unwrap();
}

#[test]
fn a_barrier_orders_all_engines_and_a_reset_must_lie_between_two() {
    let barrier = |round: u32| {
        Engine::ALL.into_iter().flat_map(move |engine| [wait(engine).then_add(0, 1), wait(engine).after(0, 5 * round)])
    };
    let reset = || Step { update: Some(Update { semaphore: 1, change: Change::Set, value: 0 }), ..wait(Sync) };
    let phase = |number| [fill(&tile(number)).then_add(1, 1), on(GpSimd, copy(&tile(2), &tile(number))).after(1, 1)];
    let first = || phase(0).into_iter();
    verify(first().chain(barrier(1)).chain([reset()]).chain(barrier(2)).chain(phase(1))).unwrap();
    assert_fails(verify(first().chain(barrier(1)).chain([reset()]).chain(phase(1))), &["race"]);
    assert_fails(verify(first().chain([reset()]).chain(barrier(1)).chain(phase(1))), &["race on s1", "sets or lowers"]);
}

fn matmul(dst: Operand) -> Matmul<Operand> {
    Matmul::new(dst, tile(0), tile(0))
}

#[test]
fn ports_and_banks_are_shared_even_by_different_bytes() {
    needs_a_wait(&[], fill(&tile(0)), on(GpSimd, fill(&tile(1))), &["race", "the shared port of sbuf"]);

    let table = [filled(), vec![Step::new(LoadActivationTable::new(ActivationTable::Sqrt))]].concat();
    let activation = |dst, data| Step::new(Activation::new(dst, ActivationFunction::Copy, data));
    verify(table.iter().cloned().chain([fill(&psum(0, 128, 16)), activation(psum(1, 128, 16), tile(0))])).unwrap();
    let written =
        [table, vec![fill(&psum(0, 128, 16)).then_add(20, 1), wait(Vector).after(20, 1), wait(Scalar).after(20, 1)]]
            .concat();
    let (first, second) = (copy(&tile(5), &psum(0, 128, 16)), activation(tile(6), psum(0, 128, 16)));
    needs_a_wait(&written, first, second, &["race", "the shared port of psum"]);

    let beside = view(&psum(0, 16, 16), 16, [(1, 16), (1, 16)]);
    needs_a_wait(&filled(), Step::new(matmul(psum(0, 16, 16))), fill(&beside), &["race", "bank 0 of psum"]);
    verify(filled().into_iter().chain([Step::new(matmul(psum(1, 16, 16))), fill(&beside)])).unwrap();
}

#[test]
fn only_what_a_matmul_opened_accumulates() {
    let onto = |first: Step| {
        let sum = Step::new(matmul(psum(0, 16, 16)).accumulate(true));
        let sum = if first.instruction.engine() == Array { sum } else { sum.after(0, 1) };
        verify(filled().into_iter().chain([first.then_add(0, 1), sum]))
    };
    onto(Step::new(matmul(psum(0, 16, 16)))).unwrap();
    assert_fails(onto(fill(&psum(0, 16, 16))), &["no matmul has opened"]);
    assert_fails(onto(Step::new(matmul(psum(1, 16, 16)))), &["accumulates onto bytes 0x0..0x40 of psum"]);
}

#[test]
fn what_is_read_must_have_been_written() {
    let after = |written: Operand| verify([fill(&written).then_add(0, 1), copy(&tile(1), &tile(0)).after(0, 1)]);
    assert_fails(after(sbuf(0, F32, 128, 15)), &["reads bytes 0x3c..0x40 of sbuf", "nothing has written"]);
    assert_fails(after(sbuf(0, F32, 100, 16)), &["on partitions 100..128"]);
    let cast = Step::new(dma(&tile(0), &hbm(SCRATCH - 4, F16, 128, 16)));
    assert_fails(verify([cast]), &["of hbm, which nothing has written"]);

    let sum = TensorScalarReduce::new(tile(1), tile(0), AluOp::Add, Column::float(0.), AluOp::Add);
    assert_fails(verify(filled().into_iter().chain([Step::new(sum.reduce_cmd(ReduceCmd::Reduce))])), &["accumulators"]);
}

#[test]
fn a_copy_carries_unwritten_bytes_along() {
    let reading = |columns| {
        let slot = view(&hbm(SCRATCH, F32, 1, 1), 0, [(100, 256), (1, 8)]);
        verify([
            fill(&sbuf(0, F32, 128, 10)).then_add(0, 1),
            Step::new(dma(&slot, &tile(0))).after(0, 1).then_add(1, 16),
            Step::new(dma(&tile(1), &slot)).after(1, 16).then_add(1, 16),
            copy(&sbuf(128, F32, 128, columns), &sbuf(64, F32, 128, columns)).after(1, 32),
        ])
    };
    reading(10).unwrap();
    assert_fails(reading(11), &["0x68..0x6c of sbuf", "nothing has written"]);
}

fn with_output(steps: impl IntoIterator<Item = Step>, words: u64) -> Executable {
    let output =
        Tensor { name: "output0".into(), complex: false, element: U32.into(), shape: vec![words], address: SCRATCH };
    Executable { outputs: vec![output], ..program(steps) }
}

#[test]
fn every_byte_of_an_output_is_written_whichever_way_data_branches() {
    let store = || Step::new(dma(&hbm(SCRATCH, U32, 1, 4), &hbm(0, U32, 1, 4)));
    let verify = |executable| Simulator::new(&executable).unwrap().verify();
    verify(with_output([store()], 4)).unwrap();
    assert_fails(verify(with_output([store()], 5)), &["bytes 16..20 of `output0`"]);

    let test = Step::new(RegisterLoad::new(Register(0), hbm(0, U32, 1, 1)));
    let skip = Step::new(Branch::new(3).condition(BranchCondition::Equal).lhs(Register(0)));
    assert_fails(verify(with_output([test, skip, store()], 4)), &["bytes 0..16"]);
}

#[test]
fn a_loop_on_data_races_with_its_own_next_trip() {
    let test = Step::new(RegisterLoad::new(Register(0), hbm(0, U32, 1, 1)).engine(Vector));
    let leave = Step::new(Branch::new(4).condition(BranchCondition::Equal).lhs(Register(0)).engine(Vector));
    let steps = [test, leave, fill(&tile(0)), Step::new(Branch::new(0).engine(Vector))];
    assert_fails(verify(steps), &["race: vector instruction 2 writes", "waiting for vector instruction 2"]);
}

#[test]
fn a_run_checks_the_addresses_that_data_decides() {
    let offset = sbuf(0, U32, 1, 1);
    let scatter =
        dma(&hbm(SCRATCH, U32, 1, 1), &offset).scalar_offset(offset.clone()).dge_mode(DgeMode::Swdge).engine(GpSimd);
    let steps = |scatter| {
        [
            load(&offset).then_add(0, 16),
            Step::new(scatter).after(0, 16),
            Step::new(dma(&hbm(SCRATCH, U32, 1, 1), &offset)).after(0, 16),
        ]
    };
    let executable = with_output(steps(scatter.clone()), 2);
    let simulator = Simulator::new(&executable).unwrap();
    let run = |offset: u8| simulator.run(&[&[vec![offset], vec![0; (1 << 20) - 1]].concat()]);
    simulator.verify().unwrap();
    run(1).unwrap();
    assert_fails(run(0), &["race"]);
    assert_fails(run(2), &["bytes 4..8"]);
    assert_fails(verify(steps(scatter.offset_limit(2))), &["race"]);
}

/// Appends a choice among `arms` to the stream of `engine`. Each arm tests a word of its own, from `first` on.
fn case(steps: &mut Vec<Step>, engine: Engine, first: u64, arms: impl ExactSizeIterator<Item = Step>) {
    let end = (steps.len() + 4 * arms.len()) as i64;
    for (word, arm) in (first..).zip(arms) {
        let skip = Branch::new(steps.len() as i64 + 4).condition(BranchCondition::Equal).lhs(Register(0));
        let test = RegisterLoad::new(Register(0), hbm(4 * word, U32, 1, 1));
        steps.extend([Step::new(test), Step::new(skip), arm, Step::new(Branch::new(end))].map(|step| on(engine, step)));
    }
}

#[test]
fn every_arm_is_entered_and_by_all_streams_together() {
    // More choices in a row than there may be passes. Scalar has only every third, and waits for the same arm of Sync.
    let with_deadlock_in = |faulty: Option<(u64, u16)>, looped: bool| {
        let stream = |(engine, stride): (Engine, usize)| {
            let test = Step::new(RegisterLoad::new(Register(0), hbm(0, U32, 1, 1)));
            let leave = Branch::new(3 + 16 * 300 / stride as i64).condition(BranchCondition::Equal).lhs(Register(0));
            let mut steps = vec![on(engine, test), on(engine, Step::new(leave))];
            for choice in (0..300).step_by(stride) {
                let arm = |arm| match engine {
                    _ if faulty == Some((choice, arm)) => wait(engine).after(9, 1),
                    Sync => wait(Sync).then_add(if choice % 3 == 0 { arm } else { 8 }, 1),
                    _ => wait(engine).after(arm, 1),
                };
                case(&mut steps, engine, 1 + 4 * choice, (0..4).map(arm));
            }
            steps.push(if looped { Step::new(Branch::new(0).engine(engine)) } else { wait(engine) });
            steps
        };
        verify([(Sync, 1), (Scalar, 3)].into_iter().flat_map(stream))
    };
    for looped in [false, true] {
        with_deadlock_in(None, looped).unwrap();
        for faulty in [(0, 1), (151, 2), (299, 3)] {
            assert_fails(with_deadlock_in(Some(faulty), looped), &["deadlock", "s9 >= 1"]);
        }
    }
}

#[test]
fn a_deadlock_names_no_update_that_is_skipped_or_cannot_help() {
    let reset = Step { update: Some(Update { semaphore: 0, change: Change::Set, value: 0 }), ..wait(Sync) };
    let stuck = |target, own| {
        let sync = [
            wait(Sync).after(1, 1),
            reset.clone(),
            on(Sync, Step::new(Branch::new(target))),
            wait(Sync).then_add(0, 1),
        ];
        verify(sync.into_iter().chain([wait(Vector).after(0, 1).then_add(own, 1)]))
    };
    assert_fails(stuck(3, 0), &["s0 >= 1, which stands at 0 until sync instruction 3"]);
    assert_fails(stuck(4, 2), &["s0 >= 1, which stands at 0 and has no rise to come"]);
}

#[test]
fn a_read_that_comes_too_early_names_the_write() {
    let late = [wait(Sync), load(&tile(2)), load(&tile(0)), copy(&tile(1), &tile(0))];
    assert_fails(verify(late), &["vector instruction 0 reads", "does not wait for sync instruction 2"]);
}

#[test]
fn all_the_gaps_of_an_output_are_counted() {
    let verify = |step| Simulator::new(&with_output([step], 2048)).unwrap().verify();
    assert_fails(verify(Step::new(dma(&hbm(SCRATCH, F32, 128, 16), &tile(0)))), &["bytes 0..8192 of"]);
    let word = Step::new(dma(&hbm(SCRATCH + 8, U32, 1, 1), &hbm(0, U32, 1, 1)));
    assert_fails(verify(word), &["bytes 0..8 of", "8180 of its later bytes"]);
}

#[test]
fn a_gather_needs_something_written_within_its_reach() {
    let from = |address| {
        let offset = sbuf(64, U32, 1, 1);
        let gather = dma(&sbuf(0, U32, 1, 1), &hbm(address, U32, 1, 1)).scalar_offset(offset.clone()).offset_limit(4);
        verify([load(&offset).then_add(0, 16), Step::new(gather.dge_mode(DgeMode::Swdge).engine(GpSimd)).after(0, 16)])
    };
    from(SCRATCH - 4).unwrap();
    assert_fails(from(SCRATCH), &["0x100000..0x100010 of hbm, which nothing has written"]);
}

#[test]
fn accumulators_are_set_for_each_partition() {
    let after_reset_of = |rows| {
        let sum = |address, rows, command| {
            let (dst, src) = (sbuf(address, F32, rows, 16), sbuf(0, F32, rows, 16));
            Step::new(TensorScalarReduce::new(dst, src, AluOp::Add, Column::float(0.), AluOp::Add).reduce_cmd(command))
        };
        verify(filled().into_iter().chain([sum(64, rows, ReduceCmd::ResetReduce), sum(128, 128, ReduceCmd::Reduce)]))
    };
    after_reset_of(128).unwrap();
    assert_fails(after_reset_of(32), &["accumulators", "partitions 32..128"]);
}

#[test]
fn a_transfer_must_not_overlap_its_source_unless_nothing_moves() {
    let shifted = |bytes| verify([Step::new(dma(&hbm(bytes, U32, 1, 16), &hbm(0, U32, 4, 4)))]);
    shifted(0).unwrap();
    shifted(64).unwrap();
    assert_fails(shifted(60), &["race", "0x3c..0x40 of hbm, which it also reads"]);
}
