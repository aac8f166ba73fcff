//! The parts of XLA's `hlo.proto` and `xla_data.proto` that the importer reads. The decoder skips all other fields,
//! and `fields.rs` says which of those may be skipped. A field that is added here needs its number there.
//!
//! Only the numbers and the wire types are XLA's. Floats in constants are declared as integers, to keep their bits, and
//! a message whose absence means the same as its default is `required`, which spares the reader an `Option`.

use prost::Message;

/// Any message whose first field is another message or a string.
#[derive(Clone, Message)]
pub struct Envelope {
    #[prost(bytes, tag = "1")]
    pub contents: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub beside: Vec<u8>,
}

/// `HloModuleConfigProto`.
#[derive(Clone, Message)]
pub struct Config {
    #[prost(int64, tag = "4")]
    pub replicas: i64,
    #[prost(int64, tag = "5")]
    pub partitions: i64,
}

/// `HloModuleProto`.
#[derive(Clone, Message)]
pub struct Module {
    #[prost(string, tag = "2")]
    pub entry_name: String,
    #[prost(message, repeated, tag = "3")]
    pub computations: Vec<Computation>,
    #[prost(int64, tag = "6")]
    pub entry_id: i64,
    #[prost(message, required, tag = "8")]
    pub aliases: Aliases,
    /// Only the partitioner sets this and the next.
    #[prost(message, optional, tag = "12")]
    pub output_sharding: Option<Sharding>,
    #[prost(message, repeated, tag = "14")]
    pub parameter_shardings: Vec<Sharding>,
    #[prost(message, required, tag = "15")]
    pub device_assignment: DeviceAssignment,
    #[prost(message, required, tag = "17")]
    pub stack_frames: StackFrames,
    #[prost(message, required, tag = "18")]
    pub donors: Donors,
    #[prost(bytes, repeated, tag = "22")]
    pub payloads: Vec<Vec<u8>>,
}

/// The inputs whose memory an output may take.
#[derive(Clone, Message)]
pub struct Aliases {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<Alias>,
}

/// The inputs whose memory any output may take.
#[derive(Clone, Message)]
pub struct Donors {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<Donor>,
}

#[derive(Clone, Message)]
pub struct Donor {
    #[prost(int64, tag = "1")]
    pub parameter: i64,
    #[prost(int64, repeated, tag = "2")]
    pub parameter_path: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct Alias {
    #[prost(int64, repeated, tag = "1")]
    pub output_path: Vec<i64>,
    #[prost(int64, tag = "2")]
    pub parameter: i64,
    #[prost(int64, repeated, tag = "3")]
    pub parameter_path: Vec<i64>,
}

/// Tables that refer to each other by ids, which count from 1.
#[derive(Clone, Message)]
pub struct StackFrames {
    #[prost(string, repeated, tag = "1")]
    pub files: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    pub positions: Vec<FilePosition>,
    #[prost(message, repeated, tag = "4")]
    pub frames: Vec<StackFrame>,
}

#[derive(Clone, Message)]
pub struct FilePosition {
    #[prost(int32, tag = "1")]
    pub file_id: i32,
    #[prost(int32, tag = "3")]
    pub line: i32,
    #[prost(int32, tag = "4")]
    pub column: i32,
}

#[derive(Clone, Message)]
pub struct StackFrame {
    #[prost(int32, tag = "1")]
    pub position_id: i32,
}

#[derive(Clone, Message)]
pub struct Computation {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub instructions: Vec<Instruction>,
    #[prost(int64, tag = "5")]
    pub id: i64,
    #[prost(int64, tag = "6")]
    pub root_id: i64,
}

/// The fields of every opcode, side by side.
#[derive(Clone, Message)]
pub struct Instruction {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub opcode: String,
    #[prost(message, required, tag = "3")]
    pub shape: Shape,
    #[prost(message, required, tag = "7")]
    pub metadata: Metadata,
    #[prost(message, optional, boxed, tag = "8")]
    pub literal: Option<Box<Literal>>,
    #[prost(int64, tag = "9")]
    pub parameter_number: i64,
    #[prost(int64, tag = "13")]
    pub tuple_index: i64,
    #[prost(int64, repeated, tag = "14")]
    pub dimensions: Vec<i64>,
    #[prost(message, required, tag = "15")]
    pub window: Window,
    #[prost(message, optional, boxed, tag = "16")]
    pub convolution: Option<Box<ConvolutionDimensions>>,
    #[prost(message, repeated, tag = "17")]
    pub ranges: Vec<SliceRange>,
    #[prost(int32, tag = "18")]
    pub exponent_bits: i32,
    #[prost(int32, tag = "19")]
    pub mantissa_bits: i32,
    #[prost(int64, repeated, tag = "20")]
    pub dynamic_slice_sizes: Vec<i64>,
    #[prost(message, required, tag = "21")]
    pub padding: Padding,
    #[prost(int32, tag = "23")]
    pub distribution: i32,
    #[prost(float, tag = "24")]
    pub epsilon: f32,
    #[prost(int64, tag = "25")]
    pub feature_index: i64,
    #[prost(int64, tag = "26")]
    pub channel: i64,
    #[prost(string, tag = "28")]
    pub custom_call_target: String,
    #[prost(message, optional, boxed, tag = "30")]
    pub dot: Option<Box<DotDimensions>>,
    #[prost(int32, tag = "31")]
    pub fft_type: i32,
    #[prost(int64, repeated, tag = "32")]
    pub fft_length: Vec<i64>,
    #[prost(message, optional, boxed, tag = "33")]
    pub gather: Option<Box<GatherDimensions>>,
    #[prost(int64, repeated, tag = "34")]
    pub gather_slice_sizes: Vec<i64>,
    #[prost(int64, tag = "35")]
    pub id: i64,
    #[prost(int64, repeated, tag = "36")]
    pub operand_ids: Vec<i64>,
    #[prost(int64, repeated, tag = "38")]
    pub callee_ids: Vec<i64>,
    #[prost(message, optional, boxed, tag = "40")]
    pub sharding: Option<Box<Sharding>>,
    #[prost(bytes, tag = "43")]
    pub backend_config: Vec<u8>,
    #[prost(message, optional, boxed, tag = "48")]
    pub scatter: Option<Box<ScatterDimensions>>,
    #[prost(message, repeated, tag = "49")]
    pub replica_groups: Vec<ReplicaGroup>,
    #[prost(int64, tag = "50")]
    pub feature_group_count: i64,
    #[prost(message, required, tag = "51")]
    pub precision: Precision,
    #[prost(message, repeated, tag = "52")]
    pub pairs: Vec<Pair>,
    #[prost(int64, tag = "58")]
    pub batch_group_count: i64,
    #[prost(message, required, tag = "59")]
    pub triangular_solve: TriangularSolve,
    #[prost(bool, tag = "60")]
    pub is_stable: bool,
    #[prost(message, required, tag = "62")]
    pub cholesky: Cholesky,
    #[prost(string, tag = "63")]
    pub comparison_direction: String,
    #[prost(bool, tag = "65")]
    pub has_side_effect: bool,
    #[prost(bool, tag = "67")]
    pub indices_are_sorted: bool,
    #[prost(bool, tag = "69")]
    pub unique_indices: bool,
    #[prost(int32, tag = "70")]
    pub rng_algorithm: i32,
    #[prost(bool, tag = "71")]
    pub has_global_ids: bool,
    #[prost(string, tag = "72")]
    pub comparison_type: String,
    #[prost(int64, tag = "81")]
    pub k: i64,
    #[prost(bool, tag = "85")]
    pub largest: bool,
    #[prost(message, required, tag = "87")]
    pub device_list: DeviceList,
    #[prost(message, optional, tag = "92")]
    pub device_grid: Option<DeviceGrid>,
    #[prost(message, optional, tag = "93")]
    pub device_mesh: Option<MeshGroups>,
    #[prost(message, required, tag = "99")]
    pub backend_payload: Payload,
    #[prost(string, tag = "102")]
    pub comparison_order: String,
}

#[derive(Clone, Message)]
pub struct Shape {
    #[prost(int32, tag = "2")]
    pub element_type: i32,
    #[prost(int64, repeated, tag = "3")]
    pub dimensions: Vec<i64>,
    #[prost(message, repeated, tag = "4")]
    pub members: Vec<Shape>,
    #[prost(message, required, tag = "5")]
    pub layout: Layout,
    #[prost(bool, repeated, tag = "6")]
    pub is_dynamic: Vec<bool>,
}

#[derive(Clone, Message)]
pub struct Layout {
    #[prost(int64, repeated, tag = "1")]
    pub minor_to_major: Vec<i64>,
    #[prost(message, repeated, tag = "6")]
    pub tiles: Vec<Opaque>,
}

#[derive(Clone, Message)]
pub struct Metadata {
    #[prost(string, tag = "2")]
    pub op_name: String,
    #[prost(string, tag = "3")]
    pub file: String,
    #[prost(int32, tag = "4")]
    pub line: i32,
    #[prost(int32, tag = "15")]
    pub stack_frame_id: i32,
    #[prost(int32, tag = "18")]
    pub column: i32,
}

/// Holds its elements in the field for its type. Those of type `bytes` are little-endian.
#[derive(Clone, Message)]
pub struct Literal {
    #[prost(message, required, tag = "1")]
    pub shape: Shape,
    #[prost(bool, repeated, tag = "2")]
    pub preds: Vec<bool>,
    #[prost(bytes, tag = "3")]
    pub u8s: Vec<u8>,
    #[prost(int32, repeated, tag = "4")]
    pub s32s: Vec<i32>,
    #[prost(int64, repeated, tag = "5")]
    pub s64s: Vec<i64>,
    #[prost(uint32, repeated, tag = "6")]
    pub u32s: Vec<u32>,
    #[prost(uint64, repeated, tag = "7")]
    pub u64s: Vec<u64>,
    #[prost(fixed32, repeated, tag = "8")]
    pub f32s: Vec<u32>,
    #[prost(fixed64, repeated, tag = "9")]
    pub f64s: Vec<u64>,
    #[prost(message, repeated, tag = "10")]
    pub members: Vec<Literal>,
    #[prost(bytes, tag = "11")]
    pub f16s: Vec<u8>,
    #[prost(fixed32, repeated, tag = "12")]
    pub c64s: Vec<u32>,
    #[prost(bytes, tag = "13")]
    pub bf16s: Vec<u8>,
    #[prost(bytes, tag = "15")]
    pub s8s: Vec<u8>,
    #[prost(bytes, tag = "16")]
    pub u16s: Vec<u8>,
    #[prost(bytes, tag = "17")]
    pub s16s: Vec<u8>,
    #[prost(fixed64, repeated, tag = "18")]
    pub c128s: Vec<u64>,
    #[prost(bytes, tag = "19")]
    pub f8e5m2s: Vec<u8>,
    #[prost(bytes, tag = "20")]
    pub f8e4m3fns: Vec<u8>,
    #[prost(bytes, tag = "21")]
    pub s4s: Vec<u8>,
    #[prost(bytes, tag = "22")]
    pub u4s: Vec<u8>,
    #[prost(bytes, tag = "23")]
    pub f8e4m3b11fnuzs: Vec<u8>,
    #[prost(bytes, tag = "24")]
    pub f8e5m2fnuzs: Vec<u8>,
    #[prost(bytes, tag = "25")]
    pub f8e4m3fnuzs: Vec<u8>,
    #[prost(bytes, tag = "28")]
    pub f8e4m3s: Vec<u8>,
    #[prost(bytes, tag = "29")]
    pub f8e3m4s: Vec<u8>,
    #[prost(bytes, tag = "32")]
    pub f4e2m1fns: Vec<u8>,
    #[prost(bytes, tag = "33")]
    pub f8e8m0fnus: Vec<u8>,
    #[prost(bytes, tag = "35")]
    pub f6e3m2fns: Vec<u8>,
    #[prost(bytes, tag = "36")]
    pub f6e2m3fns: Vec<u8>,
    /// Not XLA's, and refused in a file: the bytes of the elements that text lists, of any type.
    #[prost(bytes, tag = "536870911")]
    pub listed: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Window {
    #[prost(message, repeated, tag = "1")]
    pub dimensions: Vec<WindowDimension>,
}

#[derive(Clone, Message)]
pub struct WindowDimension {
    #[prost(int64, tag = "1")]
    pub size: i64,
    #[prost(int64, tag = "2")]
    pub stride: i64,
    #[prost(int64, tag = "3")]
    pub low: i64,
    #[prost(int64, tag = "4")]
    pub high: i64,
    #[prost(int64, tag = "5")]
    pub window_dilation: i64,
    #[prost(int64, tag = "6")]
    pub base_dilation: i64,
    #[prost(bool, tag = "7")]
    pub reversed: bool,
}

#[derive(Clone, Message)]
pub struct ConvolutionDimensions {
    #[prost(int64, tag = "3")]
    pub kernel_input_feature: i64,
    #[prost(int64, tag = "4")]
    pub kernel_output_feature: i64,
    #[prost(int64, repeated, tag = "6")]
    pub kernel_spatial: Vec<i64>,
    #[prost(int64, tag = "7")]
    pub input_batch: i64,
    #[prost(int64, tag = "8")]
    pub input_feature: i64,
    #[prost(int64, tag = "9")]
    pub output_batch: i64,
    #[prost(int64, tag = "10")]
    pub output_feature: i64,
    #[prost(int64, repeated, tag = "11")]
    pub input_spatial: Vec<i64>,
    #[prost(int64, repeated, tag = "12")]
    pub output_spatial: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct SliceRange {
    #[prost(int64, tag = "1")]
    pub start: i64,
    #[prost(int64, tag = "2")]
    pub limit: i64,
    #[prost(int64, tag = "3")]
    pub stride: i64,
}

#[derive(Clone, Message)]
pub struct Padding {
    #[prost(message, repeated, tag = "1")]
    pub dimensions: Vec<PaddingDimension>,
}

#[derive(Clone, Message)]
pub struct PaddingDimension {
    #[prost(int64, tag = "1")]
    pub low: i64,
    #[prost(int64, tag = "2")]
    pub high: i64,
    #[prost(int64, tag = "3")]
    pub interior: i64,
}

#[derive(Clone, Message)]
pub struct DotDimensions {
    #[prost(int64, repeated, tag = "1")]
    pub lhs_contracting: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    pub rhs_contracting: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    pub lhs_batching: Vec<i64>,
    #[prost(int64, repeated, tag = "4")]
    pub rhs_batching: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct GatherDimensions {
    #[prost(int64, repeated, tag = "1")]
    pub offset: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    pub collapsed: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    pub start_index_map: Vec<i64>,
    #[prost(int64, tag = "4")]
    pub index_vector: i64,
    #[prost(int64, repeated, tag = "5")]
    pub operand_batching: Vec<i64>,
    #[prost(int64, repeated, tag = "6")]
    pub indices_batching: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct ScatterDimensions {
    #[prost(int64, repeated, tag = "1")]
    pub window: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    pub inserted: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    pub start_index_map: Vec<i64>,
    #[prost(int64, tag = "4")]
    pub index_vector: i64,
    #[prost(int64, repeated, tag = "5")]
    pub input_batching: Vec<i64>,
    #[prost(int64, repeated, tag = "6")]
    pub indices_batching: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct Precision {
    #[prost(int32, repeated, tag = "1")]
    pub operands: Vec<i32>,
}

#[derive(Clone, Message)]
pub struct TriangularSolve {
    #[prost(bool, tag = "1")]
    pub left_side: bool,
    #[prost(bool, tag = "2")]
    pub lower: bool,
    #[prost(bool, tag = "3")]
    pub unit_diagonal: bool,
    #[prost(int32, tag = "4")]
    pub transpose: i32,
}

#[derive(Clone, Message)]
pub struct Cholesky {
    #[prost(bool, tag = "1")]
    pub lower: bool,
}

#[derive(Clone, Message)]
pub struct ReplicaGroup {
    #[prost(int64, repeated, tag = "1")]
    pub replicas: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct Pair {
    #[prost(int64, tag = "1")]
    pub source: i64,
    #[prost(int64, tag = "2")]
    pub target: i64,
}

#[derive(Clone, Message)]
pub struct DeviceList {
    #[prost(message, repeated, tag = "1")]
    pub groups: Vec<ReplicaGroup>,
    #[prost(message, optional, tag = "2")]
    pub grid: Option<DeviceGrid>,
}

/// The devices in order, reshaped to `sizes`, transposed, and then cut into groups.
#[derive(Clone, Message)]
pub struct DeviceGrid {
    #[prost(int64, tag = "1")]
    pub groups: i64,
    #[prost(int64, tag = "2")]
    pub group_size: i64,
    #[prost(int64, repeated, tag = "3")]
    pub sizes: Vec<i64>,
    #[prost(int32, repeated, tag = "4")]
    pub permutation: Vec<i32>,
}

#[derive(Clone, Message)]
pub struct MeshGroups {
    #[prost(message, required, tag = "1")]
    pub mesh: Mesh,
    #[prost(message, repeated, tag = "2")]
    pub axes: Vec<AxisReference>,
}

#[derive(Clone, Message)]
pub struct AxisReference {
    #[prost(int64, tag = "1")]
    pub position: i64,
    #[prost(message, optional, tag = "2")]
    pub factor: Option<AxisFactor>,
}

#[derive(Clone, Message)]
pub struct AxisFactor {
    #[prost(int64, tag = "1")]
    pub slower: i64,
    #[prost(int64, tag = "2")]
    pub size: i64,
}

#[derive(Clone, Message)]
pub struct Mesh {
    #[prost(message, repeated, tag = "1")]
    pub axes: Vec<MeshAxis>,
    /// Empty if the devices count up.
    #[prost(int64, repeated, tag = "2")]
    pub order: Vec<i64>,
}

#[derive(Clone, Message)]
pub struct MeshAxis {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, tag = "2")]
    pub size: i64,
}

#[derive(Clone, Message)]
pub struct DeviceAssignment {
    #[prost(int64, tag = "1")]
    pub replicas: i64,
    #[prost(int64, tag = "2")]
    pub partitions: i64,
}

#[derive(Clone, Message)]
pub struct Sharding {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(int64, repeated, tag = "3")]
    pub tiles: Vec<i64>,
    #[prost(message, repeated, tag = "5")]
    pub members: Vec<Sharding>,
    #[prost(message, required, tag = "14")]
    pub named: NamedSharding,
}

#[derive(Clone, Message)]
pub struct NamedSharding {
    #[prost(message, required, tag = "2")]
    pub mesh: Mesh,
}

/// Bytes, or their place among the module's payloads.
#[derive(Clone, Message)]
pub struct Payload {
    #[prost(bytes, tag = "1")]
    pub bytes: Vec<u8>,
    #[prost(int64, optional, tag = "2")]
    pub id: Option<i64>,
}

/// A message of which only the presence matters.
#[derive(Clone, Message)]
pub struct Opaque {}
