//! The attributes that follow an instruction's operands. One that is not known here is refused.

use rustc_hash::FxHashMap;

use super::scanner::{Result, Scanner};
use crate::messages::{
    ConvolutionDimensions, Instruction, Metadata, PaddingDimension, SliceRange, Window, WindowDimension,
};

/// Those that change no result of an op that Floe compiles.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // Hints about fusion, order, layouts, memory and accuracy, and notes for people.
    "api_version", "constrain_layout", "control-predecessors", "cross_program_prefetch_index", "domain",
    "frontend_attributes", "is_composite", "kind", "operand_layout_constraints", "origin",
    "outer_dimension_partitions", "output_to_operand_aliasing", "padding_type", "parameter_replication",
    "result_accuracy", "schedule", "statistics",
    // The thread of an asynchronous op, and what the operands of a collective tell too.
    "async_execution_thread", "has_dynamic_root",
    // Those of opcodes that are refused by name.
    "delta", "inferred_dimension", "infeed_config", "is_associative",
    "is_host_transfer", "is_reverse", "lhs_ragged_dims", "num_carries", "outfeed_config", "outfeed_shape",
    "rhs_group_dims", "slice_sizes",
];

/// Those that name computations, in the order in which a proto lists them.
#[rustfmt::skip]
const CALLEES: &[&str] = &[
    "body", "condition", "true_computation", "false_computation", "select", "scatter", "to_apply", "calls",
    "branch_computations", "called_computations",
];

pub fn read(scanner: &mut Scanner, instruction: &mut Instruction, computations: &FxHashMap<&str, i64>) -> Result<()> {
    // Where text leaves these out, they are not zero.
    instruction.largest = true;
    instruction.triangular_solve.transpose = 1;
    let mut callees = Vec::new();
    while scanner.eat(",") {
        let start = scanner.clone();
        let key = scanner.key()?;
        if let Some(rank) = CALLEES.iter().position(|known| *known == key) {
            let callee = |scanner: &mut Scanner| scanner.reference(computations, "computation").map(|id| (rank, id));
            callees.extend(if scanner.peek() == Some(b'{') {
                scanner.list("{", "}", callee)?
            } else {
                vec![callee(scanner)?]
            });
        } else if let Some(list) = instruction.list_called(key) {
            *list = scanner.integers()?;
        } else if let Some(flag) = instruction.flag_called(key) {
            *flag = scanner.boolean()?;
        } else if let Some(number) = instruction.number_called(key) {
            *number = scanner.integer()?;
        } else if HARMLESS.contains(&key) {
            scanner.value()?;
        } else if !instruction.read_other(key, scanner)? {
            let message =
                format!("`{}` has an unknown attribute that may change its meaning: `{key}`", instruction.opcode);
            return Err(start.error(message).with_help(crate::fields::UNKNOWN_HELP));
        }
    }
    callees.sort_by_key(|&(rank, _)| rank);
    instruction.callee_ids = callees.into_iter().map(|(_, id)| id).collect();
    Ok(())
}

impl Instruction {
    fn list_called(&mut self, key: &str) -> Option<&mut Vec<i64>> {
        Some(match key {
            "dimensions" => &mut self.dimensions,
            "dynamic_slice_sizes" => &mut self.dynamic_slice_sizes,
            "fft_length" => &mut self.fft_length,
            "lhs_batch_dims" => &mut self.dot.get_or_insert_default().lhs_batching,
            "rhs_batch_dims" => &mut self.dot.get_or_insert_default().rhs_batching,
            "lhs_contracting_dims" => &mut self.dot.get_or_insert_default().lhs_contracting,
            "rhs_contracting_dims" => &mut self.dot.get_or_insert_default().rhs_contracting,
            "slice_sizes" if self.opcode == "gather" => &mut self.gather_slice_sizes,
            "offset_dims" => &mut self.gather.get_or_insert_default().offset,
            "collapsed_slice_dims" => &mut self.gather.get_or_insert_default().collapsed,
            "start_index_map" => &mut self.gather.get_or_insert_default().start_index_map,
            "operand_batching_dims" => &mut self.gather.get_or_insert_default().operand_batching,
            "start_indices_batching_dims" => &mut self.gather.get_or_insert_default().indices_batching,
            "update_window_dims" => &mut self.scatter.get_or_insert_default().window,
            "inserted_window_dims" => &mut self.scatter.get_or_insert_default().inserted,
            "scatter_dims_to_operand_dims" => &mut self.scatter.get_or_insert_default().start_index_map,
            "input_batching_dims" => &mut self.scatter.get_or_insert_default().input_batching,
            "scatter_indices_batching_dims" => &mut self.scatter.get_or_insert_default().indices_batching,
            _ => return None,
        })
    }

    fn flag_called(&mut self, key: &str) -> Option<&mut bool> {
        Some(match key {
            "custom_call_has_side_effect" => &mut self.has_side_effect,
            "indices_are_sorted" => &mut self.indices_are_sorted,
            "is_stable" => &mut self.is_stable,
            "largest" => &mut self.largest,
            "left_side" => &mut self.triangular_solve.left_side,
            "lower" if self.opcode == "cholesky" => &mut self.cholesky.lower,
            "lower" => &mut self.triangular_solve.lower,
            "unique_indices" => &mut self.unique_indices,
            "unit_diagonal" => &mut self.triangular_solve.unit_diagonal,
            "use_global_device_ids" => &mut self.has_global_ids,
            _ => return None,
        })
    }

    fn number_called(&mut self, key: &str) -> Option<&mut i64> {
        Some(match key {
            "batch_group_count" => &mut self.batch_group_count,
            "all_reduce_id" | "channel_id" => &mut self.channel,
            "feature_group_count" => &mut self.feature_group_count,
            "feature_index" => &mut self.feature_index,
            "index" => &mut self.tuple_index,
            "index_vector_dim" if self.opcode == "gather" => &mut self.gather.get_or_insert_default().index_vector,
            "index_vector_dim" => &mut self.scatter.get_or_insert_default().index_vector,
            "k" => &mut self.k,
            _ => return None,
        })
    }

    /// Whether the key is known. Enums get the numbers that a proto gives them.
    fn read_other(&mut self, key: &str, scanner: &mut Scanner) -> Result<bool> {
        match key {
            "algorithm" if self.opcode == "rng-bit-generator" => {
                self.rng_algorithm = scanner.choice(&["rng_default", "rng_three_fry", "rng_philox"])?
            }
            // The least precision that a product may use.
            "algorithm" => drop(scanner.name()?),
            "backend_config" if scanner.peek() == Some(b'"') => self.backend_config = scanner.string()?,
            "backend_config" => self.backend_config = scanner.value()?.to_vec(),
            "custom_call_target" => self.custom_call_target = scanner.text()?,
            "dim_labels" => {
                self.convolution = Some(scanner.token("labels such as `b01f_01io->b01f`", b"_->?", labels)?.into())
            }
            "direction" => self.comparison_direction = scanner.name()?.to_owned(),
            "distribution" => self.distribution = 1 + scanner.choice(&["rng_uniform", "rng_normal"])?,
            "epsilon" => self.epsilon = scanner.token("a number", b".+-", |text| text.parse().ok())?,
            "exponent_bits" => self.exponent_bits = scanner.integer()?,
            "fft_type" => self.fft_type = scanner.choice(&["FFT", "IFFT", "RFFT", "IRFFT"])?,
            "iota_dimension" => self.dimensions = vec![scanner.integer()?],
            // A constant for a custom call. None that Floe knows takes one.
            "literal" => {
                if scanner.peek() != Some(b'(') {
                    scanner.shape()?;
                }
                scanner.value()?;
            }
            "mantissa_bits" => self.mantissa_bits = scanner.integer()?,
            "metadata" => self.metadata = metadata(scanner)?,
            "operand_precision" => {
                let precision =
                    |scanner: &mut Scanner| scanner.choice(&["default", "high", "highest", "packed_nibble"]);
                self.precision.operands = scanner.list("{", "}", precision)?;
            }
            "order" => self.comparison_order = scanner.name()?.to_owned(),
            "padding" => self.padding.dimensions = padding(scanner)?,
            "replica_groups" => scanner.replica_groups(self)?,
            "sharding" => self.sharding = Some(scanner.sharding()?.into()),
            "slice" => self.ranges = scanner.list("{", "}", range)?,
            "source_target_pairs" => self.pairs = scanner.list("{", "}", Scanner::pair)?,
            "transpose_a" => {
                self.triangular_solve.transpose = 1 + scanner.choice(&["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])?
            }
            "type" => self.comparison_type = scanner.name()?.to_owned(),
            "window" => self.window = window(scanner)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn metadata(scanner: &mut Scanner) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    scanner.fields(|scanner, key| match key {
        "op_name" => scanner.text().map(|name| metadata.op_name = name),
        "source_file" => scanner.text().map(|file| metadata.file = file),
        "source_line" => scanner.integer().map(|line| metadata.line = line),
        "source_column" => scanner.integer().map(|column| metadata.column = column),
        "stack_frame_id" => scanner.integer().map(|id| metadata.stack_frame_id = id),
        _ => scanner.value().map(drop),
    })?;
    Ok(metadata)
}

/// `[start:limit]` or `[start:limit:stride]`.
fn range(scanner: &mut Scanner) -> Result<SliceRange> {
    scanner.within("[", "]", |scanner| {
        let start = scanner.integer()?;
        scanner.expect(":")?;
        Ok(SliceRange {
            start,
            limit: scanner.integer()?,
            stride: if scanner.eat(":") { scanner.integer()? } else { 1 },
        })
    })
}

/// `1_2x3_4` has the numbers 1 and 2 for one dimension, and 3 and 4 for the next. `each` reads those of one.
fn by_dimension<T>(scanner: &mut Scanner, each: fn(&[i64]) -> Option<T>) -> Result<Vec<T>> {
    let numbers = |text: &str| text.split('_').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>();
    scanner.token("numbers for each dimension", b"_-", |text| text.split('x').map(|one| each(&numbers(one)?)).collect())
}

fn padding(scanner: &mut Scanner) -> Result<Vec<PaddingDimension>> {
    // That of a scalar is empty, and the next instruction may follow it.
    if !matches!(scanner.peek(), Some(b'0'..=b'9' | b'-')) {
        return Ok(Vec::new());
    }
    by_dimension(scanner, |numbers| match *numbers {
        [low, high] => Some(PaddingDimension { low, high, interior: 0 }),
        [low, high, interior] => Some(PaddingDimension { low, high, interior }),
        _ => None,
    })
}

fn window(scanner: &mut Scanner) -> Result<Window> {
    let plain = WindowDimension { size: 1, stride: 1, base_dilation: 1, window_dilation: 1, ..Default::default() };
    let mut dimensions = Vec::new();
    scanner.fields(|scanner, key| {
        let start = scanner.clone();
        let given = by_dimension(scanner, |numbers| Some(numbers.to_vec()))?;
        if dimensions.is_empty() {
            dimensions = vec![plain.clone(); given.len()];
        } else if dimensions.len() != given.len() {
            return Err(start.error(format!(
                "the window has {} dimensions, and `{key}` has {}",
                dimensions.len(),
                given.len()
            )));
        }
        for (dimension, numbers) in dimensions.iter_mut().zip(given) {
            match (key, &numbers[..]) {
                ("size", &[size]) => dimension.size = size,
                ("stride", &[stride]) => dimension.stride = stride,
                ("pad", &[low, high]) => (dimension.low, dimension.high) = (low, high),
                ("lhs_dilate", &[dilation]) => dimension.base_dilation = dilation,
                ("rhs_dilate", &[dilation]) => dimension.window_dilation = dilation,
                ("rhs_reversal", &[flag]) => dimension.reversed = flag != 0,
                _ => return Err(start.error(format!("a window has no such `{key}`"))),
            }
        }
        Ok(())
    })?;
    Ok(Window { dimensions })
}

/// `b01f_01io->b01f`.
fn labels(text: &str) -> Option<ConvolutionDimensions> {
    let ((input, kernel), output) = text.split_once("->").and_then(|(from, to)| Some((from.split_once('_')?, to)))?;
    let at = |labels: &str, label: char| labels.find(label).map(|position| position as i64);
    let spatial = |labels: &str| {
        let numbers = 0..labels.len().checked_sub(2)? as u32;
        numbers.map(|number| at(labels, char::from_digit(number, 10)?)).collect::<Option<_>>()
    };
    Some(ConvolutionDimensions {
        input_batch: at(input, 'b')?,
        input_feature: at(input, 'f')?,
        input_spatial: spatial(input)?,
        kernel_input_feature: at(kernel, 'i')?,
        kernel_output_feature: at(kernel, 'o')?,
        kernel_spatial: spatial(kernel)?,
        output_batch: at(output, 'b')?,
        output_feature: at(output, 'f')?,
        output_spatial: spatial(output)?,
    })
}
