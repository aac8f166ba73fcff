//! Records of tagged, self-delimiting fields.
//!
//! A field is a LEB128 key, which holds its tag above two bits of type, and then a LEB128 number. For bytes, that
//! number is their length, and they follow. A tuple is bytes that hold numbers, with trailing zeros left out.

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Unsigned(u64),
    Bytes(&'a [u8]),
    Signed(i64),
    Float(f32),
}

const UNSIGNED: u64 = 0;
const BYTES: u64 = 1;
const SIGNED: u64 = 2;
const FLOAT: u64 = 3;

/// Interleaves the signs, so that small negative numbers are short too.
pub fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

pub struct Writer(pub Vec<u8>);

impl Writer {
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    pub fn item(&mut self, tag: u64, item: Item) {
        let (kind, number) = match item {
            Item::Unsigned(number) => (UNSIGNED, number),
            Item::Bytes(bytes) => (BYTES, bytes.len() as u64),
            Item::Signed(number) => (SIGNED, zigzag(number)),
            Item::Float(float) => (FLOAT, float.to_bits().into()),
        };
        self.number(tag << 2 | kind);
        self.number(number);
        if let Item::Bytes(bytes) = item {
            self.0.extend_from_slice(bytes);
        }
    }

    pub fn unsigned(&mut self, tag: u64, number: impl Into<u64>) {
        self.item(tag, Item::Unsigned(number.into()));
    }

    pub fn text(&mut self, tag: u64, text: &str) {
        self.item(tag, Item::Bytes(text.as_bytes()));
    }

    pub fn record(&mut self, tag: u64, fill: impl FnOnce(&mut Self)) {
        self.number(tag << 2 | BYTES);
        let start = self.0.len();
        fill(self);
        let end = self.0.len();
        self.number((end - start) as u64);
        let length_bytes = self.0.len() - end;
        self.0[start..].rotate_right(length_bytes);
    }

    pub fn tuple(&mut self, tag: u64, numbers: &[u64]) {
        let kept = numbers.iter().rposition(|&number| number != 0).map_or(0, |last| last + 1);
        self.record(tag, |tuple| numbers[..kept].iter().for_each(|&number| tuple.number(number)));
    }
}

/// The fields of a record that have not been read yet.
#[derive(Clone, Copy)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Reads `bytes` with `read`, which must take every field.
    pub fn whole<T>(bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut reader = Self(bytes);
        let value = read(&mut reader)?;
        if !reader.0.is_empty() {
            bail!("it has an unknown field, number {}; a newer release may have written it", reader.number()? >> 2);
        }
        Ok(value)
    }

    fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let (&byte, rest) = self.0.split_first().context("a number is cut short")?;
            self.0 = rest;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && (shift < 63 || byte < 2) {
                return Ok(number);
            }
        }
        bail!("a number has more than 64 bits")
    }

    /// Takes the next field, if it has this tag.
    pub fn optional(&mut self, tag: u64) -> Result<Option<Item<'a>>> {
        let mut rest = *self;
        let key = if rest.0.is_empty() { return Ok(None) } else { rest.number()? };
        if key >> 2 != tag {
            return Ok(None);
        }
        let number = rest.number()?;
        let item = match key & 3 {
            UNSIGNED => Item::Unsigned(number),
            SIGNED => Item::Signed(unzigzag(number)),
            FLOAT => Item::Float(f32::from_bits(narrow(number)?)),
            _ => Item::Bytes(rest.0.split_off(..narrow::<usize>(number)?).context("a field is cut short")?),
        };
        *self = rest;
        Ok(Some(item))
    }

    pub fn required(&mut self, tag: u64) -> Result<Item<'a>> {
        self.optional(tag)?.with_context(|| format!("field {tag} of a record is missing"))
    }

    pub fn repeated<T>(&mut self, tag: u64, mut read: impl FnMut(Item<'a>) -> Result<T>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        while let Some(item) = self.optional(tag)? {
            values.push(read(item)?);
        }
        values.shrink_to_fit();
        Ok(values)
    }
}

impl<'a> Item<'a> {
    pub fn unsigned<T: TryFrom<u64>>(self) -> Result<T> {
        if let Self::Unsigned(number) = self { narrow(number) } else { bail!("a field holds no unsigned number") }
    }

    pub fn signed(self) -> Result<i64> {
        if let Self::Signed(number) = self { Ok(number) } else { bail!("a field holds no signed number") }
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { bail!("a field holds a number where bytes belong") }
    }

    pub fn text(self) -> Result<&'a str> {
        Ok(str::from_utf8(self.bytes()?)?)
    }

    pub fn record<T>(self, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Result<T> {
        Reader::whole(self.bytes()?, read)
    }

    pub fn tuple<const N: usize>(self) -> Result<[u64; N]> {
        let (mut reader, mut numbers) = (Reader(self.bytes()?), [0; N]);
        for number in &mut numbers {
            *number = if reader.0.is_empty() { 0 } else { reader.number()? };
        }
        ensure!(reader.0.is_empty(), "a tuple has over {N} numbers; a newer release may have written it");
        Ok(numbers)
    }
}

pub fn narrow<T: TryFrom<u64>>(number: u64) -> Result<T> {
    T::try_from(number).ok().with_context(|| format!("the number {number} is too large for its field"))
}
