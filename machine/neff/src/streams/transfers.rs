//! Decodes the three instructions that start a transfer. Each may become several steps, in one queue.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use floe_executable::{Change, Operand, Step, Update};
use floe_isa::{DType, DgeMode, DmaCopy, Engine, Instruction, Pattern, Register, Space, Target, Wait};

use crate::decode::{Fields, SBUF_PITCH, Slot, dtype, events};
use crate::descriptors::{self, Axis, Side};
use crate::memory::{Region, Variables};
use crate::package::{Definition, Descriptor, Queue, Transfer};

/// A bit of an address's marker.
const OFFSET_IN_REGISTER: u8 = 0x08;
/// A bit beside the number of a bounds register.
const SKIPS_IF_OUT_OF_BOUNDS: u8 = 0x40;

/// One engine, and what its transfers refer to.
pub struct Issuer<'a> {
    target: &'static Target,
    engine: Engine,
    definition: &'a Definition,
    variables: &'a Variables,
    /// By queue and id, those that have not been started. Nothing that is decoded branches, so each starts once.
    listed: RefCell<HashMap<(&'a str, u32), &'a Transfer>>,
    /// The transfers that have been made since [`Self::take_made`], those of refused instructions included.
    made: Cell<usize>,
}

/// An instruction's transfers, and how they are queued and completed.
struct Started {
    transfers: Vec<Instruction<Operand>>,
    mode: DgeMode,
    queue: Option<u8>,
    semaphore: Option<u8>,
}

impl<'a> Issuer<'a> {
    pub fn new(
        target: &'static Target,
        engine: Engine,
        definition: &'a Definition,
        variables: &'a Variables,
        listed: &'a [Transfer],
    ) -> Self {
        let listed = listed.iter().map(|transfer| ((transfer.queue.as_str(), transfer.id), transfer)).collect();
        Self { target, engine, definition, variables, listed: RefCell::new(listed), made: Cell::new(0) }
    }

    pub fn take_made(&self) -> usize {
        self.made.take()
    }

    pub fn static_transfer(&self, slot: &Slot) -> Result<Vec<Step>> {
        self.steps(slot, |fields| {
            let (name, id) = (fields.bytes::<32>(12), fields.u32(48));
            let name = String::from_utf8_lossy(&name);
            let name = name.trim_end_matches('\0');
            let (number, name, queue) =
                self.queue(|other, _| other == name).with_context(|| format!("there is no queue {name:?}"))?;
            let listed = self.listed.borrow_mut().remove(&(name, id));
            let listed = listed.with_context(|| format!("{name:?} has no transfer {id} that is yet to start"))?;
            self.check_adds(queue.num_queues)?;

            let parsed: Vec<Descriptor> = serde_json::from_str(listed.desc.get())
                .with_context(|| format!("the descriptors of transfer {id} of {name:?}"))?;
            let mut transfers = Vec::new();
            for (index, descriptor) in parsed.iter().enumerate() {
                let own = descriptors::transfers(descriptor, self.variables);
                transfers.extend(own.with_context(|| format!("descriptor {index} of transfer {id} of {name:?}"))?);
                self.made.set(transfers.len());
                ensure!(transfers.len() <= super::MOST_SPARE_STEPS, "its descriptors take too many transfers");
            }
            Ok(Started { transfers, mode: DgeMode::None, queue: Some(number), semaphore: listed.semaphore })
        })
    }

    /// An extension repeats the size of the variable that a register offset must stay in.
    pub fn generated_transfer(&self, slot: &Slot, extension: Option<&Slot>) -> Result<Vec<Step>> {
        if let Some(fields) = extension.map(Fields::new) {
            let (_opcode, _bound) = (fields.u8(0), fields.bytes::<8>(12));
            fields.check_all_read().context("its extension")?;
        }
        self.steps(slot, |fields| {
            self.check_adds(fields.u8(14).into())?;
            let (from, to) = (dtype(fields.u8(62))?, dtype(fields.u8(63))?);
            // A register counts bytes, and an operand's offset counts elements.
            let has_register = [23, 47].iter().any(|&at| fields.u8(at) & OFFSET_IN_REGISTER != 0);
            ensure!(!has_register || from == to, "Floe does not know a cast with an offset in a register");
            let (from, to) = if has_register { (DType::U8, DType::U8) } else { (from, to) };
            let (src, src_room) = self.generated_side(fields, [16, 24, 32, 36, 38], from).context("its source")?;
            let (dst, dst_room) = self.generated_side(fields, [40, 48, 56, 60, 39], to).context("its destination")?;

            let mut transfers = descriptors::copies(&dst, &src)?;
            self.made.set(transfers.len());
            for transfer in &mut transfers {
                if let Instruction::DmaCopy(copy) = transfer {
                    copy.offset_limit = src_room.into_iter().chain(dst_room).min().map(|room| room as i64 + 1);
                }
            }
            let mode = if self.engine == Engine::GpSimd { DgeMode::Swdge } else { DgeMode::Hwdge };
            Ok(Started { transfers, mode, queue: None, semaphore: Some(fields.u8(13)) })
        })
    }

    /// Also returns how far a register may move it, if one does.
    fn generated_side(&self, fields: &Fields, offsets: [usize; 5], dtype: DType) -> Result<(Side, Option<u64>)> {
        let [address, steps, counts, run, bounds] = offsets;
        let (index, marker) = (fields.u32(address + 4) & 0xff_ffff, fields.u8(address + 7));
        let region = match marker & !OFFSET_IN_REGISTER {
            0x10 => self.variables.numbered(index)?,
            0x20 => self.variables.in_table(index)?,
            _ => bail!("its address has the marker {marker:#04x}, which Floe does not know"),
        };
        ensure!(
            fields.u8(bounds) & SKIPS_IF_OUT_OF_BOUNDS == 0,
            "Floe does not know its bounds flags, at byte {bounds}"
        );
        let axis = |axis: usize| Axis {
            step: fields.i32(steps + 4 * axis).into(),
            count: fields.u16(counts + 2 * axis).into(),
        };
        let run = if fields.u16(run) == 0 { 1 << 16 } else { fields.u16(run).into() };
        let side = |offset| Side::new(&region, offset, dtype, run, &[axis(0), axis(1)]);
        if marker & OFFSET_IN_REGISTER == 0 {
            return Ok((side(fields.u32(address).into())?, None));
        }
        let Region::Hbm(bytes) = &region else { bail!("Floe does not know an offset in a register for SBUF") };
        let side = side(0)?.moved_by(Register(fields.u8(address)));
        let room = bytes.end - side.end();
        Ok((side, Some(room)))
    }

    /// One side is at addresses that a column of SBUF holds, one for each partition of the other side.
    ///
    /// Its queue first writes the descriptors, and the stream waits for that. So the transfer before is then complete.
    pub fn indirect_transfer(&self, slot: &Slot) -> Result<Vec<Step>> {
        let mut earlier = Wait::new().engine(self.engine);
        let steps = self.steps(slot, |fields| {
            let (number, _, queue) =
                self.queue(|_, queue| queue.indirect_memcpy).context("no queue is for indirect transfers")?;
            let reach = self.variables.pointed_at.as_ref().context("no variable is a pointer")?;
            let scatters = fields.flag(60, "direction")?;
            let written = u32::from(fields.u16(62)) << 16 | u32::from(fields.u16(58));
            earlier.semaphore = queue.semaphore_set.first().map(|&semaphore| semaphore.into());
            earlier.threshold = written.saturating_sub(queue.num_queues).into();
            let axes = |steps: usize| {
                [0, 4].map(|at| Axis { step: fields.i32(steps + at).into(), count: fields.u32(steps + 8 + at).into() })
            };
            let ([along, across], [columns, rows]) = (axes(16), axes(36));
            ensure!(
                (along.count, columns.count, across.count) == (1, 1, rows.count) && across.step == SBUF_PITCH as i64,
                "Floe knows only one address for each partition"
            );
            // Addresses are distances from the start of `reach`, so their low words are enough.
            let addresses = Side::new(&Region::Sbuf, fields.u32(12).into(), DType::U32, 4, &[across])?;
            let (region, run) = (self.variables.numbered(fields.u16(56).into())?, fields.u32(52));
            let direct = Side::new(&region, fields.u32(32).into(), DType::U8, run.into(), &[rows])?;
            let (addresses, direct) =
                addresses.operand().zip(direct.operand()).context("its partitions are not consecutive")?;
            let limit =
                (reach.end - reach.start).checked_sub(run.into()).context("its rows are larger than their variable")?;
            let rows = Pattern::new(DType::U8, [(0, addresses.pattern.partitions()), (1, run)]);
            let indirect = Operand::new(Space::Hbm, reach.start, rows);
            let copy = if scatters { DmaCopy::new(indirect, direct) } else { DmaCopy::new(direct, indirect) };
            let transfers = vec![copy.vector_offset(addresses).offset_limit(limit as i64 + 1).into()];
            Ok(Started {
                transfers,
                mode: DgeMode::Swdge,
                queue: Some(number),
                semaphore: queue.semaphore_set.first().copied(),
            })
        })?;
        Ok([Step::new(earlier)].into_iter().chain(steps).collect())
    }

    fn queue(&self, is_it: impl Fn(&str, &Queue) -> bool) -> Option<(u8, &'a str, &'a Queue)> {
        let mut queues = (0..=u8::MAX).zip(&self.definition.dma_queue);
        queues.find(|(_, (name, queue))| is_it(name, queue)).map(|(number, (name, queue))| (number, &**name, queue))
    }

    fn check_adds(&self, amount: u32) -> Result<()> {
        let engines = self.target.dma.engines;
        ensure!(amount == engines, "it is for {amount} DMA engines, but Floe knows only all {engines}");
        Ok(())
    }

    /// The first step has the wait. The last has the update, which in a queue stands for them all.
    fn steps(&self, slot: &Slot, decode: impl FnOnce(&Fields) -> Result<Started>) -> Result<Vec<Step>> {
        let fields = Fields::new(slot);
        let (wait, update) = events(&fields)?;
        ensure!(update.is_none(), "it has an update besides its transfer's");
        let Started { transfers, mode, queue, semaphore } = decode(&fields)?;
        fields.check_all_read()?;

        let mut steps = Vec::new();
        for mut transfer in transfers {
            *transfer.dge_mode_mut().expect("it is a transfer") = mode;
            *transfer.engine_mut().expect("several engines issue transfers") = self.engine;
            steps.push(Step { declared_queue: queue, chained: !steps.is_empty(), ..Step::new(transfer) });
        }
        steps.first_mut().context("it has no descriptor")?.wait = wait;
        let update =
            |semaphore: u8| Update { semaphore: semaphore.into(), change: Change::Add, value: self.target.dma.engines };
        steps.last_mut().expect("there is a first").update = semaphore.map(update);
        Ok(steps)
    }
}
