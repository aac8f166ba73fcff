//! The passes that check HLO, bring it down to a few common ops, and lower those to penguin.

mod apply_algorithms;
mod assign_levels;
mod auto_cast;
mod calls;
mod check;
mod choose_platform;
mod decompose;
mod devices;
mod emulate_e4m3fn;
mod emulate_nibbles;
mod emulate_small_floats;
mod expand_calls;
mod find_erfc;
mod find_slopes;
mod flatten_tuples;
mod formula;
mod grouped;
mod known;
mod least_work;
mod list_constants;
mod loops;
mod name_ops;
mod narrow_integers;
mod order_host_calls;
mod outline;
mod record_donations;
mod record_names;
mod regions;
mod simplify;
mod split;
mod split_complex;
mod split_products;
mod split_words;
mod tensor;
mod to_penguin;

pub use check::first_sharding;
use floe_hlo::{chlo, sdy, stablehlo};
use floe_mlir::Pass;
use itertools::Itertools;

pub static PASSES: &[&Pass] = &[
    &list_constants::PASS,
    &choose_platform::PASS,
    &check::PASS,
    &devices::number::PASS,
    &record_names::PASS,
    &name_ops::PASS,
    &record_donations::PASS,
    &outline::PASS,
    &expand_calls::PASS,
    &order_host_calls::PASS,
    &assign_levels::PASS,
    &flatten_tuples::PASS,
    &devices::expand::PASS,
    &find_erfc::PASS,
    &apply_algorithms::PASS,
    &auto_cast::PASS,
    &least_work::PASS,
    &emulate_small_floats::PASS,
    &decompose::PASS,
    &split_complex::PASS,
    &emulate_e4m3fn::PASS,
    &emulate_nibbles::PASS,
    &loops::scan_recurrences::PASS,
    &loops::unroll::PASS,
    &simplify::PASS,
    &find_slopes::PASS,
    &devices::scatter_reductions::PASS,
    &devices::shard_rows::PASS,
    &narrow_integers::PASS,
    &split_products::PASS,
    &split_words::PASS,
    &to_penguin::PASS,
];

/// The ops that Floe compiles, and then its custom calls, each as it is written in a program.
pub fn supported_operators() -> Vec<String> {
    let declared = [stablehlo::AnyOp::NAMES, chlo::AnyOp::NAMES, sdy::AnyOp::NAMES];
    let ops = declared.into_iter().flat_map(|names| names.iter().copied().sorted());
    let ops = ops.filter(|name| check::REFUSED.iter().all(|(refused, _)| refused != name)).map(str::to_owned);
    ops.chain(expand_calls::target_names().sorted().map(|name| format!("stablehlo.custom_call @{name}"))).collect()
}
