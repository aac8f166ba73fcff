//! Carries symbols between HBM, where each row has its own, and the chip, where a band of partitions shares them.
//!
//! Each function decides a byte from that byte's element alone. So it does not matter how a transfer is cut up, and
//! loading what was stored from the same partitions gives the symbols back.

use std::ops::Range;

use floe_isa::DType;

use super::memory::{Bytes, Cursor, Piece, Symbol};
use super::name;

/// Tells the rows of one write apart, once they have left the chip.
fn tag(partition: u32) -> u64 {
    u64::from(partition).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Appends a row for each partition of `band`, which holds `bytes`.
pub fn spread(bytes: &Bytes, band: Range<u32>, rows: &mut Bytes) {
    for partition in band {
        let tagged = |symbol: Symbol| Symbol { write: symbol.write.wrapping_add(tag(partition)), ..symbol };
        bytes.0.iter().for_each(|&piece| rows.push(Piece { first: piece.first.map(tagged), ..piece }));
    }
}

/// What `band` holds once it has taken a row of `length` bytes from `rows` for each of its partitions.
pub fn gather(rows: &mut Cursor, band: Range<u32>, length: u64) -> Bytes {
    let start_row = |_| {
        let row = rows.clone();
        rows.advance(length, drop);
        row
    };
    let mut rows: Vec<Cursor> = band.clone().map(start_row).collect();
    let mut bytes = Bytes::default();
    let mut left = length;
    while left > 0 {
        let column: Vec<Piece> = rows.iter().map(Cursor::peek).collect();
        let length = column.iter().map(|piece| piece.length).fold(left, u64::min);
        bytes.push(Piece { first: of_column(&column, band.start), length });
        rows.iter_mut().for_each(|row| row.advance(length, drop));
        left -= length;
    }
    bytes
}

/// One symbol for the first bytes of `column`, which has a piece for each partition from `first_partition` on.
fn of_column(column: &[Piece], first_partition: u32) -> Option<Symbol> {
    let position = column[0].first?.position;
    let untagged = |(piece, partition): (&Piece, u32)| {
        piece.first.map(|symbol| (symbol.write.wrapping_sub(tag(partition)), symbol.position.wrapping_sub(position)))
    };
    let rows: Vec<(u64, u64)> = column.iter().zip(first_partition..).map(untagged).collect::<Option<_>>()?;
    let write = if rows.iter().all(|row| *row == rows[0]) { rows[0].0 } else { name(&rows) };
    Some(Symbol { write, position })
}

pub fn cast(bytes: Bytes, from: DType, to: DType) -> Bytes {
    if from == to {
        return bytes;
    }
    let mut source = Cursor::new(&bytes);
    let mut cast = Bytes::default();
    let width = from.bytes();
    while !source.has_ended() {
        let Piece { first, length } = source.peek();
        let count = (length / width).max(1);
        let mut taken = Bytes::default();
        source.advance(count * width, |piece| taken.push(piece));
        // An element may be made of the bytes of several writes.
        let first = if length < width { taken.digest().map(|write| Symbol { write, position: 0 }) } else { first };
        let first = first.map(|Symbol { write, position }| Symbol {
            write: name((write, position % width, from, to)),
            position: position / width * to.bytes(),
        });
        cast.push(Piece { first, length: count * to.bytes() });
    }
    cast
}
