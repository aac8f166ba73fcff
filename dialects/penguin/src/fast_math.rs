//! The `fastmath` flags of scalar ops. An op without them is rounded to its type, as IEEE 754 says.

use std::ops::BitAnd;

use floe_mlir::{Attribute, Context, Declared, Op, Site};

const NAME: &str = "fastmath";
pub static SOFTMAX_WEIGHT: Declared<()> = Declared::flag("penguin.softmax_weight", Site::AnyOp);

/// How far the value of one op may stray from its correctly rounded result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FastMath {
    /// Its only user may take it unrounded, or compute it as a part of one function.
    pub contract: bool,
    /// A quotient may be out by a last place.
    pub afn: bool,
    /// So may this one, and its divisor has a finite reciprocal unless it is zero.
    pub arcp: bool,
    /// It is an exponential of a softmax whose division comes after the matmul. So it is at most 1, its sum need not
    /// wait for its rounding, and that sum carries any NaN to the result. This is an attribute of its own.
    pub is_softmax_weight: bool,
}

impl FastMath {
    pub const NONE: Self = Self { contract: false, afn: false, arcp: false, is_softmax_weight: false };
    pub const CONTRACT: Self = Self { contract: true, ..Self::NONE };

    fn all() -> impl Iterator<Item = Self> {
        (0..8).map(|bits| Self { contract: bits & 1 != 0, afn: bits & 2 != 0, arcp: bits & 4 != 0, ..Self::NONE })
    }

    fn attribute(self, context: Context<'_>) -> Attribute<'_> {
        let flags = [(self.contract, "contract"), (self.afn, "afn"), (self.arcp, "arcp")];
        let names: Vec<_> = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, name)| name).collect();
        Attribute::parse(context, &format!("#arith.fastmath<{}>", names.join(","))).expect("`arith` has these flags")
    }
}

impl BitAnd for FastMath {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self {
            contract: self.contract && other.contract,
            afn: self.afn && other.afn,
            arcp: self.arcp && other.arcp,
            is_softmax_weight: self.is_softmax_weight && other.is_softmax_weight,
        }
    }
}

/// Reads and writes the flags of ops. MLIR's C API can only parse their attribute, so each is parsed once.
pub struct FastMathAttributes<'c>(Vec<(FastMath, Attribute<'c>)>);

impl<'c> FastMathAttributes<'c> {
    pub fn new(context: Context<'c>) -> Self {
        let some = FastMath::all().filter(|&flags| flags != FastMath::NONE);
        Self(some.map(|flags| (flags, flags.attribute(context))).collect())
    }

    /// An op with other flags of `arith`'s is read as having none, which is always right.
    pub fn read(&self, op: Op<'c>) -> FastMath {
        let written = op.attribute(NAME);
        let known = self.0.iter().find(|(_, attribute)| Some(*attribute) == written);
        let flags = known.map_or(FastMath::NONE, |(flags, _)| *flags);
        FastMath { is_softmax_weight: SOFTMAX_WEIGHT.is_on(op), ..flags }
    }

    /// Does nothing to an op that rounds no float.
    pub fn write(&self, op: Op<'c>, flags: FastMath) {
        if flags.is_softmax_weight {
            SOFTMAX_WEIGHT.mark(op);
        }
        let flags = FastMath { is_softmax_weight: false, ..flags };
        let Some((_, attribute)) = self.0.iter().find(|(known, _)| *known == flags) else { return };
        // Only conversions leave the attribute out when it is empty.
        let takes_flags = op.attribute(NAME).is_some() || op.name() == "arith.truncf";
        if takes_flags && op.result(0).ty().is_float() {
            op.set_attribute(NAME, *attribute);
        }
    }
}
