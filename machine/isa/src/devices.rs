//! The devices that run one program together. Each is one logical core, with its own HBM.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceCount(u16);

impl DeviceCount {
    pub const ONE: Self = Self(1);
    /// Sixteen of the largest machines. Each collective lists its devices, so the number must be bounded.
    pub const MOST: u16 = 4096;

    pub fn new(count: impl TryInto<u16>) -> Result<Self, String> {
        match count.try_into() {
            Ok(count @ 1..=Self::MOST) => Ok(Self(count)),
            _ => Err(format!("it must be a number of devices, from 1 to {}", Self::MOST)),
        }
    }

    pub fn get(self) -> usize {
        self.0.into()
    }

    pub fn is_several(self) -> bool {
        self > Self::ONE
    }

    /// The key of the random numbers that each device draws in a run with `key`. The first has that itself.
    pub fn random_keys(self, key: u64) -> impl Iterator<Item = u64> {
        // A program counts its draws in the low word, so the devices differ in the high one.
        (0..u64::from(self.0)).map(move |device| key.wrapping_add(device.wrapping_mul(0x9e37_79b9 << 32)))
    }
}

impl Default for DeviceCount {
    fn default() -> Self {
        Self::ONE
    }
}

impl FromStr for DeviceCount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::new(text.parse::<u64>().unwrap_or(0))
    }
}

impl fmt::Display for DeviceCount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An axis of a mesh, or a factor of one.
#[derive(Clone, Copy, Debug)]
pub struct MeshAxis {
    pub position: usize,
    /// The product of the factors that are slower than it, and its own size.
    pub factor: Option<(i64, i64)>,
}

/// The groups of devices that differ only along `axes`, of which the first is slowest.
///
/// `order` lists the devices of a mesh of `sizes` row by row, or is empty if they count up.
pub fn mesh_groups(sizes: &[i64], order: &[i64], axes: &[MeshAxis]) -> Result<Vec<Vec<i64>>> {
    let count = sizes.iter().try_fold(1i64, |count, &size| count.checked_mul(size).filter(|_| size > 0));
    let count = count.filter(|&count| DeviceCount::new(count).is_ok());
    let count =
        count.with_context(|| format!("the mesh is {sizes:?}, but must have 1 to {} devices", DeviceCount::MOST))?;
    let listed = order.len() as i64;
    ensure!(listed == 0 || listed == count, "the mesh has {count} devices, but lists {listed}");

    let (mut firsts, mut offsets) = (Vec::from_iter(0..count), vec![0]);
    for &MeshAxis { position, factor } in axes {
        let whole = *sizes.get(position).with_context(|| format!("the mesh has no axis {position}"))?;
        let (slower, size) = factor.unwrap_or((1, whole));
        let span = slower.checked_mul(size).filter(|&span| slower > 0 && size > 0 && whole % span == 0);
        let span = span.with_context(|| format!("an axis of {whole} has no factor ({slower}){size}"))?;
        let stride = sizes[position + 1..].iter().product::<i64>() * whole / span;
        firsts.retain(|first| first / stride % size == 0);
        offsets = offsets.iter().flat_map(|offset| (0..size).map(move |index| offset + index * stride)).collect();
        let last = firsts.last().zip(offsets.last()).map(|(first, offset)| first + offset);
        ensure!((firsts.len() * offsets.len()) as i64 == count && last < Some(count), "two axes of a group overlap");
    }
    let device = |place: i64| order.get(place as usize).copied().unwrap_or(place);
    Ok(firsts.into_iter().map(|first| offsets.iter().map(|offset| device(first + offset)).collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_follow_the_order_of_the_axes_and_of_the_devices() {
        let whole = |position| MeshAxis { position, factor: None };
        assert_eq!(mesh_groups(&[2, 2], &[], &[whole(1), whole(0)]).unwrap(), [[0, 2, 1, 3]]);
        assert_eq!(mesh_groups(&[2, 2], &[3, 1, 2, 0], &[whole(0)]).unwrap(), [[3, 2], [1, 0]]);
        let slow_half = MeshAxis { position: 0, factor: Some((1, 2)) };
        assert_eq!(mesh_groups(&[4], &[], &[slow_half]).unwrap(), [[0, 2], [1, 3]]);
        assert!(mesh_groups(&[4], &[], &[slow_half, whole(0)]).is_err());
    }
}
