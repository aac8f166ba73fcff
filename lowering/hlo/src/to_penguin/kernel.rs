//! Lowers the call of a hand-written kernel to a call of a function without a body, which carries the kernel's text.

use floe_mlir::{Attribute, Builder, FuncOp, Op, Type, Value};
use floe_walrus::{Embedded, KERNEL};
use itertools::Itertools;

/// Each call has its own function, so that a profile can name the kernel's instructions after their call.
pub fn call<'c>(b: Builder<'c>, op: Op<'c>, kernel: Embedded<'c>) -> Vec<Value<'c>> {
    let context = b.context();
    let caller = op.ancestors().find_map(FuncOp::cast).expect("`hlo-check` refuses an op outside any function");
    let mut names = (0..).map(|number| format!("kernel{number}"));
    let name = names.find(|name| op.module().lookup_symbol(name).is_none()).expect("the names never end");

    let (inputs, results) = (op.operands().map(Value::ty).collect_vec(), op.results().map(Value::ty).collect_vec());
    let declaration = Builder::before(*caller).at(op.location()).op(FuncOp::NAME).attributes([
        ("sym_name", Attribute::string(context, &name)),
        ("sym_visibility", Attribute::string(context, "private")),
        ("function_type", Attribute::of_type(Type::function(context, &inputs, &results))),
        (KERNEL.name, kernel.attribute),
    ]);
    declaration.regions(1).build();
    let call = b.op("func.call").attribute("callee", Attribute::symbol(context, &name));
    call.operands(op.operands()).results(results).build().results().collect()
}
