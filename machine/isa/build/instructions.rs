//! Generates a struct for each `IsaInstruction`, the enum of them all, and the code that walks their fields.

use crate::records::{Enum, Field, Instruction};
use crate::{camel_case, concat, enums};

pub fn generate(instructions: &[Instruction], enums: &[Enum]) -> String {
    concat(instructions, |instruction| structure(instruction, enums))
        + &opcodes(instructions, enums)
        + &sum_type(instructions, enums)
        + &effects(instructions)
        + &concat(["compute", "dma", "sequencer"], |unit| unit_pattern(instructions, unit))
}

/// How one kind of field looks in Rust. In the expressions, `x` is a reference to the field.
struct Kind {
    rust_type: String,
    /// Its `Value<&A>`.
    reflect: &'static str,
    /// Its `Option<Self>`, from `value: Value<A>`.
    rebuild: String,
    /// Its copy, with `f` applied to the operands.
    map: &'static str,
    /// An iterator over its operands, which is mutable when `x` is.
    operands: Option<&'static str>,
}

impl Field {
    fn rust(&self) -> Kind {
        let (rust_type, reflect, map, operands) = match self.kind.as_str() {
            "operand" => ("A", "Value::Operand(x)", "f(x)?", Some("[x]")),
            "operands" => {
                let map = "x.iter().map(&mut f).collect::<Result<_, E>>()?";
                ("Vec<A>", "Value::Operands(x.iter().collect())", map, Some("x"))
            }
            "column" => ("Column<A>", "x.value()", "x.try_map(&mut f)?", Some("x")),
            "enum" => (self.enum_name.as_str(), "Value::Case(*x as u8)", "*x", None),
            "flag" => ("bool", "Value::Flag(*x)", "*x", None),
            "integer" => ("i64", "Value::Integer(*x)", "*x", None),
            "integers" => ("Vec<i64>", "Value::Integers(x.clone())", "x.clone()", None),
            "immediate" => ("Immediate", "Value::Immediate(*x)", "*x", None),
            "register" => ("Register", "Value::Register(*x)", "*x", None),
            other => panic!("`{}` has the unknown kind `{other}`", self.name),
        };
        let rebuild = match self.kind.as_str() {
            "enum" => format!("value.into_case().and_then({rust_type}::from_case)"),
            kind => format!("value.into_{kind}()"),
        };
        Kind { rust_type: rust_type.into(), reflect, rebuild, map, operands }
    }

    fn is_optional(&self) -> bool {
        self.presence == "optional"
    }

    /// The value of a field that was left out, if it may be.
    fn fallback(&self, enums: &[Enum]) -> Option<String> {
        match (self.presence.as_str(), self.kind.as_str()) {
            ("required", _) => None,
            ("optional", _) => Some("None".into()),
            (_, "enum") => Some(enums::path(enums, &self.enum_name, &self.default_case)),
            (_, "flag") => Some("false".into()),
            _ => Some(self.default_value.to_string()),
        }
    }

    /// Wraps a present value as the field stores it.
    fn present(&self, value: &str) -> String {
        if self.is_optional() { format!("Some({value})") } else { value.into() }
    }

    /// Evaluates `present` with `x` bound to this field of `i`, or else `absent`.
    fn with(&self, borrow: &str, present: &str, absent: &str) -> String {
        let binding = self.present("x");
        let otherwise = if self.is_optional() { format!("None => {absent},") } else { String::new() };
        format!("match {borrow}i.{} {{ {binding} => {present}, {otherwise} }}", self.name)
    }

    fn info(&self, enums: &[Enum]) -> String {
        let Field { name, summary, .. } = self;
        let kind = match self.kind.as_str() {
            "enum" => format!("Enum({}::INFO)", self.enum_name),
            kind => camel_case(kind),
        };
        let presence = match self.fallback(enums) {
            Some(default) if !self.is_optional() => format!("Defaulted({default} as i64)"),
            _ => camel_case(&self.presence),
        };
        let spaces = concat(&self.spaces, |space| enums::path(enums, "Space", space) + ",");
        let (role, shape) = (camel_case(&self.role), camel_case(&self.shape));
        format!(
            "FieldInfo {{ name: {name:?}, summary: {summary:?}, kind: FieldKind::{kind}, presence: Presence::{presence},
                role: Role::{role}, spaces: &[{spaces}], shape: Shape::{shape} }},\n"
        )
    }
}

impl Instruction {
    fn generics(&self) -> &'static str {
        if self.fields.iter().any(|field| field.rust().operands.is_some()) { "<A>" } else { "" }
    }

    fn chooses_engine(&self) -> bool {
        self.engines.len() > 1
    }
}

fn structure(instruction: &Instruction, enums: &[Enum]) -> String {
    let Instruction { name, summary, description, fields, .. } = instruction;
    let generics = instruction.generics();
    let members = concat(fields, |field| {
        let stored = field.rust().rust_type;
        let stored = if field.is_optional() { format!("Option<{stored}>") } else { stored };
        format!("/// {}.\npub {}: {stored},\n", field.summary, field.name)
    });
    let (required, others): (Vec<_>, Vec<_>) = fields.iter().partition(|field| field.fallback(enums).is_none());
    let parameters = concat(required, |field| format!("{}: {}, ", field.name, field.rust().rust_type));
    let values =
        concat(fields, |field| format!("{}: {}, ", field.name, field.fallback(enums).unwrap_or(field.name.clone())));
    let setters = concat(others, |field| {
        let (name, rust_type, value) = (&field.name, field.rust().rust_type, field.present("value"));
        format!("#[must_use] pub fn {name}(mut self, value: {rust_type}) -> Self {{ self.{name} = {value}; self }}\n")
    });
    format!(
        "/// {summary}.\n///\n#[doc = {description:?}]
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct {name}{generics} {{ {members} }}

        impl{generics} {name}{generics} {{
            pub fn new({parameters}) -> Self {{ Self {{ {values} }} }}
            {setters}
        }}

        impl<A> From<{name}{generics}> for Instruction<A> {{
            fn from(instruction: {name}{generics}) -> Self {{ Self::{name}(instruction) }}
        }}\n"
    )
}

fn opcodes(instructions: &[Instruction], enums: &[Enum]) -> String {
    let variants = concat(instructions, |i| format!("{} = {}, ", i.name, i.opcode));
    let all = concat(instructions, |i| format!("Self::{}, ", i.name));
    let numbers = concat(instructions, |i| format!("{} => Some(Self::{}), ", i.opcode, i.name));
    let mnemonics = concat(instructions, |i| format!("{:?} => Some(Self::{}), ", i.mnemonic, i.name));
    let infos = concat(instructions, |instruction| {
        let Instruction { name, mnemonic, summary, free_dims, neuron_only, .. } = instruction;
        let engines = concat(&instruction.engines, |engine| enums::path(enums, "Engine", engine) + ",");
        let fields = concat(&instruction.fields, |field| field.info(enums));
        let effects = concat(&instruction.effects, |effect| format!("Effect::{},", camel_case(effect)));
        let unit = camel_case(&instruction.unit);
        format!(
            "Self::{name} => const {{ &InstructionInfo {{ mnemonic: {mnemonic:?}, summary: {summary:?},
                engines: &[{engines}], fields: &[{fields}], unit: Unit::{unit}, free_dims: {free_dims},
                effects: &[{effects}], neuron_only: {neuron_only} }} }},\n"
        )
    });
    format!(
        "/// Which instruction, without its fields. Executables store these numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode {{ {variants} }}

        impl Opcode {{
            pub const ALL: &[Self] = &[{all}];
            pub fn from_number(number: u64) -> Option<Self> {{ match number {{ {numbers} _ => None }} }}
            pub fn from_mnemonic(mnemonic: &str) -> Option<Self> {{ match mnemonic {{ {mnemonics} _ => None }} }}
            pub fn info(self) -> &'static InstructionInfo {{ match self {{ {infos} }} }}
        }}\n"
    )
}

fn sum_type(instructions: &[Instruction], enums: &[Enum]) -> String {
    let arms = |body: &dyn Fn(&Instruction) -> String| {
        concat(instructions, |instruction| format!("Self::{}(i) => {},\n", instruction.name, body(instruction)))
    };
    let variants = concat(instructions, |i| format!("{0}({0}{1}), ", i.name, i.generics()));
    let opcode = arms(&|i| format!("Opcode::{}", i.name));
    let engine =
        arms(&|i| if i.chooses_engine() { "i.engine".into() } else { enums::path(enums, "Engine", &i.engines[0]) });
    let engine_mut = arms(&|i| if i.chooses_engine() { "Some(&mut i.engine)" } else { "None" }.into());
    let (map, reflect) = (arms(&map_fields), arms(&reflect_fields));
    let (visit, visit_mut) = (arms(&|i| visit_operands(i, "&")), arms(&|i| visit_operands(i, "&mut ")));
    let rebuild = concat(instructions, |instruction| rebuild_fields(instruction, enums));
    format!(
        "/// Any instruction, over operands of type `A`.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Instruction<A> {{ {variants} }}

        impl<A> Instruction<A> {{
            pub fn opcode(&self) -> Opcode {{ match self {{ {opcode} }} }}

            /// The engine whose stream holds it. For a DMA, that is the one that issues it.
            pub fn engine(&self) -> Engine {{ match self {{ {engine} }} }}

            /// The field `engine`, if more than one engine can run it.
            pub fn engine_mut(&mut self) -> Option<&mut Engine> {{ match self {{ {engine_mut} }} }}

            /// The same instruction over other operands. `f` sees them in the order of their fields.
            pub fn try_map<'a, B, E>(&'a self, mut f: impl FnMut(&'a A) -> Result<B, E>) -> Result<Instruction<B>, E> {{
                Ok(match self {{ {map} }})
            }}

            /// Shows `f` every field, in order, absent ones too.
            pub fn for_each_field<'a>(&'a self, mut f: impl FnMut(&'static FieldInfo, Value<&'a A>)) {{
                let fields = self.info().fields;
                match self {{ {reflect} }}
            }}

            /// Shows `f` every operand, in order, with the field that holds it.
            pub fn for_each_operand<'a>(&'a self, mut f: impl FnMut(&'static FieldInfo, &'a A)) {{
                let fields = self.info().fields;
                match self {{ {visit} }}
            }}

            pub fn for_each_operand_mut<'a>(&'a mut self, mut f: impl FnMut(&'static FieldInfo, &'a mut A)) {{
                let fields = self.info().fields;
                match self {{ {visit_mut} }}
            }}

            /// Builds an instruction by asking `f` for each field, in order. An absent one takes its default.
            pub fn from_fields(
                opcode: Opcode,
                mut f: impl FnMut(&'static FieldInfo) -> anyhow::Result<Value<A>>,
            ) -> anyhow::Result<Self> {{
                let fields = opcode.info().fields;
                Ok(match opcode {{ {rebuild} }})
            }}
        }}\n"
    )
}

/// Methods that give the fields through which an instruction's effects work.
fn effects(instructions: &[Instruction]) -> String {
    let arms = |effect: &str, field: &str| {
        concat(instructions, |instruction| {
            let has_effect = instruction.effects.iter().any(|own| own == effect);
            let value = if has_effect { format!("Some(i.{field})") } else { "None".into() };
            format!("Self::{}(i) => {value},\n", instruction.name)
        })
    };
    let reduce_cmd = arms("accumulators", "reduce_cmd");
    let function = arms("reads_table", "op");
    format!(
        "impl<A> Instruction<A> {{
            /// How it starts its engine's reduce accumulators, if it can use them.
            pub(crate) fn reduce_cmd(&self) -> Option<ReduceCmd> {{ match self {{ {reduce_cmd} }} }}

            /// The function that Scalar's table must hold when it runs.
            pub fn tabulated_function(&self) -> Option<ActivationFunction> {{ match self {{ {function} }} }}
        }}\n"
    )
}

/// A pattern, such as `any_dma!()`, for every instruction of `unit`. A `match` on one unit's instructions puts the
/// other units' patterns in place of a wildcard, and so does not build until it has an arm for a new instruction.
fn unit_pattern(instructions: &[Instruction], unit: &str) -> String {
    let members = instructions.iter().filter(|instruction| instruction.unit == unit);
    let pattern = concat(members, |instruction| format!("| crate::Instruction::{}(_)", instruction.name));
    format!("macro_rules! any_{unit} {{ () => {{ {pattern} }} }}\npub(crate) use any_{unit};\n")
}

fn map_fields(Instruction { name, fields, .. }: &Instruction) -> String {
    let values = concat(fields, |field| {
        format!("{}: {},\n", field.name, field.with("&", &field.present(field.rust().map), "None"))
    });
    format!("Instruction::{name}({name} {{ {values} }})")
}

fn reflect_fields(instruction: &Instruction) -> String {
    let calls = concat(instruction.fields.iter().enumerate(), |(index, field)| {
        format!("f(&fields[{index}], {});\n", field.with("&", field.rust().reflect, "Value::Absent"))
    });
    format!("{{ {calls} }}")
}

fn visit_operands(instruction: &Instruction, borrow: &str) -> String {
    let loops = concat(instruction.fields.iter().enumerate(), |(index, field)| {
        let Some(operands) = field.rust().operands else { return String::new() };
        field.with(borrow, &format!("for operand in {operands} {{ f(&fields[{index}], operand) }}"), "{}")
    });
    format!("{{ {loops} }}")
}

fn rebuild_fields(Instruction { name, fields, .. }: &Instruction, enums: &[Enum]) -> String {
    let values = concat(fields.iter().enumerate(), |(index, field)| {
        let absent = field.fallback(enums).map(|value| format!("Value::Absent => {value},")).unwrap_or_default();
        let present =
            field.present(&format!("{}.ok_or_else(|| fields[{index}].misfit(opcode))?", field.rust().rebuild));
        format!("{}: match f(&fields[{index}])? {{ {absent} value => {present} }},\n", field.name)
    });
    format!("Opcode::{name} => Self::{name}({name} {{ {values} }}),\n")
}
