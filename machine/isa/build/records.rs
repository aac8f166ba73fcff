//! Reads the TableGen records into plain data. `Schema.td` says what each part means.

use anyhow::{Result, anyhow};
use tblgen::{Record, TableGenParser};

use crate::camel_case;

pub struct Enum {
    pub name: String,
    pub summary: String,
    pub cases: Vec<String>,
    pub symbols: Vec<String>,
}

pub struct Field {
    pub kind: String,
    pub name: String,
    pub summary: String,
    pub presence: String,
    pub role: String,
    pub spaces: Vec<String>,
    pub shape: String,
    pub enum_name: String,
    pub default_case: String,
    pub default_value: i64,
}

pub struct Instruction {
    /// The name of its struct and its variants.
    pub name: String,
    pub opcode: i64,
    pub mnemonic: String,
    pub summary: String,
    pub description: String,
    pub engines: Vec<String>,
    pub fields: Vec<Field>,
    pub effects: Vec<String>,
    pub unit: String,
    pub free_dims: i64,
    pub neuron_only: bool,
}

pub fn read(directory: &str) -> Result<(Vec<Enum>, Vec<Instruction>)> {
    let file = format!("{directory}/Instructions.td");
    let records = TableGenParser::new().add_include_directory(directory).add_source_file(&file).parse();
    let records = records.map_err(|error| anyhow!("{file}: {error}"))?;
    let describe = |error: tblgen::Error| anyhow!("{file}: {error}");
    let enums = records.all_derived_definitions("IsaEnum").map(read_enum).collect::<Result<_, _>>();
    let instructions = records.all_derived_definitions("IsaInstruction").map(read_instruction);
    let mut instructions = instructions.collect::<Result<Vec<_>, _>>().map_err(describe)?;
    instructions.sort_by_key(|instruction| instruction.opcode);
    Ok((enums.map_err(describe)?, instructions))
}

fn strings(record: Record, name: &str) -> Result<Vec<String>, tblgen::Error> {
    Ok(record.list_of_strings_value(name)?.into_iter().map(String::from).collect())
}

fn read_enum(record: Record) -> Result<Enum, tblgen::Error> {
    let cases = strings(record, "cases")?;
    let mut symbols = strings(record, "symbols")?;
    if symbols.is_empty() {
        symbols = cases.iter().map(|case| camel_case(case)).collect();
    }
    Ok(Enum { name: record.string_value("name")?, summary: record.string_value("summary")?, cases, symbols })
}

fn read_field(record: Record) -> Result<Field, tblgen::Error> {
    Ok(Field {
        kind: record.string_value("kind")?,
        name: record.string_value("name")?,
        summary: record.string_value("summary")?,
        presence: record.string_value("presence")?,
        role: record.string_value("role")?,
        spaces: strings(record, "spaces")?,
        shape: record.string_value("shape")?,
        enum_name: record.string_value("enumName")?,
        default_case: record.string_value("defaultCase")?,
        default_value: record.int_value("defaultValue")?,
    })
}

fn read_instruction(record: Record) -> Result<Instruction, tblgen::Error> {
    let mnemonic = record.string_value("mnemonic")?;
    let description = record.string_value("description")?;
    Ok(Instruction {
        name: camel_case(&mnemonic),
        opcode: record.int_value("opcode")?,
        mnemonic,
        summary: record.string_value("summary")?,
        description: description.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"),
        engines: strings(record, "engines")?,
        fields: record.list_of_defs_value("fields")?.into_iter().map(read_field).collect::<Result<_, _>>()?,
        effects: strings(record, "effects")?,
        unit: record.string_value("unit")?,
        free_dims: record.int_value("freeDims")?,
        neuron_only: record.bit_value("neuronOnly")?,
    })
}
