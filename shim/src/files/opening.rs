//! Calls that make and end descriptors.

use std::ffi::{CStr, c_int, c_uint};
use std::os::fd::BorrowedFd;

use fatnode_offload_files::{Call, Errno, Intent};

use super::paths::{HERE, text, touch};
use super::timing::{self, Stopwatch, Use};
use super::{CLIENT, FAILED, IN_MPI_IO, Real, client_of, errno, fail, on_descriptor};
use crate::next::Word;

stand_in! {
    open | open64(path, flags, mode) real => open_file(HERE, path, writes(flags), real);
    __open_2 | __open64_2(path, flags) real => open_file(HERE, path, writes(flags), real);
    openat | openat64(directory, path, flags, mode) real => open_file(directory, path, writes(flags), real);
    __openat_2 | __openat64_2(directory, path, flags) real => open_file(directory, path, writes(flags), real);
    creat | creat64(path, mode) real => open_file(HERE, path, true, real);
    mkstemp | mkstemp64(template) real => open_file(HERE, template, true, real);
    mkostemp | mkostemp64 | mkstemps | mkstemps64(template, a) real => open_file(HERE, template, true, real);
    mkostemps | mkostemps64(template, a, b) real => open_file(HERE, template, true, real);

    fopen | fopen64(path, mode) real => open_stream(path, mode, real);
    // It may turn appending on.
    fdopen(fd, mode) real => null_if_failed(on_descriptor(fd, || Call::Other, real));
    // It replaces the descriptor out of the shim's sight.
    freopen | freopen64(path, mode, stream) real => {
        let fd = libc::fileno(stream as *mut _) as Word;
        if let Some(client) = client_of(fd) {
            libc::fflush(stream as *mut _);
            let _ = client.let_go(fd as c_int);
        }
        // Without a path it stays the same file, which stays listed.
        if path == 0 { real() } else { open_stream(path, mode, real) }
    };

    dup(fd) real => duplicate(fd, real);
    dup2(fd, copy) real => replace(fd, copy, real);
    dup3(fd, copy, flags) real => replace(fd, copy, real);

    close(fd) real => close_file(fd, real);
    close_range(first, last, flags) real => {
        let client = CLIENT.get().filter(|_| flags as c_uint == 0);
        client.into_iter().for_each(|client| client.will_close_all(first as u32..=last as u32));
        real()
    };
    closefrom(first) real => {
        CLIENT.get().into_iter().for_each(|client| client.will_close_all((first as c_int).max(0) as u32..=u32::MAX));
        real()
    };
}

fn writes(flags: Word) -> bool {
    matches!(flags as c_int & (libc::O_ACCMODE | libc::O_PATH), libc::O_WRONLY | libc::O_RDWR)
}

fn null_if_failed(stream: Word) -> Word {
    if stream == FAILED { 0 } else { stream }
}

unsafe fn open_file(directory: Word, path: Word, writes: bool, real: impl Real) -> Word {
    let stopwatch = Stopwatch::start();
    // SAFETY: the arguments are the caller's.
    unsafe {
        let fd = touch(directory, path, Intent::Use, real);
        note(fd as c_int, path, writes, stopwatch);
        fd
    }
}

unsafe fn open_stream(path: Word, mode: Word, real: impl Real) -> Word {
    let stopwatch = Stopwatch::start();
    // SAFETY: the arguments are the caller's.
    unsafe {
        let stream = null_if_failed(touch(HERE, path, Intent::Use, real));
        if stream != 0 {
            let mode = text(mode).map_or(&[][..], CStr::to_bytes);
            note(libc::fileno(stream as *mut _), path, !mode.starts_with(b"r") || mode.contains(&b'+'), stopwatch);
        }
        stream
    }
}

unsafe fn note(fd: c_int, path: Word, writes: bool, stopwatch: Stopwatch) {
    if fd < 0 {
        return;
    }
    // SAFETY: the path has just been opened as this descriptor.
    let (file, path) = unsafe { (BorrowedFd::borrow_raw(fd), text(path).map_or(&[][..], CStr::to_bytes)) };
    CLIENT.get().into_iter().for_each(|client| client.opened(file, path, writes, !IN_MPI_IO.get()));
    timing::opened(file, path, writes, stopwatch);
}

pub(super) fn duplicate(fd: Word, real: impl Real) -> Word {
    let copy = real();
    if copy as c_int >= 0 {
        timing::duplicated(fd, copy);
        client_of(fd).into_iter().for_each(|client| client.duplicated(fd as c_int, copy as c_int));
    }
    copy
}

fn replace(fd: Word, copy: Word, real: impl Real) -> Word {
    if fd as c_int == copy as c_int {
        return real();
    }
    let Some(client) = client_of(copy) else { return duplicate(fd, real) };
    // The call may fail, and leave the old file open.
    let _ = client.let_go(copy as c_int);
    let result = real();
    if result as c_int >= 0 {
        let _ = client.will_close(copy as c_int);
    }
    duplicate(fd, move || result)
}

pub(super) fn close_file(fd: Word, real: impl Real) -> Word {
    timing::on_file(fd, Use::Close, move || {
        let Some(client) = client_of(fd) else { return real() };
        let earlier = client.will_close(fd as c_int);
        let result = real();
        if let (Ok(Some(pending)), -1) = (earlier, result as c_int) {
            client.has_failed_at_close(pending, Errno::from_raw_os_error(errno()));
        }
        earlier.map_or_else(fail, |_| result)
    })
}
