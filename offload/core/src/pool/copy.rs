//! Copying data that this core will not read again.

/// From here on the data would push the program's own out of the cache.
const STREAM_FROM: usize = 4 << 20;

/// Copies `from` to `into`, past the cache if it is large. The lengths must be equal.
pub fn copy_for_another_core(from: &[u8], into: &mut [u8]) {
    if from.len() >= STREAM_FROM { copy_past_the_cache(from, into) } else { into.copy_from_slice(from) }
}

/// The same for a part of something large.
pub fn copy_past_the_cache(from: &[u8], into: &mut [u8]) {
    assert_eq!(from.len(), into.len());
    #[cfg(target_arch = "x86_64")]
    if from.len() >= 256 && is_x86_feature_detected!("avx") {
        // SAFETY: the processor has the feature.
        return unsafe { stream(from, into) };
    }
    into.copy_from_slice(from);
}

/// Works on both halves at once, which keeps more of the memory system busy.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn stream(from: &[u8], into: &mut [u8]) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_stream_si256};
    const LINE: usize = 64;

    let start = into.as_ptr().align_offset(LINE);
    let half = (into.len() - start) / (2 * LINE) * LINE;
    let end = start + 2 * half;
    into[..start].copy_from_slice(&from[..start]);
    into[end..].copy_from_slice(&from[end..]);
    let (low, high) = bytemuck::cast_slice_mut::<u8, [__m256i; 2]>(&mut into[start..end]).split_at_mut(half / LINE);
    let (from_low, from_high) = from[start..end].as_chunks::<LINE>().0.split_at(half / LINE);
    for (first, second) in low.iter_mut().zip(from_low).zip(high.iter_mut().zip(from_high)) {
        for (line, bytes) in [first, second] {
            for (place, value) in line.iter_mut().zip(bytemuck::cast::<_, [__m256i; 2]>(*bytes)) {
                // SAFETY: `place` is an aligned, exclusive reference, and the fence follows before any use.
                unsafe { _mm256_stream_si256(place, value) };
            }
        }
    }
    _mm_sfence();
}
