//! The rules for transfers.

use super::broken::{Result, bail, ensure};

use super::collective;
use super::operands::{has_one_of, has_shape, has_type, holds_words};
use crate::generated::{any_compute, any_sequencer};
use crate::{DgeMode, DmaCompute, DmaTranspose, Engine, Indirection, Instruction, OobMode, Space, Target, View};

const MAX_TERMS: usize = 16;

pub fn check(instruction: &Instruction<View>, target: &Target) -> Result<()> {
    let (dst, src) = match instruction {
        Instruction::DmaCopy(i) => {
            ensure!(i.scalar_offset.is_none() || i.vector_offset.is_none(), "it has both kinds of offset");
            same_count(&i.dst, &i.src)?;
            (&i.dst, &i.src)
        }
        Instruction::DmaTranspose(i) => transpose(i).map(|()| (&i.dst, &i.src))?,
        Instruction::DmaCompute(i) => (&i.dst, sum(i)?),
        Instruction::DmaFma(i) => {
            ensure!(i.scales.len() == i.srcs.len(), "it has {} sources but {} scales", i.srcs.len(), i.scales.len());
            sum(&DmaCompute::new(i.dst, i.srcs.clone()).dge_mode(i.dge_mode))?;
            (&i.dst, &i.srcs[0])
        }
        Instruction::Sendrecv(i) => has_one_of("src", &i.src, &[i.dst.dtype()]).map(|()| (&i.dst, &i.src))?,
        any_compute!() | any_sequencer!() => unreachable!("another unit has its own rules"),
        _ => return collective::check(&instruction.collective().expect("every other transfer is a collective")),
    };
    let indirection = instruction.indirection();
    if let Some(indirection) = &indirection {
        offsets(indirection, dst, src)?;
    }
    writes_each_element_once(dst, indirection.is_some_and(|indirection| indirection.per_row))?;
    descriptor_generation(instruction, target)
}

fn same_count(dst: &View, src: &View) -> Result<()> {
    let (written, read) = (dst.pattern.elements(), src.pattern.elements());
    ensure!(written == read, "`dst` has {written} elements, but its source has {read}");
    Ok(())
}

/// Catches the patterns that have more elements than room for them. Scattered rows are placed by their offsets.
fn writes_each_element_once(dst: &View, scattered: bool) -> Result<()> {
    let by_rows = scattered || dst.space != Space::Hbm;
    let elements = if by_rows { dst.free_elements() } else { dst.pattern.elements() };
    let span = dst.pattern.byte_span(if by_rows { Space::Sbuf } else { Space::Hbm });
    let room = span.end.abs_diff(span.start) / dst.dtype().bytes();
    ensure!(elements <= room, "`dst` is {}, which writes some elements more than once", dst.pattern);
    Ok(())
}

fn transpose(DmaTranspose { dst, src, dge_mode, .. }: &DmaTranspose<View>) -> Result<()> {
    let dims = &src.pattern.dims;
    ensure!((2..=4).contains(&dims.len()), "`src` has {} dimensions, but must have 2 to 4", dims.len());
    has_type("src", src, "elements of 2 or 4 bytes", |dtype| dtype.bytes() > 1)?;
    has_one_of("dst", dst, &[src.dtype()])?;
    let (first, second_last, last) = (dims[0].count, dims[dims.len() - 2].count, dims[dims.len() - 1].count);
    has_shape("dst", dst, last.into(), src.pattern.elements() / u64::from(last))?;
    ensure!(*dge_mode != DgeMode::Swdge, "its `dge_mode` cannot be swdge");
    if *dge_mode == DgeMode::Hwdge {
        has_type("src", src, "elements of 2 bytes with hwdge", |dtype| dtype.bytes() == 2)?;
        let rows = u64::from(first) * if dims.len() == 2 { 1 } else { u64::from(second_last) };
        let fits = 16u32.is_multiple_of(first) && rows.is_multiple_of(16);
        ensure!(fits, "`src` is {}, but hwdge transposes 16 rows at a time", src.pattern);
    }
    Ok(())
}

/// Returns a term that is not `dst`, if there is one.
fn sum<'a>(i: &'a DmaCompute<View<'a>>) -> Result<&'a View<'a>> {
    let terms = i.srcs.len();
    ensure!((1..=MAX_TERMS).contains(&terms), "it has {terms} sources, but must have 1 to {MAX_TERMS}");
    i.srcs.iter().try_for_each(|src| same_count(&i.dst, src))?;
    if i.vector_offset.is_none() {
        ensure!(
            matches!(i.dge_mode, DgeMode::Unknown | DgeMode::None),
            "without `vector_offset`, its descriptors are static"
        );
        return Ok(&i.srcs[0]);
    }
    match &i.srcs[..] {
        [same, other] | [other, same] if *same == i.dst => Ok(other),
        _ => bail!("with `vector_offset`, it has two sources, and `dst` is one of them"),
    }
}

fn offsets(indirection: &Indirection<View>, dst: &View, src: &View) -> Result<()> {
    let (hbm, chip) = match (dst.space, src.space) {
        (Space::Hbm, Space::Sbuf) => (dst, src),
        (Space::Sbuf, Space::Hbm) => (src, dst),
        (both, _) => bail!("with an offset, one side is in hbm and the other in sbuf, but both are in {both}"),
    };
    let needs_limit = indirection.oob_mode == OobMode::Skip;
    ensure!(indirection.limit.is_some() || !needs_limit, "`oob_mode` is skip, which needs an `offset_limit`");
    if !indirection.per_row {
        return holds_words("scalar_offset", indirection.offsets, 1);
    }
    let (rows, partitions) = (hbm.partitions(), chip.partitions());
    ensure!(rows == partitions, "`vector_offset` pairs rows with partitions, but there are {rows} and {partitions}");
    holds_words("vector_offset", indirection.offsets, rows)
}

fn descriptor_generation(instruction: &Instruction<View>, target: &Target) -> Result<()> {
    let (engine, indirection) = (instruction.engine(), instruction.indirection());
    match instruction.dge_mode() {
        // An offset in a register may follow from a loop index or a call site. The runtime then lists descriptors for
        // each value that it takes. Only the simulator can tell whether it depends on data instead.
        Some(DgeMode::None) => ensure!(indirection.is_none(), "a run-time offset needs DGE, but `dge_mode` is none"),
        Some(DgeMode::Swdge) => ensure!(engine == Engine::GpSimd, "swdge is issued by gpsimd, not by {engine}"),
        Some(DgeMode::Hwdge) => {
            ensure!(target.features.hardware_dge, "{} has no hwdge", target.name);
            ensure!(
                matches!(engine, Engine::Sync | Engine::Scalar),
                "hwdge is issued by sync or scalar, not by {engine}"
            );
            ensure!(!indirection.is_some_and(|indirection| indirection.per_row), "`vector_offset` needs swdge");
        }
        Some(DgeMode::Unknown) | None => {}
    }
    Ok(())
}
