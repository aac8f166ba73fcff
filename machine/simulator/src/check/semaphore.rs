//! What a wait on one semaphore proves.
//!
//! A count does not say whose updates made it. So the updates are grouped into rounds: every update of a round comes
//! after all those of earlier rounds are complete. A count then proves each round whose total it has reached. An
//! engine's own counter has one update in each round; a barrier, or transfers in flight together, have several.
//!
//! A later update that does not wait for a round merges with it. If a wait has already relied on that round, it
//! could have passed on the newcomer's account, and that is a fault. Trusting rounds until then is sound: in any
//! order, the first wait to pass on a false claim needs an update that came too early, but that update knew of the
//! round through waits that had passed before, whose claims were true.

use floe_executable::{Change, Update};

use super::order::{ActionId, Actions, Clock, STREAMS};

pub enum Ambiguity {
    /// `waiter` counts on the update of `awaited`, but that of `intruder` may come first.
    Overtaken { waiter: ActionId, awaited: ActionId, intruder: ActionId },
    /// An update that does not commute with others has no order with another use of the semaphore.
    Unordered { change: ActionId, other: ActionId },
}

struct Round {
    /// Where it ends in [`Semaphore::updates`].
    end: usize,
    /// The count after it.
    total: u32,
    /// The least that the count falls short of `total` while the round is not complete.
    shortfall: u32,
    /// What is known once it and the earlier rounds are complete.
    clock: Clock,
    /// A wait that has relied on it.
    trusted_by: Option<ActionId>,
}

/// The updates since the count last fell.
#[derive(Default)]
pub struct Semaphore {
    count: u32,
    updates: Vec<ActionId>,
    rounds: Vec<Round>,
    /// For each stream, how many of `updates` its waits have proved, and its last wait.
    proved: [usize; STREAMS],
    last_waits: [Option<ActionId>; STREAMS],
    /// The last update that did not simply add. All later ones must come after it.
    last_change: Option<ActionId>,
    /// The last update that lowered the count, and the highest count before it.
    last_fall: Option<(ActionId, u32)>,
}

impl Semaphore {
    /// Adds to `clock` what `waiter` learns when the count has reached `threshold`.
    pub fn wait(
        &mut self,
        waiter: ActionId,
        threshold: u32,
        clock: &mut Clock,
        actions: &mut Actions,
    ) -> Result<(), Ambiguity> {
        if threshold == 0 {
            return Ok(());
        }
        // A wait that does not know of the fall could pass on a count before it.
        if let Some((change, _)) =
            self.last_fall.filter(|&(fall, before)| threshold <= before && !actions.is_complete(fall, clock))
        {
            return Err(Ambiguity::Unordered { change, other: waiter });
        }
        let stream = actions.place(waiter).stream();
        self.last_waits[stream] = Some(waiter);
        let proved = self.rounds.partition_point(|round| round.total - round.shortfall < threshold);
        if let Some(round) = self.rounds[..proved].last_mut() {
            round.trusted_by = Some(waiter);
            clock.join(&round.clock);
            for &update in self.updates.get(self.proved[stream]..round.end).unwrap_or_default() {
                actions.prove(update, waiter);
            }
            self.proved[stream] = self.proved[stream].max(round.end);
        }
        Ok(())
    }

    /// Whether the host has room for one more update.
    pub fn make_room(&mut self) -> bool {
        self.updates.try_reserve(1).is_ok() && self.rounds.try_reserve(1).is_ok()
    }

    /// `clock` is what is known when any part of the update lands.
    pub fn update(&mut self, id: ActionId, update: Update, clock: &Clock, actions: &Actions) -> Result<(), Ambiguity> {
        let (before, after) = (self.count, update.applied_to(self.count));
        if let Some(change) = self.last_change.filter(|&change| !actions.is_complete(change, clock)) {
            return Err(Ambiguity::Unordered { change, other: id });
        }
        if update.change != Change::Add || after < before {
            self.check_change(id, after < before, clock, actions)?;
        }
        if after < before {
            let highest = self.last_fall.map_or(before, |(_, highest)| highest.max(before));
            *self = Self { count: after, last_change: Some(id), last_fall: Some((id, highest)), ..Self::default() };
        } else if after > before {
            // Each DMA engine adds 1 on its own.
            self.add(id, after, if actions.is_transfer(id) { 1 } else { after - before }, clock, actions)?;
        }
        Ok(())
    }

    /// Whether the update of `id` shares its round.
    pub fn has_company(&self, id: ActionId) -> bool {
        let Ok(position) = self.updates.binary_search(&id) else { return false };
        let number = self.rounds.partition_point(|round| round.end <= position);
        self.round(number).len() > 1
    }

    fn round(&self, number: usize) -> &[ActionId] {
        let start = number.checked_sub(1).map_or(0, |previous| self.rounds[previous].end);
        &self.updates[start..self.rounds[number].end]
    }

    /// An update of the last round that `clock` does not know to be complete.
    fn unfinished(&self, clock: &Clock, actions: &Actions) -> Option<ActionId> {
        let last = self.round(self.rounds.len().checked_sub(1)?);
        last.iter().rev().copied().find(|&update| !actions.is_complete(update, clock))
    }

    fn check_change(
        &mut self,
        change: ActionId,
        falls: bool,
        clock: &Clock,
        actions: &Actions,
    ) -> Result<(), Ambiguity> {
        let stranded =
            self.last_waits.iter().flatten().copied().find(|&wait| falls && !actions.has_started(wait, clock));
        self.last_change = Some(change);
        self.unfinished(clock, actions).or(stranded).map_or(Ok(()), |other| Err(Ambiguity::Unordered { change, other }))
    }

    fn add(&mut self, id: ActionId, total: u32, step: u32, clock: &Clock, actions: &Actions) -> Result<(), Ambiguity> {
        let mut round = Round { end: self.updates.len() + 1, total, shortfall: step, clock: *clock, trusted_by: None };
        while let Some(awaited) = self.unfinished(clock, actions) {
            let merged = self.rounds.pop().expect("it has an unfinished update");
            if let Some(waiter) = merged.trusted_by {
                return Err(Ambiguity::Overtaken { waiter, awaited, intruder: id });
            }
            round.shortfall = round.shortfall.min(merged.shortfall);
            round.clock.join(&merged.clock);
        }
        if let Some(previous) = self.rounds.last() {
            round.clock.join(&previous.clock);
        }
        self.count = total;
        self.updates.push(id);
        self.rounds.push(round);
        Ok(())
    }
}
