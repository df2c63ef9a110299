//! Keeps apart the objects that Open MPI would give one name in sibling worlds.

use std::ffi::{CStr, CString, c_char};

use crate::next::{Arguments, Next, Word};
use crate::{request, world};

// Open MPI 4 names a window's memory after its communicator's id, which is only unique within one world.
export!(opal_shmem_segment_create(segment, path, size) => create_segment[segment, path, size]);
// The lock on a shared file pointer is named after the file, without its directory.
export!(sem_open(name, flags, mode, value) => use_semaphore[name, flags, mode, value]);
export!(sem_unlink(name) => use_semaphore[name]);

unsafe fn create_segment(next: &Next, arguments: [Word; 3]) -> Word {
    // SAFETY: the arguments are this function's, and the second is a path.
    unsafe { call_renamed(next, arguments, 1, b"osc_rdma.") }
}

unsafe fn use_semaphore<const N: usize>(next: &Next, arguments: [Word; N]) -> Word
where
    [Word; N]: Arguments,
{
    // SAFETY: the arguments are this function's, and the first is a name.
    unsafe { call_renamed(next, arguments, 0, b"OMPIO_") }
}

/// Adds the application's index to the path at `position`, if its last part begins with `prefix`.
unsafe fn call_renamed<const N: usize>(next: &Next, mut arguments: [Word; N], position: usize, prefix: &[u8]) -> Word
where
    [Word; N]: Arguments,
{
    let renamed = world::is_split().then(request::get).flatten().and_then(|request| {
        // SAFETY: this argument is a C string.
        let path = unsafe { CStr::from_ptr(arguments[position] as *const c_char) }.to_bytes();
        path.rsplit(|&byte| byte == b'/').next().filter(|name| name.starts_with(prefix))?;
        CString::new([path, format!(".{}", request.app?).as_bytes()].concat()).ok()
    });
    if let Some(path) = &renamed {
        arguments[position] = path.as_ptr() as Word;
    }
    // SAFETY: the arguments are this function's, and it copies the name.
    unsafe { next.call(arguments) }
}
