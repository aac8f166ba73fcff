//! Says who waits for what, when no event is left and a stream has not ended.

use anyhow::{Result, ensure};

use super::{Machine, Stop, Stream, Wait};

impl<P> Machine<'_, P> {
    pub(super) fn check_ended(&self) -> Result<()> {
        let lines: Vec<_> = self.streams.iter().filter_map(|stream| self.complaint(stream)).collect();
        ensure!(lines.is_empty(), "deadlock: no stream can go on\n  {}", lines.join("\n  "));
        Ok(())
    }

    fn complaint(&self, stream: &Stream) -> Option<String> {
        let (place, executable) = (stream.sequencer.place(), self.simulator.executable);
        let waiter = place.describe(executable);
        let &Stop::Waiting(Wait { semaphore, threshold }) = stream.stop.as_ref()? else {
            return Some(format!("{waiter} waits to meet {} of the other core", place.engine));
        };
        let count = self.semaphores[place.core()][usize::from(semaphore)];
        let mut neighbours: Vec<_> =
            self.streams.iter().filter(|it| it.sequencer.place().core() == place.core()).collect();
        // A stream that is held up by the same semaphore is the least likely to be the cause.
        neighbours.sort_by_key(|other| matches!(other.stop, Some(Stop::Waiting(wait)) if wait.semaphore == semaphore));
        let outlook = match neighbours.iter().find_map(|other| other.sequencer.next_raise_of(semaphore, count)) {
            Some(updater) => format!("until {}", updater.describe(executable)),
            None => "and has no rise to come".into(),
        };
        Some(format!("{waiter} waits for s{semaphore} >= {threshold}, which stands at {count} {outlook}"))
    }
}
