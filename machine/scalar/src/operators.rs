//! What the computing instructions compute.
//!
//! Operators are named as in MLIR's `arith` and `math` dialects. Unlike those, every one is total, and gives what XLA
//! gives where MLIR leaves the result undefined.

use serde::{Deserialize, Serialize};

/// Declares an enum whose members each have a mnemonic, and apply either to integers or to floats.
macro_rules! operators {
    (
        $(#[$doc:meta])* $name:ident;
        integer { $($(#[$integer_doc:meta])* $integer:ident = $integer_mnemonic:literal,)* }
        float { $($(#[$float_doc:meta])* $float:ident = $float_mnemonic:literal,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$integer_doc])* $integer,)*
            $($(#[$float_doc])* $float,)*
        }

        impl $name {
            /// The members for integers.
            pub const INTEGER: &[Self] = &[$(Self::$integer),*];
            /// The members for floats.
            pub const FLOAT: &[Self] = &[$(Self::$float),*];

            pub fn mnemonic(self) -> &'static str {
                match self {
                    $(Self::$integer => $integer_mnemonic,)*
                    $(Self::$float => $float_mnemonic,)*
                }
            }

            pub fn from_mnemonic(mnemonic: &str) -> Option<Self> {
                Self::INTEGER.iter().chain(Self::FLOAT).copied().find(|member| member.mnemonic() == mnemonic)
            }

            pub fn takes_floats(self) -> bool {
                matches!(self, $(Self::$float)|*)
            }
        }
    };
}

operators! {
    /// An operator with one operand, of the result's type.
    Unary;
    integer {
        /// The most negative integer is its own absolute value.
        AbsI = "absi",
        Ctlz = "ctlz",
        Cttz = "cttz",
        Ctpop = "ctpop",
    }
    float {
        NegF = "negf",
        AbsF = "absf",
        Ceil = "ceil",
        Floor = "floor",
        Trunc = "trunc",
        /// Halves round away from zero.
        Round = "round",
        RoundEven = "roundeven",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Cbrt = "cbrt",
        Exp = "exp",
        Exp2 = "exp2",
        Expm1 = "expm1",
        Log = "log",
        Log2 = "log2",
        Log10 = "log10",
        Log1p = "log1p",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Asinh = "asinh",
        Acosh = "acosh",
        Atanh = "atanh",
        Erf = "erf",
        Erfc = "erfc",
    }
}

operators! {
    /// An operator with two operands, both of the result's type.
    ///
    /// Integer overflow wraps. Division by zero gives all ones, and its remainder is the dividend. A shift by the
    /// width or more gives zero, or the sign.
    Binary;
    integer {
        AddI = "addi",
        SubI = "subi",
        MulI = "muli",
        /// The high half of the double-width product.
        MulHighSI = "mulhighsi",
        MulHighUI = "mulhighui",
        DivSI = "divsi",
        DivUI = "divui",
        RemSI = "remsi",
        RemUI = "remui",
        /// A negative exponent gives zero, unless the base is 1 or -1.
        IPowI = "ipowi",
        AndI = "andi",
        OrI = "ori",
        XorI = "xori",
        ShlI = "shli",
        ShrSI = "shrsi",
        ShrUI = "shrui",
        MinSI = "minsi",
        MinUI = "minui",
        MaxSI = "maxsi",
        MaxUI = "maxui",
    }
    float {
        AddF = "addf",
        SubF = "subf",
        MulF = "mulf",
        DivF = "divf",
        /// Has the sign of the dividend, as C's `fmod`.
        RemF = "remf",
        /// NaN if either operand is.
        MinimumF = "minimumf",
        MaximumF = "maximumf",
        /// NaN only if both operands are.
        MinNumF = "minnumf",
        MaxNumF = "maxnumf",
        CopySign = "copysign",
        PowF = "powf",
        Atan2 = "atan2",
    }
}

operators! {
    /// A comparison, in the order of MLIR's `cmpi` and `cmpf` predicates.
    ///
    /// With a NaN, an ordered comparison (`O`) is false and an unordered one is true.
    Predicate;
    integer {
        Eq = "eq",
        Ne = "ne",
        Slt = "slt",
        Sle = "sle",
        Sgt = "sgt",
        Sge = "sge",
        Ult = "ult",
        Ule = "ule",
        Ugt = "ugt",
        Uge = "uge",
    }
    float {
        Never = "false",
        Oeq = "oeq",
        Ogt = "ogt",
        Oge = "oge",
        Olt = "olt",
        Ole = "ole",
        One = "one",
        Ordered = "ord",
        UnorderedOrEq = "uno_eq",
        UnorderedOrGt = "uno_gt",
        UnorderedOrGe = "uno_ge",
        UnorderedOrLt = "uno_lt",
        UnorderedOrLe = "uno_le",
        UnorderedOrNe = "uno_ne",
        Unordered = "uno",
        Always = "true",
    }
}

/// How a value passes from one type to another.
///
/// Integers narrow by dropping bits, and floats by rounding to nearest even. A float becomes an integer by rounding
/// toward zero and saturating, and NaN becomes zero. Between two float types, `Signed` and `Unsigned` are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Conversion {
    /// Keeps the value, reading integers as signed.
    Signed,
    /// Keeps the value, reading integers as unsigned.
    Unsigned,
    /// Keeps the bits, between types of one width. Within one type, this is a move.
    Bits,
}

impl Conversion {
    pub fn mnemonic(self) -> &'static str {
        match self {
            Self::Signed => "convert_signed",
            Self::Unsigned => "convert_unsigned",
            Self::Bits => "move",
        }
    }
}
