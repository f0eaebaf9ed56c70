//! Hints for the processor's cache.
//!
//! A tick reads each cell and each player's record once, and whatever else the machine has done
//! since the last tick has pushed them out. Asking for them ahead lets those misses overlap.

const LINE_BYTES: usize = 64;
/// The processor follows a longer run by itself.
const MAX_BYTES: usize = 2048;

/// Starts to load a value. It changes nothing, and does nothing on some processors.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    let skew = start.addr() % LINE_BYTES;
    for offset in (0..skew + size_of_val(value).min(MAX_BYTES)).step_by(LINE_BYTES) {
        prefetch_line(start.wrapping_add(offset).wrapping_sub(skew));
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "a safe read waits for its line, which costs an owner a fifth more")]
#[inline(always)]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, and it faults on no address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn prefetch_line(_address: *const i8) {}
