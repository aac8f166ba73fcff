//! The types of PJRT's C interface, at version 0.114, and the one way in from C.
//!
//! A call takes a struct that starts with its own size, and that later versions only lengthen. Each call here declares the
//! fields up to the last that it uses, as the types below.
//!
//! What makes them safe to use is that Rust never makes one with an address of its own choosing: a [`Handle`], an [`Owned`],
//! a [`List`] or a [`Room`] is read only as a field that the host has filled, and the interface promises that what it points
//! to is live during the call.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::{ptr, slice};

use crate::error::{Code, Error, Result};

pub type Entry = unsafe extern "C" fn(*mut Header) -> *mut Error;

/// How nearly every struct starts.
#[repr(C)]
pub struct Header {
    size: usize,
    extensions: Address,
}

impl Header {
    pub const fn of<T>() -> Self {
        Self::with_extensions::<T>(Address::NULL)
    }

    pub const fn with_extensions<T>(first: Address) -> Self {
        Self { size: size_of::<T>(), extensions: first }
    }
}

/// Declares calls, each by its place in the interface's table and the fields of its struct, and lists them as `CALLS`.
macro_rules! calls {
    ($($(#[$doc:meta])* $slot:literal => fn $name:ident($($field:ident: $ty:ty),* $(,)?) $body:block)*) => {
        pub const CALLS: &[(usize, $crate::abi::Entry)] = &[$(($slot, $name)),*];
        $(
            $(#[$doc])*
            #[allow(unsafe_code)]
            unsafe extern "C" fn $name(given: *mut $crate::abi::Header) -> *mut $crate::error::Error {
                #[repr(C)]
                struct Fields {
                    _header: $crate::abi::Header,
                    $($field: $ty),*
                }
                let ends = [0, $(std::mem::offset_of!(Fields, $field) + size_of::<$ty>()),*];
                let body = |Fields { $($field,)* .. }: &mut Fields| {
                    $body;
                    Ok(())
                };
                // SAFETY: the host calls this place in the table with the struct that starts with these fields.
                unsafe { $crate::abi::enter(stringify!($name), given, ends[ends.len() - 1], body) }
            }
        )*
    };
}
pub(crate) use calls;

/// Runs a call. Its error or its panic becomes what C is given.
///
/// # Safety
/// `given` must point to a struct that states its size. If that is at least `needed`, it must start with a `T`.
pub unsafe fn enter<T>(
    name: &str,
    given: *mut Header,
    needed: usize,
    body: impl FnOnce(&mut T) -> Result,
) -> *mut Error {
    // SAFETY: every struct has a header.
    let outcome = if unsafe { (*given).size } < needed {
        Err(Error::new(Code::Unimplemented, format!("the host's PJRT is too old for Floe's `{name}`")))
    } else {
        // SAFETY: it is long enough, and the host leaves it alone during the call.
        let call = AssertUnwindSafe(|| Ok(body(unsafe { &mut *given.cast() })));
        floe_mlir::catch_panic(name, call).unwrap_or_else(|panic| Err(Error::of_compiler(&panic, None)))
    };
    outcome.err().map_or(ptr::null_mut(), |error| Box::into_raw(error.into()))
}

/// A field for the plugin to fill.
#[repr(transparent)]
pub struct Out<T>(MaybeUninit<T>);

impl<T> Out<T> {
    pub fn set(&mut self, value: T) {
        self.0.write(value);
    }
}

/// Points to an object that something else keeps alive, or is null.
#[repr(transparent)]
pub struct Handle<T>(*const T);

impl<T> Handle<T> {
    pub fn get(&self) -> Option<&T> {
        // SAFETY: see the module.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get().expect("the host gives a handle where the interface demands one")
    }
}

/// A box that the host hands back for good, or null.
#[repr(transparent)]
pub struct Owned<T>(*mut T);

impl<T> Owned<T> {
    pub fn destroy(&mut self) {
        let pointer = std::mem::replace(&mut self.0, ptr::null_mut());
        if !pointer.is_null() {
            // SAFETY: the plugin gave it out as a box, and the host destroys each once.
            drop(unsafe { Box::from_raw(pointer) });
        }
    }
}

/// The address of the first element of an array, whose length is known from elsewhere.
#[repr(transparent)]
pub struct Array<T>(*mut T);

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// The interface must promise that it has `length` elements.
    pub unsafe fn first(&self, length: usize) -> &[T] {
        // SAFETY: the caller's promise. An empty array may be null.
        if length == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, length) } }
    }

    /// # Safety
    /// The interface must promise that it has room for all `values`.
    pub unsafe fn fill(&self, values: impl IntoIterator<Item = T>) {
        // SAFETY: the caller's promise.
        values.into_iter().enumerate().for_each(|(place, value)| unsafe { self.0.add(place).write(value) });
    }

    /// # Safety
    /// The interface must promise that the `length` elements from `offset` on are there.
    pub unsafe fn part(&self, offset: isize, length: usize) -> &[T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.0.offset(offset), length) }
    }
}

/// Two fields: an array of the host's, and its length.
#[repr(C)]
pub struct List<T>(Array<T>, usize);

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: see the module.
        unsafe { self.0.first(self.1) }
    }
}

/// Two fields: where the host wants bytes, and how many fit. With no address it only asks how many there are.
#[repr(C)]
pub struct Room(*mut u8, usize);

impl Room {
    pub fn fill(&mut self, bytes: &[u8]) -> Result {
        if self.0.is_null() {
            self.1 = bytes.len();
            return Ok(());
        }
        if self.1 < bytes.len() {
            return Err(Error::new(Code::InvalidArgument, format!("{} bytes do not fit in {}", bytes.len(), self.1)));
        }
        // SAFETY: see the module. The host's memory is not the plugin's.
        unsafe { self.0.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

/// Two fields: an array of the plugin's, and its length. It must live as long as the object that the host asked about.
#[repr(C)]
pub struct Lent<T>(*const T, usize);

impl<T> From<&[T]> for Lent<T> {
    fn from(items: &[T]) -> Self {
        Self(items.as_ptr(), items.len())
    }
}

pub type Text = Lent<u8>;

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

/// The address of an object of the plugin's, which only the host follows.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Address(usize);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn of<T>(object: *const T) -> Self {
        Self(object.expose_provenance())
    }
}

/// It has always happened, and never failed. The byte gives each an address of its own.
#[derive(Default)]
pub struct Event(#[expect(dead_code)] u8);

#[repr(C)]
pub struct Program {
    _header: Header,
    pub code: List<u8>,
    pub format: List<u8>,
}

/// A [`Program`] for the plugin to fill.
#[repr(C)]
pub struct ProgramRoom {
    _header: Header,
    pub code: Room,
    pub format: Out<Text>,
}

/// Points to a struct of the host's that the plugin fills.
#[repr(transparent)]
pub struct Form<T>(*mut T);

impl<T> Form<T> {
    pub fn get(&mut self) -> &mut T {
        // SAFETY: see the module.
        unsafe { self.0.as_mut() }.expect("the host gives a struct where the interface demands one")
    }
}

/// The order of a tensor's elements in memory.
#[repr(C)]
pub struct Layout {
    _headers: [Header; 2],
    /// The dimensions from minor to major, or else the strides.
    pub numbers: List<i64>,
    _tile_sizes: [usize; 2],
    pub tiles: usize,
    pub is_strides: c_int,
}

#[repr(C)]
pub struct ExecuteOptions {
    _header: Header,
    _transfers: [usize; 4],
    _launch: c_int,
    /// The arguments to keep, even if the program would take them.
    pub kept: List<i64>,
}

/// A named list of integers.
#[repr(C)]
pub struct NamedValue {
    header: Header,
    name: Text,
    kind: c_int,
    values: Lent<i64>,
}

// SAFETY: it points only to constants.
unsafe impl Sync for NamedValue {}

impl NamedValue {
    pub const fn integers(name: &'static str, values: &'static [i64]) -> Self {
        const INTEGERS: c_int = 2;
        let (name, values) = (Lent(name.as_ptr(), name.len()), Lent(values.as_ptr(), values.len()));
        Self { header: Header::of::<Self>(), name, kind: INTEGERS, values }
    }
}

/// A function of the host's that hears of an event, and its argument.
#[repr(C)]
pub struct Listener(unsafe extern "C" fn(*mut Error, *mut c_void), *mut c_void);

impl Listener {
    pub fn tell_of_success(&self) {
        // SAFETY: see the module. A null error means success.
        unsafe { (self.0)(ptr::null_mut(), self.1) }
    }
}

/// The host calls it on what it has been lent, when it is done with that.
pub type Release = extern "C" fn(Address);

pub extern "C" fn release_nothing(_: Address) {}

/// An error starts with the address of this.
#[repr(C)]
pub struct ErrorTable {
    size: usize,
    instance_size: usize,
    extensions: usize,
    destroy: extern "C" fn(Owned<Error>),
    message: extern "C" fn(Handle<Error>, &mut Out<*const u8>, &mut Out<usize>),
    code: extern "C" fn(Handle<Error>) -> Code,
    for_each_payload: extern "C" fn(Handle<Error>, usize, usize),
}

pub static ERROR_TABLE: ErrorTable = {
    extern "C" fn destroy(mut error: Owned<Error>) {
        error.destroy();
    }
    extern "C" fn message(error: Handle<Error>, start: &mut Out<*const u8>, length: &mut Out<usize>) {
        start.set(error.message.as_ptr());
        length.set(error.message.len());
    }
    extern "C" fn code(error: Handle<Error>) -> Code {
        error.code
    }
    extern "C" fn for_each_payload(_: Handle<Error>, _: usize, _: usize) {}
    let (size, instance_size) = (size_of::<ErrorTable>(), size_of::<usize>());
    ErrorTable { size, instance_size, extensions: 0, destroy, message, code, for_each_payload }
};

/// A memory starts with this, in which the host keeps objects of its own.
#[repr(C)]
pub struct Notes {
    table: &'static NotesTable,
    notes: std::sync::Mutex<Vec<Note>>,
}

struct Note {
    key: usize,
    object: usize,
    destroy: Option<unsafe extern "C" fn(usize)>,
}

impl Drop for Note {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy {
            // SAFETY: the host gave the function for this object, which is dropped once.
            unsafe { destroy(self.object) }
        }
    }
}

#[repr(C)]
struct NotesTable {
    header: Header,
    instance_size: usize,
    get: extern "C" fn(Handle<Notes>, usize) -> usize,
    set: extern "C" fn(Handle<Notes>, usize, usize, Option<unsafe extern "C" fn(usize)>),
}

impl Default for Notes {
    fn default() -> Self {
        extern "C" fn get(memory: Handle<Notes>, key: usize) -> usize {
            memory.lock().iter().find(|note| note.key == key).map_or(0, |note| note.object)
        }
        extern "C" fn set(
            memory: Handle<Notes>,
            key: usize,
            object: usize,
            destroy: Option<unsafe extern "C" fn(usize)>,
        ) {
            let mut notes = memory.lock();
            notes.retain(|note| note.key != key);
            notes.push(Note { key, object, destroy });
        }
        static TABLE: NotesTable =
            NotesTable { header: Header::of::<NotesTable>(), instance_size: size_of::<usize>(), get, set };
        Self { table: &TABLE, notes: Vec::new().into() }
    }
}

impl Notes {
    fn lock(&self) -> std::sync::MutexGuard<'_, Vec<Note>> {
        self.notes.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
