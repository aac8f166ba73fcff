//! The `arith` and `math` ops that the engines can compute. A nest with any other op becomes a scalar program.

use floe_isa::{AluOp, DType};

macro_rules! operators {
    ($($variant:ident = $name:literal),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operator {
            $($variant,)*
            CmpF(FloatPredicate),
            CmpI(IntPredicate),
            /// A state of a `penguin.recurrence`: of a gain, an input, the first state and the position. It is only ever
            /// the body of a local tensor, whose earlier elements it depends on.
            Recurrence,
        }

        impl Operator {
            /// The op of this name, unless it needs a predicate.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::CmpF(_) => "arith.cmpf",
                    Self::CmpI(_) => "arith.cmpi",
                    Self::Recurrence => "penguin.recurrence",
                }
            }
        }
    };
}

operators! {
    AddF = "arith.addf", SubF = "arith.subf", MulF = "arith.mulf", DivF = "arith.divf", NegF = "arith.negf",
    MaximumF = "arith.maximumf", MinimumF = "arith.minimumf",
    AddI = "arith.addi", SubI = "arith.subi", MulI = "arith.muli",
    DivSI = "arith.divsi", DivUI = "arith.divui", RemSI = "arith.remsi", RemUI = "arith.remui",
    MaxSI = "arith.maxsi", MinSI = "arith.minsi", MaxUI = "arith.maxui", MinUI = "arith.minui",
    AndI = "arith.andi", OrI = "arith.ori", XOrI = "arith.xori",
    ShLI = "arith.shli", ShRUI = "arith.shrui", ShRSI = "arith.shrsi",
    Select = "arith.select", Bitcast = "arith.bitcast",
    ExtF = "arith.extf", TruncF = "arith.truncf", ExtSI = "arith.extsi", ExtUI = "arith.extui", TruncI = "arith.trunci",
    SIToFP = "arith.sitofp", UIToFP = "arith.uitofp", FPToSI = "arith.fptosi", FPToUI = "arith.fptoui",
    AbsF = "math.absf", AbsI = "math.absi", CopySign = "math.copysign",
    Floor = "math.floor", Ceil = "math.ceil", Round = "math.round", RoundEven = "math.roundeven", Trunc = "math.trunc",
    Exp = "math.exp", ExpM1 = "math.expm1", Log = "math.log", Log1p = "math.log1p", PowF = "math.powf",
    Sqrt = "math.sqrt", Rsqrt = "math.rsqrt", Tanh = "math.tanh", Erf = "math.erf", Erfc = "math.erfc",
    Sin = "math.sin", Cos = "math.cos",
}

impl Operator {
    /// The value that leaves the other operand as it is.
    pub fn identity(self, dtype: DType) -> Option<f64> {
        let (least, greatest) = super::range::Range::of_type(dtype).ends();
        match self {
            Self::AddF | Self::AddI | Self::OrI | Self::XOrI | Self::MaxUI => Some(0.0),
            Self::MulF | Self::MulI => Some(1.0),
            Self::MaximumF | Self::MaxSI => Some(least),
            Self::MinimumF | Self::MinSI => Some(greatest),
            Self::AndI | Self::MinUI => Some(if dtype == super::BOOL { 1.0 } else { -1.0 }),
            _ => None,
        }
    }

    /// Whether it means the same for a boolean held as 0 or 1. Read as signed, `true` is -1.
    pub fn suits_booleans(self) -> bool {
        use Operator::*;
        match self {
            CmpI(predicate) => predicate.unsigned || matches!(predicate.relation, Relation::Equal | Relation::NotEqual),
            _ => matches!(
                self,
                AndI | OrI | XOrI | AddI | SubI | MulI | MaxUI | MinUI | Select | ExtUI | UIToFP | TruncI
            ),
        }
    }

    /// The engines' operator for a reduction or a scan of floats by this one.
    pub fn float_fold(self) -> Option<AluOp> {
        match self {
            Self::AddF => Some(AluOp::Add),
            Self::MulF => Some(AluOp::Multiply),
            Self::MaximumF => Some(AluOp::Maximum),
            Self::MinimumF => Some(AluOp::Minimum),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Relation {
    pub fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterEqual => left >= right,
        }
    }
}

/// The predicates of `arith.cmpf` that IEEE comparisons have: a NaN makes all false but `NotEqual`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatPredicate(pub Relation);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntPredicate {
    pub relation: Relation,
    pub unsigned: bool,
}

/// Each comparison with the number that `arith` gives its predicate.
const PREDICATES: [(Operator, i64); 16] = {
    use Relation::*;
    const fn float(relation: Relation) -> Operator {
        Operator::CmpF(FloatPredicate(relation))
    }
    const fn int(relation: Relation, unsigned: bool) -> Operator {
        Operator::CmpI(IntPredicate { relation, unsigned })
    }
    [
        (float(Equal), 1),
        (float(Greater), 2),
        (float(GreaterEqual), 3),
        (float(Less), 4),
        (float(LessEqual), 5),
        (float(NotEqual), 13),
        (int(Equal, false), 0),
        (int(NotEqual, false), 1),
        (int(Less, false), 2),
        (int(LessEqual, false), 3),
        (int(Greater, false), 4),
        (int(GreaterEqual, false), 5),
        (int(Less, true), 6),
        (int(LessEqual, true), 7),
        (int(Greater, true), 8),
        (int(GreaterEqual, true), 9),
    ]
};

impl Operator {
    pub fn comparison(name: &str, predicate: i64) -> Option<Self> {
        PREDICATES.iter().find(|entry| entry.0.name() == name && entry.1 == predicate).map(|entry| entry.0)
    }

    pub fn predicate(self) -> Option<i64> {
        PREDICATES.iter().find(|entry| entry.0 == self).map(|entry| entry.1)
    }
}
