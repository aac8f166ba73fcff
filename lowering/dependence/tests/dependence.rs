//! Holds the analysis against brute force, and checks that it leaves apart what kernels need to overlap.

use std::collections::BTreeSet;

use floe_dependence::{Graph, Kind, Site, Tracker};
use floe_isa::target::TRN1;
use floe_isa::{Activation, ActivationFunction, DType, DmaCopy, Engine, Instruction, Matmul, Pattern, ReduceCmd};
use floe_isa::{Space, TensorCopy, Transpose};
use proptest::prelude::*;

#[derive(Clone, Debug)]
struct Operand {
    space: Space,
    partition: u8,
    address: u64,
    pattern: Pattern,
}

type Step = Instruction<Operand>;

fn site(operand: &Operand) -> Site<'_> {
    let &Operand { space, partition, address, ref pattern } = operand;
    Site { space, buffer: None, partition, address, pattern, reach: None }
}

fn operand(space: Space, address: u64, dims: &[(i64, u32)]) -> Operand {
    Operand { space, partition: 0, address, pattern: Pattern::new(DType::BF16, dims.iter().copied()) }
}

fn tile(space: Space, address: u64, elements: u32) -> Operand {
    operand(space, address, &[(1, 128), (1, elements)])
}

fn dependences(list: &[Step]) -> Vec<Vec<(u32, Kind)>> {
    let mut tracker = Tracker::new(&TRN1);
    list.iter().map(|step| tracker.add(step, site).iter().map(|found| (found.on, found.kind)).collect()).collect()
}

/// Bytes, as their space, partition and address.
type Bytes = BTreeSet<(Space, u32, u64)>;

fn bytes(operand: &Operand) -> Bytes {
    let width = operand.pattern.dtype.bytes();
    let mut addresses: Vec<u64> = (operand.address..operand.address + width).collect();
    for dim in operand.pattern.address_dims(operand.space) {
        let copies =
            |at: u64| (0..i64::from(dim.count)).map(move |i| at.strict_add_signed(i * dim.stride * width as i64));
        addresses = addresses.into_iter().flat_map(copies).collect();
    }
    let rows = if operand.space == Space::Hbm { 1 } else { operand.pattern.partitions() };
    let partitions = (0..rows).map(|row| row + u32::from(operand.partition));
    partitions.flat_map(|partition| addresses.iter().map(move |&at| (operand.space, partition, at))).collect()
}

struct Effects {
    touched: Bytes,
    written: Bytes,
    dma_words: Bytes,
    banks: BTreeSet<u64>,
    on_tensor: bool,
}

impl Effects {
    fn of(step: &Step) -> Self {
        let operands = step.operands();
        let touched: Bytes = operands.iter().flat_map(|(operand, _)| bytes(operand)).collect();
        let written: Bytes = operands.iter().filter(|(_, role)| role.writes()).flat_map(|(o, _)| bytes(o)).collect();
        let dma_words =
            written.iter().filter(|_| step.is_dma()).map(|&(space, row, at)| (space, row, at / 4)).collect();
        let banks = touched.iter().filter(|byte| byte.0 == Space::Psum).map(|byte| byte.2 / 2048).collect();
        Self { touched, written, dma_words, banks, on_tensor: step.engine() == Engine::Tensor }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        !self.written.is_disjoint(&other.touched)
            || !self.touched.is_disjoint(&other.written)
            || !self.dma_words.is_disjoint(&other.dma_words)
            || (self.on_tensor != other.on_tensor && !self.banks.is_disjoint(&other.banks))
    }
}

fn operands(space: Space) -> impl Strategy<Value = Operand> {
    let dim = prop_oneof![(Just(1i64), 1..12u32), (-9..9i64, 1..4u32), (2..5i64, 33..40u32)];
    (0..3u8, 1..3u32, 900..1100u64, prop::collection::vec(dim, 1..3)).prop_map(
        move |(partition, rows, element, mut dims)| {
            if dims.iter().all(|&(_, count)| count > 32) {
                dims.truncate(1);
            }
            dims.insert(0, (if space == Space::Hbm { 50 } else { 1 }, rows));
            Operand { partition: if space == Space::Hbm { 0 } else { partition }, ..operand(space, element * 2, &dims) }
        },
    )
}

fn steps() -> impl Strategy<Value = Step> {
    let (hbm, sbuf, psum) = (|| operands(Space::Hbm), || operands(Space::Sbuf), || operands(Space::Psum));
    prop_oneof![
        (sbuf(), hbm()).prop_map(|(dst, src)| DmaCopy::new(dst, src).into()),
        (hbm(), sbuf()).prop_map(|(dst, src)| DmaCopy::new(dst, src).into()),
        (sbuf(), sbuf()).prop_map(|(dst, src)| TensorCopy::new(dst, src).into()),
        (sbuf(), psum()).prop_map(|(dst, src)| TensorCopy::new(dst, src).into()),
        (psum(), sbuf(), any::<bool>())
            .prop_map(|(dst, a, more)| Matmul::new(dst, a.clone(), a).accumulate(more).into()),
    ]
}

fn assert_conflicts_are_ordered(list: &[Step]) {
    let effects: Vec<Effects> = list.iter().map(Effects::of).collect();
    let mut ancestors: Vec<Vec<bool>> = Vec::new();
    for (later, found) in dependences(list).into_iter().enumerate() {
        let mut own = vec![false; later];
        for (on, kind) in found.into_iter().map(|(on, kind)| (on as usize, kind)) {
            assert!(kind != Kind::InOrder || list[on].engine() == list[later].engine());
            own[on] = true;
            own.iter_mut().zip(&ancestors[on]).for_each(|(own, inherited)| *own |= inherited);
        }
        for earlier in (0..later).filter(|&earlier| !own[earlier]) {
            assert!(!effects[earlier].conflicts_with(&effects[later]), "{later} must follow {earlier}");
        }
        ancestors.push(own);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn every_conflict_is_ordered(list in prop::collection::vec(steps(), 1..50)) {
        assert_conflicts_are_ordered(&list);
    }

    #[test]
    fn only_conflicts_are_ordered(pairs in prop::collection::vec((operands(Space::Sbuf), operands(Space::Sbuf)), 1..16)) {
        let list: Vec<Step> = pairs.into_iter().map(|(dst, src)| TensorCopy::new(dst, src).into()).collect();
        let effects: Vec<Effects> = list.iter().map(Effects::of).collect();
        for (later, found) in dependences(&list).into_iter().enumerate() {
            prop_assert!(found.iter().all(|&(on, _)| effects[on as usize].conflicts_with(&effects[later])));
        }
    }
}

/// Moves the `rows` x `columns` tile at (`row`, `column`) of a tensor with rows of 8,192 elements.
fn transfer(store: bool, (row, column): (u64, u64), (rows, columns): (u32, u32)) -> Step {
    let hbm = operand(Space::Hbm, (row * 8192 + column) * 2, &[(8192, rows), (1, columns)]);
    let sbuf = operand(Space::Sbuf, if store { 0 } else { 4096 + row * 64 + column * 2 }, &[(1, 1), (1, 2)]);
    if store { DmaCopy::new(hbm, sbuf).into() } else { DmaCopy::new(sbuf, hbm).into() }
}

#[test]
fn crowds_of_scattered_accesses_stay_ordered() {
    let column = |step: u64| transfer(!step.is_multiple_of(3), (step % 5, step * 7 % 500 * 2), (33, 2));
    assert_conflicts_are_ordered(&(0..900).map(column).collect::<Vec<_>>());
}

#[test]
fn tiles_of_a_tensor_are_independent() {
    let mut list: Vec<Step> = (0..64).map(|at| transfer(true, (at / 16 * 128, at % 16 * 512), (128, 512))).collect();
    list.push(transfer(false, (100, 1024), (128, 128)));
    let found = dependences(&list);
    assert!(found[..64].iter().all(Vec::is_empty));
    assert_eq!(found[64], [(2, Kind::ReadAfterWrite), (18, Kind::ReadAfterWrite)]);
}

#[test]
fn a_run_time_offset_reaches_the_whole_buffer() {
    let (store, gather) = (transfer(true, (512, 0), (1, 8)), transfer(false, (0, 0), (1, 8)));
    let mut tracker = Tracker::new(&TRN1);
    tracker.add(&store, site);
    let found = tracker.add(&gather, |o| Site { reach: (o.space == Space::Hbm).then_some(0..1 << 24), ..site(o) });
    assert_eq!(found.iter().map(|found| found.on).collect::<Vec<_>>(), [0]);
}

#[test]
fn tensor_fills_a_bank_without_waits_and_then_hands_it_over() {
    let data = || tile(Space::Sbuf, 0, 128);
    let list = [
        Transpose::new(tile(Space::Psum, 0, 128), data()).into(),
        Transpose::new(tile(Space::Psum, 512, 128), data()).into(),
        TensorCopy::new(tile(Space::Sbuf, 4096, 128), tile(Space::Psum, 0, 128)).into(),
        Matmul::new(tile(Space::Psum, 1024, 128), data(), data()).into(),
        Matmul::new(tile(Space::Psum, 1024, 128), data(), data()).accumulate(true).into(),
    ];
    let found = dependences(&list);
    assert_eq!(found[1], [(0, Kind::InOrder)]);
    assert_eq!(found[2], [(0, Kind::ReadAfterWrite), (1, Kind::ReadAfterWrite)]);
    assert_eq!(found[3], [(1, Kind::InOrder), (2, Kind::WriteAfterRead)]);
    assert_eq!(found[4], [(3, Kind::InOrder)]);
}

#[test]
fn lone_sums_pass_one_another_but_stay_out_of_a_running_one() {
    use ReduceCmd::{Reduce, ResetReduce};
    let sum = |(at, command): (u64, _)| {
        let row = || tile(Space::Sbuf, at * 64, 8);
        Activation::new(row(), ActivationFunction::Exp, row()).reduce_cmd(command).into()
    };
    let list: Vec<Step> = (0..).zip([ResetReduce, ResetReduce, ResetReduce, Reduce, ResetReduce]).map(sum).collect();
    let graph = Graph::new(&TRN1, &list.iter().collect::<Vec<_>>(), |_, operand| site(operand));
    let successors = |at| graph.successors(at).iter().map(|&(later, _)| later).collect::<Vec<_>>();
    assert_eq!([0, 1, 2, 3].map(successors), [[2], [2], [3], [4]]);
}
