//! Copying into and out of pools.

/// Copies `from` to `into`, which another core has read and will read again. The lengths must be equal.
pub(crate) fn copy_for_another_core(from: &[u8], into: &mut [u8]) {
    // Taking lines back from a core with another cache costs several times as much as writing past it.
    stream_from(16 << 10, from, into);
}

/// The same for data that this core is about to use.
pub fn copy_for_this_core(from: &[u8], into: &mut [u8]) {
    // More would push the program's other data out of the cache.
    stream_from(4 << 20, from, into);
}

fn stream_from(len: usize, from: &[u8], into: &mut [u8]) {
    if from.len() >= len { copy_past_the_cache(from, into) } else { into.copy_from_slice(from) }
}

/// Copies a part of something large.
pub fn copy_past_the_cache(from: &[u8], into: &mut [u8]) {
    concatenate_past_the_cache([from], into);
}

/// The same for `parts`, one after the other. It waits only once for them to reach memory.
pub(crate) fn concatenate_past_the_cache<'a>(parts: impl IntoIterator<Item = &'a [u8]>, mut into: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    let _fence = Fence;
    for from in parts {
        let into = into.split_off_mut(..from.len()).expect("there is room for all");
        #[cfg(target_arch = "x86_64")]
        if from.len() >= 256 && is_x86_feature_detected!("avx") {
            // SAFETY: the processor has the feature, and nothing uses `into` before the fence.
            unsafe { stream(from, into) };
            continue;
        }
        into.copy_from_slice(from);
    }
    assert!(into.is_empty());
}

#[cfg(target_arch = "x86_64")]
struct Fence;

#[cfg(target_arch = "x86_64")]
impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: every such processor has the instruction.
        unsafe { std::arch::x86_64::_mm_sfence() };
    }
}

/// A [`Fence`] must follow before `into` is used.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn stream(from: &[u8], into: &mut [u8]) {
    use std::arch::x86_64::{__m256i, _MM_HINT_NTA, _mm_prefetch, _mm256_stream_si256};
    const LINE: usize = 64;
    const PER_PAGE: usize = 4096 / LINE;
    /// From here on two streams at once keep more of the memory system busy.
    const TWO_FROM: usize = 1 << 20;
    // The processor's own prefetching stops at the end of each page. Zen 5 wants it far ahead, and Zen 3 near.
    let ahead = if is_x86_feature_detected!("avx512f") { 8192 } else { 512 };
    let copy = |(line, bytes): (&mut [__m256i; 2], &[u8; LINE])| {
        _mm_prefetch::<_MM_HINT_NTA>(bytes.as_ptr().wrapping_add(ahead).cast());
        for (place, value) in line.iter_mut().zip(bytemuck::cast::<_, [__m256i; 2]>(*bytes)) {
            // SAFETY: `place` is an aligned, exclusive reference, and the caller sees to the fence.
            unsafe { _mm256_stream_si256(place, value) };
        }
    };

    let (head, rest) = into.split_at_mut(into.as_ptr().align_offset(LINE));
    let (lines, tail) = rest.split_at_mut(rest.len() / LINE * LINE);
    let lines = bytemuck::cast_slice_mut::<u8, [__m256i; 2]>(lines);
    head.copy_from_slice(&from[..head.len()]);
    let (from_lines, from_tail) = from[head.len()..].as_chunks::<LINE>();
    // At like places in their pages, one stream's loads would wait for the other's stores.
    let half = if from.len() >= TWO_FROM { lines.len() / 2 / PER_PAGE * PER_PAGE - PER_PAGE / 2 } else { 0 };
    let ((low, high), (from_low, from_high)) = (lines.split_at_mut(half), from_lines.split_at(half));
    for (first, second) in low.iter_mut().zip(from_low).zip(high.iter_mut().zip(from_high)) {
        copy(first);
        copy(second);
    }
    high[half..].iter_mut().zip(&from_high[half..]).for_each(copy);
    tail.copy_from_slice(from_tail);
}
