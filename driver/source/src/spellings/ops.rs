//! Other names of ops. Most are MHLO's: StableHLO began as a copy of those, and `chlo` has most that came later.

use floe_hlo::{chlo, stablehlo};

use super::{Edit, after, angled, blank, name};

/// `text` starts with a word or a string.
pub fn renamed(text: &[u8]) -> Option<Edit> {
    // Before 2022, functions were builtin.
    if text.strip_prefix(b"func ").is_some_and(|rest| after(rest, &["@"]).or(after(rest, &["private", "@"])).is_some())
    {
        return Some(Edit { length: 4, text: "func.func".to_owned() });
    }
    // Shardy's passes leave these, which differ only in that none is merged with another.
    if name(text).0 == "sdy.constant" {
        return Some(Edit { length: "sdy".len(), text: "stablehlo".to_owned() });
    }
    let quote = if text.starts_with(b"\"") { "\"" } else { "" };
    let (own, rest) = name(text[quote.len()..].strip_prefix(b"mhlo.")?);
    // The same words name attributes, and the targets of custom calls.
    let is_op = if quote.is_empty() { after(rest, &["="]).is_none() } else { after(rest, &["\"", "("]).is_some() };
    let new = counterpart(own).filter(|_| is_op)?;
    let edit = |rest: &[u8], spelling| Edit { length: text.len() - rest.len(), text: spelling };
    match unary(rest).filter(|_| new.starts_with("chlo.")) {
        // Here `chlo` writes the type twice.
        Some((operand, ty, rest)) => Some(edit(rest, format!("{new} %{operand} : tensor<{ty}> -> tensor<{ty}>"))),
        None => Some(edit(rest, format!("{quote}{new}"))),
    }
}

fn counterpart(own: &str) -> Option<&'static str> {
    let own = match own {
        "copy" => "convert",
        "topk" => "top_k",
        _ => own,
    };
    let mut known = stablehlo::AnyOp::NAMES.iter().chain(chlo::AnyOp::NAMES).copied();
    known.find(|known| known.split_once('.').is_some_and(|(_, name)| name == own))
}

/// The parts of `%operand : tensor<ty>`, and what follows.
fn unary(text: &[u8]) -> Option<(&str, &str, &[u8])> {
    let text = after(text, &["%"])?;
    let (operand, rest) = text.split_at(text.iter().take(256).position(|byte| b" :".contains(byte))?);
    let rest = after(rest, &[":", "tensor"])?;
    let (ty, _) = angled(&rest[..rest.len().min(1024)])?;
    let (operand, rest) = (str::from_utf8(operand).ok()?, &rest[ty.len() + 2..]);
    let is_plain = !blank(rest).starts_with(b"->") && !ty.contains(&b'\n') && !operand.contains('\n');
    is_plain.then_some((operand, str::from_utf8(ty).ok()?, rest))
}
