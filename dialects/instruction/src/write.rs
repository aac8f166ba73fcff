//! From an instruction to an op.

use floe_isa::{DType, FieldInfo, FieldKind, Immediate, Instruction, Opcode, Value};
use floe_mlir::{Attribute, Builder, Context, Op, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::glue::{Field, MAX_FIELDS, OpName};
use crate::{Parts, StoredAccess, type_of};

/// Builds the instruction ops of one dialect. It remembers names, types and attributes, because asking the context
/// for them would take longer than making the op.
pub struct Writer<'c> {
    context: Context<'c>,
    dialect: &'static str,
    names: FxHashMap<Opcode, OpName<'c>>,
    types: [Type<'c>; DType::ALL.len()],
    attributes: FxHashMap<Constant, Attribute<'c>>,
    /// The accesses of the op being built.
    words: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Constant {
    Unit,
    Case(&'static str),
    Number(Immediate),
}

impl<'c> Writer<'c> {
    pub fn new(context: Context<'c>, dialect: &'static str) -> Self {
        let types = DType::ALL.map(|dtype| type_of(context, dtype.into()));
        Self { context, dialect, names: <_>::default(), types, attributes: <_>::default(), words: Vec::new() }
    }

    /// Builds `instruction`. A field that holds its default is left out.
    pub fn instruction<'a, A>(
        &mut self,
        builder: Builder<'c>,
        instruction: &'a Instruction<A>,
        parts: Parts<'_, 'c>,
        store: impl Fn(&'a A) -> StoredAccess<'a>,
    ) -> Op<'c> {
        self.words.clear();
        let mut stored = SmallVec::<[_; MAX_FIELDS]>::new();
        instruction.for_each_field(|info, value| {
            let start = self.words.len();
            match &value {
                Value::Operand(operand) => self.encode(&store(operand)),
                Value::Operands(operands) => operands.iter().for_each(|operand| self.encode(&store(operand))),
                _ => {}
            }
            stored.push((self.attribute(info, value), start..self.words.len()));
        });
        let look_up = || OpName::new(self.context, &format!("{}.{}", self.dialect, instruction.mnemonic()));
        let name = *self.names.entry(instruction.opcode()).or_insert_with(look_up);
        let fields: SmallVec<[_; MAX_FIELDS]> =
            stored.into_iter().map(|(attribute, words)| Field::new(attribute, &self.words[words])).collect();
        name.build(builder, &fields, parts)
    }

    /// Builds the op called `name`, whose only field is the operand `access`.
    pub fn with_one_operand(
        &mut self,
        builder: Builder<'c>,
        name: &str,
        access: &StoredAccess,
        parts: Parts<'_, 'c>,
    ) -> Op<'c> {
        self.words.clear();
        self.encode(access);
        let mut fields = [Field::new(None, &[]); MAX_FIELDS];
        fields[0] = Field::new(None, &self.words);
        OpName::new(self.context, name).build(builder, &fields, parts)
    }

    fn encode(&mut self, access: &StoredAccess) {
        access.encode(self.types[access.pattern.dtype as usize], &mut self.words);
    }

    fn attribute<A>(&mut self, info: &FieldInfo, value: Value<A>) -> Option<Attribute<'c>> {
        if info.is_default(&value) {
            return None;
        }
        let context = self.context;
        let constant = match (value, info.kind) {
            (Value::Case(case), FieldKind::Enum(cases)) => Constant::Case(cases.cases[usize::from(case)]),
            (Value::Flag(_), _) => Constant::Unit,
            (Value::Integer(integer), _) => Constant::Number(integer.into()),
            (Value::Register(register), _) => Constant::Number(i64::from(register.0).into()),
            (Value::Immediate(immediate), _) => Constant::Number(immediate),
            (Value::Integers(integers), _) => return Some(Attribute::i64_array(context, &integers)),
            _ => return None,
        };
        Some(*self.attributes.entry(constant).or_insert_with(|| match constant {
            Constant::Unit => Attribute::unit(context),
            Constant::Case(name) => Attribute::string(context, name),
            Constant::Number(Immediate::Integer(integer)) => Attribute::i64(context, integer),
            Constant::Number(Immediate::Float(float)) => {
                Attribute::from_bits(self.types[DType::F32 as usize], float.to_bits().into())
            }
        }))
    }
}
