//! What a program asks of the machine, however it is compiled.

use crate::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Of its matmuls and convolutions, whose operands have 8, 16 and 32 bits.
    pub flops: [u64; 3],
    /// What it must read of its inputs, and write of its outputs.
    pub hbm_bytes: u64,
}

impl Work {
    /// The time of the products on one core, at the peak rate of their types.
    pub fn matmul_ns(&self, target: &Target) -> f64 {
        let passes = [if target.features.double_row { 0.5 } else { 1.0 }, 1.0, 4.0];
        self.flops.iter().zip(passes).map(|(&flops, passes)| passes * flops as f64).sum::<f64>()
            / target.peak_flops_per_ns()
    }

    /// Its numbers in the order in which modules and executables store them.
    pub fn to_array(self) -> [u64; 4] {
        let [narrow, half, full] = self.flops;
        [narrow, half, full, self.hbm_bytes]
    }

    pub fn from_array([narrow, half, full, hbm_bytes]: [u64; 4]) -> Self {
        Self { flops: [narrow, half, full], hbm_bytes }
    }
}
