//! What a plan is made for.

use floe_isa::{DgeLevel, DgeLevels, Target};
use floe_mlir::{Op, Options, PassOption, Result};

pub const ALWAYS_SHARD: PassOption<bool> =
    PassOption::new("always-shard", "false", "Split kernels between two cores even where that does not pay");

pub const FOR_NKI: PassOption<bool> =
    PassOption::new("for-nki", "false", "Plan only with the instructions that NKI has calls for");

/// The target, how many of its cores there are, and the DGE levels in force.
#[derive(Clone, Copy)]
pub struct Machine {
    pub target: &'static Target,
    pub cores: u32,
    pub dge_levels: DgeLevels,
    pub always_shards: bool,
    pub is_for_nki: bool,
    /// Then no result can stay in SBUF for another.
    pub runs_one_kernel: bool,
}

/// What tells one [`Machine`] from another.
pub type MachineKey = (&'static str, u32, DgeLevels, [bool; 3]);

impl Machine {
    pub fn of(op: Op<'_>) -> Result<Self> {
        Ok(Self {
            target: floe_module::target_of(op)?,
            cores: floe_module::cores_of(op)?,
            dge_levels: floe_module::dge_levels_of(op)?,
            always_shards: false,
            is_for_nki: false,
            runs_one_kernel: false,
        })
    }

    /// For a pass that has the option [`ALWAYS_SHARD`].
    pub fn with_options(op: Op<'_>, options: &Options) -> Result<Self> {
        let machine = Self::of(op)?;
        Ok(Self { always_shards: machine.cores > 1 && options.get(&ALWAYS_SHARD)?, ..machine })
    }

    pub fn key(self) -> MachineKey {
        let Self { target, cores, dge_levels, always_shards, is_for_nki, runs_one_kernel } = self;
        (target.name, cores, dge_levels, [always_shards, is_for_nki, runs_one_kernel])
    }

    pub fn has_reducing_transfers(self) -> bool {
        self.dge_levels.contains(DgeLevel::DstReduce)
    }

    /// Whether Vector may transpose whole strips. That pays only where Tensor's transposes need a guard.
    pub fn transposes_on_vector(self) -> bool {
        !self.target.features.exact_transpose && !self.is_for_nki
    }

    pub fn partitions(self) -> i64 {
        self.target.partitions.into()
    }

    /// The bytes of SBUF that a program may use, over all the partitions of one core.
    pub fn sbuf_bytes(self) -> u64 {
        self.target.sbuf.usable_bytes * u64::from(self.target.partitions)
    }
}
