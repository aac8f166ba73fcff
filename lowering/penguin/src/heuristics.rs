//! The constants that steer this crate's choices, each with its reason. Changing one changes speed, never a result
//! beyond its rounding. They are tuned against the simulator, and `make baseline` shows what a change does.
//!
//! Times and limits of the hardware are in the target. Constants that correctness rests on are beside their code.

use std::ops::RangeInclusive;

// Decomposition

/// A reduction of at least this many steps is split in two, to give the first part work for every partition. A shorter
/// one would not repay the second kernel.
pub const LONG_REDUCTION: i64 = 4096;
/// It is split only if the partitions outnumber its results this many times. Otherwise few enough are idle.
pub const IDLE_PARTITIONS_FACTOR: i64 = 2;
/// A reduction is not halved for two cores if it is shorter than this, or if its results outnumber its steps
/// `MOST_RESULTS_PER_STEP` times. Storing and combining the partial results would cost more than it saves.
pub const SHORTEST_HALVED_REDUCTION: i64 = 512;
pub const MOST_RESULTS_PER_STEP: i64 = 1024;
/// Comparing an update with this many slices of a table takes about as long as its share of storing a group.
pub const MOST_COMPARED_SLICES: i64 = 512;
/// Without offsets for each row, groups cannot be stored. Updates and slices are then compared up to this many times.
pub const MOST_COMPARISONS: i64 = 1 << 28;
/// Each group rounds the table once more, so a sum in a narrow float is cut into this few, if they can be short enough.
pub const NARROW_GROUPS: i64 = 4;
/// All pairs of a group are compared. Beyond this size it is quicker to widen the table.
pub const LONGEST_GROUP: i64 = 2048;
/// Fewer updates than this are stored one at a time sooner than they are grouped.
pub const FEWEST_GROUPED_UPDATES: i64 = 5;
/// A stage of a sorting network takes as long as counting this many pairs does, and this many more for each element.
pub const PAIRS_PER_STAGE: f64 = 80_000.0;
pub const PAIRS_PER_EXCHANGE: f64 = 1.5;
/// The most elements that are copied to pack the sums of a matmul. A copy repeats an element for each window that has it,
/// and must fit in HBM beside all else.
pub const LARGEST_PACKED_COPY: i64 = 1 << 28;
/// Stores that may overlap wait for one another's transfers. If there are more than this, of fewer than `SHORT_STORE`
/// elements each, a scalar program is quicker.
pub const MOST_SHORT_SERIAL_STORES: i64 = 256;
pub const SHORT_STORE: i64 = 32;

// Fusion: what is tried

/// A result of up to this many bytes stays in SBUF for its readers, so no rewrite is tried that only saves them its load.
pub const RESIDENT_RESULT_BYTES: i64 = 1 << 20;
/// A generated tensor with more nodes is cheaper to load than to compute at each use.
pub const MOST_GENERATING_NODES: usize = 12;
/// A view is copied out for a matmul that it would leave with no summed axis longer than this, and `SHALLOWER_FACTOR`
/// times shorter than it had. The copy costs less than that many times the matmuls.
pub const SHALLOW_CONTRACTION: i64 = 32;
pub const SHALLOWER_FACTOR: i64 = 4;
/// A transpose that would be done again this many times, as under a broadcast, is left to the cost model.
pub const MANY_TRANSPOSES: i64 = 2;
pub const SMALLEST_COPIED_TRANSPOSE: i64 = 1 << 10;
/// Each consumer computes the producer again, which hardly ever pays for more than these.
pub const MOST_CONSUMERS: usize = 4;
/// The weights of more matmuls would not stay on the chip together, and each multiplies the plans to search.
pub const MOST_MATMULS: usize = 2;
/// A part of a matmul that is this many times smaller than the rest does not count as another.
pub const MINOR_MATMUL_RATIO: i64 = 8;
/// Enough for the gradient of a normalisation, or a streamed softmax with what its chunks leave over. The time to plan a
/// kernel grows with its reductions.
pub const MOST_REDUCTIONS: usize = 9;
/// The largest fused kernel that is scored. A chain of small ops would otherwise be planned again at each link.
pub const MOST_SCORED_NODES: usize = 128;
/// The largest kernel that any fusion makes. It keeps recursive walks shallow, and the code for one tile short.
pub const MOST_FUSED_NODES: usize = 400;
/// Enough for an optimiser's step. Each result takes its own tiles, and so shortens the transfers of all.
pub const MOST_MERGED_RESULTS: usize = 4;
/// Enough for the mean and the variance of a normalisation, and what is derived from them. Each is a small store.
pub const MOST_SAVED_STATISTICS: usize = 5;
/// The rows of which a producer stores parts of a reduction. Shorter ones would be mostly start-up, and longer ones
/// would leave a matmul no room for its blocks.
pub const PART_ROWS: RangeInclusive<i64> = 128..=4096;
pub const PREFERRED_PART_ROW: i64 = 512;
/// A tensor of up to this many elements counts as a statistic, if it is reduced from a larger one.
pub const LARGEST_STATISTIC: i64 = 1 << 18;
/// A softmax over shorter rows is not streamed. They stay on the chip whole, which takes less arithmetic.
pub const SHORTEST_STREAMED_ROW: i64 = 8192;
/// The chunks of a streamed row: long enough to repay the rescaling after each, and no longer than one instruction.
pub const STREAMED_CHUNKS: RangeInclusive<i64> = 512..=4096;
/// The ways to transpose one tensor that are scored. Each has all its kernels planned again.
pub const MOST_LAYOUTS: usize = 2;
/// A matmul's result with no more rows than this leaves most partitions idle, unless it is stored transposed.
pub const FEW_ROWS: i64 = 32;
/// An axis that fills this share of its strips is not joined with another, and nor are those of a kernel with fewer points
/// than this. The copies would take what the fuller partitions save.
pub const WELL_FILLED: f64 = 0.75;
pub const FEWEST_JOINED_POINTS: i64 = 1 << 17;
/// A kernel of this many nodes, on tensors of up to this many elements, spends its time waiting from one to the next.
pub const SHORTEST_HOISTED_CHAIN: usize = 64;
pub const LARGEST_HOISTED_RESULT: i64 = 1 << 14;

// Fusion: what is accepted. A tolerance is how many times the old estimate the new one may be.

/// For `penguin-fuse-rows`. A fusion that only breaks even often opens the way for one that pays.
pub const ROW_FUSION_TOLERANCE: f64 = 1.05;
/// For each `plan` of `penguin-tritium`. The autotuner tries the later ones, since the estimate cannot see how
/// neighbouring kernels overlap.
pub const MATMUL_FUSION_TOLERANCES: [f64; 8] = [1.0, 1.15, 0.85, 1.5, 0.7, 2.5, 0.5, 0.0];
/// Multiplies a tolerance when several consumers each compute the producer. The loads that this saves may not have
/// been needed anyway, since the back end keeps what it can in SBUF.
pub const RECOMPUTE_TOLERANCE: f64 = 0.93;
/// It is this instead for a result of up to `LARGEST_KEPT_BYTES`, which the back end nearly always keeps there, if
/// computing it takes `COSTLY_RECOMPUTATION` operations. That is about as long as the kernel that it would save.
pub const RESIDENT_RECOMPUTE_TOLERANCE: f64 = 0.6;
pub const LARGEST_KEPT_BYTES: i64 = 2 << 20;
pub const COSTLY_RECOMPUTATION: i64 = 1 << 15;
/// For `penguin-layout`. The matmuls are most of the time and are the same before and after, so the estimate's error
/// mostly cancels.
pub const LAYOUT_TOLERANCE: f64 = 0.99;
/// For a row that is staged to save its second load. The back end often saves that anyway, so a tie is no gain.
pub const STAGING_TOLERANCE: f64 = 0.99;
/// For `penguin-recompute`. It compares with kernels that the later fusions would make about this much quicker.
pub const REGION_TOLERANCE: f64 = 0.6;
/// For `penguin-share-padding`. The original may have stayed in SBUF for its other readers, but takes room there.
pub const SHARED_PADDING_TOLERANCE: f64 = 1.0;
/// For `penguin-merge-nests` and `penguin-save-statistics`. The back end may keep some of what the later nest reads in SBUF, at no cost.
pub const MERGE_TOLERANCE: f64 = 0.95;
/// For `penguin-reduce-in-parts`. It multiplies only the readers' time, since a matmul's own would dwarf the gain.
pub const PARTS_TOLERANCE: f64 = 0.85;
/// For `penguin-shard-reductions`. It compares unlike kernels, so the gain must exceed the estimate's whole error.
pub const SPLIT_REDUCTION_TOLERANCE: f64 = 0.92;
/// For `penguin-pack-sums` and `penguin-fill-lanes`, which compare unlike kernels too.
pub const PACKING_TOLERANCE: f64 = 0.9;
/// Multiplies the time of a fused form for each of its operators, to choose between forms of about the same time.
/// Repeated work that DMA hides now would show after the next fusion.
pub const OPERATOR_PENALTY: f64 = 1.01;

// The planner's first guesses

/// The elements of a row that a first guess moves at a time: enough for DMA to reach its full rate.
pub const FIRST_ROW_BLOCK: i64 = 4096;
/// A first guess at each side of a matmul's blocks, at which Tensor and not DMA sets the pace.
pub const FIRST_MATMUL_BLOCK: i64 = 1024;
/// A first guess at the percentage of a row that transfers transpose. It levels them with PSUM's port.
pub const FIRST_DMA_SHARE: i64 = 38;
/// A run of this many bytes moves at DMA's full rate, and one that takes `SLOW_RUN_FACTOR` times as long a byte is slow.
pub const LONG_RUN_BYTES: i64 = 4096;
pub const SLOW_RUN_FACTOR: f64 = 1.4;
/// An operand that is this many times smaller than the largest has no say in the first guess at long runs, and may be
/// copied so that two axes can join.
pub const MINOR_OPERAND_RATIO: i64 = 64;
/// The short rows of an operand with fewer elements than this are not worth another search, and it is
/// often in SBUF already, with one row on each partition.
pub const SMALLEST_FOLDED_OPERAND: i64 = 1 << 18;
/// A run of this many elements of a result is worth a descriptor, and Tensor still reads weights that far apart quickly.
pub const RUN_OF_FEW_ROWS: i64 = 8;
/// What a strip costs besides its elements, as a number of them. It makes a split axis prefer long rows. The second
/// figure is for an instruction alone, since a small tensor's strips all move in one transfer.
pub const STRIP_OVERHEAD: i64 = 1024;
pub const INSTRUCTION_OVERHEAD: i64 = 64;
/// An axis of at least this many strips is cut between strips, even if it is not the lanes, as its readers may cut it.
pub const MANY_STRIPS: i64 = 16;

// The planner's search

/// How many searches a process remembers. A large model makes a few thousand.
pub const REMEMBERED_SEARCHES: usize = 4096;
/// A thorough search descends from this many guesses for each core, since each shard axis brings guesses of its own.
pub const DESCENTS_PER_CORE: usize = 4;
/// A guess that takes more than this many times the best plan so far is not expected to catch up.
pub const DESCENT_REACH: f64 = 2.0;
/// The same for attention, whose guesses start nearer their ends, and whose plans take long to score.
pub const COSTLY_DESCENT_REACH: f64 = 1.4;
/// A quick search puts off lanes that fill fewer partitions than this, and takes each of their elements to need this long.
pub const FEW_LANES: i64 = 32;
pub const LEAST_ELEMENT_NS: f64 = 0.5;
/// A quick search takes the first plan that fits for a kernel with more axes than this and no matmul, such as some stages
/// of a sort. Each step of a descent would try every axis, and all of them together gain a few percent.
pub const MOST_QUICK_AXES: usize = 8;
/// A slower shard axis may still win by suiting its neighbours. It is tried if its first guess takes up to
/// `SHARD_REACH` times the best plan, plus the `SHARD_REACH_BARRIERS` barriers that it could save.
pub const SHARD_REACH: f64 = 1.6;
pub const SHARD_REACH_BARRIERS: f64 = 3.0;
/// Added to the score of a plan that does not fit, as a multiple of its time. The score then falls as it gets closer.
pub const OVERFLOW_PENALTY: f64 = 3.0;
/// A smaller gain is within the estimate's error, and is not worth another round.
pub const LEAST_GAIN: f64 = 0.002;
/// Multiplies the time on one core under `always-shard`, so that one core is chosen only if two cannot be.
pub const ONE_CORE_PENALTY: f64 = 100.0;
/// A cut that a mask makes uneven moves by this part of its axis at a time, which bounds the rounds that it takes.
pub const CUT_STEPS: i64 = 16;
/// Transposing transfers are tried if they take less than this many times a copy. Slower ones lose to Tensor.
pub const CHEAP_TRANSPOSE: f64 = 2.0;
/// The percentages of a row of local values that transfers may transpose, beside Tensor.
pub const DMA_SHARES: [i64; 5] = [25, 38, 50, 75, 100];
/// The share of the time to load a tensor that shows when it passes between cores, and so cannot stay on the chip.
pub const EXPOSED_LOAD: f64 = 0.5;
/// A barrier after a matmul counts this many times. Tensor idles through the epilogue too, and then restarts at half speed.
pub const BARRIERS_AFTER_A_MATMUL: f64 = 2.0;
/// A result that takes up to this share of SBUF is expected to stay there, if its readers have the same lanes. That
/// saves `RESIDENT_TRANSFERS` times its load: the load, and often the store.
pub const RESIDENT_SHARE_OF_SBUF: f64 = 0.3;
pub const RESIDENT_TRANSFERS: f64 = 1.5;
/// A kernel whose weights are in SBUF already still takes this share of its estimate.
pub const LEAST_SHARE_BESIDE_LOADS: f64 = 0.35;
/// The rounds in which kernels adapt their shard axes to their neighbours'. Each carries a choice one kernel back.
pub const AFFINITY_SWEEPS: usize = 3;

// The estimate

/// The resources' times combine by this norm. It gives nearly the greatest, but more if two are level, since a schedule
/// seldom keeps both busy.
pub const CONTENTION_NORM: i32 = 8;
/// The share of the other resources' time that a schedule fails to hide. It also favours plans that do less.
pub const IMPERFECT_OVERLAP: f64 = 0.08;
/// The share of their common time for which Vector and Scalar wait for each other, as they work on one chain.
pub const VECTOR_SCALAR_WAITING: f64 = 0.04;
/// The share of its busy time for which a port that two engines compete for is idle between them.
pub const PORT_WAITING: f64 = 0.06;
/// The share of the first loads and the last stores that neighbouring kernels do not hide.
pub const EXPOSED_ENDS: f64 = 0.8;
/// The share of SBUF that is left to the allocator's gaps and to the kernels before and after.
pub const SBUF_RESERVE: f64 = 0.04;
/// A computed tile that is read at most this often needs a second copy of one piece, not of the whole. The excess is for
/// the ends of rows that a mask has read again.
pub const STREAMED_READS: f64 = 1.25;
/// Shorter pieces are mostly a matmul's, which takes them from several places at once.
pub const SMALLEST_STREAMED_PIECE_BYTES: f64 = 8192.0;
/// Charged for each instruction. Of two plans that are as fast, the one with fewer compiles sooner and is smaller.
pub const INSTRUCTION_PENALTY_NS: f64 = 1.5;
/// An instruction of Vector or Scalar that is shorter than this is nearly all start-up. The next then seldom has other
/// work to hide its tail behind, and the penalty stands for that.
pub const SHORT_INSTRUCTION_NS: f64 = 120.0;
pub const SHORT_INSTRUCTION_PENALTY_NS: f64 = 20.0;

// Instruction selection

/// The elements that one elementwise instruction takes from each partition: enough to hide its start-up, and few enough
/// for several engines to work on one row at once.
pub const PIECE_ELEMENTS: i64 = 4096;
/// A value of up to this many pieces gets pieces of half the length.
pub const FEW_PIECES: i64 = 8;
/// The piece of a general combiner. It is shorter, because each of its operators makes a tile at each halving of the row.
pub const COMBINER_PIECE_ELEMENTS: i64 = 1024;
/// Vector and Scalar share the rows of an instruction only if each gets this many elements.
pub const SHORTEST_SHARED_ROW: u32 = 384;
/// Fewer reciprocals than this take less time on Vector than Scalar takes to load a table.
pub const FEWEST_DIVISORS_ON_SCALAR: i64 = 1 << 17;
/// A sum across the partitions of fewer terms is as quick on Vector as it is as a matmul with ones.
pub const SHORTEST_COLUMN_ON_TENSOR: i64 = 16;
/// A matrix times a vector of up to this many elements is as quick on Vector, and then needs no transposes.
pub const LONGEST_ROW_PRODUCT: i64 = 32;
/// A weighted sum of windows goes tap by tap if each tap has this many elements, which hide its instructions' start-up.
pub const SHORTEST_TAP: i64 = 128;
/// Starting an instruction takes as long as this many of its elements do.
pub const START_UP_ELEMENTS: i64 = 100;
/// An operator with two whole operands takes two passes, and with a column it is mostly a stage of another instruction.
pub const PASSES_SAVED_BY_A_COLUMN: i64 = 2;
/// Up to this many steps of an axis are written out, so that each computes only its own side of a choice by position.
pub const MOST_CHOSEN_STEPS: i64 = 4;
/// An epilogue's lanes are chosen by this many of its operands. Each diamond in it would double the list.
pub const MOST_REPEATED_OPERANDS: usize = 8;
/// An fp32 factor is cut into two halves of tf32 only if a block uses each element this often, which repays the cutting.
pub const FEWEST_USES_OF_HALVES: i64 = 512;
/// After a matmul with fewer terms, reading PSUM takes most of the time, so two banks are read at once.
pub const LONG_CONTRACTION: i64 = 512;
/// An epilogue of up to this many operators reads PSUM a bank at a time. A longer one is quicker in long pieces, even
/// though the sums must first be copied to SBUF.
pub const LONGEST_EPILOGUE_ON_PSUM: u32 = 7;
/// A tile that Vector keeps in PSUM takes at most this many banks, so that an instruction can read one and write another.
pub const LARGEST_PSUM_TEMPORARY_BANKS: u64 = 4;
/// Vector leaves its fast modes for PSUM if GpSimd, whose bus they take, works for this share of its time.
pub const BUSY_GPSIMD_SHARE: f64 = 0.4;
/// How many transposed squares leave PSUM in one copy. More would hold too many banks.
pub const SQUARES_PER_COPY: i64 = 8;
/// How many one transfer transposes: enough for its full rate, and few enough for the matmuls to start soon.
pub const SQUARES_PER_TRANSFER: i64 = 32;
/// Vector transposes strips together until each transfer moves this many elements of a partition, at nearly the full rate.
pub const SHORTEST_EXCHANGED_RUN: i64 = 1024;
/// A loop of this many transposes and no matmul takes too long to hide behind the work beside it. A later one has
/// the matmuls before it to hide behind.
pub const FEWEST_TRANSPOSES_OF_A_PRELUDE: u64 = 16;
pub const FEWEST_TRANSPOSES_OF_A_LATER_PRELUDE: u64 = 128;
/// Scalar takes work until it is busy for this share of the time of Tensor or DMA, however little Vector has. That leaves
/// Vector free for the kernels that run beside this one.
pub const IDLE_SCALAR_SHARE: f64 = 0.4;
/// Work that takes this many times as long on Scalar stays on Vector, if that is busy for less than `SLACK_VECTOR_SHARE`.
pub const COSTLY_MOVE: f64 = 1.5;
pub const SLACK_VECTOR_SHARE: f64 = 0.7;
/// A load whose lanes run along its rows is transposed on Tensor if both sides are this long. Shorter ones would leave
/// most of each instruction idle.
pub const SHORTEST_TRANSPOSED_SIDE: i64 = 16;
/// A result whose lanes run along its rows is transposed before it is stored, if a block has this many. The descriptors
/// of fewer take less time than the transfer does to issue.
pub const FEWEST_TRANSPOSED_ROWS: i64 = 8;
/// A transfer of this many bytes for each partition takes longer to move than to issue.
pub const WORTHWHILE_TRANSFER_BYTES: i64 = 2048;
/// A load of several rows for each partition goes in pieces of about this many bytes, which SBUF finds room for sooner.
pub const LOAD_PIECE_BYTES: i64 = 4096;
/// An operand of up to this many bytes on each partition stays in SBUF whole, as a small batch does beside its weights.
pub const SMALL_OPERAND_BYTES: i64 = 2048;
/// A load may fetch up to this many times what it needs, to make its runs longer. The excess takes SBUF too.
pub const MOST_OVERFETCH: i64 = 4;
/// A gather may load a row of up to this many bytes, and pick from it on the chip. No smaller block would shorten it.
pub const LONGEST_GATHERED_ROW_BYTES: i64 = 32 << 10;
/// An update stores its own borders if the tensor is at most this many times its size. A larger one is filled first.
pub const MOST_PADDING: i64 = 4;
/// What picking an element is taken to cost when that is decided. The estimate then has the target's figure.
pub const GATHER_CYCLES: f64 = 8.0;
/// The middle trip stands for the others in an estimate. Among this few, an even number has two.
pub const FEW_TRIPS: i64 = 8;
/// A loop under a mask is unrolled, so that each trip knows where the mask falls. These bound the code that this makes,
/// for a loop over strips and for one over the chunks of a row.
pub const MOST_UNROLLED_STRIPS: i64 = 256;
pub const MOST_UNROLLED_CHUNKS: i64 = 8;

// Copies of whole tensors

/// A copy is cut into runs of this many bytes, so that the DMA engines share it.
pub const COPY_RUN_BYTES: u64 = 8192;
/// Two cores share a copy of at least this many bytes. A shorter one is over before they could meet.
pub const LEAST_SHARED_COPY_BYTES: u64 = 1 << 20;

/// A kernel may copy from HBM to HBM if it has this many runs, of such a length that the DMA engines share them.
pub const FEWEST_DIRECT_RUNS: i64 = 16;
pub const DIRECT_RUN_BYTES: RangeInclusive<i64> = 256..=1 << 16;

// Overlapping collectives

/// What is computed or gathered before its turn in the program may fill one in this many bytes of HBM.
pub const AHEAD_IN_HBM: u64 = 32;
/// A collective joins another if that adds at most this share of what it would take alone.
pub const COMBINED_SHARE: f64 = 0.5;
/// A small collective waits for company while its first user is further off than this many times its own time.
pub const SLACK_TO_WAIT: f64 = 2.0;
/// The search for a collective's company ends after this many that cannot come.
pub const MOST_PASSED_OVER: usize = 8;
