//! Arithmetic on 64-bit integers that are held as two unsigned words.

use std::ops::{Add, Mul, Neg, Sub};

use floe_hlo::Direction::{self, Eq, Lt, Ne};
use floe_mlir::Type;

use crate::{decompose::high_half, regions::in_scalar_region, tensor::Tensor};

#[derive(Clone, Copy)]
pub struct Words<'c> {
    pub low: Tensor<'c>,
    pub high: Tensor<'c>,
}

impl<'c> Words<'c> {
    pub fn new(parts: &[Tensor<'c>]) -> Self {
        Self { low: parts[0], high: parts[1] }
    }

    pub fn parts(self) -> Vec<Tensor<'c>> {
        vec![self.low, self.high]
    }

    /// A constant of this shape.
    pub fn like(self, value: i64) -> Self {
        let word = |bits: i64| self.low.like(f64::from(bits as u32));
        Self { low: word(value), high: word(value >> 32) }
    }

    /// The elements of `pairs`, whose last dimension has the low word and the high one.
    pub fn of_pairs(pairs: Tensor<'c>) -> Self {
        let last = pairs.rank() - 1;
        Self::new(&[0, 1].map(|word| pairs.slice(last, word..word + 1).squeeze(last)))
    }

    /// The reverse. It selects by position, since a concatenation would store single words.
    pub fn pairs(self) -> Tensor<'c> {
        let (last, shape) = (self.low.rank(), [self.low.shape(), vec![2]].concat());
        let [low, high] = [self.low, self.high].map(|word| word.spread(&shape, &[last]));
        low.indices(last, low.signed(32)).compare(Eq, 0).select(low, high)
    }

    /// The words of a tensor of 64-bit integers.
    pub fn of_whole(whole: Tensor<'c>) -> Self {
        let word = whole.unsigned(32);
        if is_in_combiner(whole) {
            return Self::new(&[whole, whole >> 32].map(|part| part.convert(word)));
        }
        Self::of_pairs(whole.bitcast(word))
    }

    /// The reverse, as elements of the type `element`.
    pub fn joined(self, element: Type<'c>) -> Tensor<'c> {
        if is_in_combiner(self.low) {
            return self.low.convert(element) | (self.high.convert(element) << 32);
        }
        self.pairs().bitcast(element)
    }

    pub fn each(self, other: Self, operation: impl Fn(Tensor<'c>, Tensor<'c>) -> Tensor<'c>) -> Self {
        Self { low: operation(self.low, other.low), high: operation(self.high, other.high) }
    }

    /// This where `condition` holds, and `other` elsewhere.
    pub fn or_else(self, condition: Tensor<'c>, other: Self) -> Self {
        self.each(other, |own, other| condition.select(own, other))
    }

    pub fn is_negative(self) -> Tensor<'c> {
        signed(self.high).compare(Lt, 0)
    }

    pub fn negated_if(self, condition: Tensor<'c>) -> Self {
        (-self).or_else(condition, self)
    }

    /// The high words decide unless they are equal. A sort reads this form as two keys.
    pub fn compare(self, direction: Direction, other: Self, is_signed: bool) -> Tensor<'c> {
        let [own, others] = [self.high, other.high].map(|high| if is_signed { signed(high) } else { high });
        let by_low = self.low.compare(direction, other.low);
        let strictly = match direction {
            Eq => return own.compare(Eq, others) & by_low,
            Ne => return own.compare(Ne, others) | by_low,
            Lt | Direction::Le => Lt,
            Direction::Gt | Direction::Ge => Direction::Gt,
        };
        own.compare(strictly, others) | (own.compare(Eq, others) & by_low)
    }

    /// A word shifts to 0 by 32 or more, and a difference that wraps is more. So no term needs a test.
    pub fn shifted_left(self, amount: Tensor<'c>) -> Self {
        let carried = (self.low >> (amount.like(32.0) - amount)) | (self.low << (amount - 32));
        Self { low: self.low << amount, high: (self.high << amount) | carried }
    }

    pub fn shifted_right(self, amount: Tensor<'c>) -> Self {
        let carried = (self.high << (amount.like(32.0) - amount)) | (self.high >> (amount - 32));
        Self { low: (self.low >> amount) | carried, high: self.high >> amount }
    }

    /// Inverting a negative number before and after brings in ones.
    pub fn shifted_right_with_sign(self, amount: Tensor<'c>) -> Self {
        let sign = sign_of(self.high);
        let flipped = |x: Self| Self { low: x.low ^ sign, high: x.high ^ sign };
        flipped(flipped(self).shifted_right(amount))
    }

    /// This number as the amount of a shift, in one word.
    pub fn as_amount(self) -> Tensor<'c> {
        self.high.compare(Eq, 0).select(self.low, 64)
    }
}

pub fn signed(word: Tensor<'_>) -> Tensor<'_> {
    word.convert(word.signed(32))
}

/// The word whose every bit is the top bit of `word`.
pub fn sign_of(word: Tensor<'_>) -> Tensor<'_> {
    (-(signed(word).compare(Lt, 0).convert(word.signed(32)))).convert(word.element())
}

/// There every tensor must have rank 0.
fn is_in_combiner(x: Tensor<'_>) -> bool {
    in_scalar_region(x.builder().block().terminator())
}

impl Add for Words<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.low + other.low;
        let carry = low.compare(Lt, other.low).convert(low.element());
        Self { low, high: self.high + other.high + carry }
    }
}

impl Sub for Words<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let borrow = self.low.compare(Lt, other.low).convert(self.low.element());
        Self { low: self.low - other.low, high: self.high - other.high - borrow }
    }
}

impl Neg for Words<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}

impl Mul for Words<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let crossed = self.low * other.high + self.high * other.low;
        Self { low: self.low * other.low, high: high_half(self.low, other.low) + crossed }
    }
}
