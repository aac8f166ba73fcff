//! What a computation takes and gives.

use anyhow::{Context, Result, ensure};
use floe_import::quote;
use itertools::Itertools;

use crate::{
    messages::{Alias, Computation, Donor, Instruction, Module, Shape},
    syntax::Type,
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

    /// For each flattened argument, what the model calls it. The members of a tuple have no names.
    pub fn argument_names(&self) -> Result<Vec<Option<String>>> {
        let names = |parameter: &Instruction| -> Result<_> {
            let name = (!parameter.shape.is_tuple()).then(|| parameter.argument_name().to_owned());
            Ok(vec![name; parameter.shape.locate(&[])?.len()])
        };
        self.parameters()?.into_iter().map(names).flatten_ok().collect()
    }

    pub fn result_shape(&self) -> Result<&Shape> {
        let root = self.instructions.iter().find(|instruction| instruction.id == self.root_id);
        root.map(|root| &root.shape).with_context(|| format!("`{}` has no root", self.name))
    }

    /// For each flattened argument, the attribute that donates it, or nothing.
    pub fn donations(&self, aliases: &[Alias], donors: &[Donor]) -> Result<Vec<String>> {
        let (parameters, result) = (self.parameters()?, self.result_shape()?);
        let mut attributes: Vec<_> = parameters
            .iter()
            .map(|parameter| Ok(vec![String::new(); parameter.shape.locate(&[])?.len()]))
            .collect::<Result<_>>()?;
        let locate = |parameter: i64, path: &[i64]| -> Result<_> {
            let number = usize::try_from(parameter).ok().filter(|&number| number < parameters.len());
            let number = number
                .with_context(|| format!("an output shares memory with parameter {parameter}, which is missing"))?;
            Ok((number, parameters[number].shape.locate(path)?))
        };
        for Donor { parameter, parameter_path } in donors {
            let (number, arguments) = locate(*parameter, parameter_path)?;
            attributes[number][arguments].fill("jax.buffer_donor = true".to_owned());
        }
        for Alias { output_path, parameter, parameter_path } in aliases {
            let (number, arguments) = locate(*parameter, parameter_path)?;
            for (argument, result) in arguments.zip(result.locate(output_path)?) {
                attributes[number][argument] = format!("tf.aliasing_output = {result} : i32");
            }
        }
        Ok(attributes.concat())
    }
}
