//! The older spellings of attributes, and the attributes of other dialects.

use floe_import::{ConvLayouts, INTEGER_ARRAYS, array, list, quote};
use floe_mlir::Registry;

use super::{Edit, after, angled, blank, name, shortly_angled};

/// The attributes and the type that MHLO shares with StableHLO.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "channel_handle", "comparison_direction", "comparison_type", "conv", "dot", "dot_algorithm", "fft_type", "gather",
    "output_operand_alias", "precision", "result_accuracy", "result_accuracy_mode", "rng_algorithm", "rng_distribution",
    "scatter", "token", "transpose",
];

/// The attributes that were once strings, and the enum of each.
const ENUMS: [(&str, &str); 5] = [
    ("comparison_direction", "comparison_direction"),
    ("compare_type", "comparison_type"),
    ("fft_type", "fft_type"),
    ("precision_config", "precision"),
    ("transpose_a", "transpose"),
];

/// More than any tensor has dimensions.
const MOST_LISTED: usize = 100;

/// `text` starts with `#` or `!`.
pub fn of_dialect(text: &[u8], registry: &Registry) -> Result<Option<Edit>, String> {
    let (full, rest) = name(&text[1..]);
    let (dialect, mnemonic) = match full.split_once('.') {
        Some(parts) => parts,
        None if rest.starts_with(b"<") => {
            (full, name(blank(&rest[1..]).strip_prefix(b"\"").unwrap_or(blank(&rest[1..]))).0)
        }
        // It is an alias, or the number of a result.
        None => return Ok(None),
    };
    let edit = |rest: &[u8], spelling| Ok(Some(Edit { length: text.len() - rest.len(), text: spelling }));
    let is_shared = matches!(dialect, "mhlo" | "stablehlo") && SHARED.contains(&mnemonic);
    if is_shared && let Some((body, rest)) = shortly_angled(rest) {
        if let Some(fields) = after(body.as_bytes(), &["raw"]).filter(|_| mnemonic == "conv") {
            return edit(rest, raw_layouts(fields)?);
        } else if mnemonic.starts_with("rng_") && full != dialect && !body.contains('\n') {
            return edit(rest, format!("#stablehlo<{mnemonic} {body}>"));
        } else if body.starts_with('"') && !body.contains('\n') {
            return edit(rest, format!("#stablehlo<{}>", body.trim_matches('"')));
        }
    }
    if is_shared && dialect == "mhlo" {
        return edit(&text[1 + dialect.len()..], format!("{}stablehlo", char::from(text[0])));
    }
    // A dynamic dimension is refused with or without its bound.
    let is_bounds = dialect == "stablehlo" && matches!(mnemonic, "bounds" | "type_extensions");
    if text[0] == b'!' || dialect.is_empty() || registry.has_dialect(dialect) && !is_bounds {
        return Ok(None);
    }
    // Only its name is kept, as a string, which no op takes for a setting of its own.
    let rest = if rest.starts_with(b"<") { angled(rest).ok_or("this attribute is never closed")?.1 } else { rest };
    edit(rest, quote(format!("#{full}")))
}

/// The fields of `#stablehlo.conv<raw input_batch_dimension = 0, ...>` come in any order, and default to 0 or nothing.
fn raw_layouts(mut text: &[u8]) -> Result<String, String> {
    #[rustfmt::skip]
    const FIELDS: [&str; 9] = [
        "input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions",
        "kernel_input_feature_dimension", "kernel_output_feature_dimension", "kernel_spatial_dimensions",
        "output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions",
    ];
    let mut values: [Option<Vec<i64>>; 9] = Default::default();
    while !blank(text).is_empty() {
        let (field, rest) = name(blank(text));
        let invalid = || format!("a convolution's dimensions cannot have this `{field}`");
        let position = FIELDS.iter().position(|known| *known == field).ok_or_else(invalid)?;
        let rest = blank(after(rest, &["="]).ok_or_else(invalid)?);
        let length =
            if position % 3 == 2 { memchr::memchr(b']', rest).map_or(0, |end| end + 1) } else { name(rest).0.len() };
        let numbers = str::from_utf8(&rest[..length]).ok().filter(|_| length > 0).and_then(integers);
        if values[position].replace(numbers.ok_or_else(invalid)?).is_some() {
            return Err(invalid());
        }
        text = after(&rest[length..], &[","]).unwrap_or(&rest[length..]);
    }
    let values = values.map(Option::unwrap_or_default);
    let layout = |first: usize| {
        ([first, first + 1].map(|position| values[position].first().copied().unwrap_or(0)), &values[first + 2][..])
    };
    let layouts = ConvLayouts { input: layout(0), kernel: layout(3), output: layout(6) };
    layouts.to_attribute().map_err(|error| error.to_string())
}

/// `text` starts with a word, which may be the name of an attribute.
pub fn named(text: &[u8]) -> Option<Edit> {
    let (attribute, rest) = name(text);
    let value = blank(after(rest, &["="])?);
    let (spelling, rest) = match ENUMS.into_iter().find(|(known, _)| *known == attribute) {
        Some((_, kind)) => members(kind, value)?,
        None => tensor_as_array(attribute, value)?,
    };
    Some(Edit { length: text.len() - rest.len(), text: format!("{attribute} = {spelling}") })
}

/// From `"LT"`, or `["DEFAULT", "HIGH"]`.
fn members<'t>(kind: &str, text: &'t [u8]) -> Option<(String, &'t [u8])> {
    let member = |text: &'t [u8]| {
        let (member, rest) = name(after(text, &["\""])?);
        Some((format!("#stablehlo<{kind} {member}>"), rest.strip_prefix(b"\"")?))
    };
    let Some(mut rest) = text.strip_prefix(b"[") else { return member(text) };
    let mut listed = Vec::new();
    while let Some((one, later)) = member(rest) {
        listed.push(one);
        rest = after(later, &[","]).unwrap_or(later);
    }
    Some((format!("[{}]", list(&listed)), after(rest, &["]"]).filter(|_| !listed.is_empty())?))
}

/// From `dense<[1, 2]> : tensor<2xi64>`.
fn tensor_as_array<'t>(attribute: &str, text: &'t [u8]) -> Option<(String, &'t [u8])> {
    let (elements, rest) = shortly_angled(text.strip_prefix(b"dense")?)?;
    let (ty, rest) = shortly_angled(after(rest, &[":", "tensor"])?)?;
    let count = ty.split_once('x').map_or(Some(1), |(count, _)| count.parse().ok())?;
    let values = match integers(&elements.replace("true", "1").replace("false", "0"))? {
        _ if count > MOST_LISTED => return None,
        values if values.len() == count => values,
        values if values.len() == 1 && !elements.contains('[') => values.repeat(count),
        _ => return None,
    };
    match attribute {
        "window_reversal" => Some((array("i1", values.iter().map(|&flag| flag != 0)), rest)),
        _ => INTEGER_ARRAYS.contains(&attribute).then(|| (array("i64", values), rest)),
    }
}

/// From `1`, `[1, 2]` or nothing.
fn integers(text: &str) -> Option<Vec<i64>> {
    let text = text.trim();
    let items = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text).trim();
    items.split_terminator(',').map(|item| item.trim().parse().ok()).collect()
}
