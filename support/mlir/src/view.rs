//! What typed views of ops are made from. `floe-ods` generates the code that calls this.

use std::ops::Range;

use crate::{Attribute, Op};

pub(crate) const OPERAND_SEGMENTS: &str = "operandSegmentSizes";

/// Declares a view of the op with a given name. It dereferences to [`Op`].
#[macro_export]
macro_rules! op_view {
    ($(#[$doc:meta])* $view:ident = $name:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $view<'c>($crate::Op<'c>);

        #[allow(dead_code)]
        impl<'c> $view<'c> {
            pub const NAME: &'static str = $name;

            pub fn cast(op: $crate::Op<'c>) -> Option<Self> {
                (op.name() == $name).then_some(Self(op))
            }

            /// The op that defines `value`, if it is of this kind.
            pub fn defining(value: $crate::Value<'c>) -> Option<Self> {
                Self::cast(value.defining_op()?)
            }
        }

        impl<'c> ::std::ops::Deref for $view<'c> {
            type Target = $crate::Op<'c>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl<'c> From<$view<'c>> for $crate::Op<'c> {
            fn from(view: $view<'c>) -> Self {
                view.0
            }
        }
    };
}

/// Which of `total` items belong to `group`, when all groups marked `variable` are equally long and the others hold one.
pub fn even_group(total: usize, variable: &[bool], group: usize) -> Range<usize> {
    let variable_count = variable.iter().filter(|&&variable| variable).count();
    let shared = (total + variable_count - variable.len()) / variable_count.max(1);
    let length = |&variable: &bool| if variable { shared } else { 1 };
    let start = variable[..group].iter().map(length).sum();
    start..start + length(&variable[group])
}

/// Which operands of an op with `AttrSizedOperandSegments` belong to `group`.
pub fn operand_segment(op: Op<'_>, group: usize) -> Range<usize> {
    let sizes = op.attribute(OPERAND_SEGMENTS).and_then(Attribute::as_ints).expect("the op has operand segments");
    let start = sizes[..group].iter().sum::<i64>() as usize;
    start..start + sizes[group] as usize
}
