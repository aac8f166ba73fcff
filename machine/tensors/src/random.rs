//! What is made from a seed: inputs, and the keys of a program's own random numbers.

use std::f64::consts::TAU;

use fastrand::Rng;
use floe_isa::ElementType;

use crate::{TensorType, element};

/// What values random tensors hold. Booleans are always even odds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub floats: Floats,
    /// Integers are uniform from 0 up to this, exclusive. They are most often indices, so they are small.
    pub integer_bound: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floats {
    StandardNormal,
    /// Normal, with a matrix's variance the reciprocal of its rows, so that a chain of products stays near 1.
    Scaled,
    /// Uniform from 0.1 to 0.9, which is inside the domain of a logarithm, a root and an arcsine.
    Fraction,
    /// Matrices are `Scaled`. Vectors and scalars, which may be variances, are `Fraction`s.
    PositiveVectors,
}

impl Default for Spread {
    fn default() -> Self {
        Self { floats: Floats::StandardNormal, integer_bound: 8 }
    }
}

/// One tensor of each type. The same arguments give the same bytes.
pub fn random(types: &[TensorType], seed: u64, spread: Spread) -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(seed);
    types.iter().map(|ty| tensor(ty, &mut rng, spread)).collect()
}

/// The key of the run that has `run` others before it. The first of seed 0 is 0, which is the simulator's default.
pub fn random_key(seed: u64, run: u64) -> u64 {
    scramble(scramble(seed).wrapping_add(run))
}

/// SplitMix64's bijection. A program counts on from its key, so the keys of neighbouring seeds must lie far apart.
fn scramble(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

fn tensor(ty: &TensorType, rng: &mut Rng, spread: Spread) -> Vec<u8> {
    let rows = ty.shape.iter().rev().nth(1).map_or(1.0, |&rows| rows as f64);
    let mut data = Vec::with_capacity(ty.bytes() as usize);
    for _ in 0..ty.bytes() / ty.element.bytes() {
        let value = match spread.floats {
            _ if ty.element == ElementType::Bool => rng.bool().into(),
            _ if element::is_exact(ty.element) => rng.u8(..spread.integer_bound).into(),
            Floats::StandardNormal => normal(rng),
            Floats::Scaled => normal(rng) / rows.sqrt(),
            Floats::PositiveVectors if ty.stored_shape().len() > 1 => normal(rng) / rows.sqrt(),
            Floats::Fraction | Floats::PositiveVectors => 0.1 + 0.8 * rng.f64(),
        };
        element::push(ty.element, value, &mut data);
    }
    data
}

/// The Box-Muller transform.
fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}
