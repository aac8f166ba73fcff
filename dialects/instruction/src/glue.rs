//! The C interface of `cpp/Fields.cpp`, made safe.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{ptr, slice};

use floe_mlir::sys::{MlirAttribute, MlirContext, MlirLocation, MlirOperation, MlirStringRef, MlirType, MlirValue};
use floe_mlir::{Attribute, Builder, Context, Op, Type, Value, string_ref};

/// The wait and the update of a `neuron` op, which that dialect lays out.
pub type SyncWords = [i64; 7];

/// No instruction has more.
pub const MAX_FIELDS: usize = 16;

unsafe extern "C" {
    fn floeInstructionName(context: MlirContext, name: MlirStringRef) -> *const c_void;
    fn floeInstructionCreate(
        name: *const c_void,
        location: MlirLocation,
        fields: *const Field,
        operands: *const MlirValue,
        operand_count: usize,
        result: MlirType,
        sync: &SyncWords,
    ) -> MlirOperation;
    fn floeInstructionRead(op: MlirOperation, fields: *mut Field, capacity: usize, sync: &mut SyncWords) -> usize;
}

/// What one field of an op holds.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Field<'a> {
    attribute: MlirAttribute,
    words: *const i64,
    word_count: usize,
    borrowed: PhantomData<&'a [i64]>,
}

impl<'a> Field<'a> {
    pub fn new(attribute: Option<Attribute<'a>>, words: &'a [i64]) -> Self {
        let attribute = attribute.map_or(MlirAttribute { ptr: ptr::null() }, Attribute::raw);
        Self { attribute, words: words.as_ptr(), word_count: words.len(), borrowed: PhantomData }
    }

    pub fn attribute(self) -> Option<Attribute<'a>> {
        // SAFETY: the attribute is null, or belongs to a context that outlives `'a`.
        unsafe { Attribute::try_from_raw(self.attribute) }
    }

    pub fn words(self) -> &'a [i64] {
        // SAFETY: the words are borrowed for `'a`, or are those of an op, which never change once it is made.
        if self.word_count == 0 { &[] } else { unsafe { slice::from_raw_parts(self.words, self.word_count) } }
    }
}

/// Fills in the fields of `op`, and returns how many it has: none unless it is an instruction.
pub fn read<'c>(op: Op<'c>, fields: &mut [Field<'c>; MAX_FIELDS], sync: &mut SyncWords) -> usize {
    // SAFETY: the op is live, and C++ writes no more fields than there is room for.
    unsafe { floeInstructionRead(op.raw(), fields.as_mut_ptr(), fields.len(), sync) }
}

pub fn type_to_word(ty: Type<'_>) -> i64 {
    ty.raw().ptr as i64
}

/// Takes the first word of an access that [`read`] gave.
pub fn type_from_word(word: &i64) -> Type<'_> {
    // SAFETY: that word is a type of the op's context, and is borrowed from the op.
    unsafe { Type::from_raw(MlirType { ptr: *word as *const c_void }) }
}

/// A registered op that has fields.
#[derive(Clone, Copy)]
pub struct OpName<'c>(*const c_void, PhantomData<Context<'c>>);

impl<'c> OpName<'c> {
    pub fn new(context: Context<'c>, name: &str) -> Self {
        // SAFETY: the context is live, and the name is only borrowed.
        let found = unsafe { floeInstructionName(context.raw(), string_ref(name)) };
        assert!(!found.is_null(), "no loaded dialect has an instruction `{name}`");
        Self(found, PhantomData)
    }

    /// Takes one of `fields` for each that the op has, of the kind that it stores.
    pub fn build(self, builder: Builder<'c>, fields: &[Field], parts: Parts<'_, 'c>) -> Op<'c> {
        let Parts { operands, result, sync } = parts;
        let result = result.map_or(MlirType { ptr: ptr::null() }, Type::raw);
        let (location, values) = (builder.location().raw(), operands.as_ptr().cast());
        // SAFETY: all handles are live, `Writer` gives the fields of the op's own record, and a new op is in no block.
        unsafe {
            let op = floeInstructionCreate(self.0, location, fields.as_ptr(), values, operands.len(), result, &sync);
            builder.insert_raw(op)
        }
    }
}

/// What an op has besides its fields.
#[derive(Clone, Copy, Default)]
pub struct Parts<'a, 'c> {
    pub operands: &'a [Value<'c>],
    pub result: Option<Type<'c>>,
    pub sync: SyncWords,
}
