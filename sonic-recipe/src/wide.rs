//! Runs loops with wider vectors, where the processor has them.
//!
//! AVX2 only does more of the same operations at once, so every processor gives the same bits.
//! Fused multiplication would round otherwise, and is left off.

#![expect(unsafe_code, reason = "SIMD")]
#![expect(
    clippy::inline_always,
    reason = "only a loop that is inlined into `with_avx2` gains from it"
)]

use std::mem::MaybeUninit;
use std::rc::Rc;

/// Calls `each` with one of `targets` and one of `values` after another, while both last.
#[inline]
pub(crate) fn for_each<T, V>(
    targets: &mut [T],
    values: impl Iterator<Item = V>,
    each: impl Fn(&mut T, V),
) -> usize {
    #[inline(always)]
    fn run<T, V>(
        targets: &mut [T],
        values: impl Iterator<Item = V>,
        each: impl Fn(&mut T, V),
    ) -> usize {
        let mut count = 0;
        for (target, value) in targets.iter_mut().zip(values) {
            each(target, value);
            count += 1;
        }
        count
    }
    widely(
        #[inline(always)]
        || run(targets, values, each),
    )
}

/// The library's `collect` would keep its loop to itself.
#[inline]
pub(crate) fn collect<T>(values: impl ExactSizeIterator<Item = T>) -> Rc<[T]> {
    let mut all = Rc::new_uninit_slice(values.len());
    let slots: &mut [MaybeUninit<T>] = Rc::get_mut(&mut all).expect("it is new");
    let written = for_each(slots, values, |slot, value| _ = slot.write(value));
    assert_eq!(written, all.len(), "an iterator knows its length");
    // SAFETY: every slot has been written.
    unsafe { all.assume_init() }
}

/// Unlike the iterator's `all`, this has no early end, and so is vectorised.
#[inline]
pub(crate) fn all<T>(values: &[T], holds: impl Fn(&T) -> bool) -> bool {
    widely(
        #[inline(always)]
        || {
            let mut all = true;
            for value in values {
                all &= holds(value);
            }
            all
        },
    )
}

#[inline]
fn widely<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: AVX2 has just been detected.
        return unsafe { with_avx2(work) };
    }
    work()
}
