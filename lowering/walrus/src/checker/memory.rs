//! Symbolic bytes, kept by intervals.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use floe_isa::Dim;

use super::name;

/// A run of more pieces than this is slow to digest.
const MANY_PIECES: usize = 64;
/// How many such digests a memory keeps.
const DIGESTS_KEPT: usize = 16;

/// Byte `position` of the write named `write`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub write: u64,
    pub position: u64,
}

/// Consecutive bytes of one write, from `first` on, or bytes that nothing wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub first: Option<Symbol>,
    pub length: u64,
}

impl Piece {
    pub fn of(write: u64, length: u64) -> Self {
        Self { first: Some(Symbol { write, position: 0 }), length }
    }

    fn skip(self, bytes: u64) -> Self {
        let first = self.first.map(|first| Symbol { position: first.position + bytes, ..first });
        Self { first, length: self.length - bytes }
    }

    fn take(self, bytes: u64) -> Self {
        Self { length: self.length.min(bytes), ..self }
    }
}

/// Bytes in the order in which an operand walks them. No piece continues the one before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<Piece>);

impl Bytes {
    pub fn push(&mut self, piece: Piece) {
        match self.0.last_mut() {
            _ if piece.length == 0 => {}
            Some(last) if last.skip(last.length).first == piece.first => last.length += piece.length,
            _ => self.0.push(piece),
        }
    }

    /// One name for them all, unless nothing wrote some.
    pub fn digest(&self) -> Option<u64> {
        let is_written = self.0.iter().all(|piece| piece.first.is_some());
        if is_written { Some(name(self)) } else { None }
    }

    /// Whether `other`, which is as long, is the same wherever something wrote these.
    pub fn allows(&self, other: &Self) -> bool {
        let mut others = Cursor::new(other);
        self.0.iter().all(|piece| {
            let mut found = Self::default();
            others.advance(piece.length, |other| found.push(other));
            piece.first.is_none() || found.0 == [*piece]
        })
    }

    /// The bytes after `term`, which is as long, is added to them.
    pub fn plus(&self, term: &Self) -> Self {
        let mut sum = Self::default();
        let mut terms = Cursor::new(term);
        for piece in &self.0 {
            terms.advance(piece.length, |term| {
                let add = |(old, new): (Symbol, Symbol)| Symbol { write: old.write.wrapping_add(new.write), ..new };
                sum.push(Piece { first: piece.first.zip(term.first).map(add), ..term });
            });
        }
        sum
    }
}

#[derive(Clone)]
pub struct Cursor<'a> {
    pieces: &'a [Piece],
    /// Of the first piece.
    passed: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self { pieces: &bytes.0, passed: 0 }
    }

    pub fn has_ended(&self) -> bool {
        self.pieces.is_empty()
    }

    /// What is left of the next piece.
    pub fn peek(&self) -> Piece {
        self.pieces[0].skip(self.passed)
    }

    pub fn advance(&mut self, mut bytes: u64, mut visit: impl FnMut(Piece)) {
        while bytes > 0
            && let Some(first) = self.pieces.first()
        {
            let piece = first.skip(self.passed).take(bytes);
            visit(piece);
            bytes -= piece.length;
            self.passed += piece.length;
            if self.passed == first.length {
                self.pieces = &self.pieces[1..];
                self.passed = 0;
            }
        }
    }
}

/// The addresses that an operand walks, in HBM or in one partition.
pub struct Walk {
    first: i64,
    run: u64,
    /// With strides in bytes, outermost first.
    repeats: Vec<Dim>,
}

impl Walk {
    pub fn over(addresses: Range<u64>) -> Self {
        Self { first: addresses.start as i64, run: addresses.end - addresses.start, repeats: Vec::new() }
    }

    pub fn new<'a>(first: i64, width: u64, dims: impl Iterator<Item = &'a Dim>) -> Self {
        let moving = dims.filter(|dim| dim.count > 1);
        let repeats = moving.map(|dim| Dim::new(dim.stride * width as i64, dim.count)).collect();
        let mut walk = Self { first, run: width, repeats };
        while let Some(inner) = walk.repeats.pop_if(|inner| inner.stride == walk.run as i64) {
            walk.run *= u64::from(inner.count);
        }
        walk
    }

    pub fn length(&self) -> u64 {
        self.repeats.iter().fold(self.run, |length, dim| length * u64::from(dim.count))
    }

    fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.length().checked_div(self.run).unwrap_or(0) as i64).map(|mut index| {
            let mut start = self.first;
            for dim in self.repeats.iter().rev() {
                start += index % i64::from(dim.count) * dim.stride;
                index /= i64::from(dim.count);
            }
            start as u64..start as u64 + self.run
        })
    }
}

#[derive(Default)]
pub struct Memory {
    /// By their addresses. They do not overlap.
    pieces: BTreeMap<u64, Piece>,
    /// Of runs that have not been written since, latest first. Each step of a gather digests all of its table.
    digests: VecDeque<(Range<u64>, Option<u64>)>,
}

impl Memory {
    /// Of what [`Self::read`] gives.
    pub fn digest(&mut self, walk: &Walk) -> Option<u64> {
        let only_run = if walk.repeats.is_empty() { walk.runs().next() } else { None };
        if let Some(&(_, digest)) = self.digests.iter().find(|(run, _)| Some(run) == only_run.as_ref()) {
            return digest;
        }
        let bytes = self.read(walk);
        let digest = bytes.digest();
        if let Some(run) = only_run
            && bytes.0.len() > MANY_PIECES
        {
            self.digests.push_front((run, digest));
            self.digests.truncate(DIGESTS_KEPT);
        }
        digest
    }

    pub fn read(&self, walk: &Walk) -> Bytes {
        let mut bytes = Bytes::default();
        for Range { mut start, end } in walk.runs() {
            let from = self.pieces.range(..=start).next_back().map_or(start, |(&address, _)| address);
            for (&address, piece) in self.pieces.range(from..end) {
                if address + piece.length > start {
                    bytes.push(Piece { first: None, length: address.saturating_sub(start) });
                    start = start.max(address);
                    bytes.push(piece.skip(start - address).take(end - start));
                    start = end.min(address + piece.length);
                }
            }
            bytes.push(Piece { first: None, length: end - start });
        }
        bytes
    }

    pub fn write(&mut self, walk: &Walk, bytes: &Bytes) {
        let mut cursor = Cursor::new(bytes);
        for Range { mut start, end } in walk.runs() {
            self.digests.retain(|(run, _)| run.end <= start || end <= run.start);
            // A strided write has very many runs, and most fall on nothing, or on just the piece that they replace.
            let last = self.pieces.range(..end).next_back().map(|(&address, piece)| address..address + piece.length);
            if last.is_some_and(|last| last.end > start && last != (start..end)) {
                self.cut_at(start);
                self.cut_at(end);
                self.pieces.extract_if(start..end, |_, _| true).for_each(drop);
            }
            cursor.advance(end - start, |piece| {
                self.pieces.insert(start, piece);
                start += piece.length;
            });
        }
    }

    fn cut_at(&mut self, cut: u64) {
        if let Some((&address, piece)) = self.pieces.range_mut(..cut).next_back()
            && address + piece.length > cut
        {
            let upper = piece.skip(cut - address);
            piece.length = cut - address;
            self.pieces.insert(cut, upper);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_kept_until_a_write_touches_its_run() {
        let mut memory = Memory::default();
        let table = Walk::over(1..201);
        let write =
            |memory: &mut Memory, at, name| memory.write(&Walk::over(at..at + 1), &Bytes(vec![Piece::of(name, 1)]));
        (0..202).for_each(|at| write(&mut memory, at, at));
        for (at, is_inside) in [(0, false), (1, true), (200, true), (201, false)] {
            let before = memory.digest(&table);
            write(&mut memory, at, 1000);
            assert_eq!(memory.digests.is_empty(), is_inside);
            assert_eq!(memory.digest(&table) != before, is_inside);
            assert_eq!(memory.digest(&table), memory.read(&table).digest());
        }
    }
}
