//! What the program asked of the machine before it was compiled, which its profile's roofline is made from.

use floe_isa::Work;
use floe_mlir::{Attribute, Declared, Op, Site};

pub static LEAST_WORK: Declared<Work> = Declared::new("floe.least_work", Site::MODULE, parse_work);

pub fn record_least_work(module: Op<'_>, work: Work) {
    let counts = work.to_array().map(|count| i64::try_from(count).unwrap_or(i64::MAX));
    LEAST_WORK.set(module, Attribute::i64_array(module.context(), &counts));
}

fn parse_work(_: Op<'_>, value: Attribute<'_>) -> Result<Work, String> {
    let counts: Option<[usize; 4]> = value.as_positions().and_then(|counts| counts.try_into().ok());
    let counts = counts.ok_or("it must list the FLOPs in 8, 16 and 32 bits, and then the bytes")?;
    Ok(Work::from_array(counts.map(|count| count as u64)))
}
