//! Scheduling on a simulated clock: plain algorithms over the costs and dependences of one straight-line region.

mod clock;
mod feeders;
mod list;
mod pressure_tracker;
mod shadows;
mod sinking;

pub use clock::{Clock, Task, Time, Timing, time};
pub use list::order;
pub use pressure_tracker::{Margin, PressureTracker};
pub use sinking::with_first_loads_sunk;
