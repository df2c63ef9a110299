//! Copying data that this core will not read again.

/// From here on the data would push the program's own out of the cache.
#[cfg(target_arch = "x86_64")]
const STREAM_FROM: usize = 4 << 20;

/// Copies `from` to `into`, past the cache if it is large. The lengths must be equal.
pub fn copy_for_another_core(from: &[u8], into: &mut [u8]) {
    assert_eq!(from.len(), into.len());
    #[cfg(target_arch = "x86_64")]
    if from.len() >= STREAM_FROM && is_x86_feature_detected!("avx") {
        // SAFETY: the processor has the feature.
        return unsafe { stream(from, into) };
    }
    into.copy_from_slice(from);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn stream(from: &[u8], into: &mut [u8]) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_stream_si256};

    let (head, lines, tail) = bytemuck::pod_align_to_mut::<u8, __m256i>(into);
    let (from_head, rest) = from.split_at(head.len());
    let (from_lines, from_tail) = rest.split_at(size_of_val(lines));
    head.copy_from_slice(from_head);
    tail.copy_from_slice(from_tail);
    for (line, bytes) in lines.iter_mut().zip(from_lines.as_chunks::<32>().0) {
        // SAFETY: `line` is an aligned, exclusive reference, and the fence follows before any use.
        unsafe { _mm256_stream_si256(line, bytemuck::cast(*bytes)) };
    }
    _mm_sfence();
}
