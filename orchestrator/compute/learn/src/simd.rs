//! The choice between AVX2 kernels and their portable twins, made once at run time.

use std::sync::LazyLock;

/// Which kernels to run. Both give the same results, bit for bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd {
    /// Only ever true on a processor with AVX2, BMI and POPCNT: `unsafe` code relies on that.
    avx2: bool,
}

impl Simd {
    pub const PORTABLE: Self = Self { avx2: false };

    /// The best that this processor has, unless `MILLRACE_SIMD` is `portable`.
    pub fn detect() -> Self {
        static CHOICE: LazyLock<Simd> = LazyLock::new(|| {
            let forced = std::env::var_os("MILLRACE_SIMD").is_some_and(|value| value == "portable");
            let avx2 = !forced && has_avx2();
            Simd { avx2 }
        });
        *CHOICE
    }

    pub fn name(self) -> &'static str {
        if self.avx2 { "avx2" } else { "portable" }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn has_avx2(self) -> bool {
        self.avx2
    }

    /// Runs `kernel`, compiled for the chosen instructions. Only code that is inlined into it gains
    /// from them, so mark the closure and what it calls `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
                kernel()
            }
            // SAFETY: `avx2` is only set once these features have been detected.
            return unsafe { with_avx2(kernel) };
        }
        kernel()
    }
}

#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(not(target_arch = "x86_64"))]
fn has_avx2() -> bool {
    false
}

/// Asks for the cache line of `items[index]`. An index out of range is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
