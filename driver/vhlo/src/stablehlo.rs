//! The attributes that StableHLO gives an op, from those of VHLO, where nothing is optional and no record has fields.
//!
//! An older version of an op only lacks attributes whose default keeps its meaning, so all versions go the same way.

use std::{collections::BTreeMap, rc::Rc};

use anyhow::{Context, Result, bail};
use floe_import::{ConvLayouts, INTEGER_ARRAYS, array, list, quote, record};

use crate::{
    Refusal,
    attributes::{Attribute, Value},
    types::Kind,
};

/// The attributes that an op has by its definition, and that are not yet written.
#[derive(Default)]
pub struct Inherent<'f>(pub BTreeMap<&'static str, Rc<Attribute<'f>>>);

impl<'f> Inherent<'f> {
    /// Each as `name = value`.
    pub fn convert(mut self, op: &str) -> Result<Vec<String>> {
        let mut converted = self.records(op)?;
        for (name, attribute) in self.0 {
            converted.extend(single(name, &attribute)?.map(|text| (name, text)));
        }
        Ok(converted.into_iter().map(|(name, text)| format!("{name} = {text}")).collect())
    }

    /// Takes the attributes that StableHLO holds as the fields of one.
    fn records(&mut self, op: &str) -> Result<Vec<(&'static str, String)>> {
        let mut records = Vec::new();
        match op.strip_prefix("stablehlo.").unwrap_or_default() {
            "convolution" => records.push(("dimension_numbers", self.layouts()?)),
            "dynamic_conv" => {
                // The first version had this beside the operand that gives it.
                self.0.remove("padding");
                records.push(("dimension_numbers", self.layouts()?));
            }
            "dot_general" => {
                let fields = "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions \
                              rhs_contracting_dimensions";
                records.push(("dot_dimension_numbers", self.dimensions("dot", fields)?));
                records.extend(self.algorithm().map(|algorithm| ("algorithm", algorithm)));
            }
            "gather" | "dynamic_gather" => {
                let fields = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map";
                records.push(("dimension_numbers", self.dimensions("gather", fields)?));
            }
            "scatter" => {
                let fields = "update_window_dims inserted_window_dims input_batching_dims \
                              scatter_indices_batching_dims scatter_dims_to_operand_dims";
                records.push(("scatter_dimension_numbers", self.dimensions("scatter", fields)?));
            }
            // It has layouts for both its operands and its results, or for neither, though one list may be empty.
            "custom_call" => {
                let names = ["operand_layouts", "result_layouts"];
                let given = names.into_iter().filter_map(|name| Some((name, self.0.remove(name)?.text.clone())));
                records.extend(given);
                if records.iter().all(|(_, layouts)| layouts == "[]") {
                    records.clear();
                }
            }
            _ => {}
        }
        let (handle, kind) = (self.integer("channel_id")?, self.integer("channel_type")?);
        // A collective has no type of channel, and no channel if its id is 0.
        if let Some(handle) = handle.filter(|&handle| handle != 0 || kind.is_some()) {
            let kind = kind.unwrap_or(0);
            records.push(("channel_handle", format!("#stablehlo.channel_handle<handle = {handle}, type = {kind}>")));
        }
        Ok(records)
    }

    fn integer(&mut self, name: &str) -> Result<Option<i64>> {
        self.0.remove(name).map(|attribute| attribute.as_integer()).transpose()
    }

    fn integers(&mut self, name: &str) -> Result<Vec<i64>> {
        self.0.remove(name).map_or(Ok(Vec::new()), |attribute| attribute.as_integers())
    }

    fn dimensions(&mut self, kind: &str, fields: &str) -> Result<String> {
        let lists = fields.split(' ').map(|name| Ok((name, self.integers(name)?))).collect::<Result<Vec<_>>>()?;
        Ok(record(kind, &lists, self.integer("index_vector_dim")?))
    }

    fn layouts(&mut self) -> Result<String> {
        let mut layout = |tensor: &str, roles: [&str; 2]| -> Result<_> {
            let mut position =
                |role| self.integer(&format!("{tensor}_{role}_dimension"))?.context("a convolution lacks a dimension");
            Ok(([position(roles[0])?, position(roles[1])?], self.integers(&format!("{tensor}_spatial_dimensions"))?))
        };
        let input = layout("input", ["batch", "feature"])?;
        let kernel = layout("kernel", ["input_feature", "output_feature"])?;
        let output = layout("output", ["batch", "feature"])?;
        ConvLayouts { input: (input.0, &input.1), kernel: (kernel.0, &kernel.1), output: (output.0, &output.1) }
            .to_attribute()
    }

    /// Without an algorithm, each of its fields is the type `none`.
    fn algorithm(&mut self) -> Option<String> {
        let names = "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count rhs_component_count \
                     num_primitive_operations allow_imprecise_accumulation";
        let field = |name| {
            let attribute = self.0.remove(name)?;
            match &attribute.value {
                Value::Type(ty) if matches!(ty.kind, Kind::None) => None,
                Value::Integer(count) => Some(format!("{name} = {count}")),
                _ => Some(format!("{name} = {attribute}")),
            }
        };
        let fields = list(names.split(' ').filter_map(field));
        (!fields.is_empty()).then(|| format!("#stablehlo.dot_algorithm<{fields}>"))
    }
}

/// `None` if the attribute only says that it is absent.
fn single(name: &str, attribute: &Attribute) -> Result<Option<String>> {
    let symbol = |name: &Attribute| name.as_string().map(|name| format!("@{}", quote(name)));
    Ok(Some(match (name, &attribute.value) {
        (_, Value::Array(items)) if items.is_empty() => return Ok(None),
        (_, Value::Dictionary(entries)) if entries.is_empty() => return Ok(None),
        (_, Value::Type(ty)) if matches!(ty.kind, Kind::None) => return Ok(None),
        ("block_scaling_config" | "sparsity_config", _) => {
            bail!(Refusal::Unknown("a `dot_general` with block scales or sparse operands".to_owned()))
        }
        ("sym_visibility" | "backend_config" | "infeed_config" | "outfeed_config", Value::String([]))
        | ("compare_type", Value::Case("NOTYPE"))
        | ("result_accuracy", Value::Case("DEFAULT"))
        | ("use_global_device_ids" | "has_dynamic_root", Value::Bool(false)) => return Ok(None),
        ("use_global_device_ids" | "has_dynamic_root", Value::Bool(true)) => "unit".to_owned(),
        // Upstream gives the default another width than the rest.
        ("version", Value::Integer(version)) => format!("{version} : i32"),
        ("callee" | "decomposition", _) => symbol(attribute)?,
        ("called_computations", Value::Array(names)) => {
            format!("[{}]", list(names.iter().map(|name| symbol(name)).collect::<Result<Vec<_>>>()?))
        }
        ("window_reversal", _) => array("i1", attribute.as_integers()?.into_iter().map(|flag| flag != 0)),
        _ if INTEGER_ARRAYS.contains(&name) => array("i64", attribute.as_integers()?),
        (_, Value::Location(..)) => bail!("`{name}` is a location"),
        _ => attribute.text.clone(),
    }))
}
