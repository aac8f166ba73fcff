//! The protobuf message that describes a trace, with only the fields that Floe reads.

use anyhow::{Context, Result, ensure};
use floe_isa::{Engine, Target};
use prost::Message;

const MESSAGE_AT: usize = 128;
/// The key of the message's first field, the NEFF's name.
const NAME_KEY: u8 = 0x0a;
/// Most of a message is the code of a version that keeps that there.
const MOST_MESSAGE_BYTES: u64 = 1 << 28;

/// An NTFF has no magic number. It begins with a small version and the length of its message.
pub fn is_ntff(file: &[u8]) -> bool {
    matches!(file.first(), Some(1..=15))
        && message_bytes(file).is_some_and(|bytes| (1..=u32::MAX.into()).contains(&bytes))
        && file.get(MESSAGE_AT).is_none_or(|&key| key == NAME_KEY)
}

fn message_bytes(file: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*file.get(1..)?.first_chunk()?))
}

#[derive(Message)]
pub struct Root {
    #[prost(bytes, tag = "2")]
    pub id: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    nodes: Vec<Node>,
    #[prost(uint32, tag = "5")]
    pub chip: u32,
    /// From version 6, for all cores.
    #[prost(message, repeated, tag = "16")]
    pub traces: Vec<Trace>,
}

#[derive(Message)]
struct Node {
    #[prost(message, optional, tag = "4")]
    graph: Option<Graph>,
}

#[derive(Message)]
struct Graph {
    /// They are counted before they are decoded, since even an empty one is large.
    #[prost(bytes, repeated, tag = "1")]
    cores: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct Core {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "3")]
    pub physical: u32,
    #[prost(message, repeated, tag = "4")]
    pub code: Vec<Code>,
    #[prost(message, repeated, tag = "5")]
    pub patches: Vec<Patches>,
    /// Up to version 5.
    #[prost(message, repeated, tag = "6")]
    pub traces: Vec<Trace>,
    #[prost(message, optional, tag = "10")]
    pub clocks: Option<Clocks>,
    #[prost(uint64, tag = "14")]
    pub total_ps: u64,
}

#[derive(Message)]
pub struct Code {
    #[prost(uint32, tag = "1")]
    pub engine: u32,
    #[prost(uint64, tag = "2")]
    pub address: u64,
    /// If it is empty, the code is among the raw bytes.
    #[prost(bytes, tag = "3")]
    pub inline: Vec<u8>,
    #[prost(uint64, tag = "7")]
    pub offset: u64,
    #[prost(uint64, tag = "8")]
    pub size: u64,
}

/// How the runtime changed an engine's code when it loaded it.
#[derive(Message)]
pub struct Patches {
    #[prost(uint32, tag = "1")]
    pub engine: u32,
    #[prost(message, repeated, tag = "2")]
    pub patches: Vec<Patch>,
}

#[derive(Message)]
pub struct Patch {
    #[prost(uint64, tag = "1")]
    pub byte: u64,
    #[prost(uint64, tag = "2")]
    pub count: u64,
    #[prost(uint32, tag = "3")]
    pub kind: u32,
}

/// An array of records among the raw bytes.
#[derive(Message)]
pub struct Trace {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(uint32, tag = "3")]
    pub block: u32,
    #[prost(uint64, tag = "5")]
    pub offset: u64,
    #[prost(uint64, tag = "6")]
    pub size: u64,
    #[prost(uint32, tag = "7")]
    pub physical_core: u32,
}

#[derive(Message)]
pub struct Clocks {
    #[prost(message, optional, tag = "1")]
    tensor: Option<Clock>,
    #[prost(message, optional, tag = "2")]
    scalar: Option<Clock>,
    #[prost(message, optional, tag = "3")]
    vector: Option<Clock>,
    #[prost(message, optional, tag = "4")]
    gpsimd: Option<Clock>,
    #[prost(message, optional, tag = "5")]
    sync: Option<Clock>,
    #[prost(message, optional, tag = "6")]
    pub semaphores: Option<Clock>,
    #[prost(message, repeated, tag = "8")]
    pub dma: Vec<Clock>,
}

#[derive(Clone, Copy, Message)]
pub struct Clock {
    #[prost(uint64, tag = "1")]
    origin: u64,
    #[prost(uint64, tag = "2")]
    ticks: u64,
    #[prost(uint64, tag = "3")]
    picoseconds: u64,
}

/// The engines in the order in which a trace numbers them.
pub const ENGINES: [Engine; 5] = [Engine::Tensor, Engine::Scalar, Engine::GpSimd, Engine::Vector, Engine::Sync];

impl Root {
    /// Also returns the raw bytes that follow it.
    pub fn read(file: &[u8]) -> Result<(Self, &[u8])> {
        ensure!(is_ntff(file), "the file is not an NTFF");
        let (version, length) = (file[0], message_bytes(file).unwrap_or_default());
        ensure!((4..=6).contains(&version), "the NTFF has version {version}, but Floe reads 4 to 6");
        ensure!(length <= MOST_MESSAGE_BYTES, "its header has {length} bytes, over the limit of {MOST_MESSAGE_BYTES}");
        let (message, raw) =
            file.get(MESSAGE_AT..).and_then(|rest| rest.split_at_checked(length as usize)).context(CUT_SHORT)?;
        Ok((Self::decode(message).context(DAMAGED)?, raw))
    }

    pub fn cores(&self, target: &Target) -> Result<Vec<Core>> {
        let cores = || self.nodes.iter().flat_map(|node| &node.graph).flat_map(|graph| &graph.cores);
        let count = cores().count();
        ensure!(count <= target.max_cores as usize, "it has {count} cores, but a program on {} has fewer", target.name);
        cores().map(|core| Core::decode(&core[..]).context(DAMAGED)).collect()
    }
}

const DAMAGED: &str = "the NTFF is damaged";
const CUT_SHORT: &str = "the NTFF is cut short";

pub fn part_of(raw: &[u8], offset: u64, size: u64) -> Result<&[u8]> {
    raw.get(offset as usize..).and_then(|rest| rest.get(..size as usize)).context(CUT_SHORT)
}

impl Clocks {
    pub fn of(&self, engine: Engine) -> Option<Clock> {
        match engine {
            Engine::Tensor => self.tensor,
            Engine::Vector => self.vector,
            Engine::Scalar => self.scalar,
            Engine::GpSimd => self.gpsimd,
            Engine::Sync => self.sync,
        }
    }
}

impl Clock {
    /// `None` if it does not tick.
    pub fn picoseconds_at(self, stamp: u64) -> Option<i128> {
        let ticks = i128::from(stamp) - i128::from(self.origin);
        ticks.checked_mul(self.picoseconds.into())?.checked_div(self.ticks.into())
    }
}
