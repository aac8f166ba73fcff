//! The attributes of the op that an instruction becomes.

use anyhow::{Context, Result, bail, ensure};
use floe_import::{ConvLayouts, array, list, quote, record};
use itertools::Itertools;

use crate::{
    messages::{ConvolutionDimensions, Instruction, Window, WindowDimension},
    syntax::Attribute,
};

impl Instruction {
    pub fn attributes(&self) -> Result<Vec<Attribute>> {
        let dimensions = |name| vec![(name, integers(&self.dimensions))];
        let dimension = || self.dimensions.first().map(i64::to_string).context("an instruction lacks its dimension");
        Ok(match self.opcode.as_str() {
            "broadcast" => dimensions("broadcast_dimensions"),
            "transpose" => dimensions("permutation"),
            "reduce" | "reverse" => dimensions("dimensions"),
            "map" => vec![("dimensions", array("i64", 0..self.shape.dimensions.len()))],
            "iota" => vec![("iota_dimension", dimension()?)],
            "concatenate" | "get-dimension-size" => vec![("dimension", dimension()?)],
            "sort" => vec![("dimension", dimension()?), ("is_stable", self.is_stable.to_string())],
            "topk" => vec![("k", self.k.to_string())],
            "slice" => vec![
                ("start_indices", column(&self.ranges, |range| range.start)),
                ("limit_indices", column(&self.ranges, |range| range.limit)),
                ("strides", column(&self.ranges, |range| range.stride)),
            ],
            "pad" => vec![
                ("edge_padding_low", column(&self.padding.dimensions, |padding| padding.low)),
                ("edge_padding_high", column(&self.padding.dimensions, |padding| padding.high)),
                ("interior_padding", column(&self.padding.dimensions, |padding| padding.interior)),
            ],
            "dynamic-slice" => vec![("slice_sizes", integers(&self.dynamic_slice_sizes))],
            "gather" => self.gather_attributes(),
            "scatter" => self.scatter_attributes(),
            "dot" => [self.dot_dimensions()].into_iter().chain(self.precision_config()).collect(),
            "convolution" => self.convolution_attributes()?,
            "select-and-scatter" => self.window.attributes(None, true),
            "reduce-window" => self.window.attributes(Some(["base_dilations", "window_dilations"]), true),
            "reduce-precision" => vec![
                ("exponent_bits", format!("{} : i32", self.exponent_bits)),
                ("mantissa_bits", format!("{} : i32", self.mantissa_bits)),
            ],
            "batch-norm-grad" | "batch-norm-inference" | "batch-norm-training" => vec![
                ("epsilon", format!("{:#010X} : f32", self.epsilon.to_bits())),
                ("feature_index", self.feature_index.to_string()),
            ],
            "fft" => vec![
                ("fft_type", numbered("fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"], 0, self.fft_type)?),
                ("fft_length", integers(&self.fft_length)),
            ],
            "cholesky" => vec![("lower", self.cholesky.lower.to_string())],
            "triangular-solve" => {
                let options = &self.triangular_solve;
                let transposes = ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"];
                vec![
                    ("left_side", options.left_side.to_string()),
                    ("lower", options.lower.to_string()),
                    ("unit_diagonal", options.unit_diagonal.to_string()),
                    ("transpose_a", numbered("transpose", &transposes, 1, options.transpose)?),
                ]
            }
            "rng" => {
                vec![("rng_distribution", numbered("rng_distribution", &["UNIFORM", "NORMAL"], 1, self.distribution)?)]
            }
            "rng-bit-generator" => {
                let algorithms = ["DEFAULT", "THREE_FRY", "PHILOX"];
                vec![("rng_algorithm", numbered("rng_algorithm", &algorithms, 0, self.rng_algorithm)?)]
            }
            _ => Vec::new(),
        })
    }

    pub fn custom_call_attributes(&self, payloads: &[Vec<u8>]) -> Result<Vec<Attribute>> {
        let config = match self.backend_payload.id {
            Some(id) => payloads.get(id as usize).with_context(|| format!("no payload has the id {id}"))?,
            None if self.backend_config.is_empty() => &self.backend_payload.bytes,
            None => &self.backend_config,
        };
        // XLA's partitioner keeps a call of the host on one device only under JAX's name for it.
        let (target, config) = match config.strip_prefix(b"FloeHostCall ") {
            Some(number) if self.custom_call_target == "xla_python_cpu_callback" => ("FloeHostCall", number),
            _ => (self.custom_call_target.as_str(), &config[..]),
        };
        Ok(vec![
            ("call_target_name", quote(target)),
            ("has_side_effect", self.has_side_effect.to_string()),
            ("backend_config", quote(config)),
        ])
    }

    /// For a comparison of elements of this type.
    pub fn comparison(&self, element: &str) -> Result<Vec<Attribute>> {
        let direction =
            named("comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"], &self.comparison_direction)?;
        let mut attributes = vec![("comparison_direction", direction)];
        // Newer XLA writes an order, and older XLA a type. One that follows from the element type is left out.
        let is_integer = element.starts_with(['i', 'u']);
        let order = match (self.comparison_order.as_str(), self.comparison_type.as_str()) {
            ("TOTAL", _) if is_integer => None,
            ("PARTIAL", _) | ("", "" | "FLOAT" | "SIGNED" | "UNSIGNED") => None,
            ("TOTAL", _) => Some("TOTALORDER"),
            ("WEAK", _) => Some("WEAKORDER"),
            ("", written) => Some(written),
            (written, _) => bail!("{written:?} is no comparison order"),
        };
        if let Some(order) = order {
            attributes.push(("compare_type", named("comparison_type", &["TOTALORDER", "WEAKORDER"], order)?));
        }
        Ok(attributes)
    }

    fn gather_attributes(&self) -> Vec<Attribute> {
        let gather = self.gather.clone().unwrap_or_default();
        let fields = [
            ("offset_dims", &gather.offset),
            ("collapsed_slice_dims", &gather.collapsed),
            ("operand_batching_dims", &gather.operand_batching),
            ("start_indices_batching_dims", &gather.indices_batching),
            ("start_index_map", &gather.start_index_map),
        ];
        vec![
            ("dimension_numbers", record("gather", &fields, Some(gather.index_vector))),
            ("slice_sizes", integers(&self.gather_slice_sizes)),
            ("indices_are_sorted", self.indices_are_sorted.to_string()),
        ]
    }

    fn scatter_attributes(&self) -> Vec<Attribute> {
        let scatter = self.scatter.clone().unwrap_or_default();
        let fields = [
            ("update_window_dims", &scatter.window),
            ("inserted_window_dims", &scatter.inserted),
            ("input_batching_dims", &scatter.input_batching),
            ("scatter_indices_batching_dims", &scatter.indices_batching),
            ("scatter_dims_to_operand_dims", &scatter.start_index_map),
        ];
        vec![
            ("scatter_dimension_numbers", record("scatter", &fields, Some(scatter.index_vector))),
            ("indices_are_sorted", self.indices_are_sorted.to_string()),
            ("unique_indices", self.unique_indices.to_string()),
        ]
    }

    fn dot_dimensions(&self) -> Attribute {
        let dot = self.dot.clone().unwrap_or_default();
        let fields = [
            ("lhs_batching_dimensions", &dot.lhs_batching),
            ("rhs_batching_dimensions", &dot.rhs_batching),
            ("lhs_contracting_dimensions", &dot.lhs_contracting),
            ("rhs_contracting_dimensions", &dot.rhs_contracting),
        ];
        ("dot_dimension_numbers", record("dot", &fields, None))
    }

    /// A precision is a request and not a meaning, so one that StableHLO cannot name is left out.
    fn precision_config(&self) -> Option<Attribute> {
        let name = |&number| numbered("precision", &["DEFAULT", "HIGH", "HIGHEST"], 0, number).ok();
        let (lhs, rhs) = self.precision.operands.iter().map(name).collect_tuple()?;
        Some(("precision_config", format!("[{}, {}]", lhs?, rhs?)))
    }

    fn convolution_attributes(&self) -> Result<Vec<Attribute>> {
        let layouts = self.convolution.as_ref().context("a convolution lacks its dimension numbers")?.layouts()?;
        // A count that was never set reads as 0.
        let groups = |count: i64| if count == 0 { 1 } else { count }.to_string();
        let mut attributes = self.window.attributes(Some(["lhs_dilation", "rhs_dilation"]), false);
        attributes.extend([
            ("window_reversal", array("i1", self.window.dimensions.iter().map(|dimension| dimension.reversed))),
            ("dimension_numbers", layouts),
            ("feature_group_count", groups(self.feature_group_count)),
            ("batch_group_count", groups(self.batch_group_count)),
        ]);
        attributes.extend(self.precision_config());
        Ok(attributes)
    }
}

impl Window {
    /// `dilations` are the op's names for the base's and the window's, if it has them.
    fn attributes(&self, dilations: Option<[&'static str; 2]>, with_sizes: bool) -> Vec<Attribute> {
        let each = |field: fn(&WindowDimension) -> i64| column(&self.dimensions, field);
        let pairs = list(self.dimensions.iter().map(|dimension| format!("[{}, {}]", dimension.low, dimension.high)));
        let mut attributes = vec![("window_strides", each(|dimension| dimension.stride))];
        if !self.dimensions.is_empty() {
            attributes.push(("padding", format!("dense<[{pairs}]> : tensor<{}x2xi64>", self.dimensions.len())));
        }
        if with_sizes {
            attributes.push(("window_dimensions", each(|dimension| dimension.size)));
        }
        if let Some([base, window]) = dilations {
            attributes.push((base, each(|dimension| dimension.base_dilation)));
            attributes.push((window, each(|dimension| dimension.window_dilation)));
        }
        attributes
    }
}

impl ConvolutionDimensions {
    fn layouts(&self) -> Result<String> {
        let layouts = ConvLayouts {
            input: ([self.input_batch, self.input_feature], &self.input_spatial),
            kernel: ([self.kernel_input_feature, self.kernel_output_feature], &self.kernel_spatial),
            output: ([self.output_batch, self.output_feature], &self.output_spatial),
        };
        layouts.to_attribute()
    }
}

fn integers(values: &[i64]) -> String {
    array("i64", values)
}

fn column<T>(rows: &[T], field: fn(&T) -> i64) -> String {
    array("i64", rows.iter().map(field))
}

fn named(kind: &str, members: &[&str], name: &str) -> Result<String> {
    ensure!(members.contains(&name), "{name:?} is no {}", kind.replace('_', " "));
    Ok(format!("#stablehlo<{kind} {name}>"))
}

/// The member of an enum that XLA numbers from `first`.
fn numbered(kind: &str, members: &[&str], first: i32, number: i32) -> Result<String> {
    let found = (first..).zip(members).find(|&(found, _)| found == number);
    named(kind, members, found.with_context(|| format!("no {} has the number {number}", kind.replace('_', " ")))?.1)
}
