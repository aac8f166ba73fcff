//! The records of one core: when instructions started and ended, semaphores changed and packets moved.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result, ensure};
use floe_isa::Engine;

use crate::code::Code;
use crate::header::{self, Clock, ENGINES, Root, part_of};

/// The kind and the block of each trace that is read.
const INSTRUCTIONS: (u32, u32) = (0, 0);
const SEMAPHORES: (u32, u32) = (1, 0);
const DMA: (u32, u32) = (4, 1);

const ADDRESS_BITS: u32 = 20;
const LOST_RECORDS: u32 = 0b11 << 29;
const IS_SEMAPHORE: u32 = 1 << 8;
const PACKET_STARTS: u32 = 1;
const PACKET_ENDS: u32 = 5;

#[derive(Clone, Copy)]
struct Record {
    a: u32,
    b: u32,
    stamp: u64,
}

impl Record {
    fn type_bits(self) -> usize {
        (self.a >> 24 & 0x1f) as usize
    }

    fn ns(self, clock: Option<Clock>) -> Result<f64> {
        let picoseconds = clock.and_then(|clock| clock.picoseconds_at(self.stamp));
        Ok(picoseconds.context("a clock is missing, or does not tick")? as f64 / 1e3)
    }
}

struct Edge {
    /// The low bits of the instruction's address, in slots.
    address: u32,
    is_end: bool,
    time: f64,
}

pub struct Execution {
    /// Among the program's own instructions.
    pub position: u32,
    pub start: f64,
    pub end: f64,
}

pub struct Count {
    pub time: f64,
    pub semaphore: u8,
    pub value: u32,
}

pub struct Packet {
    pub start: f64,
    pub end: f64,
    pub bytes: u32,
}

#[derive(Default)]
pub struct Records {
    edges: [Vec<Edge>; Engine::COUNT],
    pub counts: Vec<Count>,
    pub packets: Vec<Packet>,
}

impl Records {
    pub fn read(root: &Root, core: &header::Core, raw: &[u8]) -> Result<Self> {
        let clocks = core.clocks.as_ref().context("it has no clocks")?;
        let of_kind = |kind| {
            let shared = root.traces.iter().filter(|trace| trace.physical_core == core.physical);
            let trace = core.traces.iter().chain(shared).find(|trace| (trace.kind, trace.block) == kind);
            let bytes = trace.map_or(Ok(&[][..]), |trace| part_of(raw, trace.offset, trace.size))?;
            let words = bytes.as_chunks().0.iter().map(|&bytes| u128::from_le_bytes(bytes));
            anyhow::Ok(words.map(|word| Record { a: word as u32, b: (word >> 32) as u32, stamp: (word >> 64) as u64 }))
        };

        let mut records = Self::default();
        for record in of_kind(INSTRUCTIONS)? {
            ensure!(record.a & LOST_RECORDS == 0, "the device lost some records of instructions");
            let (number, edge) = (record.type_bits() / 4, record.type_bits() % 4);
            let Some(&engine) = number.checked_sub(1).and_then(|number| ENGINES.get(number)).filter(|_| edge < 2)
            else {
                continue;
            };
            let (address, time) = (record.a % (1 << ADDRESS_BITS), record.ns(clocks.of(engine))?);
            records.edges[engine as usize].push(Edge { address, is_end: edge == 1, time });
        }
        for record in of_kind(SEMAPHORES)?.filter(|record| record.a & IS_SEMAPHORE != 0) {
            records.counts.push(Count {
                time: record.ns(clocks.semaphores)?,
                semaphore: record.a as u8,
                value: record.b,
            });
        }
        // For each DMA engine and queue, when the packets in flight started.
        let mut moving: HashMap<(usize, u32), VecDeque<f64>> = HashMap::new();
        let mut engines_free = [f64::NEG_INFINITY; 32];
        for record in of_kind(DMA)? {
            let (engine, kind, queue) = (record.type_bits(), record.b & 0xf, record.b >> 4 & 0xf);
            let time = record.ns(clocks.dma.get(engine % clocks.dma.len().max(1)).copied())?;
            let starts = moving.entry((engine, queue)).or_default();
            if kind == PACKET_STARTS {
                starts.push_back(time);
            } else if kind == PACKET_ENDS
                && let Some(start) = starts.pop_front()
            {
                let start = start.max(engines_free[engine]).min(time);
                engines_free[engine] = time;
                records.packets.push(Packet { start, end: time, bytes: record.a & 0xff_ffff });
            }
        }
        Ok(records)
    }

    /// The executions of the program's own instructions, in order. Records of earlier runs come before them.
    pub fn executions(&self, engine: Engine, code: &Code) -> Vec<Execution> {
        let position_of = |edge: &Edge| {
            let slot = u64::from(edge.address).wrapping_sub(code.base) % (1 << ADDRESS_BITS);
            *code.positions.get(slot as usize)?
        };
        let edges = &self.edges[engine as usize];
        let opening = edges.iter().rposition(|edge| !edge.is_end && position_of(edge) == Some(0)).unwrap_or(0);

        let mut executions = Vec::<Execution>::new();
        // Ends come out of order, and a loop may have an instruction in flight twice.
        let mut in_flight: HashMap<u32, VecDeque<usize>> = HashMap::new();
        for edge in &edges[opening..] {
            let Some(position) = position_of(edge) else { continue };
            if !edge.is_end {
                in_flight.entry(position).or_default().push_back(executions.len());
                executions.push(Execution { position, start: edge.time, end: edge.time });
            } else if let Some(index) = in_flight.get_mut(&position).and_then(VecDeque::pop_front) {
                executions[index].end = executions[index].start.max(edge.time);
            }
        }
        // The start of a software DGE is recorded late, after that of some instructions that follow it.
        executions.sort_by(|a, b| a.start.total_cmp(&b.start));
        executions
    }

    /// Drops the counts and the packets that are not between `start` and `end`, and times the rest from `start`.
    pub fn keep(&mut self, start: f64, end: f64) {
        self.counts.retain(|count| (start..=end).contains(&count.time));
        self.counts.iter_mut().for_each(|count| count.time -= start);
        self.counts.sort_by(|a, b| a.time.total_cmp(&b.time));
        self.packets.retain(|packet| start <= packet.start && packet.end <= end);
        for packet in &mut self.packets {
            (packet.start, packet.end) = (packet.start - start, packet.end - start);
        }
    }
}
