//! The numbers by which the back end trades one cost against another, in the order of its passes.
//!
//! Any of them may change without making a program wrong, and `bench/baseline.json` then shows what that did. Times
//! that depend on the hardware are in the target.

use crate::scheduling::{Margin, Time};

// Splitting instructions

/// An operand may take at most one in this many bytes of SBUF, so that three, double-buffered, leave room to spare.
pub const PIECES_IN_SBUF: u64 = 8;

// Cutting collectives

/// A smaller collective takes little more than the links' latency, which each piece would pay again.
pub const LEAST_CUT_BYTES: u64 = 1 << 20;
pub const MOST_PIECES: u64 = 8;
/// The times of kernels are only estimates, so the pieces must promise to hide this share of the whole's time.
pub const LEAST_GAIN_OF_CUTTING: f64 = 0.1;

// Unrolling

/// A loop or a kernel of at most this many steps is not kept, since that would save little and cost its overlap.
pub const FEW_STEPS: u64 = 96;
/// The end of a kept trip hardly overlaps the start of the next. So level 6 joins trips, up to this many steps and
/// `MOST_JOINED_TRIPS` of them. Shorter ones are joined until they have half of `FEW_STEPS`.
pub const JOINED_STEPS: u64 = 2500;
pub const MOST_JOINED_TRIPS: u64 = 8;
/// A call is a barrier, and nothing stays on the chip across it. At level 6 a kernel is called only if it runs this many
/// steps, beside which that is little.
pub const FEWEST_STEPS_OF_A_CALL: u64 = 8000;
/// One with this many callers is called however short it is, or compile time would follow a model's depth.
pub const MANY_CALLERS: usize = 16;

// Outlining repeats

/// A run is outlined only if it is this many times as long as the shortest repeat. A shorter one compiles soon anyway.
pub const FEWEST_REPEATS: u64 = 8;
/// Fewer kernels that come again are not a layer, but like work on several tensors, which should overlap.
pub const FEWEST_KERNELS_OF_A_LAYER: usize = 3;
/// How many lengths of a period are tried. A kernel that comes twice in a layer suggests two that are wrong.
pub const MOST_PERIODS: usize = 16;

// Optimising transfers

/// Of each partition. A longer run moves no faster, and would only delay the first piece.
pub const LARGEST_MERGED_BYTES: u64 = 4096;
/// The bytes of a piece of a split buffer. Smaller ones would cost compile time and gain little.
pub const SMALLEST_PIECE: u64 = 512;
/// Load forwarding keeps a record for each strided run, so it does not follow a copy of more than this many.
pub const MOST_FORWARDED_RUNS: u64 = 64;
/// How much of SBUF forwarding may keep live in program order. The rest is for the scheduler to look ahead with.
pub const FULLEST_PERCENT: u64 = 72;
/// A tile that lives for no more steps than this belongs to a trip that should overlap with the next few.
pub const SHORT_LIFE: usize = 128;
/// So forwarding counts it for this much of its size.
pub const SHORT_LIVED_PERCENT: u64 = 250;

// Interleaving kernels

/// A shorter kernel is neither a host nor a guest. The schedulers overlap much of it with its neighbours anyway.
pub const SHORTEST_GUEST_NS: f64 = 50_000.0;
/// A shorter kernel moves whole, since a longer one waits for it. No shorter part of a kernel moves.
pub const SHORTEST_VISIT_NS: f64 = 20_000.0;
/// A shorter kernel does not run within its reader, which would otherwise find much of the result in SBUF.
pub const SHORTEST_PRODUCER_NS: f64 = 200_000.0;
/// The least share of a guest's time that its host must hide. The two also hold each other up.
pub const HIDDEN_SHARE: f64 = 0.5;
/// How much of PSUM and of SBUF a host and its guest may fill. The rest is for the scheduler to look ahead with.
pub const SHARED_PERCENTS: [u64; 2] = [100, 80];
/// The share of its work by which a producer stays ahead of its reader, so that its stores are over in time.
pub const PRODUCER_LEAD: f64 = 0.01;
/// A transfer is taken to depend on all of a producer's if there are more than this. It bounds the work to compare them.
pub const MOST_COMPARED_TRANSFERS: usize = 4096;
/// A host gives up after this many kernels that do not suit it.
pub const MOST_GUESTS_TRIED: usize = 16;
/// A guest may pause while it holds this many bytes of each partition, which are its constants.
pub const SEAM_BYTES: i64 = 2048;
/// What guests compute before their turn may fill one in this many bytes of HBM.
pub const AHEAD_IN_HBM: u64 = 32;

// Scheduling

/// In steps. Nothing overlaps across a cut, so one is made only this far from both ends of what is left.
pub const SHORTEST_WINDOW: usize = 1 << 15;
/// In steps. Longer windows would leave too few to share among threads.
pub const LONGEST_WINDOW: usize = 1 << 18;
/// In steps. The last scheduler takes a longer region in parts, in parallel.
pub const LONGEST_PART: usize = 1 << 16;
/// The sixteenths of the spare room that look-ahead may use, after each failure to allocate. With less than the last,
/// the lost overlap would cost more than a few spills.
pub const LOOK_AHEAD_SHARES: [u64; 5] = [16, 14, 12, 9, 6];
/// The most buffers that an opening may jump over, which bounds the work to check it.
pub const LONGEST_JUMP: usize = 512;
/// The next trips of the running loop should get room before what is needed much later. So a buffer that is jumped
/// over counts for one percent more with each buffer that starts between it and the end of the jumper, up to this.
pub const MOST_EXTRA_PERCENT: usize = 200;
/// What a computation jumps over keeps room for part of a second copy.
pub const COMPUTE_MARGIN: Margin = Margin { unopened_percent: 150, most_kept_percent: 30, limit_percent: 100 };
/// Loads are always ready, so theirs is wider, and the engines have room to work ahead on what has been loaded.
pub const LOAD_MARGIN: Margin = Margin { unopened_percent: 200, most_kept_percent: 12, limit_percent: 86 };
/// An activation that needs another table gives way to later ones that do not, over this many table loads' worth of
/// work. Each switch holds up Scalar, and without a bound a run of one function would starve the others.
pub const TABLE_PATIENCE: Time = 32;
/// Where Vector and Scalar share PSUM's port, work that needs it passes this much earlier work that does not. The other
/// engine can do its own such work meanwhile, and the port is lost for as long as both do.
pub const PSUM_PORT_LEAD_NS: f64 = 100_000.0;
/// Work of Tensor that feeds Vector or Scalar passes this much earlier work, which is more than a block of attention has.
pub const FEEDER_LEAD_NS: f64 = 200_000.0;
/// So does an instruction of up to this time, which is nearly all start-up, if it leads to one this many times as long.
pub const LONGEST_FEEDING_STEP_NS: f64 = 150.0;
pub const FED_WORK_RATIO: Time = 8;
/// A region with less work than this, counting each instruction as if none overlapped, feels every wait for a transfer.
pub const SHORT_REGION_NS: f64 = 1_200_000.0;
/// There a transfer passes at most this many times its own time in earlier work, and this percentage of the region's.
pub const PREFETCH_RATIO: Time = 80;
pub const PREFETCH_PERCENT: Time = 3;
/// And in the first `REGION_START_NS` of its work, a load for Vector or Scalar passes this much, which is a few strips.
pub const FIRST_ROWS_LEAD_NS: f64 = 60_000.0;
pub const REGION_START_NS: f64 = 200_000.0;
/// An instruction may wait for one part in this many of its own time, to let an earlier one go first.
pub const GIVING_WAY_RATIO: Time = 20;
/// How much earlier work a barrier between the cores may pass, counting each instruction as if none overlapped.
pub const BARRIER_LEAD_NS: f64 = 50_000.0;
/// In cycles. A longer scalar program counts as this long. It still outlasts whatever could run beside it, and no sum
/// of times overflows.
pub const LONGEST_SCALAR_PROGRAM: u64 = 1 << 26;

// Allocation

/// How often the graph is coloured, each time with the last round's failures in front. Each round costs as much as the
/// first.
pub const COLORING_ROUNDS: usize = 3;
/// How often placing gives up more reuse distances before it fails. A wait costs less than the spill that would follow.
pub const PLACING_ATTEMPTS: usize = 4;
/// No reuse distance is kept from one independent group to the next, so a group has at least this many requests.
pub const SMALLEST_GROUP: usize = 4096;
