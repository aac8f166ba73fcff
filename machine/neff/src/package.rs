//! The JSON members of a NEFF. Where a key could change what the program does, an unknown one is refused.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use floe_isa::Engine;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// `kelf-0.json`.
#[derive(Deserialize)]
pub struct Graphs {
    pub target: String,
    pub graphs: Vec<Graph>,
}

/// The program of one core.
#[derive(Deserialize)]
pub struct Graph {
    pub definition: String,
}

/// `def.json`. Its other keys name debugging information, or speak to the runtime.
#[derive(Deserialize)]
pub struct Definition {
    pub var: BTreeMap<String, Variable>,
    #[serde(default)]
    pub dma_queue: BTreeMap<String, Queue>,
    pe: Option<String>,
    pe_instr: Option<String>,
    dve: Option<String>,
    dve_instr: Option<String>,
    act: Option<String>,
    act_instr: Option<String>,
    pool: Option<String>,
    pool_instr: Option<String>,
    sp: Option<String>,
    sp_instr: Option<String>,
}

impl Definition {
    /// The members that hold an engine's [`Transfers`] and its code.
    pub fn members_of(&self, engine: Engine) -> (Option<&str>, Option<&str>) {
        let (transfers, code) = match engine {
            Engine::Tensor => (&self.pe, &self.pe_instr),
            Engine::Vector => (&self.dve, &self.dve_instr),
            Engine::Scalar => (&self.act, &self.act_instr),
            Engine::GpSimd => (&self.pool, &self.pool_instr),
            Engine::Sync => (&self.sp, &self.sp_instr),
        };
        (transfers.as_deref(), code.as_deref())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub var_id: u32,
    #[serde(default)]
    pub size: u64,
    pub file_name: Option<String>,
    #[serde(default)]
    pub backing_variable_off: u64,
    pub referenced_var_id: Option<u32>,
    #[serde(default)]
    pub list: Vec<u32>,
    #[serde(default)]
    pub ops: Vec<IgnoredAny>,
    #[serde(rename = "alignment")]
    _alignment: Option<IgnoredAny>,
    #[serde(rename = "fabric_path")]
    _fabric_path: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    StateBuffer,
    Input,
    Output,
    /// A constant.
    File,
    /// Scratch in an arena, where variables overlap.
    Virtual,
    TmpBuf,
    /// Maps the indices of generated transfers to variables.
    DgeTable,
    /// Holds the address of another variable.
    Pointer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    /// The DMA engines that serve it.
    pub num_queues: u32,
    #[serde(default)]
    pub semaphore_set: Vec<u8>,
    #[serde(default)]
    pub indirect_memcpy: bool,
    #[serde(rename = "type")]
    _kind: Option<IgnoredAny>,
    #[serde(rename = "owner")]
    _owner: Option<IgnoredAny>,
    #[serde(rename = "fabric_path")]
    _fabric_path: Option<IgnoredAny>,
    #[serde(rename = "dynamic_dma")]
    _dynamic_dma: Option<IgnoredAny>,
}

/// An entry of `tensor_map.json`.
#[derive(Deserialize)]
pub struct Declared {
    pub dtype: String,
    pub tf_shape: Vec<u64>,
}

/// An engine's JSON.
#[derive(Default, Deserialize)]
pub struct Transfers {
    #[serde(default)]
    pub dma: Vec<Transfer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub id: u32,
    pub queue: String,
    pub semaphore: Option<u8>,
    /// They are parsed when they are used, so that a fault in one spoils only its own instruction.
    pub desc: Box<serde_json::value::RawValue>,
    #[serde(rename = "#comment")]
    _comment: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    #[serde(default)]
    pub op: Operation,
    pub to: String,
    pub to_dtype: String,
    pub to_off: u64,
    pub to_sizes: Vec<u64>,
    pub to_steps: Vec<i64>,
    from: Option<String>,
    from_dtype: Option<String>,
    from_off: Option<u64>,
    from_sizes: Option<Vec<u64>>,
    from_steps: Option<Vec<i64>>,
    #[serde(default)]
    from_arr: Vec<Term>,
    pub transpose_op: Option<String>,
    pub transpose_shape: Option<[u64; 4]>,
    pub transpose_element_size: Option<u64>,
    #[serde(rename = "num_tiling_dimensions")]
    _num_tiling_dimensions: Option<IgnoredAny>,
    #[serde(rename = "scale_dtype")]
    _scale_dtype: Option<ScaleType>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ScaleType {
    Float32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    #[default]
    Copy,
    Cast,
    Add,
    Fma,
}

/// A source of a descriptor.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Term {
    pub from: String,
    pub from_dtype: String,
    pub from_off: u64,
    pub from_sizes: Vec<u64>,
    pub from_steps: Vec<i64>,
    pub scale: Option<f32>,
}

impl Descriptor {
    /// A copy names its one source among its own keys, and a sum lists several.
    pub fn terms(&self) -> Result<Vec<Term>> {
        let Self { from, from_dtype, from_off, from_sizes, from_steps, .. } = self;
        let own = match (from.clone(), from_dtype.clone(), *from_off, from_sizes.clone(), from_steps.clone()) {
            (Some(from), Some(from_dtype), Some(from_off), Some(from_sizes), Some(from_steps)) => {
                Some(Term { from, from_dtype, from_off, from_sizes, from_steps, scale: None })
            }
            (None, None, None, None, None) => None,
            _ => bail!("its source lacks one of `from`, `from_dtype`, `from_off`, `from_sizes` and `from_steps`"),
        };
        Ok(own.into_iter().chain(self.from_arr.iter().cloned()).collect())
    }
}

/// The element type of a name such as `float32`.
pub fn element_type(name: &str) -> Result<floe_isa::ElementType> {
    use floe_isa::{DType, ElementType};
    Ok(ElementType::Native(match name {
        "int8" => DType::I8,
        "uint8" => DType::U8,
        "int16" => DType::I16,
        "uint16" => DType::U16,
        "int32" => DType::I32,
        "uint32" => DType::U32,
        "float8_e4m3" | "float8e4" => DType::F8E4M3,
        "float8_e5m2" | "float8e5" => DType::F8E5M2,
        "float16" => DType::F16,
        "bfloat16" => DType::BF16,
        "float32" => DType::F32,
        "bool" => return Ok(ElementType::Bool),
        "int64" => return Ok(ElementType::I64),
        "uint64" => return Ok(ElementType::U64),
        _ => bail!("the element type {name:?} is unknown"),
    }))
}
