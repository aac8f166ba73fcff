//! What every allocator promises, and what sets each apart.

use std::ops::Range;

use floe_isa::Space;
use floe_options::Strategy;
use proptest::prelude::*;
use proptest::strategy::Strategy as Generator;

use super::{Claim, Loop, Request, allocator_for, pressure, rotation};

const STRATEGIES: [Strategy; 5] =
    [Strategy::FirstFit, Strategy::Coloring, Strategy::LinearScan, Strategy::LoopColoring, Strategy::PerSpace];

fn requests(sizes: Range<u32>) -> impl Generator<Value = Vec<Request>> {
    let request = (sizes, 0..400u32, 1..60u32, 0..20u32).prop_map(|(size, start, length, distance)| Request {
        reusable_at: start + length + distance,
        enclosing: if 100 <= start && start + length <= 300 {
            Loop { body: 100..300, depth: 1 }
        } else {
            Loop::default()
        },
        ..Request::new(size, start..start + length, Claim::Spillable)
    });
    prop::collection::vec(request, 1..100)
}

fn place(strategy: Strategy, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
    allocator_for(strategy, Space::Sbuf).place(requests, capacity)
}

fn are_apart(requests: &[Request], addresses: &[Option<u32>], capacity: u32) -> bool {
    let placed: Vec<_> = requests.iter().zip(addresses).filter_map(|(request, &at)| Some((request, at?))).collect();
    placed.iter().enumerate().all(|(index, &(a, a_at))| {
        let is_clear_of = |&(b, b_at): &(&Request, u32)| {
            a.live.end <= b.live.start || b.live.end <= a.live.start || a_at + a.size <= b_at || b_at + b.size <= a_at
        };
        a_at + a.size <= capacity && placed[..index].iter().all(is_clear_of)
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn live_requests_never_overlap(requests in requests(1..150)) {
        for strategy in STRATEGIES {
            let addresses = place(strategy, &requests, 700);
            prop_assert!(addresses.iter().any(Option::is_some) && are_apart(&requests, &addresses, 700), "{strategy:?}");
        }
    }

    #[test]
    fn rotation_keeps_live_requests_apart(requests in requests(1..150)) {
        let placed = requests.iter().cloned().zip(place(Strategy::FirstFit, &requests, 700));
        let (requests, packed): (Vec<_>, Vec<_>) = placed.filter_map(|(request, at)| Some((request, at?))).unzip();
        let rotated: Vec<_> = rotation::rotate(&requests, &packed, 700).into_iter().map(Some).collect();
        prop_assert!(rotated.len() == requests.len() && are_apart(&requests, &rotated, 700));
    }

    #[test]
    fn banks_need_no_more_than_their_pressure(requests in requests(1..2)) {
        let peak = pressure(&requests, &(0..460)).into_iter().max().unwrap();
        for strategy in STRATEGIES {
            let addresses = allocator_for(strategy, Space::Psum).place(&requests, peak as u32);
            prop_assert!(addresses.iter().all(Option::is_some), "{strategy:?}");
        }
    }

    #[test]
    fn requests_of_one_life_fit_by_their_sum(sizes in prop::collection::vec(1..90u32, 1..8)) {
        let requests: Vec<_> = sizes.iter().map(|&size| Request::new(size, 3..4, Claim::Spillable)).collect();
        for strategy in STRATEGIES {
            prop_assert!(place(strategy, &requests, sizes.iter().sum()).iter().all(Option::is_some), "{strategy:?}");
        }
    }
}

#[test]
fn fixed_requests_stay_and_are_avoided() {
    let requests = [Request::new(4, 0..3, Claim::Spillable), Request::new(2, 2..5, Claim::Fixed(1))];
    for strategy in STRATEGIES {
        assert_eq!(place(strategy, &requests, 8), [Some(3), Some(1)], "{strategy:?}");
    }
}

#[test]
fn only_first_fit_ignores_reuse_distances() {
    let request = |at| Request { reusable_at: at + 50, ..Request::new(2, at..at + 1, Claim::Spillable) };
    let requests: Vec<_> = (0..5).map(request).collect();
    for strategy in STRATEGIES {
        let expected = if strategy == Strategy::FirstFit { [0; 5] } else { [0, 2, 4, 0, 2] };
        assert_eq!(place(strategy, &requests, 6), expected.map(Some), "{strategy:?}");
    }
}

#[test]
fn coloring_fits_what_a_walk_in_order_fragments() {
    let requests = [(1, 0..2), (1, 1..4), (2, 2..4)].map(|(size, live)| Request::new(size, live, Claim::Spillable));
    assert_eq!(place(Strategy::FirstFit, &requests, 3), [Some(0), Some(1), None]);
    assert_eq!(place(Strategy::Coloring, &requests, 3), [Some(0), Some(2), Some(0)]);
}

#[test]
fn linear_scan_evicts_what_ends_last() {
    let requests = [0..9, 1..5, 2..4].map(|live| Request::new(1, live, Claim::Spillable));
    assert_eq!(place(Strategy::LinearScan, &requests, 2), [None, Some(1), Some(0)]);
}

#[test]
fn loop_coloring_keeps_the_end_of_a_trip_from_the_start_of_the_next() {
    let enclosing = Loop { body: 1..11, depth: 1 };
    let requests =
        [1..4, 8..11].map(|live| Request { enclosing: enclosing.clone(), ..Request::new(2, live, Claim::Spillable) });
    assert_eq!(place(Strategy::Coloring, &requests, 4), [Some(0), Some(0)]);
    assert_eq!(place(Strategy::LoopColoring, &requests, 4), [Some(0), Some(2)]);
}

#[test]
fn per_space_coloring_starts_with_the_most_constrained() {
    let requests =
        [(2, 0..2), (1, 1..9), (2, 3..5), (2, 6..8)].map(|(size, live)| Request::new(size, live, Claim::Spillable));
    assert_eq!(place(Strategy::PerSpace, &requests, 3), [1, 0, 1, 1].map(Some));
}
