//! The rules for collectives.

use super::broken::{Result, bail, ensure};

use super::alternatives;
use super::operands::has_one_of;
use crate::{Collective, CollectiveKind, Space, View};

pub fn check(&Collective { kind, dsts, srcs, groups, all_cores }: &Collective<View>) -> Result<()> {
    groups.check(kind)?;
    if let Some(op) = kind.combiner().filter(|op| !CollectiveKind::COMBINERS.contains(op)) {
        bail!("`op` is {op}, but must be {}", alternatives(&CollectiveKind::COMBINERS));
    }
    let (results, given) = (dsts.len(), srcs.len());
    ensure!(results == given && given > 0, "it needs a result for each of its sources, but has {results} for {given}");
    let space = srcs[0].space;
    ensure!(dsts.iter().chain(srcs).all(|operand| operand.space == space), "its operands are in both hbm and sbuf");
    ensure!(given == 1 || space == Space::Hbm, "it takes one tile of sbuf, not {given}");
    ensure!(given == 1 || kind != CollectiveKind::Permute, "it takes one tensor, not {given}");
    ensure!(!all_cores || space == Space::Hbm, "`all_cores` needs operands in hbm, which the cores share");

    for (dst, src) in dsts.iter().zip(srcs) {
        has_one_of("dsts", dst, &[src.dtype()])?;
        if let Some(scattered) = [dst, src].into_iter().find(|operand| !operand.pattern.is_contiguous(space)) {
            bail!("an operand is {}, but must be contiguous", scattered.pattern);
        }
        let (rows, result_rows) = if space == Space::Hbm { (1, 1) } else { (src.partitions(), dst.partitions()) };
        ensure!(rows == result_rows, "`dsts` spans {result_rows} partitions, but `srcs` spans {rows}");
        let (given, got, size) = (src.pattern.elements() / rows, dst.pattern.elements() / rows, groups.size);
        let Some(wanted) = kind.result_elements(given, size) else {
            bail!("a source has {given} elements, which do not divide among {size} devices")
        };
        ensure!(got == wanted, "a result has {got} elements, but {size} devices with {given} each give {wanted}");
    }
    Ok(())
}
