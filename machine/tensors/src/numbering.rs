//! What the name of a `.npy` file says about which tensor it holds, since the file itself says nothing.

use std::path::Path;

/// Whether files hold a program's inputs or its outputs.
#[derive(Clone, Copy)]
pub enum Side {
    Input,
    Output,
}

impl Side {
    /// The position that a file such as `data/input10.npy` is named for. Unzipping a `.npz` file gives `arr_10.npy`.
    pub fn position_of(self, path: &Path) -> Option<usize> {
        let (prefix, number) = split_number(path.file_stem()?.to_str()?)?;
        match (self, prefix.to_ascii_lowercase().as_str()) {
            (Self::Input, "input" | "arr_") | (Self::Output, "output") => Some(number),
            _ => None,
        }
    }
}

/// Refuses files that count by their places, but stand as a shell sorts them: `x1.npy x10.npy x2.npy`.
pub fn check_order(paths: &[&Path], side: Side) -> Result<(), String> {
    let names: Vec<&str> =
        paths.iter().filter(|path| side.position_of(path).is_none()).filter_map(|path| path.to_str()).collect();
    for pair in names.windows(2) {
        let (first, second) = (pair[0], pair[1]);
        let Some((earlier, later)) = differing_numbers(first, second) else { continue };
        // A number past the count of the files is no position. It may be a size.
        if earlier <= names.len() && earlier.checked_ilog10() > later.checked_ilog10().max(Some(0)) {
            let prefix = match side {
                Side::Input => "input",
                Side::Output => "output",
            };
            return Err(format!(
                "{first} comes before {second}, as a shell sorts them, and these files count by their places: \
                 list them by number, or name them {prefix}0.npy, {prefix}1.npy and so on"
            ));
        }
    }
    Ok(())
}

/// The number in each name, if that is all that they differ in.
fn differing_numbers(first: &str, second: &str) -> Option<(usize, usize)> {
    let shared = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
    let start = first.get(..shared)?.trim_end_matches(is_digit).len();
    let suffix = first[start..].trim_start_matches(is_digit);
    let number = |name: &str| name[start..].strip_suffix(suffix)?.parse().ok();
    Some((number(first)?, number(second)?))
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

/// The text before the digits at the end of `name`, and their number.
fn split_number(name: &str) -> Option<(&str, usize)> {
    let prefix = name.trim_end_matches(is_digit);
    Some((prefix, name[prefix.len()..].parse().ok()?))
}
