//! The numbers, blobs and sections of which MLIR's bytecode is made.

use anyhow::{Error, Result, anyhow};

/// What is left of a part of the file.
#[derive(Clone, Copy, Default)]
pub struct Cursor<'f> {
    pub rest: &'f [u8],
    /// Of `rest`, in the file.
    offset: usize,
}

impl<'f> Cursor<'f> {
    pub fn new(file: &'f [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        anyhow!("{message}, at byte {}", self.offset)
    }

    pub fn take(&mut self, length: usize) -> Result<Self> {
        let Some(rest) = self.rest.split_off(..length) else {
            return Err(self.error(format_args!("it needs {length} bytes where {} are left", self.rest.len())));
        };
        self.offset += length;
        Ok(Self { rest, offset: self.offset - length })
    }

    pub fn finish(self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.error("a part is longer than its contents")) }
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The trailing zeros of a number's first byte count the bytes that follow.
    pub fn number(&mut self) -> Result<u64> {
        let length = self.rest.first().map_or(1, |first| first.trailing_zeros() as usize + 1);
        let bits = self.take(length)?.rest.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        Ok((bits >> length.min(8)) as u64)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Result<i64> {
        self.number().map(|bits| (bits >> 1) as i64 ^ -((bits & 1) as i64))
    }

    pub fn index(&mut self) -> Result<usize> {
        self.number().map(|number| number as usize)
    }

    /// An index, and a flag from the lowest bit.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        self.index().map(|bits| (bits >> 1, bits & 1 == 1))
    }

    /// The bits of an integer or a float of this width, which is at most 64.
    pub fn bits(&mut self, width: u32) -> Result<u64> {
        let bits = if width <= 8 { self.byte()?.into() } else { self.signed()? as u64 };
        Ok(bits & u64::MAX >> (64 - width))
    }

    /// How many items follow. Each takes a byte or more, so room can be made for them.
    pub fn count(&mut self) -> Result<usize> {
        let count = self.index()?;
        if count > self.rest.len() {
            return Err(self.error(format_args!("it lists {count} items in {} bytes", self.rest.len())));
        }
        Ok(count)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Result<Self> {
        let length = self.index()?;
        self.take(length)
    }

    pub fn null_terminated(&mut self) -> Result<&'f [u8]> {
        let length = memchr::memchr(0, self.rest).ok_or_else(|| self.error("a string has no end"))?;
        Ok(&self.take(length + 1)?.rest[..length])
    }

    /// The kind of a section, and its contents.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let (kind, length) = (self.byte()?, self.index()?);
        if kind & IS_ALIGNED != 0 {
            let alignment = self.index()?;
            let start = self.offset.checked_next_multiple_of(alignment);
            self.take(start.ok_or_else(|| self.error("a section has no such alignment"))? - self.offset)?;
        }
        Ok((kind & !IS_ALIGNED, self.take(length)?))
    }

    /// The entry of `table` at `index`, which was just read.
    pub fn entry<'t, T>(&self, table: &'t [T], index: usize) -> Result<&'t T> {
        table.get(index).ok_or_else(|| self.error(format_args!("it names entry {index} of a table of {}", table.len())))
    }

    pub fn pick<'t, T>(&mut self, table: &'t [T]) -> Result<&'t T> {
        let index = self.index()?;
        self.entry(table, index)
    }
}
