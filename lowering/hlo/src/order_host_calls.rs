//! `hlo-order-host-calls`: makes each call of the host depend on the one before it, and the program's end on the last.
//!
//! Every later level is pure, and keeps only what data flows through. So a token, which is a real `i32`, is passed from
//! call to call in the order of the program, through functions, branches and loops, and out as one more output, which the
//! module attribute `floe.host_token` hides from the user. Each call's tensors also become types that no later pass
//! changes, with the same bytes, and empty ones are left out.
//!
//! It runs after `hlo-expand-calls`, which leaves only plain calls and control flow around them. It must run before
//! inlining, which would drop a loop that has no result in use.

use std::ops::Deref;

use floe_hlo::{
    is_complex, part_of,
    stablehlo::{AnyOp, CustomCallOp, WhileOp},
};
use floe_mlir::{Block, Builder, FuncOp, Op, Options, Pass, Result, Type, Value, bail, ensure};
use floe_module::HOST_TOKEN;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{
    calls::Functions,
    tensor::{Tensor, values},
};

pub static PASS: Pass = Pass::on_module("hlo-order-host-calls", "Chain the calls of the host by a token", run);

/// A custom call that hands its operands to the host's function whose number is its `backend_config`.
#[derive(Clone, Copy)]
pub struct HostCall<'c>(CustomCallOp<'c>);

impl<'c> HostCall<'c> {
    pub const TARGET: &'static str = "FloeHostCall";

    pub fn cast(op: Op<'c>) -> Option<Self> {
        CustomCallOp::cast(op).filter(|call| call.call_target_name() == Self::TARGET).map(Self)
    }

    pub fn function(self) -> Result<i64> {
        let number = self.attribute("backend_config").and_then(|config| config.as_str()?.parse().ok());
        let Some(number @ 0..) = number else { bail!(self, "needs the number of a function as its backend_config") };
        Ok(number)
    }

    pub fn check(self) -> Result<()> {
        for ty in self.operands().chain(self.results()).map(Value::ty) {
            // No integer has the width of a 6-bit float, to take its bits.
            let can_cross = ty.is_tensor() && ty.element().bit_width() != Some(6);
            ensure!(can_cross, self, "cannot pass {ty} between the device and the host");
        }
        self.function().map(drop)
    }
}

impl<'c> Deref for HostCall<'c> {
    type Target = Op<'c>;

    fn deref(&self) -> &Op<'c> {
        &self.0
    }
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    if HOST_TOKEN.is_on(module) || module.walk().all(|op| HostCall::cast(op).is_none()) {
        return Ok(());
    }
    let entry = FuncOp::entry(module)?;
    let mut chain = Chain { functions: Functions::of(module), calls_host: FxHashMap::default() };
    if !chain.calls_host(*entry)? {
        return Ok(());
    }
    let b = Builder::at_start(entry.body_block(), entry.location());
    chain.function(entry, Tensor::full(b, token_type(module), 0.0).value)?;
    HOST_TOKEN.mark(module);
    Ok(())
}

fn token_type(op: Op<'_>) -> Type<'_> {
    Type::tensor(&[], Type::integer(op.context(), 32))
}

struct Chain<'c> {
    functions: Functions<'c>,
    /// For each callee that has been visited. One that does takes a token last, and gives one last.
    calls_host: FxHashMap<FuncOp<'c>, bool>,
}

impl<'c> Chain<'c> {
    /// Whether `op` holds a call of the host, or a call that leads to one.
    fn calls_host(&mut self, op: Op<'c>) -> Result<bool> {
        for inner in op.walk() {
            if HostCall::cast(inner).is_some() || self.callee_calls_host(inner)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first time, it also gives the callee its tokens.
    fn callee_calls_host(&mut self, op: Op<'c>) -> Result<bool> {
        let Some(callee) = self.functions.callee(op) else { return Ok(false) };
        if let Some(&known) = self.calls_host.get(&callee) {
            return Ok(known);
        }
        // Recursion is for `hlo-check` to refuse.
        self.calls_host.insert(callee, false);
        let calls_host = self.calls_host(*callee)?;
        if calls_host {
            self.function(callee, callee.push_argument(token_type(op)))?;
            self.calls_host.insert(callee, true);
        }
        Ok(calls_host)
    }

    fn function(&mut self, function: FuncOp<'c>, token: Value<'c>) -> Result<()> {
        self.move_tests_out(function)?;
        let body = function.body_block();
        self.block_to_end(body, token)?;
        function.set_signature(&function.signature().0, &body.terminator().operands().map(Value::ty).collect_vec());
        Ok(())
    }

    /// Chains the ops of `block`, and makes it give the last token too.
    fn block_to_end(&mut self, block: Block<'c>, mut token: Value<'c>) -> Result<()> {
        for op in block.ops().collect_vec() {
            if self.calls_host(op)? {
                token = self.op(op, token)?;
            }
        }
        let end = block.terminator();
        end.set_operands(&end.operands().chain([token]).collect_vec());
        Ok(())
    }

    /// Replaces `op` by one that follows `token`, and gives the token that follows it.
    fn op(&mut self, op: Op<'c>, token: Value<'c>) -> Result<Value<'c>> {
        match AnyOp::cast(op) {
            Some(AnyOp::CustomCall(_)) => Ok(call_host(op, token)),
            Some(AnyOp::If(_) | AnyOp::Case(_)) => {
                op.regions().try_for_each(|arm| self.block_to_end(arm.block(), token))?;
                Ok(with_token_result(op, None))
            }
            Some(AnyOp::While(_)) => {
                let [test, body] = [0, 1].map(|region| op.region(region).block());
                test.add_argument(token.ty(), op.location());
                self.block_to_end(body, body.add_argument(token.ty(), op.location()))?;
                Ok(with_token_result(op, Some(token)))
            }
            None if self.functions.callee(op).is_some() => Ok(with_token_result(op, Some(token))),
            _ => bail!(op, "calls the host for single elements, whose order is not defined"),
        }
    }

    /// A loop's test can give no token. So a loop whose test calls the host carries the answer instead, which is found before
    /// the loop and at the end of each trip.
    fn move_tests_out(&mut self, function: FuncOp<'c>) -> Result<()> {
        // Last first, so that a loop in a test is done before it is copied.
        for op in function.walk().filter_map(WhileOp::cast).collect_vec().into_iter().rev() {
            let (test, body) = (op.cond().block(), op.body().block());
            if !test.ops().try_fold(false, |found, op| self.calls_host(op).map(|calls| found || calls))? {
                continue;
            }
            let with_answer = |user: Op<'c>| {
                let answer =
                    Builder::before(user).clone_body(test, &mut test.arguments().zip(user.operands()).collect());
                user.operands().chain(answer).collect_vec()
            };
            body.terminator().set_operands(&with_answer(body.terminator()));
            let (state, b) = (with_answer(*op), Builder::before(*op));
            let types = state.iter().map(|value| value.ty()).collect_vec();
            let rotated = b.op(WhileOp::NAME).operands(state).results(types.clone()).regions(2).build();
            let inside = b.enter(rotated.region(0), &types);
            inside.op("stablehlo.return").operand(inside.block().argument(op.result_count())).build();
            body.add_argument(types[op.result_count()], op.location());
            rotated.region(1).take_body(op.body());
            op.replace_with(rotated.results().take(op.result_count()));
        }
        Ok(())
    }
}

/// Replaces `op` by one that takes `token` too, if there is one, and whose last result is a token.
fn with_token_result<'c>(op: Op<'c>, token: Option<Value<'c>>) -> Value<'c> {
    let longer = Builder::before(op).op(op.name()).operands(op.operands().chain(token)).attributes(op.attributes());
    let longer = longer.results(op.results().map(Value::ty).chain([token_type(op)])).regions(op.region_count()).build();
    op.regions().zip(longer.regions()).for_each(|(from, to)| to.take_body(from));
    op.replace_with(longer.results().take(op.result_count()));
    longer.result(longer.result_count() - 1)
}

fn call_host<'c>(op: Op<'c>, token: Value<'c>) -> Value<'c> {
    let (b, has_elements) = (Builder::before(op), |ty: Type| ty.element_count() > 0);
    let arguments = Tensor::operands(op).into_iter().filter(|x| has_elements(x.ty())).map(pack).collect_vec();
    // Packing zeros shows each type. They are left unused, or stand for an empty result.
    let zeros = op.results().map(|result| Tensor::full(b, result.ty(), 0.0)).collect_vec();
    let types = zeros.iter().filter(|x| has_elements(x.ty())).map(|&x| pack(x).ty()).collect_vec();
    let kept = op.attributes().into_iter().filter(|(name, _)| matches!(*name, "call_target_name" | "backend_config"));
    let call = b.op(op.name()).operands(values(&arguments)).operand(token).attributes(kept);
    let call = call.results(types).result(token.ty()).build();

    let mut answers = call.results().map(|result| Tensor::new(b, result));
    let mut next = || answers.next().expect("there is a result for each tensor, and then the token");
    let results =
        zeros.into_iter().map(|x| if has_elements(x.ty()) { unpack(next(), x.ty()) } else { x }).collect_vec();
    op.replace_with(values(&results));
    next().value
}

/// The bytes that NumPy has for `x`, in a type that the engines move as it is.
fn pack(x: Tensor<'_>) -> Tensor<'_> {
    if is_complex(x.ty()) {
        return pack(Tensor::stack(&[x.real(), x.imag()], x.rank()));
    }
    match x.width() {
        4 => x.bitcast(x.unsigned(4)).convert(x.unsigned(8)),
        8 if x.element().is_float() => x.bitcast(x.unsigned(8)),
        64 if x.element().is_integer() => x.bitcast(x.unsigned(32)),
        _ => x,
    }
}

fn unpack<'c>(packed: Tensor<'c>, ty: Type<'c>) -> Tensor<'c> {
    if is_complex(ty) {
        let [real, imaginary] =
            [0, 1].map(|part| packed.slice(ty.rank(), part..part + 1).reshape(&part_of(ty).shape()));
        return real.complex(imaginary);
    }
    match ty.element().bit_width() {
        Some(4) => packed.convert(packed.unsigned(4)).bitcast(ty.element()),
        _ if packed.ty() == ty => packed,
        _ => packed.bitcast(ty.element()),
    }
}
