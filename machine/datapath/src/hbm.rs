//! HBM as one run sees it: the program's addresses, laid over memory that lies anywhere on the host.
//!
//! Each input, constant and output is a segment of its own, so none is copied to get in or out. A borrowed segment is
//! copied when it is first written. An access that straddles segments joins them, which compiled code seldom needs.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use floe_executable::{Executable, Tensor};

use crate::NoRoom;

pub struct Hbm<'a> {
    /// Where each segment starts, and then where the last ends. There is at least one.
    bounds: Vec<usize>,
    segments: Vec<Cow<'a, [u8]>>,
}

impl<'a> Hbm<'a> {
    /// Holds the constants of an executable that has passed its check, and `given` at their addresses. The rest is zeros.
    pub fn new(executable: &'a Executable, given: Vec<(u64, Cow<'a, [u8]>)>) -> Result<Self, NoRoom> {
        let constants = executable.constants.iter().map(|constant| (constant.address, Cow::from(&*constant.data)));
        let contents: Vec<_> = constants.chain(given).map(|(start, data)| (start as usize, data)).collect();
        let filled = contents.iter().map(|(start, data)| *start..start + data.len());
        let ranges = filled.chain(executable.outputs.iter().map(range_of)).filter(|range| !range.is_empty());
        let mut bounds: BTreeSet<usize> = ranges.flat_map(|range| [range.start, range.end]).collect();
        bounds.extend([0, (executable.hbm_bytes as usize).max(1)]);

        let bounds = Vec::from_iter(bounds);
        let mut segments: Vec<Option<Cow<[u8]>>> = vec![None; bounds.len() - 1];
        for (start, data) in contents.into_iter().filter(|(_, data)| !data.is_empty()) {
            let covered = overlapping(&bounds, &(start..start + data.len()));
            if covered.len() == 1 {
                segments[covered.start] = Some(data);
                continue;
            }
            for number in covered {
                segments[number] = Some(copy_of(&data[bounds[number] - start..bounds[number + 1] - start])?.into());
            }
        }
        let no_room = |()| NoRoom(format!("the program's {} bytes of HBM", executable.hbm_bytes));
        let filled = segments.into_iter().zip(bounds.windows(2)).map(|(given, ends)| match given {
            Some(data) => Ok(data),
            None => bytemuck::try_zeroed_vec(ends[1] - ends[0]).map(Cow::Owned).map_err(no_room),
        });
        Ok(Self { segments: filled.collect::<Result<_, _>>()?, bounds })
    }

    pub fn read(&mut self, range: Range<usize>) -> Result<&[u8], NoRoom> {
        let (number, within) = self.locate(range)?;
        Ok(&self.segments[number][within])
    }

    pub fn write(&mut self, range: Range<usize>) -> Result<&mut [u8], NoRoom> {
        let (number, within) = self.locate(range)?;
        if let Cow::Borrowed(data) = self.segments[number] {
            self.segments[number] = copy_of(data)?.into();
        }
        Ok(&mut self.segments[number].to_mut()[within])
    }

    /// The segment that holds `range`, and where in it that lies. It may renumber the segments after it.
    pub fn locate(&mut self, range: Range<usize>) -> Result<(usize, Range<usize>), NoRoom> {
        if range.is_empty() {
            return Ok((0, 0..0));
        }
        let covered = overlapping(&self.bounds, &range);
        let (number, start) = (covered.start, self.bounds[covered.start]);
        if covered.len() > 1 {
            let mut joined = room_for(self.bounds[covered.end] - start)?;
            self.segments[covered.clone()].iter().for_each(|segment| joined.extend_from_slice(segment));
            self.bounds.drain(number + 1..covered.end);
            self.segments.splice(covered, [joined.into()]);
        }
        Ok((number, range.start - start..range.end - start))
    }

    pub fn segments(&mut self) -> &mut [Cow<'a, [u8]>] {
        &mut self.segments
    }

    /// The bytes of each of `tensors`. One that is alone in its segment takes that with it.
    pub fn into_tensors(mut self, tensors: &[Tensor]) -> Result<Vec<Vec<u8>>, NoRoom> {
        tensors.iter().try_for_each(|tensor| self.locate(range_of(tensor)).map(drop))?;
        let places: Vec<_> = tensors.iter().map(|tensor| self.locate(range_of(tensor))).collect::<Result<_, _>>()?;
        let mut sharers = vec![0; self.segments.len()];
        places.iter().filter(|(_, within)| !within.is_empty()).for_each(|&(number, _)| sharers[number] += 1);
        let take = |(number, within): (usize, Range<usize>)| match &mut self.segments[number] {
            Cow::Owned(data) if sharers[number] == 1 && data.len() == within.len() => Ok(mem::take(data)),
            segment => copy_of(&segment[within]),
        };
        places.into_iter().map(take).collect()
    }
}

fn range_of(tensor: &Tensor) -> Range<usize> {
    tensor.address as usize..(tensor.address + tensor.bytes()) as usize
}

/// The numbers of the segments that hold a part of `range`, which is not empty.
fn overlapping(bounds: &[usize], range: &Range<usize>) -> Range<usize> {
    bounds.partition_point(|&bound| bound <= range.start) - 1..bounds.partition_point(|&bound| bound < range.end)
}

/// As `to_vec`, but a host that is out of memory gives an error.
pub fn copy_of(data: &[u8]) -> Result<Vec<u8>, NoRoom> {
    let mut copy = room_for(data.len())?;
    copy.extend_from_slice(data);
    Ok(copy)
}

pub fn room_for(bytes: usize) -> Result<Vec<u8>, NoRoom> {
    let mut room = Vec::new();
    room.try_reserve_exact(bytes).map_err(|_| NoRoom(format!("{bytes} more bytes of HBM")))?;
    Ok(room)
}
