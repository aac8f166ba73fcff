//! The loops in which the host spends its time, over plain slices.
//!
//! They are written for the compiler to vectorise. None fuses a multiply with an add but the matmul, so only a
//! matmul's results can differ between hosts.

pub mod activation;
pub mod alu;
pub mod cast;
pub mod gemm;
pub mod walk;

/// Runs `kernel` compiled for the host's widest vectors. It must be marked `#[inline(always)]`.
#[inline(always)]
#[allow(unsafe_code)]
fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the host has AVX2.
            return unsafe { with_avx2(kernel) };
        }
    }
    kernel()
}

/// Runs `$body` vectorised. Each listed case of `$value` gets a copy of it in which that is a constant, so that a
/// `match` on it leaves the loop.
macro_rules! specialised {
    ($value:ident in $Enum:ident::{$($case:ident),* $(,)?} => $body:expr) => {
        $crate::kernels::vectorised(
            #[inline(always)]
            || match $value {
                $($Enum::$case => {
                    let $value = $Enum::$case;
                    $body
                })*
                _ => $body,
            },
        )
    };
}
use specialised;
