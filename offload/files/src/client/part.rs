//! The memory that a program writes from.

use std::ops::Deref;

/// An `iovec`. Unlike an `IoSlice` it may be null if it is empty, as libstdc++ has them.
#[repr(transparent)]
pub struct Part(libc::iovec);

impl Part {
    /// `None` for parts that the kernel has to refuse.
    ///
    /// # Safety
    /// The memory must be readable for as long as `parts` is borrowed.
    #[inline]
    pub unsafe fn all(parts: &[libc::iovec]) -> Option<&[Self]> {
        let is_plain = |part: &libc::iovec| part.iov_len == 0 || !part.iov_base.is_null() && part.iov_len as isize > 0;
        let are_plain = parts.len() <= libc::UIO_MAXIOV as usize && parts.iter().all(is_plain);
        // SAFETY: the two types have one layout.
        are_plain.then(|| unsafe { std::slice::from_raw_parts(parts.as_ptr().cast(), parts.len()) })
    }
}

impl Deref for Part {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self.0.iov_len {
            0 => &[],
            // SAFETY: the caller of `all` has vouched for the memory.
            len => unsafe { std::slice::from_raw_parts(self.0.iov_base.cast(), len) },
        }
    }
}
