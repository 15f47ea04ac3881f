//! Wider instructions for the loops that encode and decode numbers.

/// Runs `kernel` with AVX2 where the processor has it. The source is the same either way, and so is
/// the result.
///
/// Only code that is inlined into `kernel` gains, so mark the closure and what it calls
/// `#[inline(always)]`.
#[inline(always)]
pub(super) fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: AVX2 was just detected.
        return unsafe { with_avx2(kernel) };
    }
    kernel()
}
