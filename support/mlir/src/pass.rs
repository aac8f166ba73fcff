//! Passes written in Rust, which MLIR runs by name.

use std::{cell::Cell, ffi::c_void, fmt::Display, marker::PhantomData, ptr, str::FromStr};

use mlir_sys::*;

use crate::{
    Error, Op, Result,
    edit::free_erased_after,
    glue::{FloeOption, FloePass, floeRegisterPass, floeRunNested, str_from_raw, string_ref},
    guard::report_failure,
};

/// A plain function, because MLIR may run it on several threads at once.
type Run = fn(Op<'_>, &Options) -> Result<()>;

pub struct Pass {
    name: &'static str,
    pub summary: &'static str,
    /// The name of the op that it runs on.
    pub anchor: &'static str,
    pub options: &'static [OptionSpec],
    run: Run,
}

impl Pass {
    /// A pass that is given the whole `builtin.module`.
    pub const fn on_module(name: &'static str, summary: &'static str, run: Run) -> Self {
        Self { name, summary, anchor: "builtin.module", options: &[], run }
    }

    /// A pass that is given each `func.func`, in parallel. It must edit nothing outside that function, and may read
    /// only the module's attributes there.
    pub const fn on_function(name: &'static str, summary: &'static str, run: Run) -> Self {
        Self { anchor: "func.func", ..Self::on_module(name, summary, run) }
    }

    pub const fn options(self, options: &'static [OptionSpec]) -> Self {
        Self { options, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// # Safety
    /// `dialects` must never be destroyed, and no other thread may be using MLIR's table of passes.
    pub(crate) unsafe fn register(&'static self, dialects: MlirDialectRegistry) {
        let describe = |option: &OptionSpec| FloeOption {
            name: string_ref(option.name),
            initial: string_ref(option.default),
            help: string_ref(option.help),
        };
        let description = FloePass {
            name: string_ref(self.name),
            summary: string_ref(self.summary),
            anchor: string_ref(self.anchor),
            options: self.options.iter().map(describe).collect::<Vec<_>>().leak().as_ptr(),
            option_count: self.options.len(),
            dialects,
            pass: ptr::from_ref(self).cast(),
            run,
        };
        // SAFETY: C++ copies the description, and all that it points to is static or leaked.
        unsafe { floeRegisterPass(&description) }
    }
}

unsafe extern "C" fn run(
    pass: *const c_void,
    op: MlirOperation,
    values: *const MlirStringRef,
    running: *mut c_void,
) -> bool {
    // SAFETY: C++ passes back the pointer from `register`, a live op, and one value for each option.
    let (pass, op, values) = unsafe {
        let pass = &*pass.cast::<Pass>();
        let values = (0..pass.options.len()).map(|index| str_from_raw(*values.add(index)).to_owned());
        (pass, Op::from_raw(op), values.collect())
    };
    let options = Options { pass, values, nested: Cell::default() };
    let body = || op.context().interrupt().check().and_then(|()| free_erased_after(|| (pass.run)(op, &options)));
    let succeeded = report_failure(pass.name, op, body).is_some();
    // SAFETY: `running` is the C++ pass that called, and no view is left for the nested passes to invalidate.
    succeeded && options.nested.take().is_none_or(|passes| unsafe { floeRunNested(running, string_ref(&passes)) })
}

/// An option as MLIR sees it: as text.
#[derive(Clone, Copy)]
pub struct OptionSpec {
    pub name: &'static str,
    pub default: &'static str,
    pub help: &'static str,
}

/// An option whose text parses as a `T`.
pub struct PassOption<T> {
    pub spec: OptionSpec,
    parsed: PhantomData<fn() -> T>,
}

impl<T> PassOption<T> {
    pub const fn new(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { spec: OptionSpec { name, default, help }, parsed: PhantomData }
    }
}

/// The options of one run of a pass.
pub struct Options {
    pass: &'static Pass,
    values: Vec<String>,
    nested: Cell<Option<String>>,
}

impl Options {
    /// Has MLIR run `passes`, a comma-separated pipeline, on the same op once this pass has returned.
    pub fn then_run(&self, passes: String) {
        self.nested.set(Some(passes));
    }

    pub fn get<T: FromStr<Err: Display>>(&self, option: &PassOption<T>) -> Result<T> {
        let OptionSpec { name, default, .. } = option.spec;
        let index = self.pass.options.iter().position(|spec| spec.name == name).expect("the pass lists its options");
        // A switch is turned on by its bare name, as upstream's are.
        let text = match (self.values[index].as_str(), default) {
            ("", "true" | "false") => "true",
            (text, _) => text,
        };
        let pass = self.pass.name;
        text.parse()
            .map_err(|error| Error::unlocated(format!("option `{name}` of `{pass}` cannot be `{text}`: {error}")))
    }
}
