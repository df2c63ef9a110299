//! Calls on an open file.

use std::ffi::c_int;
use std::slice::from_raw_parts;
use std::sync::atomic::Ordering::Relaxed;

use fatnode_offload_files::{Call, Errno, Part};

use super::timing::{self, Use};
use super::{FAILED, HAS_STARTED, Real, client_of, fail, letting_go, on_descriptor, opening};
use crate::next::Word;

stand_in! {
    write(fd, data, len) real => write_one(fd, data, len, None, real);
    pwrite | pwrite64(fd, data, len, at) real => write_one(fd, data, len, Some(at as i64), real);
    writev(fd, parts, count) real => write_many(fd, parts, count, None, real);
    pwritev | pwritev64(fd, parts, count, at) real => write_many(fd, parts, count, Some(at as i64), real);
    pwritev2 | pwritev64v2(fd, parts, count, at, flags) real => match flags as c_int {
        0 => write_many(fd, parts, count, Some(at as i64).filter(|&at| at != -1), real),
        _ => other(fd, real),
    };

    read(fd, into, len) real => read_one(fd, into, len, None, real);
    pread | pread64(fd, into, len, at) real => read_one(fd, into, len, Some(at as i64), real);
    __read_chk(fd, into, len, room) real => if len > room { real() } else { read_one(fd, into, len, None, real) };
    __pread_chk | __pread64_chk(fd, into, len, at, room) real =>
        if len > room { real() } else { read_one(fd, into, len, Some(at as i64), real) };
    readv(fd, parts, count) real => read_many(fd, real);
    preadv | preadv64(fd, parts, count, at) real => read_many(fd, real);
    preadv2 | preadv64v2(fd, parts, count, at, flags) real => read_many(fd, real);

    lseek | lseek64(fd, offset, whence) real => seek(fd, offset, whence, real);
    ftruncate | ftruncate64(fd, len) real =>
        timing::on_file(fd, Use::Other, move || on_descriptor(fd, || Call::Truncate(len as i64), real));
    fstat | fstat64(fd, status) real => examine(fd, status, real);
    __fxstat | __fxstat64(version, fd, status) real => examine(fd, status, real);

    fsync | fdatasync(fd) real => other(fd, real);
    futimens | futimes(fd, times) real => other(fd, real);
    fallocate | fallocate64 | sync_file_range(fd, a, b, c) real => other(fd, real);
    // It returns its error, and writes zeros by itself where the file system cannot allocate.
    posix_fallocate | posix_fallocate64(fd, at, len) real => match other(fd, move || real() as u32 as Word) {
        FAILED => super::errno() as Word,
        status => status,
    };
    ioctl(fd, request, argument) real => match request as libc::Ioctl {
        libc::FICLONE => between(argument, fd, real),
        _ => on_descriptor(fd, || Call::Other, real),
    };
    sendfile | sendfile64(to, from, at, len) real => between(from, to, real);
    copy_file_range | splice(from, from_at, to, to_at, len, flags) real => between(from, to, real);

    flock(fd, operation) real => {
        client_of(fd).into_iter().for_each(|client| client.will_flock(fd as c_int));
        other(fd, real)
    };
    lockf | lockf64(fd, operation, len) real => letting_go(fd, real);
    fcntl | fcntl64(fd, command, argument) real => match command as c_int {
        libc::F_GETFD | libc::F_GETFL => real(),
        libc::F_SETFD if argument as c_int & libc::FD_CLOEXEC != 0 => real(),
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => opening::duplicate(fd, real),
        libc::F_SETFL => on_descriptor(fd, || Call::Other, real),
        _ => letting_go(fd, real),
    };
    mmap | mmap64(address, len, protection, flags, fd, at) real => {
        // An allocator that is starting up must not be called back from `dlsym`.
        if !HAS_STARTED.load(Relaxed) {
            return libc::syscall(libc::SYS_mmap, address, len, protection, flags, fd, at) as Word;
        }
        let client = client_of(fd).filter(|_| flags as c_int & libc::MAP_ANONYMOUS == 0);
        client.map_or(Ok(()), |client| client.will_map(fd as c_int)).map_or_else(fail, |()| real())
    };

    vdprintf(fd, format, arguments) real => letting_go(fd, real);
    __vdprintf_chk(fd, flag, format, arguments) real => letting_go(fd, real);
    aio_read | aio_read64 | aio_write | aio_write64(request) real => letting_go(descriptor_of(request), real);
    aio_fsync | aio_fsync64(operation, request) real => letting_go(descriptor_of(request), real);
    lio_listio | lio_listio64(mode, requests, count, signal) real => {
        let requests = array::<Word>(requests, count as c_int as isize).unwrap_or_default();
        let_go_of_all(requests.iter().map(|&request| descriptor_of(request))).map_or_else(fail, |()| real())
    };
    sendmsg(socket, message, flags) real => {
        let passed = (message as *const libc::msghdr).as_ref().into_iter().flat_map(|message| rights(message));
        let_go_of_all(passed.map(|&fd| fd as Word)).map_or_else(fail, |()| real())
    };
}

/// `None` for what the kernel has to refuse.
unsafe fn array<'a, T>(start: Word, len: isize) -> Option<&'a [T]> {
    // SAFETY: the caller vouches for the array.
    (start != 0 && len >= 0).then(|| unsafe { from_raw_parts(start as *const T, len as usize) })
}

#[inline(always)]
pub(super) unsafe fn write_one(fd: Word, data: Word, len: Word, at: Option<i64>, real: impl Real) -> Word {
    let part = libc::iovec { iov_base: data as *mut _, iov_len: len };
    // SAFETY: the part is the caller's.
    unsafe { write_many(fd, &raw const part as Word, 1, at, real) }
}

#[inline(always)]
unsafe fn write_many(fd: Word, parts: Word, count: Word, at: Option<i64>, real: impl Real) -> Word {
    // SAFETY: the caller vouches for the parts.
    let parts = move || unsafe { Part::all(array(parts, count as c_int as isize)?) };
    let describe = move || parts().map_or(Call::Other, |parts| Call::Write(parts, at));
    timing::on_file(fd, Use::Write, move || on_descriptor(fd, describe, real))
}

#[inline(always)]
pub(super) unsafe fn read_one(fd: Word, into: Word, len: Word, at: Option<i64>, real: impl Real) -> Word {
    // SAFETY: the caller vouches for the memory.
    let describe = move || unsafe { array(into, len as isize) }.map_or(Call::Other, |into| Call::Read(into, at));
    timing::on_file(fd, Use::Read, move || on_descriptor(fd, describe, real))
}

fn read_many(fd: Word, real: impl Real) -> Word {
    timing::on_file(fd, Use::Read, move || on_descriptor(fd, || Call::Other, real))
}

pub(super) fn seek(fd: Word, offset: Word, whence: Word, real: impl Real) -> Word {
    on_descriptor(fd, || Call::Seek(offset as i64, whence as c_int), real)
}

fn other(fd: Word, real: impl Real) -> Word {
    timing::on_file(fd, Use::Other, move || on_descriptor(fd, || Call::Other, real))
}

fn between(from: Word, to: Word, real: impl Real) -> Word {
    on_descriptor(from, || Call::Other, move || other(to, real))
}

/// `fstat` does not wait: the size is known.
pub(super) unsafe fn examine(fd: Word, status: Word, real: impl Real) -> Word {
    timing::on_file(fd, Use::Other, move || {
        let Some(client) = client_of(fd) else { return real() };
        client.least_size(fd as c_int).map_or_else(fail, |least| {
            let result = real();
            if result as c_int == 0 {
                // SAFETY: the call has just filled it in.
                let size = unsafe { &mut (*(status as *mut libc::stat)).st_size };
                *size = (*size).max(least as i64);
            }
            result
        })
    })
}

unsafe fn descriptor_of(request: Word) -> Word {
    // SAFETY: the caller vouches for the request.
    unsafe { (request as *const libc::aiocb).as_ref() }.map_or(FAILED, |request| request.aio_fildes as Word)
}

/// The descriptors that `message` passes to another process.
unsafe fn rights(message: &libc::msghdr) -> impl Iterator<Item = &c_int> {
    // SAFETY: the caller vouches for the message, whose headers give their lengths.
    unsafe {
        std::iter::successors(libc::CMSG_FIRSTHDR(message).as_ref(), |&last| libc::CMSG_NXTHDR(message, last).as_ref())
            .filter(|header| header.cmsg_level == libc::SOL_SOCKET && header.cmsg_type == libc::SCM_RIGHTS)
            .flat_map(|header| {
                let len = header.cmsg_len.saturating_sub(libc::CMSG_LEN(0) as usize) / size_of::<c_int>();
                from_raw_parts(libc::CMSG_DATA(header).cast(), len)
            })
    }
}

fn let_go_of_all(mut fds: impl Iterator<Item = Word>) -> Result<(), Errno> {
    fds.try_for_each(|fd| client_of(fd).map_or(Ok(()), |client| client.let_go(fd as c_int)))
}
