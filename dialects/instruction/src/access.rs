//! A memory operand as an op stores it. `Accesses` in `cpp/Fields.h` has the same layout.

use std::borrow::Cow;
use std::iter;

use anyhow::{Context, Result, ensure};
use floe_isa::{Dim, Dims, Pattern};
use floe_mlir::Type;
use smallvec::SmallVec;

use crate::dtype_of;
use crate::glue::{type_from_word, type_to_word};

const HEADER_WORDS: usize = 5;

pub struct StoredAccess<'a> {
    pub partition: u8,
    pub offset: i64,
    pub pattern: Cow<'a, Pattern>,
    /// Each dialect gives these a meaning of its own.
    pub extra: SmallVec<[i64; 4]>,
}

impl StoredAccess<'_> {
    /// `element` stands for the pattern's type.
    pub(crate) fn encode(&self, element: Type<'_>, words: &mut Vec<i64>) {
        let dims = &self.pattern.dims;
        let sizes = [dims.len() as i64, self.extra.len() as i64];
        words.extend([type_to_word(element), self.partition.into(), self.offset, sizes[0], sizes[1]]);
        words.extend(dims.iter().flat_map(|dim| [dim.count.into(), dim.stride]));
        words.extend_from_slice(&self.extra);
    }

    /// Takes one item of [`split`].
    pub(crate) fn decode(words: &[i64]) -> Result<Self> {
        let (&[_, partition, offset, rank, _], rest) = words.split_first_chunk().expect("an access has a header");
        let (pairs, extra) = rest.split_at(2 * rank as usize);
        let element = type_from_word(&words[0]);
        let dtype =
            dtype_of(element).with_context(|| format!("has elements of {element}, a type that no engine has"))?;
        let partition = u8::try_from(partition).ok().with_context(|| format!("starts at partition {partition}"))?;
        let mut dims = Dims::new();
        for &[count, stride] in pairs.as_chunks().0 {
            let fitting = u32::try_from(count).ok().with_context(|| format!("has a dimension of {count} elements"))?;
            dims.push(Dim::new(stride, fitting));
        }
        ensure!(!dims.is_empty(), "has no dimensions");
        Ok(Self { partition, offset, pattern: Cow::Owned(Pattern { dtype, dims }), extra: SmallVec::from_slice(extra) })
    }
}

/// The words of each access of a field.
pub(crate) fn split(mut words: &[i64]) -> impl Iterator<Item = &[i64]> {
    iter::from_fn(move || {
        let &[.., rank, extra] = words.first_chunk::<HEADER_WORDS>()?;
        words.split_off(..HEADER_WORDS + (2 * rank + extra) as usize)
    })
}
