//! The operators, as LLVM IR that is defined for every input.

use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicType, BasicTypeEnum, FloatType, IntType};
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FloatValue, IntValue};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};

use super::runtime::{self, HostFunction};
use crate::{Binary, Conversion, Predicate, Type, Unary};

type Result<T> = std::result::Result<T, BuilderError>;

/// The contents of a register.
#[derive(Clone, Copy)]
pub struct Scalar<'c> {
    pub of: Type,
    pub bits: IntValue<'c>,
}

#[derive(Clone, Copy)]
pub struct Arithmetic<'a, 'c> {
    pub context: &'c Context,
    pub module: &'a Module<'c>,
    pub builder: &'a Builder<'c>,
}

impl<'c> Arithmetic<'_, 'c> {
    pub fn bits_type(self, of: Type) -> IntType<'c> {
        match of.bits() {
            1 => self.context.bool_type(),
            8 => self.context.i8_type(),
            16 => self.context.i16_type(),
            32 => self.context.i32_type(),
            _ => self.context.i64_type(),
        }
    }

    pub fn unary(self, op: Unary, x: Scalar<'c>) -> Result<IntValue<'c>> {
        let defined_for_all = self.context.bool_type().const_zero();
        match op {
            Unary::AbsI => self.integer_intrinsic("llvm.abs", &[x.bits, defined_for_all]),
            Unary::Ctlz => self.integer_intrinsic("llvm.ctlz", &[x.bits, defined_for_all]),
            Unary::Cttz => self.integer_intrinsic("llvm.cttz", &[x.bits, defined_for_all]),
            Unary::Ctpop => self.integer_intrinsic("llvm.ctpop", &[x.bits]),
            Unary::NegF => self.builder.build_xor(x.bits, self.sign_bit(x.of), ""),
            Unary::AbsF => self.builder.build_and(x.bits, self.sign_bit(x.of).const_not(), ""),
            _ => self.narrow(self.call_float(runtime::unary(op), &[self.widen(x)?])?, x.of),
        }
    }

    pub fn binary(self, op: Binary, x: Scalar<'c>, y: Scalar<'c>) -> Result<IntValue<'c>> {
        let (builder, a, b) = (self.builder, x.bits, y.bits);
        match op {
            Binary::AddI => builder.build_int_add(a, b, ""),
            Binary::SubI => builder.build_int_sub(a, b, ""),
            Binary::MulI => builder.build_int_mul(a, b, ""),
            Binary::MulHighSI | Binary::MulHighUI => self.multiply_high(a, b, op == Binary::MulHighSI),
            Binary::DivSI | Binary::DivUI | Binary::RemSI | Binary::RemUI => self.divide(op, x, y),
            Binary::IPowI => {
                let [base, exponent] = [x, y].map(|value| self.convert(Conversion::Signed, value, Type::I64));
                let word = self.bits_type(Type::I64);
                let power = self.call(runtime::integer_power(), word.into(), &[base?.into(), exponent?.into()])?;
                builder.build_int_cast(power.into_int_value(), a.get_type(), "")
            }
            Binary::AndI => builder.build_and(a, b, ""),
            Binary::OrI => builder.build_or(a, b, ""),
            Binary::XorI => builder.build_xor(a, b, ""),
            Binary::ShlI | Binary::ShrSI | Binary::ShrUI => self.shift(op, a, b),
            Binary::MinSI => self.integer_intrinsic("llvm.smin", &[a, b]),
            Binary::MinUI => self.integer_intrinsic("llvm.umin", &[a, b]),
            Binary::MaxSI => self.integer_intrinsic("llvm.smax", &[a, b]),
            Binary::MaxUI => self.integer_intrinsic("llvm.umax", &[a, b]),
            Binary::CopySign => {
                let sign = builder.build_and(b, self.sign_bit(y.of), "")?;
                builder.build_or(self.unary(Unary::AbsF, x)?, sign, "")
            }
            _ => self.narrow(self.float_binary(op, self.widen(x)?, self.widen(y)?)?, x.of),
        }
    }

    fn float_binary(self, op: Binary, a: FloatValue<'c>, b: FloatValue<'c>) -> Result<FloatValue<'c>> {
        let intrinsic =
            |name| self.intrinsic(name, &[a.get_type().into()], &[a.into(), b.into()]).map(|v| v.into_float_value());
        match op {
            Binary::AddF => self.builder.build_float_add(a, b, ""),
            Binary::SubF => self.builder.build_float_sub(a, b, ""),
            Binary::MulF => self.builder.build_float_mul(a, b, ""),
            Binary::DivF => self.builder.build_float_div(a, b, ""),
            Binary::MinimumF => intrinsic("llvm.minimum"),
            Binary::MaximumF => intrinsic("llvm.maximum"),
            _ => self.call_float(runtime::binary(op), &[a, b]),
        }
    }

    fn multiply_high(self, a: IntValue<'c>, b: IntValue<'c>, signed: bool) -> Result<IntValue<'c>> {
        let (builder, narrow, wide) = (self.builder, a.get_type(), self.context.i128_type());
        let [a, b] = [a, b].map(|factor| builder.build_int_cast_sign_flag(factor, wide, signed, ""));
        let width = wide.const_int(narrow.get_bit_width().into(), false);
        let high = builder.build_right_shift(builder.build_int_mul(a?, b?, "")?, width, false, "")?;
        builder.build_int_truncate(high, narrow, "")
    }

    /// The host traps on a divisor of zero, and on the most negative integer over -1. Neither reaches it.
    fn divide(self, op: Binary, x: Scalar<'c>, y: Scalar<'c>) -> Result<IntValue<'c>> {
        let builder = self.builder;
        let conversion =
            if matches!(op, Binary::DivSI | Binary::RemSI) { Conversion::Signed } else { Conversion::Unsigned };
        // In one bit there is no +1 to divide by instead.
        let working = if x.of == Type::I1 { Type::I8 } else { x.of };
        let (a, b) = (self.convert(conversion, x, working)?, self.convert(conversion, y, working)?);
        let of = a.get_type();

        let by_zero = builder.build_int_compare(IntPredicate::EQ, b, of.const_zero(), "")?;
        let mut traps = by_zero;
        if conversion == Conversion::Signed {
            let most_negative = builder.build_int_compare(IntPredicate::EQ, a, self.sign_bit(working), "")?;
            let by_minus_one = builder.build_int_compare(IntPredicate::EQ, b, of.const_all_ones(), "")?;
            traps = builder.build_or(traps, builder.build_and(most_negative, by_minus_one, "")?, "")?;
        }
        let b = self.select(traps, of.const_int(1, false), b)?;
        let (result, if_by_zero) = match op {
            Binary::DivSI => (builder.build_int_signed_div(a, b, "")?, of.const_all_ones()),
            Binary::DivUI => (builder.build_int_unsigned_div(a, b, "")?, of.const_all_ones()),
            Binary::RemSI => (builder.build_int_signed_rem(a, b, "")?, a),
            _ => (builder.build_int_unsigned_rem(a, b, "")?, a),
        };
        builder.build_int_cast(self.select(by_zero, if_by_zero, result)?, x.bits.get_type(), "")
    }

    fn shift(self, op: Binary, a: IntValue<'c>, by: IntValue<'c>) -> Result<IntValue<'c>> {
        let (builder, of) = (self.builder, a.get_type());
        let most = of.const_int(u64::from(of.get_bit_width()) - 1, false);
        let fits = builder.build_int_compare(IntPredicate::ULE, by, most, "")?;
        let by = self.select(fits, by, most)?;
        match op {
            Binary::ShrSI => builder.build_right_shift(a, by, true, ""),
            Binary::ShrUI => self.select(fits, builder.build_right_shift(a, by, false, "")?, of.const_zero()),
            _ => self.select(fits, builder.build_left_shift(a, by, "")?, of.const_zero()),
        }
    }

    pub fn compare(self, predicate: Predicate, x: Scalar<'c>, y: Scalar<'c>) -> Result<IntValue<'c>> {
        let integers = |predicate| self.builder.build_int_compare(predicate, x.bits, y.bits, "");
        let floats = |predicate| self.builder.build_float_compare(predicate, self.widen(x)?, self.widen(y)?, "");
        match predicate {
            Predicate::Eq => integers(IntPredicate::EQ),
            Predicate::Ne => integers(IntPredicate::NE),
            Predicate::Slt => integers(IntPredicate::SLT),
            Predicate::Sle => integers(IntPredicate::SLE),
            Predicate::Sgt => integers(IntPredicate::SGT),
            Predicate::Sge => integers(IntPredicate::SGE),
            Predicate::Ult => integers(IntPredicate::ULT),
            Predicate::Ule => integers(IntPredicate::ULE),
            Predicate::Ugt => integers(IntPredicate::UGT),
            Predicate::Uge => integers(IntPredicate::UGE),
            Predicate::Never => Ok(self.context.bool_type().const_zero()),
            Predicate::Oeq => floats(FloatPredicate::OEQ),
            Predicate::Ogt => floats(FloatPredicate::OGT),
            Predicate::Oge => floats(FloatPredicate::OGE),
            Predicate::Olt => floats(FloatPredicate::OLT),
            Predicate::Ole => floats(FloatPredicate::OLE),
            Predicate::One => floats(FloatPredicate::ONE),
            Predicate::Ordered => floats(FloatPredicate::ORD),
            Predicate::UnorderedOrEq => floats(FloatPredicate::UEQ),
            Predicate::UnorderedOrGt => floats(FloatPredicate::UGT),
            Predicate::UnorderedOrGe => floats(FloatPredicate::UGE),
            Predicate::UnorderedOrLt => floats(FloatPredicate::ULT),
            Predicate::UnorderedOrLe => floats(FloatPredicate::ULE),
            Predicate::UnorderedOrNe => floats(FloatPredicate::UNE),
            Predicate::Unordered => floats(FloatPredicate::UNO),
            Predicate::Always => Ok(self.context.bool_type().const_all_ones()),
        }
    }

    pub fn convert(self, conversion: Conversion, x: Scalar<'c>, to: Type) -> Result<IntValue<'c>> {
        if conversion == Conversion::Bits || x.of == to {
            return Ok(x.bits);
        }
        let (builder, signed) = (self.builder, conversion == Conversion::Signed);
        match (x.of.is_float(), to.is_float()) {
            (false, false) => builder.build_int_cast_sign_flag(x.bits, self.bits_type(to), signed, ""),
            (true, true) => self.narrow(self.widen(x)?, to),
            (false, true) if signed => {
                self.narrow(builder.build_signed_int_to_float(x.bits, self.working_type(to), "")?, to)
            }
            (false, true) => self.narrow(builder.build_unsigned_int_to_float(x.bits, self.working_type(to), "")?, to),
            (true, false) => {
                let name = if signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
                let types = [self.bits_type(to).into(), self.working_type(x.of).into()];
                Ok(self.intrinsic(name, &types, &[self.widen(x)?.into()])?.into_int_value())
            }
        }
    }

    pub fn select(self, condition: IntValue<'c>, a: IntValue<'c>, b: IntValue<'c>) -> Result<IntValue<'c>> {
        Ok(self.builder.build_select(condition, a, b, "")?.into_int_value())
    }

    pub fn is_nonzero(self, x: IntValue<'c>) -> Result<IntValue<'c>> {
        self.builder.build_int_compare(IntPredicate::NE, x, x.get_type().const_zero(), "")
    }

    fn sign_bit(self, of: Type) -> IntValue<'c> {
        self.bits_type(of).const_int(1 << (of.bits() - 1), false)
    }

    /// The host's type that a float is computed in.
    fn working_type(self, of: Type) -> FloatType<'c> {
        if of == Type::F64 { self.context.f64_type() } else { self.context.f32_type() }
    }

    /// A float's value, in its working type.
    fn widen(self, x: Scalar<'c>) -> Result<FloatValue<'c>> {
        let (builder, working, word) = (self.builder, self.working_type(x.of), self.context.i32_type());
        let value = match x.of {
            Type::F32 | Type::F64 => builder.build_bit_cast(x.bits, working, "")?,
            Type::BF16 => {
                let bits = builder.build_int_z_extend(x.bits, word, "")?;
                builder.build_bit_cast(builder.build_left_shift(bits, word.const_int(16, false), "")?, working, "")?
            }
            _ => {
                let bits = builder.build_int_z_extend(x.bits, word, "")?;
                self.call(runtime::widen(x.of), working.into(), &[bits.into()])?
            }
        };
        Ok(value.into_float_value())
    }

    /// The bits of the float of type `to` that is nearest to `x`.
    fn narrow(self, x: FloatValue<'c>, to: Type) -> Result<IntValue<'c>> {
        let builder = self.builder;
        if let Type::F32 | Type::F64 = to {
            let x = builder.build_float_cast(x, self.working_type(to), "")?;
            return Ok(builder.build_bit_cast(x, self.bits_type(to), "")?.into_int_value());
        }
        let x = builder.build_float_cast(x, self.context.f64_type(), "")?;
        let bits = self.call(runtime::narrow(to), self.context.i32_type().into(), &[x.into()])?;
        builder.build_int_truncate(bits.into_int_value(), self.bits_type(to), "")
    }

    fn integer_intrinsic(self, name: &str, operands: &[IntValue<'c>]) -> Result<IntValue<'c>> {
        let arguments: Vec<_> = operands.iter().map(|&operand| operand.into()).collect();
        Ok(self.intrinsic(name, &[operands[0].get_type().into()], &arguments)?.into_int_value())
    }

    fn intrinsic(
        self,
        name: &str,
        overload: &[BasicTypeEnum<'c>],
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Result<BasicValueEnum<'c>> {
        let function = Intrinsic::find(name).and_then(|intrinsic| intrinsic.get_declaration(self.module, overload));
        self.builder.build_call(function.expect("LLVM has this intrinsic"), arguments, "").map(returned)
    }

    fn call_float(self, functions: runtime::ByWidth, operands: &[FloatValue<'c>]) -> Result<FloatValue<'c>> {
        let of = operands[0].get_type();
        let function = if of == self.context.f64_type() { functions.double } else { functions.single };
        let arguments: Vec<_> = operands.iter().map(|&operand| operand.into()).collect();
        Ok(self.call(function, of.into(), &arguments)?.into_float_value())
    }

    /// Calls by address, so the JIT has no symbol to resolve.
    fn call(
        self,
        function: HostFunction,
        result: BasicTypeEnum<'c>,
        arguments: &[BasicValueEnum<'c>],
    ) -> Result<BasicValueEnum<'c>> {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.get_type().into()).collect();
        let arguments: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        let address = self.context.i64_type().const_int(function.address(), false);
        let callee = address.const_to_pointer(self.context.ptr_type(AddressSpace::default()));
        self.builder.build_indirect_call(result.fn_type(&parameters, false), callee, &arguments, "").map(returned)
    }
}

fn returned(call: CallSiteValue<'_>) -> BasicValueEnum<'_> {
    call.try_as_basic_value().expect_basic("every callee returns a value")
}
