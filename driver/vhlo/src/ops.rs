//! Each version of each op, and its attributes. A file stores their values without names, in the order of the alphabet.

use itertools::Itertools;

/// What an op of a file is.
pub struct Schema {
    /// Of the op that it becomes.
    pub name: String,
    /// Sorted. `None` if the op is unknown, so that it can be read only if it has none.
    pub attributes: Option<Vec<&'static str>>,
}

const CHANNEL: &str = "channel_id replica_groups";
const GLOBAL: &str = "use_global_device_ids";
const CONVOLUTION: &str = "window_strides lhs_dilation rhs_dilation window_reversal feature_group_count \
    batch_group_count precision_config input_batch_dimension input_feature_dimension input_spatial_dimensions \
    kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions \
    output_batch_dimension output_feature_dimension output_spatial_dimensions";
const CUSTOM_CALL: &str = "call_target_name has_side_effect backend_config api_version called_computations \
    operand_layouts result_layouts output_operand_aliases";
const DOT: &str =
    "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions";
const ALGORITHM: &str = "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count \
    rhs_component_count num_primitive_operations allow_imprecise_accumulation";
const GATHER: &str = "offset_dims collapsed_slice_dims start_index_map index_vector_dim indices_are_sorted";
const GATHER_BATCH: &str = "operand_batching_dims start_indices_batching_dims";
const SCATTER: &str = "update_window_dims inserted_window_dims scatter_dims_to_operand_dims index_vector_dim \
    indices_are_sorted unique_indices";
const TRANSFER: &str = "channel_id channel_type is_host_transfer";
const WINDOW: &str = "window_dimensions window_strides padding";

/// Ops, and the attributes that each has. The first version of any other op has none.
#[rustfmt::skip]
const VHLO: &[(&str, &[&str])] = &[
    ("all_gather_v1 all_gather_v2", &[CHANNEL, GLOBAL, "all_gather_dim"]),
    ("all_reduce_v1 all_reduce_v2", &[CHANNEL, GLOBAL]),
    ("all_to_all_v1 all_to_all_v2", &[CHANNEL, "split_dimension concat_dimension split_count"]),
    ("batch_norm_grad_v1 batch_norm_inference_v1 batch_norm_training_v1", &["epsilon feature_index"]),
    ("broadcast_in_dim_v1", &["broadcast_dimensions"]),
    ("broadcast_v1", &["broadcast_sizes"]),
    ("call_v1", &["callee"]),
    ("cbrt_v2 cosine_v2 exponential_minus_one_v2 exponential_v2 log_plus_one_v2 log_v2", &["result_accuracy"]),
    ("exp2_v1 log2_v1 logistic_v2 rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2", &["result_accuracy"]),
    ("cholesky_v1", &["lower"]),
    ("collective_broadcast_v1", &[CHANNEL]),
    ("collective_broadcast_v2", &[CHANNEL, "has_dynamic_root"]),
    ("collective_permute_v1", &["channel_id source_target_pairs"]),
    ("collective_reduce_v1", &[CHANNEL, GLOBAL, "has_dynamic_root"]),
    ("compare_v1", &["comparison_direction compare_type"]),
    ("composite_v1 composite_v2", &["name composite_attributes decomposition version"]),
    ("concatenate_v1 get_dimension_size_v1 set_dimension_size_v1", &["dimension"]),
    ("constant_v1", &["value"]),
    ("convolution_v1 dynamic_conv_v1", &[CONVOLUTION, "padding"]),
    ("cross-replica-sum_v1", &["replica_groups"]),
    ("custom_call_v1", &[CUSTOM_CALL]),
    ("custom_call_v2", &[CUSTOM_CALL, "result_tilings"]),
    ("dot_general_v1", &[DOT, "precision_config"]),
    ("dot_general_v2", &[DOT, ALGORITHM, "precision_config"]),
    ("dot_general_v3", &[DOT, ALGORITHM, "precision_config block_scaling_config sparsity_config"]),
    ("dot_v1", &["precision_config"]),
    ("dynamic_broadcast_in_dim_v1", &["broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"]),
    ("dynamic_conv_v2", &[CONVOLUTION]),
    ("dynamic_gather_v1", &[GATHER]),
    ("dynamic_gather_v2", &[GATHER, GATHER_BATCH]),
    ("dynamic_iota_v1 iota_v1", &["iota_dimension"]),
    ("dynamic_slice_v1", &["slice_sizes"]),
    ("einsum_v1 unary_einsum_v1", &["einsum_config"]),
    ("fft_v1", &["fft_type fft_length"]),
    ("func_v1", &["sym_name function_type sym_visibility arg_attrs res_attrs"]),
    ("gather_v1", &[GATHER, "slice_sizes"]),
    ("gather_v2", &[GATHER, GATHER_BATCH, "slice_sizes"]),
    ("get_tuple_element_v1", &["index"]),
    ("infeed_v1", &["infeed_config layout"]),
    ("map_v1 reduce_v1 reverse_v1", &["dimensions"]),
    ("outfeed_v1", &["outfeed_config"]),
    ("pad_v1", &["edge_padding_low edge_padding_high interior_padding"]),
    ("recv_v1 send_v1", &[TRANSFER]),
    ("recv_v2 send_v2", &[TRANSFER, "source_target_pairs"]),
    ("reduce_precision_v1", &["exponent_bits mantissa_bits"]),
    ("reduce_scatter_v1", &[CHANNEL, GLOBAL, "scatter_dimension"]),
    ("reduce_window_v1", &[WINDOW, "base_dilations window_dilations"]),
    ("rng_bit_generator_v1", &["rng_algorithm"]),
    ("rng_v1", &["rng_distribution"]),
    ("scatter_v1", &[SCATTER]),
    ("scatter_v2", &[SCATTER, "input_batching_dims scatter_indices_batching_dims"]),
    ("select_and_scatter_v1", &[WINDOW]),
    ("slice_v1", &["start_indices limit_indices strides"]),
    ("sort_v1", &["dimension is_stable"]),
    ("torch_index_select_v1", &["dim batch_dims"]),
    ("transpose_v1", &["permutation"]),
    ("triangular_solve_v1", &["left_side lower unit_diagonal transpose_a"]),
];

const UNVERSIONED: &[(&str, &[&str])] = &[
    ("builtin.module", &["sym_name sym_visibility"]),
    ("sdy.manual_computation", &["in_shardings out_shardings manual_axes"]),
    ("sdy.mesh", &["sym_name mesh"]),
    ("sdy.reshard sdy.sharding_constraint", &["sharding"]),
    ("sdy.sharding_group", &["group_id"]),
];

impl Schema {
    /// `None` for a version of an op that is newer than those known here, which may mean something else.
    pub fn of(dialect: &str, op: &str) -> Option<Self> {
        if dialect != "vhlo" {
            let name = format!("{dialect}.{op}");
            return Some(Self { attributes: attributes(UNVERSIONED, &name), name });
        }
        let (base, version) = op.rsplit_once("_v")?;
        let attributes = attributes(VHLO, op);
        let dialect = if matches!(base, "func" | "call") { "func" } else { "stablehlo" };
        (attributes.is_some() || version == "1").then(|| Self { name: format!("{dialect}.{base}"), attributes })
    }
}

fn attributes(table: &[(&str, &[&'static str])], op: &str) -> Option<Vec<&'static str>> {
    let (_, groups) = table.iter().find(|(ops, _)| ops.split(' ').contains(&op))?;
    Some(groups.iter().flat_map(|group| group.split(' ')).sorted().collect())
}
