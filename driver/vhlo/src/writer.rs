//! Walks the ops of a file, and writes each in generic form as it goes.

use std::{fmt::Write, rc::Rc};

use anyhow::{Context, Result, bail, ensure};
use floe_import::{Origin, list, quote};

use crate::{
    Refusal,
    attributes::{Attribute, Named, Value},
    container::{Container, since},
    cursor::Cursor,
    ops::Schema,
    stablehlo::Inherent,
    tables::Tables,
    types::{Kind, Type},
};

/// More than any model may nest. That limit is checked later, with the op's name.
const MOST_REGION_DEPTH: usize = 200;

/// The bits that say which parts an op has.
mod has {
    pub const ATTRIBUTES: u8 = 0x01;
    pub const RESULTS: u8 = 0x02;
    pub const OPERANDS: u8 = 0x04;
    pub const SUCCESSORS: u8 = 0x08;
    pub const REGIONS: u8 = 0x10;
    pub const USE_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

#[derive(Clone)]
struct Operand {
    number: usize,
    ty: Rc<Type>,
}

/// The values that an op can name. Each region reserves a run of ids after those of the regions around it.
#[derive(Default)]
struct Scope {
    /// The first id of each open region, and the values that it has defined so far.
    regions: Vec<(usize, Vec<Operand>)>,
    next_run: usize,
}

/// What a block needs to know of the op that holds it.
#[derive(Clone, Copy, Default)]
struct Parent {
    is_function: bool,
    /// The constant that takes the place of the first argument.
    platform_index: Option<usize>,
    depth: usize,
}

struct Writer<'f> {
    tables: Tables<'f>,
    schemas: Vec<Option<Rc<Schema>>>,
    platform_index: Option<usize>,
    scope: Scope,
    value_count: usize,
    text: String,
    /// Of the op that is being read.
    location: Option<Rc<Attribute<'f>>>,
}

/// With a `platform_index`, the first argument of `@main` becomes that constant. A failure sets `origin`.
pub fn write(container: &Container, platform_index: Option<usize>, origin: &mut Origin) -> Result<String> {
    let (tables, schemas) = (Tables::new(container), vec![None; container.op_names.len()]);
    let (scope, value_count, text, location) = Default::default();
    let mut writer = Writer { tables, schemas, platform_index, scope, value_count, text, location };
    let mut ops = container.ops;
    if let Err(error) = writer.block(&mut ops, 0, Parent::default()).and_then(|()| ops.finish()) {
        *origin = writer.location.map(|location| location.to_origin()).unwrap_or_default();
        return Err(error);
    }
    Ok(writer.tables.aliases + &writer.text)
}

impl<'f> Writer<'f> {
    fn op(&mut self, from: &mut Cursor<'f>, parent: Parent) -> Result<()> {
        let (kind, parts, location) = (from.index()?, from.byte()?, self.tables.location(from)?);
        self.location = Some(location.clone());
        let schema = self.schema(from, kind)?;
        let (mut inherent, discardable) = self.attributes(from, parts, &schema)?;
        let types = if parts & has::RESULTS != 0 { self.tables.types(from)? } else { Vec::new() };
        let operands = if parts & has::OPERANDS != 0 { from.list(|from| self.operand(from))? } else { Vec::new() };
        if parts & has::SUCCESSORS != 0 {
            bail!(Refusal::Unknown(format!("the branch `{}`", schema.name.escape_debug())));
        }
        if parts & has::USE_ORDERS != 0 {
            skip_use_orders(from, types.len())?;
        }
        // Shardy's ops keep builtin types, so casts surround them. As text, both sides have the same type.
        if schema.name == "builtin.unrealized_conversion_cast" && parts & has::REGIONS == 0 {
            let is_identity = types.iter().map(|ty| &ty.text).eq(operands.iter().map(|operand| &operand.ty.text));
            ensure!(is_identity, from.error("a cast changes a type"));
            return self.define(from, operands);
        }

        let results = self.new_values(&types);
        self.define(from, results.clone())?;
        if !results.is_empty() {
            write!(self.text, "{} = ", names(&results))?;
        }
        let name = if schema.name == "stablehlo.return" && parent.is_function { "func.return" } else { &schema.name };
        write!(self.text, "{}({})", quote(name), names(&operands))?;
        if parts & has::REGIONS != 0 {
            let is_function = name == "func.func";
            let is_main = is_function && inherent.0.get("sym_name").is_some_and(|name| name.text == "\"main\"");
            let platform_index = self.platform_index.filter(|_| is_main);
            if platform_index.is_some() {
                drop_first_argument(&mut inherent)?;
            }
            self.regions(from, Parent { is_function, platform_index, depth: parent.depth + 1 })?;
            self.location = Some(location.clone());
        }
        let mut attributes = inherent.convert(name)?;
        attributes.extend(discardable.iter().map(|(name, value)| format!("{} = {value}", quote(name))));
        let (attributes, inputs) = (list(attributes), list(operands.iter().map(|operand| &operand.ty)));
        self.tables.spend(attributes.len() + name.len())?;
        Ok(writeln!(self.text, " {{{attributes}}} : ({inputs}) -> ({}) loc({location})", list(types))?)
    }

    fn schema(&mut self, from: &Cursor, kind: usize) -> Result<Rc<Schema>> {
        let [dialect, op] = *from.entry(&self.tables.container.op_names, kind)?;
        if let Some(known) = &self.schemas[kind] {
            return Ok(known.clone());
        }
        let [dialect, op] = [dialect, op].map(String::from_utf8_lossy);
        let unknown = || Refusal::Unknown(format!("the op `{}.{}`", dialect.escape_debug(), op.escape_debug()));
        Ok(self.schemas[kind].insert(Schema::of(&dialect, &op).ok_or_else(unknown)?.into()).clone())
    }

    /// Before properties, an op's own attributes were in one dictionary with any others.
    fn attributes(&mut self, from: &mut Cursor<'f>, parts: u8, op: &Schema) -> Result<(Inherent<'f>, Vec<Named<'f>>)> {
        let (mut inherent, mut discardable) = (Inherent::default(), Vec::new());
        if parts & has::ATTRIBUTES != 0 {
            let dictionary = self.tables.attribute(from)?;
            let Value::Dictionary(entries) = &dictionary.value else { bail!(from.error("an op has no dictionary")) };
            for (name, value) in entries.iter().cloned() {
                match op.attributes.iter().flatten().find(|own| own.as_bytes() == name) {
                    Some(own) => drop(inherent.0.insert(own, value)),
                    None => discardable.push((name, value)),
                }
            }
        }
        if parts & has::PROPERTIES != 0 {
            let mut properties = *from.pick(&self.tables.container.properties)?;
            let unknown = || Refusal::Unknown(format!("the op `{}`", op.name.escape_debug()));
            for name in op.attributes.as_ref().ok_or_else(unknown)? {
                let value = match op.name.as_str() {
                    "builtin.module" => self.tables.optional_attribute(&mut properties)?,
                    _ => Some(self.tables.attribute(&mut properties)?),
                };
                inherent.0.extend(value.map(|value| (*name, value)));
            }
            properties.finish()?;
        }
        Ok((inherent, discardable))
    }

    fn regions(&mut self, from: &mut Cursor<'f>, parent: Parent) -> Result<()> {
        if parent.depth > MOST_REGION_DEPTH {
            bail!(Refusal::PastLimit(format!(
                "regions nest more than {MOST_REGION_DEPTH} deep, which is past the limit"
            )));
        }
        let (count, is_isolated) = from.flagged()?;
        let outer = is_isolated.then(|| std::mem::take(&mut self.scope));
        let has_section = is_isolated && self.tables.container.version >= since::REGION_SECTIONS;
        let mut section = Cursor::default();
        self.text += " (";
        for position in 0..count {
            // Older writers gave each region a section, and newer ones give all of them one.
            if has_section && section.rest.is_empty() {
                section = from.section()?.1;
            }
            self.text += if position == 0 { "{\n" } else { ", {\n" };
            self.region(if has_section { &mut section } else { from }, parent)?;
            self.text += "}";
        }
        self.text += ")";
        if let Some(outer) = outer {
            self.scope = outer;
        }
        section.finish()
    }

    fn region(&mut self, from: &mut Cursor<'f>, parent: Parent) -> Result<()> {
        let block_count = from.count()?;
        if block_count == 0 {
            return Ok(());
        }
        let first_id = self.scope.next_run;
        self.scope.next_run += from.count()?;
        self.scope.regions.push((first_id, Vec::new()));
        (0..block_count).try_for_each(|position| self.block(from, position, parent))?;
        self.scope.regions.pop();
        self.scope.next_run = first_id;
        Ok(())
    }

    fn block(&mut self, from: &mut Cursor<'f>, position: usize, parent: Parent) -> Result<()> {
        let (op_count, has_arguments) = from.flagged()?;
        let (types, locations): (Vec<_>, Vec<_>) =
            if has_arguments { from.list(|from| self.argument(from))?.into_iter().unzip() } else { Default::default() };
        if has_arguments && self.tables.container.version >= since::USE_ORDERS && from.byte()? != 0 {
            skip_use_orders(from, types.len())?;
        }
        let arguments = self.new_values(&types);
        let declare =
            |(Operand { number, ty }, location): (&Operand, &String)| format!("%{number}: {ty} loc({location})");
        let fixed = parent.platform_index.zip(arguments.first());
        if parent.depth > 0 {
            let declarations = list(arguments.iter().zip(&locations).skip(fixed.iter().count()).map(declare));
            writeln!(self.text, "^b{position}({declarations}):")?;
        }
        if let Some((index, Operand { number, ty })) = fixed {
            let mark = r#"{jax.global_constant = "_platform_index"}"#;
            writeln!(self.text, "%{number} = stablehlo.constant {mark} dense<{index}> : {ty} loc(unknown)")?;
        }
        self.define(from, arguments)?;
        (0..op_count).try_for_each(|_| self.op(from, parent))
    }

    /// Its type, and the text of its location.
    fn argument(&mut self, from: &mut Cursor<'f>) -> Result<(Rc<Type>, String)> {
        let is_flagged = self.tables.container.version >= since::OPTIONAL_LOCATIONS;
        let (ty, has_location) = if is_flagged { from.flagged()? } else { (from.index()?, true) };
        let ty = self.tables.type_at(from, ty)?;
        Ok((ty, if has_location { self.tables.location(from)?.text.clone() } else { "unknown".to_owned() }))
    }

    fn operand(&mut self, from: &mut Cursor<'f>) -> Result<Operand> {
        let id = from.index()?;
        let region = self.scope.regions.iter().rfind(|(first_id, _)| *first_id <= id);
        let operand = region.and_then(|(first_id, values)| values.get(id - first_id)).cloned();
        let operand = operand.ok_or_else(|| from.error("an op uses a value that is not yet defined"))?;
        self.tables.spend(operand.ty.text.len())?;
        Ok(operand)
    }

    fn new_values(&mut self, types: &[Rc<Type>]) -> Vec<Operand> {
        let first = self.value_count;
        self.value_count += types.len();
        (first..).zip(types).map(|(number, ty)| Operand { number, ty: ty.clone() }).collect()
    }

    fn define(&mut self, from: &Cursor, values: Vec<Operand>) -> Result<()> {
        match self.scope.regions.last_mut() {
            Some((first_id, defined)) if *first_id + defined.len() + values.len() <= self.scope.next_run => {
                defined.extend(values)
            }
            _ => ensure!(values.is_empty(), from.error("a region has more values than it says")),
        }
        Ok(())
    }
}

fn names(values: &[Operand]) -> String {
    list(values.iter().map(|value| format!("%{}", value.number)))
}

/// The order in which MLIR keeps the uses of some of `value_count` values means nothing to a program.
fn skip_use_orders(from: &mut Cursor, value_count: usize) -> Result<()> {
    for _ in 0..if value_count > 1 { from.count()? } else { 1 } {
        if value_count > 1 {
            let _value = from.index()?;
        }
        let (length, _is_pairs) = from.flagged()?;
        (0..length).try_for_each(|_| from.number().map(drop))?;
    }
    Ok(())
}

fn drop_first_argument(function: &mut Inherent) -> Result<()> {
    if let Some(signature) = function.0.get_mut("function_type")
        && let Value::Type(ty) = &signature.value
        && let Kind::Function { inputs, results } = &ty.kind
    {
        let inputs = inputs.get(1..).context("`@main` does not take the index of a platform")?;
        *signature = Attribute::of_type(Type::function(inputs.to_vec(), results.clone()).into()).into();
    }
    if let Some(attributes) = function.0.get_mut("arg_attrs")
        && let Value::Array(each) = &attributes.value
    {
        *attributes = Attribute::array(each.iter().skip(1).cloned().collect()).into();
    }
    Ok(())
}
