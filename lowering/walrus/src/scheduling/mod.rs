//! Scheduling on a simulated clock: plain algorithms over the costs and dependences of one straight-line region.

mod clock;
mod ledger;
mod list;

pub use clock::{Clock, Task, Time, time};
pub use ledger::Ledger;
pub use list::order;
