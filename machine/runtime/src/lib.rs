//! Devices that outlive a run: `floe run`, `floe.jit` and the PJRT plugin all run programs through this.
//!
//! A [`Device`] accounts for its HBM. A [`Buffer`] stays there from call to call. A [`Program`] is checked once, keeps the
//! machine code of its scalar programs, and can be [`Loaded`] on any number of devices. A run takes each argument where it
//! lies, and its outputs become buffers without a copy.

mod buffer;
mod device;
mod program;
mod trace;

pub use buffer::{Buffer, Contents, Deleted};
pub use device::{Device, OutOfHbm, Usage};
pub use floe_simulator::{Host, NoRoom, room_for};
pub use program::{Argument, Finished, Launch, Loaded, Program};
pub use trace::{Calls, Trace};
