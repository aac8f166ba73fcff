//! Reads from ODS records what the views need to know about each op.

use anyhow::{Result, anyhow};
use tblgen::{Record, RecordKeeper};

pub struct OpRecord {
    /// The C++ class, such as `NestOp`.
    pub class: String,
    /// The name in the IR, such as `penguin.nest`.
    pub name: String,
    pub summary: String,
    pub operands: Vec<Group>,
    pub results: Vec<Group>,
    pub regions: Vec<Group>,
    pub attributes: Vec<AttributeRecord>,
    /// Whether `operandSegmentSizes` says where each group of operands ends.
    pub has_operand_segments: bool,
}

/// One named entry in an op's list of operands, results or regions.
pub struct Group {
    /// Empty when ODS gives none.
    pub name: String,
    pub arity: Arity,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arity {
    One,
    Optional,
    Variadic,
}

pub struct AttributeRecord {
    pub name: String,
    /// The C++ class that stores it, without its namespace.
    pub storage: String,
    pub optional: bool,
}

pub fn read_ops(keeper: &RecordKeeper, dialect: &str) -> Result<Vec<OpRecord>> {
    let owner = |op: &Record| op.def_value("opDialect").and_then(|owner| owner.string_value("name"));
    keeper
        .all_derived_definitions_if_defined("Op")
        .filter(|op| owner(op).is_ok_and(|name| name == dialect))
        .map(|op| read_op(op, dialect).map_err(|error| anyhow!("{error}")))
        .collect()
}

fn read_op(op: Record, dialect: &str) -> Result<OpRecord, tblgen::Error> {
    let record_name = op.name()?;
    let arguments = entries(op, "arguments")?;
    let attributes = arguments.iter().filter(|(_, constraint)| constraint.subclass_of("Attr"));
    Ok(OpRecord {
        class: record_name.split_once('_').map_or(record_name, |(_, class)| class).to_owned(),
        name: format!("{dialect}.{}", op.string_value("opName")?),
        summary: op.string_value("summary").unwrap_or_default(),
        operands: groups(arguments.iter().filter(|(_, constraint)| constraint.subclass_of("TypeConstraint"))),
        results: groups(&entries(op, "results")?),
        regions: groups(&entries(op, "regions")?),
        attributes: attributes.map(|(name, constraint)| read_attribute(name, *constraint)).collect(),
        has_operand_segments: has_trait(&op.list_of_defs_value("traits")?, "AttrSizedOperandSegments"),
    })
}

/// The names and constraints in the dag `field`, with `Arg<...>` and `Res<...>` unwrapped.
fn entries<'a>(op: Record<'a>, field: &str) -> Result<Vec<(&'a str, Record<'a>)>, tblgen::Error> {
    let dag = op.dag_value(field)?;
    (0..dag.num_args())
        .map(|index| {
            let entry: Record = dag.get(index).expect("the index is in range").try_into()?;
            let constraint = if entry.subclass_of("OpVariable") { entry.def_value("constraint")? } else { entry };
            Ok((dag.name(index).unwrap_or_default(), constraint))
        })
        .collect()
}

fn groups<'a>(entries: impl IntoIterator<Item = &'a (&'a str, Record<'a>)>) -> Vec<Group> {
    let arity = |constraint: &Record| {
        if constraint.subclass_of("Optional") {
            Arity::Optional
        } else if constraint.subclass_of("Variadic") || constraint.subclass_of("VariadicRegion") {
            Arity::Variadic
        } else {
            Arity::One
        }
    };
    entries.into_iter().map(|(name, constraint)| Group { name: (*name).to_owned(), arity: arity(constraint) }).collect()
}

fn read_attribute(name: &str, constraint: Record) -> AttributeRecord {
    let storage = constraint.string_value("storageType").unwrap_or_default();
    let has_default = constraint.string_value("defaultValue").is_ok_and(|default| !default.is_empty());
    AttributeRecord {
        name: name.to_owned(),
        storage: storage.trim().rsplit("::").next().unwrap_or_default().to_owned(),
        optional: has_default || constraint.bit_value("isOptional").unwrap_or(false),
    }
}

fn has_trait(traits: &[Record], name: &str) -> bool {
    traits.iter().any(|record| {
        record.name().is_ok_and(|found| found == name)
            || record.subclass_of("TraitList")
                && record.list_of_defs_value("traits").is_ok_and(|nested| has_trait(&nested, name))
    })
}
