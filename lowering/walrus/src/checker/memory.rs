//! Symbolic bytes, kept by intervals.

use std::collections::BTreeMap;
use std::ops::Range;

use floe_isa::Dim;

use super::name;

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
        self.0.iter().all(|piece| piece.first.is_some()).then(|| name(self))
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
        let (mut sum, mut terms) = (Self::default(), Cursor::new(term));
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
        while let Some(first) = self.pieces.first().filter(|_| bytes > 0) {
            let piece = first.skip(self.passed).take(bytes);
            visit(piece);
            (bytes, self.passed) = (bytes - piece.length, self.passed + piece.length);
            if self.passed == first.length {
                (self.pieces, self.passed) = (&self.pieces[1..], 0);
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

/// Pieces that do not overlap, by their addresses.
#[derive(Default)]
pub struct Memory(BTreeMap<u64, Piece>);

impl Memory {
    pub fn read(&self, walk: &Walk) -> Bytes {
        let mut bytes = Bytes::default();
        for Range { mut start, end } in walk.runs() {
            let from = self.0.range(..=start).next_back().map_or(start, |(&address, _)| address);
            for (&address, piece) in self.0.range(from..end) {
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
            self.cut_at(start);
            self.cut_at(end);
            self.0.extract_if(start..end, |_, _| true).for_each(drop);
            cursor.advance(end - start, |piece| {
                self.0.insert(start, piece);
                start += piece.length;
            });
        }
    }

    fn cut_at(&mut self, cut: u64) {
        if let Some((&address, piece)) = self.0.range_mut(..cut).next_back()
            && address + piece.length > cut
        {
            let upper = piece.skip(cut - address);
            piece.length = cut - address;
            self.0.insert(cut, upper);
        }
    }
}
