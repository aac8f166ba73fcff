//! What a computation takes and gives.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::{
    messages::{Alias, Computation, Instruction, Module, Shape},
    syntax::{Type, quote},
};

impl Module {
    pub fn entry(&self) -> Result<&Computation> {
        // The id is stored after the computations, so in a cut file it reads as 0, and only the name tells.
        let is_entry = |found: &&Computation| {
            found.id == self.entry_id && (self.entry_name.is_empty() || found.name == self.entry_name)
        };
        self.computations.iter().find(is_entry).context("it has no entry computation")
    }
}

impl Computation {
    /// The id keeps it apart from every other, and from `main`.
    pub fn symbol(&self) -> String {
        format!("@{}", quote(format!("{}_{}", self.name, self.id)))
    }

    /// The `parameter` instructions, by number.
    pub fn parameters(&self) -> Result<Vec<&Instruction>> {
        let parameters = self.instructions.iter().filter(|instruction| instruction.opcode == "parameter");
        let parameters = parameters.sorted_by_key(|parameter| parameter.parameter_number).collect_vec();
        let numbers = parameters.iter().map(|parameter| parameter.parameter_number);
        ensure!(numbers.eq(0..parameters.len() as i64), "the parameters of `{}` do not count from 0", self.name);
        Ok(parameters)
    }

    pub fn argument_types(&self) -> Result<Vec<Type>> {
        self.parameters()?.iter().map(|parameter| parameter.shape.flatten()).flatten_ok().collect()
    }

    pub fn result_shape(&self) -> Result<&Shape> {
        let root = self.instructions.iter().find(|instruction| instruction.id == self.root_id);
        root.map(|root| &root.shape).with_context(|| format!("`{}` has no root", self.name))
    }

    /// For each flattened argument, the flattened result that may take its memory.
    pub fn aliased_results(&self, aliases: &[Alias]) -> Result<Vec<Option<usize>>> {
        let (parameters, result) = (self.parameters()?, self.result_shape()?);
        let mut aliased: Vec<_> = parameters
            .iter()
            .map(|parameter| Ok(vec![None; parameter.shape.locate(&[])?.len()]))
            .collect::<Result<_>>()?;
        for Alias { output_path, parameter, parameter_path } in aliases {
            let number = usize::try_from(*parameter).ok().filter(|&number| number < parameters.len());
            let number = number
                .with_context(|| format!("an output shares memory with parameter {parameter}, which is missing"))?;
            for (argument, result) in parameters[number].shape.locate(parameter_path)?.zip(result.locate(output_path)?)
            {
                aliased[number][argument] = Some(result);
            }
        }
        Ok(aliased.concat())
    }
}
