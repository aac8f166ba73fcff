//! The attributes of StableHLO that other formats hold in pieces.

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::list;

/// The attributes that are an `array<i64>`. VHLO, MHLO and StableHLO before 2024 make each a tensor.
#[rustfmt::skip]
pub const INTEGER_ARRAYS: &[&str] = &[
    "base_dilations", "broadcast_dimensions", "broadcast_sizes", "dimensions", "edge_padding_high", "edge_padding_low",
    "fft_length", "interior_padding", "known_expanding_dimensions", "known_nonexpanding_dimensions", "lhs_dilation",
    "limit_indices", "permutation", "rhs_dilation", "slice_sizes", "start_indices", "strides", "window_dilations",
    "window_dimensions", "window_strides",
];

/// `#stablehlo.kind<field = [...], ...>`.
pub fn record(kind: &str, fields: &[(&str, impl AsRef<[i64]>)], index_vector_dim: Option<i64>) -> String {
    let given = fields.iter().filter(|(_, dims)| !dims.as_ref().is_empty());
    let lists = given.map(|(name, dims)| format!("{name} = [{}]", list(dims.as_ref())));
    let index_vector_dim = index_vector_dim.map(|dimension| format!("index_vector_dim = {dimension}"));
    format!("#stablehlo.{kind}<{}>", list(lists.chain(index_vector_dim)))
}

/// For each tensor of a convolution, the positions of two dimensions and then of the spatial ones.
pub struct ConvLayouts<'a> {
    /// The batch and the features.
    pub input: ([i64; 2], &'a [i64]),
    /// The features of the input and of the output.
    pub kernel: ([i64; 2], &'a [i64]),
    pub output: ([i64; 2], &'a [i64]),
}

impl ConvLayouts<'_> {
    pub fn to_attribute(&self) -> Result<String> {
        let Self { input, kernel, output } = *self;
        let ranks = [input, kernel, output].map(|(_, spatial)| spatial.len());
        ensure!(ranks.iter().all_equal(), "a convolution's tensors have {ranks:?} spatial dimensions");
        let (input, kernel, output) = (layout("bf", input)?, layout("io", kernel)?, layout("bf", output)?);
        Ok(format!("#stablehlo.conv<{input}x{kernel}->{output}>"))
    }
}

/// `[b, 0, 1, f]`, from the position of each label.
fn layout(letters: &str, (lettered, spatial): ([i64; 2], &[i64])) -> Result<String> {
    let numbered = spatial.iter().enumerate().map(|(number, &position)| (position, number.to_string()));
    let labels = numbered.chain(lettered.into_iter().zip(letters.chars().map(String::from)));
    let (positions, labels): (Vec<_>, Vec<_>) = labels.sorted().unzip();
    ensure!(positions.iter().copied().eq(0..labels.len() as i64), "a convolution names the dimensions {positions:?}");
    Ok(format!("[{}]", list(labels)))
}
