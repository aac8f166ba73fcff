//! Reads a sort's comparator as a list of keys, and packs those into numbers that the engines compare exactly.
//!
//! The bits of the keys, and after them those of the element's place, are cut into *digits* that fp32 holds. No two
//! elements then tie, so any way of ordering them is stable, and the last digit says where each came from.

use floe_isa::DType::{self, F32, I32};
use itertools::Itertools;

use super::{BOOL, Expr, FloatPredicate, Graph, NodeId, Operator, Relation};

/// With its sign, fp32 holds every integer of this many bits.
const DIGIT_BITS: u32 = 25;
/// What is taken from a digit's bits to make it signed. It leaves the bits of a place as they are.
const DIGIT_BIAS: i64 = 1 << (DIGIT_BITS - 1);
/// The longest row whose places fit.
pub const LONGEST_ROW: i64 = DIGIT_BIAS;
/// More than any digit. An element that begins with it comes after all others.
pub const BEYOND_DIGITS: f64 = (1 << DIGIT_BITS) as f64;
/// A difference times this outweighs any difference of the next digits.
const DIGIT_WEIGHT: f64 = (4 << DIGIT_BITS) as f64;

/// A function of the comparator's arguments for the first element, by which the rows are ordered.
pub struct Key {
    value: NodeId,
    is_unsigned: bool,
    is_descending: bool,
}

impl Graph<Operator> {
    /// The keys that `less` compares in turn, if that is all it does. Its arguments are of the types `inputs`, in pairs.
    pub fn sort_keys(&mut self, less: NodeId, inputs: &[DType]) -> Option<Vec<Key>> {
        let (operator, &[left, right]) = self.as_apply(less)? else { return None };
        if operator != Operator::OrI {
            let (relation, is_unsigned) = relation_of(operator)?;
            let value = self.compared_value([left, right], inputs)?;
            let is_descending = match relation {
                Relation::Less => value != left,
                Relation::Greater => value == left,
                _ => return None,
            };
            return Some(vec![Key { value, is_unsigned, is_descending }]);
        }
        // The earlier keys decide, or else they are equal and the later ones do.
        let (Operator::AndI, &[are_equal, later]) = self.as_apply(right)? else { return None };
        let mut keys = self.sort_keys(left, inputs)?;
        if !keys.iter().map(|key| key.value).eq(self.equal_values(are_equal, inputs)?) {
            return None;
        }
        keys.extend(self.sort_keys(later, inputs)?);
        Some(keys)
    }

    /// The values that `node` tests for being equal in both elements.
    fn equal_values(&mut self, node: NodeId, inputs: &[DType]) -> Option<Vec<NodeId>> {
        let (operator, &[left, right]) = self.as_apply(node)? else { return None };
        if operator == Operator::AndI {
            return Some([self.equal_values(left, inputs)?, self.equal_values(right, inputs)?].concat());
        }
        let (Relation::Equal, _) = relation_of(operator)? else { return None };
        Some(vec![self.compared_value([left, right], inputs)?])
    }

    /// If the two sides are one function of each element: the side of the first.
    fn compared_value(&mut self, sides: [NodeId; 2], inputs: &[DType]) -> Option<NodeId> {
        let reads_second =
            |side: NodeId| self.any_under(side, |node| matches!(node.expr, Expr::Argument(at) if at % 2 == 1));
        let [first, second] = if reads_second(sides[0]) { [sides[1], sides[0]] } else { sides };
        if reads_second(first) {
            return None;
        }
        let swapped = (0..2 * inputs.len()).map(|at| self.add(Expr::Argument(at ^ 1), inputs[at / 2])).collect_vec();
        (self.instantiate(first, &swapped) == second).then_some(first)
    }

    /// The digits of the element at `place` of a row of `length`, whose inputs are `elements`. The first weighs most.
    pub fn sort_digits(&mut self, keys: &[Key], elements: &[NodeId], place: NodeId, length: i64) -> Vec<NodeId> {
        let arguments = elements.iter().flat_map(|&element| [element; 2]).collect_vec();
        let mut fields = keys.iter().map(|key| self.ordered_bits(key, &arguments)).collect_vec();
        fields.push((place, place_bits(length)));

        // Fill each digit from its low end, with the fields from the last one back.
        let (mut digits, mut filled) = (Vec::new(), DIGIT_BITS);
        for (bits, width) in fields.into_iter().rev() {
            let mut taken = 0;
            while taken < width {
                if filled == DIGIT_BITS {
                    digits.push(self.constant(0.0, I32));
                    filled = 0;
                }
                let count = (width - taken).min(DIGIT_BITS - filled);
                let piece = self.with_integer(Operator::ShRUI, bits, taken.into());
                let piece = self.with_integer(Operator::AndI, piece, (1 << count) - 1);
                let piece = self.with_integer(Operator::ShLI, piece, filled.into());
                let digit = digits.last_mut().expect("one has been started");
                *digit = self.apply(Operator::OrI, &[*digit, piece], I32);
                (taken, filled) = (taken + count, filled + count);
            }
        }
        let as_float = |digit| {
            let signed = self.with_integer(Operator::SubI, digit, DIGIT_BIAS);
            self.apply(Operator::SIToFP, &[signed], F32)
        };
        digits.into_iter().rev().map(as_float).collect()
    }

    /// A word whose low bits, read as unsigned, rise as the rows should, and how many bits those are.
    fn ordered_bits(&mut self, key: &Key, arguments: &[NodeId]) -> (NodeId, u32) {
        let mut value = self.instantiate(key.value, arguments);
        if self[value].dtype.is_float() {
            value = self.in_order_of_floats(value);
        }
        let dtype = self[value].dtype;
        let width = if dtype == BOOL { 1 } else { 8 * dtype.bytes() as u32 };
        let word = if dtype == I32 { value } else { self.apply(Operator::ExtUI, &[value], I32) };
        let sign = if key.is_unsigned { 0 } else { 1 << (width - 1) };
        let flipped: i32 = if key.is_descending { !sign } else { sign };
        (self.with_integer(Operator::XOrI, word, flipped.into()), width)
    }

    /// A signed word that compares as the float `x` does. The two zeros are equal.
    fn in_order_of_floats(&mut self, x: NodeId) -> NodeId {
        let x = self.converted(x, F32);
        let bits = self.apply(Operator::Bitcast, &[x], I32);
        let magnitude = self.with_integer(Operator::AndI, bits, i32::MAX.into());
        let zero = self.constant(0.0, I32);
        let negated = self.apply(Operator::SubI, &[zero, magnitude], I32);
        let is_negative = self.compared(Relation::Less, bits, zero);
        self.apply(Operator::Select, &[is_negative, negated, magnitude], I32)
    }

    /// Whether the element with the digits `a` comes before that with `b`. Rounding never changes a difference's sign.
    pub fn precedes(&mut self, a: &[NodeId], b: &[NodeId]) -> NodeId {
        let weight = self.constant(DIGIT_WEIGHT, F32);
        let last = a.len() - 1;
        let mut raised = a[0];
        for digit in 0..last {
            let difference = self.apply(Operator::SubF, &[raised, b[digit]], F32);
            let excess = self.apply(Operator::MulF, &[difference, weight], F32);
            raised = self.apply(Operator::AddF, &[excess, a[digit + 1]], F32);
        }
        self.apply(Operator::CmpF(FloatPredicate(Relation::Less)), &[raised, b[last]], BOOL)
    }

    /// The place in a row of `length` that an element with this last digit came from.
    pub fn place_in_digit(&mut self, digit: NodeId, length: i64) -> NodeId {
        let bits = self.apply(Operator::FPToSI, &[digit], I32);
        self.with_integer(Operator::AndI, bits, (1 << place_bits(length)) - 1)
    }
}

fn place_bits(length: i64) -> u32 {
    (length as u64).next_power_of_two().ilog2()
}

/// What a comparison tests, and whether it reads its sides as unsigned.
fn relation_of(operator: Operator) -> Option<(Relation, bool)> {
    match operator {
        Operator::CmpF(predicate) => Some((predicate.0, false)),
        Operator::CmpI(predicate) => Some((predicate.relation, predicate.unsigned)),
        _ => None,
    }
}
