//! Lowers a call of the host to a call of a scalar program that stands for the host's function.

use floe_mlir::{Attribute, Builder, FuncOp, Result, Type, Value};
use floe_module::HasOptLevel;
use floe_penguin::{Build, FALLBACK_REASON, HOST_FUNCTION, OUT};
use itertools::Itertools;

use crate::order_host_calls::HostCall;

pub fn call<'c>(b: Builder<'c>, op: HostCall<'c>) -> Result<Vec<Value<'c>>> {
    let (context, function) = (b.context(), op.function()?);
    let caller = op.ancestors().find_map(FuncOp::cast).expect("`hlo-check` refuses an op outside any function");
    let mut names = (0..).map(|number| format!("host_call{number}"));
    let name = names.find(|name| op.module().lookup_symbol(name).is_none()).expect("the names never end");

    let memref = |tensor: Value<'c>| Type::memref(&tensor.ty().shape(), tensor.ty().element().signless(), None);
    let parameters = op.operands().chain(op.results()).map(memref).collect_vec();
    let callee = FuncOp::build(Builder::before(*caller).at(op.location()), &name, &parameters, &[]);
    Builder::at_end(callee.body_block(), op.location()).op("func.return").build();
    callee.set_private();
    callee.set_opt_level(caller.opt_level());
    for output in op.operand_count()..parameters.len() {
        callee.set_argument_attribute(output, OUT.name, Attribute::unit(context));
    }
    HOST_FUNCTION.set(*callee, Attribute::i64(context, function));
    FALLBACK_REASON.set(*callee, Attribute::string(context, "it calls the host, whose time is not counted"));

    let outs = op.results().map(|result| b.empty(result.ty())).collect_vec();
    Ok(b.scalar_call(&name, &op.operands().collect_vec(), &outs).results().collect())
}
