//! The single numbers that no input reaches, but that may differ from device to device.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::Value;
use itertools::{Itertools, izip};

use super::{Known, Number, affine::is_view, deep, number::evaluate};
use crate::regions::is_elementwise;

impl<'c> Known<'c> {
    /// The one element of `value` on each of the module's `devices`.
    pub fn on_each_device(&mut self, value: Value<'c>, devices: usize) -> Option<Vec<Number>> {
        if let Some(known) = self.by_device.get(&value) {
            return known.clone();
        }
        let found = deep(|| self.find_on_each(value, devices));
        self.by_device.insert(value, found.clone());
        found
    }

    fn find_on_each(&mut self, value: Value<'c>, devices: usize) -> Option<Vec<Number>> {
        if value.ty().element_count() != 1 {
            return None;
        }
        if let Some(table) = self.table(value) {
            return Some(vec![table.at(&vec![0; value.ty().rank()]); devices]);
        }
        let op = value.defining_op()?;
        let mut operands = |skipped: usize| -> Option<Vec<_>> {
            op.operands().skip(skipped).map(|operand| self.on_each_device(operand, devices)).collect()
        };
        match AnyOp::cast(op)? {
            AnyOp::ReplicaId(_) => Some((0..devices as i128).map(Number::Int).collect()),
            AnyOp::DynamicSlice(slice) => {
                let (starts, table, shape) = (operands(1)?, self.table(slice.operand())?, slice.operand().ty().shape());
                let element = |device: usize| {
                    let position =
                        izip!(&starts, &shape).map(|(start, size)| Some(start[device].as_whole()?.clamp(0, size - 1)));
                    Some(table.at(&position.collect::<Option<Vec<_>>>()?))
                };
                (0..devices).map(element).collect()
            }
            _ if is_view(op) => operands(0)?.pop(),
            _ if is_elementwise(op) => {
                let operands = operands(0)?;
                (0..devices)
                    .map(|device| evaluate(op, &operands.iter().map(|all| Some(all[device])).collect_vec()))
                    .collect()
            }
            _ => None,
        }
    }
}
