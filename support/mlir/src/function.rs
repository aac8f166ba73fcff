//! `func.func`, which holds the program at every level.

use crate::{Attribute, Block, Builder, Error, Op, Result, Type, Value, op_view};

op_view!(FuncOp = "func.func");

impl<'c> FuncOp<'c> {
    /// Builds a public function with an empty entry block.
    pub fn build(builder: Builder<'c>, name: &str, inputs: &[Type<'c>], results: &[Type<'c>]) -> Self {
        let name = Attribute::string(builder.context(), name);
        let function = Self(builder.op(Self::NAME).attribute("sym_name", name).regions(1).build());
        function.set_signature(inputs, results);
        function.region(0).add_block(inputs, builder.location());
        function
    }

    /// The functions of `module`, in order.
    pub fn all(module: Op<'c>) -> impl Iterator<Item = Self> + Clone {
        module.body_block().ops().filter_map(Self::cast)
    }

    /// The function that a run starts in: the only public one, or else the public `main`.
    pub fn entry(module: Op<'c>) -> Result<Self> {
        let public: Vec<Self> = Self::all(module).filter(|function| function.is_public()).collect();
        match public[..] {
            [] => Err(Error::new(module.location(), "the module has no public function")),
            [only] => Ok(only),
            _ => public.iter().copied().find(|function| function.symbol() == "main").ok_or_else(|| {
                Error::new(module.location(), format!("the module has {} public functions and no `main`", public.len()))
                    .help("name the entry function `main`, or make the others private")
            }),
        }
    }

    /// The function's name, without the `@`.
    pub fn symbol(self) -> &'c str {
        self.symbol_name().expect("a function has a name")
    }

    pub fn is_public(self) -> bool {
        self.attribute("sym_visibility").and_then(Attribute::as_str).is_none_or(|visibility| visibility == "public")
    }

    pub fn set_private(self) {
        self.set_attribute("sym_visibility", Attribute::string(self.context(), "private"));
    }

    /// The entry block, unless this is only a declaration.
    pub fn body(self) -> Option<Block<'c>> {
        self.region(0).first_block()
    }

    /// The types of the arguments and of the results.
    pub fn signature(self) -> (Vec<Type<'c>>, Vec<Type<'c>>) {
        let ty = self.attribute("function_type").and_then(Attribute::as_type);
        ty.and_then(Type::as_function).expect("a function has a function type")
    }

    /// Changes the function's type, and not its entry block.
    pub fn set_signature(self, inputs: &[Type<'c>], results: &[Type<'c>]) {
        self.set_attribute("function_type", Attribute::of_type(Type::function(self.context(), inputs, results)));
    }

    /// Adds a last argument, to the function's type and to its entry block.
    pub fn push_argument(self, ty: Type<'c>) -> Value<'c> {
        let (mut inputs, results) = self.signature();
        inputs.push(ty);
        self.set_signature(&inputs, &results);
        if let Some(mut arguments) = self.attribute("arg_attrs").and_then(Attribute::as_array) {
            arguments.push(Attribute::dictionary(self.context(), &[]));
            self.set_attribute("arg_attrs", Attribute::array(self.context(), &arguments));
        }
        self.body_block().add_argument(ty, self.location())
    }

    pub fn argument_attribute(self, index: usize, name: &str) -> Option<Attribute<'c>> {
        self.attribute("arg_attrs")?.as_array()?.get(index)?.get(name)
    }

    pub fn set_argument_attribute(self, index: usize, name: &str, value: Attribute<'c>) {
        let context = self.context();
        let mut arguments = self.attribute("arg_attrs").and_then(Attribute::as_array).unwrap_or_default();
        arguments.resize(self.signature().0.len(), Attribute::dictionary(context, &[]));
        let mut entries = arguments[index].as_dictionary().unwrap_or_default();
        entries.retain(|&(found, _)| found != name);
        entries.push((name, value));
        arguments[index] = Attribute::dictionary(context, &entries);
        self.set_attribute("arg_attrs", Attribute::array(context, &arguments));
    }
}
