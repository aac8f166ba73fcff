//! The safe layer over MLIR that the rest of Floe is written on.
//!
//! [`Op`], [`Block`], [`Region`], [`Value`], [`Type`], [`Attribute`] and [`Location`] are `Copy` views that compare
//! and hash by identity. Their one lifetime is that of the running pass, or of a borrow of a [`Module`]. Editing needs
//! no `&mut`, because nothing is freed while a view can exist: [`Op::erase`] only unlinks until the pass ends.
//! Misuse, such as an index out of range, is a panic, which a pass reports as a located internal error.
//!
//! # A pass
//!
//! ```
//! use floe_mlir::{Builder, Module, Op, Options, OwnedContext, Pass, PassOption, Registry, Result, ensure};
//!
//! const LIMIT: PassOption<usize> = PassOption::new("limit", "8", "The most negations that a function may hold");
//!
//! pub static PASS: Pass = Pass::on_function("expand-negations", "Subtract from zero", run).options(&[LIMIT.spec]);
//!
//! fn run(function: Op<'_>, options: &Options) -> Result<()> {
//!     let negations: Vec<Op> = function.walk().filter(|op| op.name() == "arith.negf").collect();
//!     ensure!(negations.len() <= options.get(&LIMIT)?, function, "has {} negations", negations.len());
//!     for negation in negations {
//!         let (b, x) = (Builder::before(negation), negation.operand(0));
//!         let zero = b.float(x.ty(), -0.0);
//!         negation.replace_with([b.op("arith.subf").operands([zero, x]).result(x.ty()).value()]);
//!     }
//!     Ok(())
//! }
//!
//! /// Each lowering crate exports such a list, and `driver/compile/src/registry.rs` names them all.
//! pub static PASSES: &[&Pass] = &[&PASS];
//!
//! let context = OwnedContext::new(&Registry { dialects: &[], passes: &[PASSES] });
//! let text = "func.func @f(%x: f32) -> f32 { %y = arith.negf %x : f32  return %y : f32 }";
//! let mut module = Module::parse(&context, text, "f.mlir")?;
//! module.run("builtin.module(func.func(expand-negations{limit=1}))")?;
//! assert!(module.op().to_string().contains("arith.subf"));
//! # Result::<()>::Ok(())
//! ```
//!
//! # A dialect crate
//!
//! It has `floe-ods` as a build dependency. `driver/compile/src/registry.rs` lists every dialect, and the plugin those
//! with ops.
//!
//! ```text
//! // build.rs
//! fn main() -> floe_ods::Result<()> {
//!     floe_ods::Library::new("toy").dialect("toy", "ods/Toy.td").source("cpp/Toy.cpp").build()
//! }
//!
//! // ods/Toy.td
//! include "Floe/Hooks.td"
//! def Toy_Dialect : Dialect { let name = "toy"; let cppNamespace = "::floe::toy"; }
//! def Toy_RepeatOp : Op<Toy_Dialect, "repeat", [VerifiedInRust]> { let arguments = (ins I64Attr:$times); }
//!
//! // cpp/Toy.cpp. CMake generates Toy{Dialect,Ops,Attrs,Types,Enums}.{h,cpp}.inc.
//! #include "Floe/Dialect.h"
//! #include "ToyDialect.h.inc"
//! #define GET_OP_CLASSES
//! #include "ToyOps.h.inc"
//! #include "ToyDialect.cpp.inc"
//! #define GET_OP_CLASSES
//! #include "ToyOps.cpp.inc"
//! void floe::toy::ToyDialect::initialize() {
//!   addOperations<
//! #define GET_OP_LIST
//! #include "ToyOps.cpp.inc"
//!       >();
//!   addInterfaces<AlwaysInline>();
//! }
//! FLOE_DEFINE_DIALECT(toy, floe::toy::ToyDialect)
//!
//! // src/lib.rs. The generated file holds `DECLARED`, a view for each op, and the enum `AnyOp`.
//! pub mod ops { include!(concat!(env!("OUT_DIR"), "/toy.rs")); }
//! pub static DIALECT: Dialect = ops::DECLARED.verifier(verify);
//!
//! fn verify(op: Op<'_>) -> Result<()> {
//!     if let Some(repeat) = ops::RepeatOp::cast(op) {
//!         ensure!(repeat.times() > 0, repeat, "repeats {} times", repeat.times());
//!     }
//!     Ok(())
//! }
//! ```

#![allow(unsafe_code)]

mod affine;
mod attribute;
mod block;
mod builder;
mod bytecode;
mod context;
mod declared;
mod dense;
mod diagnostic;
mod dialect;
mod edit;
mod function;
mod glue;
mod guard;
mod interrupt;
mod isolate;
mod location;
mod module;
mod op;
mod opt;
mod pass;
mod registry;
mod remarks;
mod types;
mod value;
pub mod view;

pub use affine::{AffineMap, Linear};
pub use attribute::Attribute;
pub use block::{Block, Region};
pub use builder::{Builder, Mapping, OpBuilder};
pub use bytecode::bytecode_to_text;
pub use context::{Context, OwnedContext};
pub use declared::{Declaration, Declared, Site};
pub use dense::Dense;
pub use diagnostic::{At, Diagnostic, Error, Note, Result};
pub use dialect::Dialect;
pub use function::FuncOp;
pub use glue::{str_from_raw, string_ref};
pub use guard::catch_panic;
pub use interrupt::Interrupt;
pub use isolate::Allowance;
pub use location::{LocId, Location, Locations, Place, Position};
pub use mlir_sys as sys;
pub use module::{Module, SideModule, Verification};
pub use op::Op;
pub use opt::{OptOutput, OptTool};
pub use pass::{OptionSpec, Options, Pass, PassOption};
pub use registry::{Registry, register_pipeline};
pub use types::{FloatKind, Signedness, Type, TypeKind};
pub use value::{Use, Value};
