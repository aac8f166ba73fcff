//! Writes the Rust source of a dialect's typed views.

use crate::records::{Arity, AttributeRecord, Group, OpRecord};

pub fn generate(dialect: &str, ops: &[OpRecord]) -> String {
    let views: String = ops.iter().map(view).collect();
    let any_op = if ops.is_empty() { String::new() } else { any_op(dialect, ops) };
    format!("{}{views}{any_op}", handle(dialect))
}

fn handle(dialect: &str) -> String {
    format!(
        r#"
/// The `{dialect}` dialect as ODS declares it, before a verifier or folder is attached.
#[allow(unsafe_code)]
pub const DECLARED: ::floe_mlir::Dialect = {{
    unsafe extern "C" {{
        safe fn mlirGetDialectHandle__{dialect}__() -> ::floe_mlir::sys::MlirDialectHandle;
    }}
    // SAFETY: `FLOE_DEFINE_DIALECT` defines this function, and it returns the dialect's handle.
    unsafe {{ ::floe_mlir::Dialect::new("{dialect}", mlirGetDialectHandle__{dialect}__) }}
}};
"#
    )
}

fn view(op: &OpRecord) -> String {
    let OpRecord { class, name, summary, .. } = op;
    let operand_span = if op.has_operand_segments { Span::Segments } else { Span::Even };
    let accessors = [
        group_accessors(&op.operands, "operand", "Value", operand_span),
        group_accessors(&op.results, "result", "Value", Span::Even),
        group_accessors(&op.regions, "region", "Region", Span::Even),
        op.attributes.iter().map(attribute_accessor).collect(),
    ]
    .concat();
    format!(
        "
::floe_mlir::op_view!(#[doc = {doc:?}] {class} = {name:?});

#[allow(dead_code, clippy::wrong_self_convention, clippy::should_implement_trait)]
impl<'c> {class}<'c> {{
{accessors}}}
",
        doc = format!("`{name}`: {summary}"),
    )
}

/// How the groups of variable length share an op's operands, results or regions.
#[derive(Clone, Copy)]
enum Span {
    Even,
    Segments,
}

fn group_accessors(groups: &[Group], kind: &str, view: &str, span: Span) -> String {
    let variable: Vec<bool> = groups.iter().map(|group| group.arity != Arity::One).collect();
    let accessor = |(index, group): (usize, &Group)| {
        let range = match span {
            Span::Even => format!("::floe_mlir::view::even_group(self.0.{kind}_count(), &{variable:?}, {index})"),
            Span::Segments => format!("::floe_mlir::view::operand_segment(self.0, {index})"),
        };
        let view = format!("::floe_mlir::{view}<'c>");
        let (returned, body) = match group.arity {
            Arity::One if !variable[..index].contains(&true) => (view, format!("self.0.{kind}({index})")),
            Arity::One => (view, format!("self.0.{kind}({range}.start)")),
            Arity::Optional => (format!("Option<{view}>"), format!("{range}.next().map(|i| self.0.{kind}(i))")),
            Arity::Variadic => (format!("Vec<{view}>"), format!("{range}.map(|i| self.0.{kind}(i)).collect()")),
        };
        method(&group.name, &returned, &body)
    };
    groups.iter().enumerate().filter(|(_, group)| !group.name.is_empty()).map(accessor).collect()
}

fn attribute_accessor(AttributeRecord { name, storage, optional }: &AttributeRecord) -> String {
    let lookup = format!("self.0.attribute({name:?})");
    let (returned, reader) = match storage.as_str() {
        "UnitAttr" => return method(name, "bool", &format!("{lookup}.is_some()")),
        "BoolAttr" => ("bool", Some("as_bool")),
        "IntegerAttr" => ("i64", Some("as_int")),
        "FloatAttr" => ("f64", Some("as_float")),
        "StringAttr" => ("&'c str", Some("as_str")),
        "FlatSymbolRefAttr" => ("&'c str", Some("as_symbol")),
        "DenseI64ArrayAttr" | "DenseI32ArrayAttr" => ("Vec<i64>", Some("as_ints")),
        "DenseBoolArrayAttr" => ("Vec<bool>", Some("as_bools")),
        "TypeAttr" => ("::floe_mlir::Type<'c>", Some("as_type")),
        "AffineMapAttr" => ("::floe_mlir::AffineMap<'c>", Some("as_affine_map")),
        _ => ("::floe_mlir::Attribute<'c>", None),
    };
    let read = reader.map_or(lookup.clone(), |reader| format!("{lookup}.and_then(::floe_mlir::Attribute::{reader})"));
    if *optional {
        method(name, &format!("Option<{returned}>"), &read)
    } else {
        method(name, returned, &format!("{read}.expect(\"ODS requires `{name}`\")"))
    }
}

fn method(ods_name: &str, returned: &str, body: &str) -> String {
    let mut name = String::new();
    for letter in ods_name.chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    // The raw form lets an ODS name be a Rust keyword.
    format!("    pub fn r#{name}(self) -> {returned} {{ {body} }}\n")
}

fn any_op(dialect: &str, ops: &[OpRecord]) -> String {
    let names: Vec<&str> = ops.iter().map(|op| op.name.as_str()).collect();
    let (mut variants, mut arms) = (String::new(), String::new());
    for OpRecord { class, name, .. } in ops {
        let variant = class.strip_suffix("Op").unwrap_or(class);
        variants += &format!("    {variant}({class}<'c>),\n");
        arms += &format!("            {name:?} => Some(Self::{variant}({class}(op))),\n");
    }
    format!(
        "
/// Any op of the `{dialect}` dialect, to match on.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code)]
pub enum AnyOp<'c> {{
{variants}}}

#[allow(dead_code)]
impl<'c> AnyOp<'c> {{
    pub const NAMES: &'static [&'static str] = &{names:?};

    pub fn cast(op: ::floe_mlir::Op<'c>) -> Option<Self> {{
        match op.name() {{
{arms}            _ => None,
        }}
    }}
}}
"
    )
}
