//! `arith` and `math`. Most ops have an operator of the same name; the rest are written with those.

use floe_mlir::{Attribute, Op, Result, bail, ensure};
use floe_scalar::{Binary, Conversion, Instruction, Predicate, Register, Type, Unary};

use super::Translator;

impl<'c> Translator<'c> {
    pub(super) fn arithmetic(&mut self, op: Op<'c>) -> Result<()> {
        let Some(("arith" | "math", name)) = op.name().split_once('.') else {
            bail!(op, "cannot be part of a scalar program")
        };
        ensure!(op.attribute("roundingmode").is_none(), op, "names a rounding mode, which scalar programs lack");
        let of = self.type_of(op.result(0))?;
        let results = match (name, &self.operands(op)[..]) {
            ("addui_extended", &[x, y]) => {
                let sum = self.binary(Binary::AddI, x, y);
                vec![sum, self.compare(Predicate::Ult, sum, x)]
            }
            ("mulsi_extended", &[x, y]) => [Binary::MulI, Binary::MulHighSI].map(|half| self.binary(half, x, y)).into(),
            ("mului_extended", &[x, y]) => [Binary::MulI, Binary::MulHighUI].map(|half| self.binary(half, x, y)).into(),
            ("sincos", &[x]) => [Unary::Sin, Unary::Cos].map(|function| self.unary(function, x)).into(),
            (_, operands) => match self.one_result(op, name, operands, of) {
                Some(result) => vec![result],
                None => bail!(op, "cannot be part of a scalar program"),
            },
        };
        self.registers.extend(op.results().zip(results));
        Ok(())
    }

    fn one_result(&mut self, op: Op<'c>, name: &str, operands: &[Register], of: Type) -> Option<Register> {
        let predicate = |list: &[Predicate]| list.get(op.attribute("predicate")?.as_int()? as usize).copied();
        Some(match (name, operands) {
            ("constant", []) => self.constant(of, op.attribute("value").and_then(Attribute::as_bits)?),
            ("cmpi", &[x, y]) => self.compare(predicate(Predicate::INTEGER)?, x, y),
            ("cmpf", &[x, y]) => self.compare(predicate(Predicate::FLOAT)?, x, y),
            ("select", &[condition, on_true, on_false]) => {
                self.compute(of, |dst| Instruction::Select { dst, condition, on_true, on_false })
            }
            ("extsi" | "trunci" | "extf" | "truncf" | "sitofp" | "fptosi" | "index_cast", &[x]) => {
                self.convert(Conversion::Signed, x, of)
            }
            ("extui" | "uitofp" | "fptoui" | "index_castui", &[x]) => self.convert(Conversion::Unsigned, x, of),
            ("bitcast", &[x]) => self.convert(Conversion::Bits, x, of),
            ("ceildivui" | "ceildivsi" | "floordivsi", &[x, y]) => self.rounded_quotient(name, x, y),
            ("isnan", &[x]) => self.compare(Predicate::Unordered, x, x),
            ("isinf", &[x]) => self.compare_with_infinity(Predicate::Oeq, x),
            ("isfinite", &[x]) => self.compare_with_infinity(Predicate::Olt, x),
            ("clampf", &[x, least, most]) => {
                let capped = self.binary(Binary::MinimumF, x, most);
                self.binary(Binary::MaximumF, capped, least)
            }
            ("fma", &[x, y, z]) => {
                // The product of two narrower floats is exact in `f64`.
                let [x, y, z] = [x, y, z].map(|value| self.convert(Conversion::Signed, value, Type::F64));
                let product = self.binary(Binary::MulF, x, y);
                let sum = self.binary(Binary::AddF, product, z);
                self.convert(Conversion::Signed, sum, of)
            }
            ("fpowi", &[x, power]) => {
                let [x, power] = [x, power].map(|value| self.convert(Conversion::Signed, value, Type::F64));
                let result = self.binary(Binary::PowF, x, power);
                self.convert(Conversion::Signed, result, of)
            }
            (_, &[x]) => self.unary(Unary::from_mnemonic(name)?, x),
            (_, &[x, y]) => self.binary(Binary::from_mnemonic(name)?, x, y),
            _ => return None,
        })
    }

    /// Division truncates, so an inexact quotient moves one step if that was the wrong way.
    fn rounded_quotient(&mut self, name: &str, x: Register, y: Register) -> Register {
        let of = self.code.type_of(x);
        let zero = self.constant(of, 0);
        let quotient = self.binary(if name == "ceildivui" { Binary::DivUI } else { Binary::DivSI }, x, y);
        let product = self.binary(Binary::MulI, quotient, y);
        let mut moves = self.compare(Predicate::Ne, product, x);
        if name != "ceildivui" {
            let signs = self.binary(Binary::XorI, x, y);
            let wrong_way =
                self.compare(if name == "floordivsi" { Predicate::Slt } else { Predicate::Sge }, signs, zero);
            moves = self.binary(Binary::AndI, moves, wrong_way);
        }
        let step = self.convert(Conversion::Unsigned, moves, of);
        self.binary(if name == "floordivsi" { Binary::SubI } else { Binary::AddI }, quotient, step)
    }

    fn compare_with_infinity(&mut self, predicate: Predicate, x: Register) -> Register {
        let (wide, bits) = match self.code.type_of(x) {
            Type::F64 => (Type::F64, f64::INFINITY.to_bits()),
            _ => (Type::F32, f32::INFINITY.to_bits().into()),
        };
        let (x, infinity) = (self.convert(Conversion::Signed, x, wide), self.constant(wide, bits));
        let magnitude = self.unary(Unary::AbsF, x);
        self.compare(predicate, magnitude, infinity)
    }

    fn unary(&mut self, op: Unary, src: Register) -> Register {
        self.compute(self.code.type_of(src), |dst| Instruction::Unary { op, dst, src })
    }

    pub(super) fn binary(&mut self, op: Binary, lhs: Register, rhs: Register) -> Register {
        self.compute(self.code.type_of(lhs), |dst| Instruction::Binary { op, dst, lhs, rhs })
    }

    pub(super) fn compare(&mut self, predicate: Predicate, lhs: Register, rhs: Register) -> Register {
        self.compute(Type::I1, |dst| Instruction::Compare { predicate, dst, lhs, rhs })
    }

    pub(super) fn convert(&mut self, conversion: Conversion, src: Register, to: Type) -> Register {
        self.compute(to, |dst| Instruction::Convert { conversion, dst, src })
    }
}
