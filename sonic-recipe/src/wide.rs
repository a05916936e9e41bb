//! Runs loops with wider vectors, where the processor has them.
//!
//! AVX2 only does more of the same operations at once, so every processor gives the same bits.
//! Fused multiplication would round otherwise, and is left off.

/// The value of an expression whose loops are compiled twice, and chosen at run time.
///
/// Only what is inlined into the expression gains. So it is written out for each choice: a loop's
/// closures then have a type and a caller of their own.
macro_rules! wide {
    ($work:expr) => {
        match $crate::wide::with_avx2(|| $work) {
            Some(value) => value,
            None => $work,
        }
    };
}
pub(crate) use wide;

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "AVX2 is detected at run time")]
#[inline]
pub(crate) fn with_avx2<T>(work: impl FnOnce() -> T) -> Option<T> {
    #[target_feature(enable = "avx2")]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: AVX2 has just been detected.
    is_x86_feature_detected!("avx2").then(|| unsafe { run(work) })
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn with_avx2<T>(_: impl FnOnce() -> T) -> Option<T> {
    None
}
