//! What a `penguin.collective` does, in the terms of the instruction set.

use floe_isa::{AluOp, CollectiveKind, Groups};
use floe_mlir::{Attribute, Builder, Dense, Result, Type, Value, bail, ensure};

use crate::CollectiveOp;

/// All that a collective is, apart from its tensors. Two with the same can be one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exchange {
    pub kind: CollectiveKind,
    /// Group after group.
    pub devices: Vec<i64>,
    pub group_size: usize,
}

impl Exchange {
    pub fn groups(&self) -> Groups<'_> {
        Groups { devices: &self.devices, size: self.group_size }
    }

    /// The groups, as the rows of a matrix.
    pub fn attribute<'c>(&self, b: Builder<'c>) -> Attribute<'c> {
        let shape = [self.devices.len() / self.group_size, self.group_size].map(|extent| extent as i64);
        let bytes: Vec<u8> = self.devices.iter().flat_map(|device| device.to_le_bytes()).collect();
        Dense::new(Type::tensor(&shape, Type::integer(b.context(), 64)), &bytes).attribute()
    }

    /// `inputs` are matrices, whose rows must divide among a group if it scatters them.
    pub fn build<'c>(&self, b: Builder<'c>, inputs: &[Value<'c>]) -> CollectiveOp<'c> {
        let text = |text| Attribute::string(b.context(), text);
        let results = inputs.iter().map(|input| self.result_type(input.ty()).expect("the rows divide"));
        let op = b.op(CollectiveOp::NAME).operands(inputs.iter().copied()).results(results);
        let op = op.attribute("kind", text(self.kind.mnemonic())).attribute("groups", self.attribute(b));
        let op = op.attributes(self.kind.combiner().map(|combiner| ("combiner", text(combiner.name()))));
        CollectiveOp::cast(op.build()).expect("a collective was just built")
    }

    fn result_type<'c>(&self, input: Type<'c>) -> Option<Type<'c>> {
        let [rows, columns] = input.shape()[..] else { return None };
        let columns = self.kind.result_elements(columns as u64, self.group_size)?;
        Some(Type::tensor(&[rows, columns.try_into().ok()?], input.element()))
    }
}

impl CollectiveOp<'_> {
    /// Each row is an operand of the instruction, so their number is bounded.
    pub const MOST_ROWS: i64 = 256;

    pub fn exchange(self) -> Exchange {
        self.read().expect("the verifier has read it")
    }

    fn read(self) -> Result<Exchange> {
        let combiner = self.combiner().map(AluOp::from_name);
        let kind = CollectiveKind::named(self.kind(), combiner.flatten()).filter(|_| combiner != Some(None));
        let Some(kind) = kind else {
            bail!(
                self,
                "must be an all_gather, an all_to_all or a collective_permute, or an all_reduce or a reduce_scatter \
                 with the `combiner` add, maximum or minimum"
            )
        };
        let Some(groups) = self.groups().as_dense().filter(|groups| groups.ty().rank() == 2) else {
            bail!(self, "needs its groups as the rows of a matrix")
        };
        let devices = groups.ints().expect("ODS requires integers");
        Ok(Exchange { kind, devices, group_size: groups.ty().shape()[1] as usize })
    }

    pub(crate) fn verify(self) -> Result<()> {
        let exchange = self.read()?;
        exchange.groups().check(exchange.kind).map_err(|fault| self.error(format_args!("has bad groups: {fault}")))?;
        let count = self.operand_count();
        ensure!(count > 0 && count == self.result_count(), self, "needs a result for each input, and an input");
        for (input, result) in self.operands().map(Value::ty).zip(self.results().into_iter().map(Value::ty)) {
            let Some(wanted) = exchange.result_type(input).filter(|_| input.element_count() > 0) else {
                bail!(self, "needs matrices with elements, whose rows divide among a group, but has {input}")
            };
            ensure!(result == wanted, self, "gives {result} for {input}, but must give {wanted}");
            let combines = exchange.kind.combiner().is_some();
            ensure!(!combines || input.element().is_float(), self, "combines floats only, but has {input}");
        }
        let rows = self.operands().map(|input| input.ty().shape()[0]).fold(0, i64::saturating_add);
        let most = if exchange.kind == CollectiveKind::Permute { 1 } else { Self::MOST_ROWS };
        ensure!(rows <= most, self, "exchanges {rows} rows, but the limit is {most}");
        Ok(())
    }
}
