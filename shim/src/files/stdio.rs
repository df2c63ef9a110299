//! C streams. glibc makes their system calls internally, where a preloaded library cannot see them. But it makes
//! them through two tables of functions, and the shim puts its own there. So a `FILE` stays glibc's in every way.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::descriptors::{examine, read_one, seek, write_one};
use super::opening::close_file;
use crate::next::{Arguments, Word};
use crate::symbols;

/// The start of glibc's `struct _IO_FILE`, which its headers have fixed.
#[repr(C)]
struct Stream {
    flags: c_int,
    _buffers: [Word; 13],
    fd: c_int,
    _more: [Word; 3],
    /// The descriptor's position, or -1 if the stream does not know it.
    position: i64,
}

const HAS_FAILED: c_int = 0x20;

/// In a table, the entry for `doallocate` comes just before those for read, write, seek, close and stat.
const DOALLOCATE: usize = 13;
type Entries = [Word; 5];
static ORIGINALS: [AtomicUsize; 5] = [const { AtomicUsize::new(0) }; _];

/// Returns `false` if the tables are not as expected. No other thread may be using streams.
pub unsafe fn take_over() -> bool {
    let found = [c"_IO_file_jumps", c"_IO_wfile_jumps", c"_IO_file_doallocate"].map(symbols::in_libc);
    let [Some(narrow), Some(wide), Some(doallocate)] = found else { return false };
    let tables = [narrow, wide].map(|table| (table as *mut Word).wrapping_add(DOALLOCATE + 1).cast::<Entries>());
    let own = [on_read as *const (), on_write as _, on_seek as _, on_close as _, on_stat as _].map(|own| own as Word);
    // SAFETY: the tables have had these entries since glibc 2.1.
    unsafe {
        if *(narrow as *const Word).add(DOALLOCATE) != doallocate || *tables[0] != *tables[1] {
            return false;
        }
        ORIGINALS.iter().zip(*tables[0]).for_each(|(original, entry)| original.store(entry, Relaxed));
        tables.into_iter().all(|table| overwrite(table, own))
    }
}

unsafe fn overwrite(table: *mut Entries, entries: Entries) -> bool {
    // SAFETY: the pages are libc's data, and get their protection back.
    unsafe {
        let page = table as Word & !(libc::sysconf(libc::_SC_PAGESIZE) as Word - 1);
        let protect = |how| libc::mprotect(page as *mut c_void, table.add(1) as Word - page, how) == 0;
        if !protect(libc::PROT_READ | libc::PROT_WRITE) {
            return false;
        }
        table.write_volatile(entries);
        !symbols::is_read_only(table as Word..table.add(1) as Word) || protect(libc::PROT_READ)
    }
}

unsafe fn original(entry: usize, arguments: impl Arguments) -> Word {
    // SAFETY: the arguments are that entry's.
    unsafe { arguments.pass_to(ORIGINALS[entry].load(Relaxed)) }
}

unsafe extern "C-unwind" fn on_read(stream: *mut Stream, into: Word, len: Word) -> Word {
    // SAFETY: glibc passes a stream that it has locked, as it does to all of these.
    unsafe { read_one((*stream).fd as Word, into, len, None, move || original(0, [stream as Word, into, len])) }
}

unsafe extern "C-unwind" fn on_write(stream: *mut Stream, data: Word, len: Word) -> Word {
    let was_direct = &Cell::new(false);
    // SAFETY: as above. The rest does to the stream what glibc's function does.
    unsafe {
        let direct = move || {
            was_direct.set(true);
            original(1, [stream as Word, data, len])
        };
        let answer = write_one((*stream).fd as Word, data, len, None, direct);
        if was_direct.get() {
            return answer;
        }
        let written = (answer as isize).max(0) as Word;
        if written < len {
            (*stream).flags |= HAS_FAILED;
        }
        if (*stream).position >= 0 {
            (*stream).position += written as i64;
        }
        written
    }
}

unsafe extern "C-unwind" fn on_seek(stream: *mut Stream, offset: Word, whence: Word) -> Word {
    // SAFETY: as above.
    unsafe { seek((*stream).fd as Word, offset, whence, move || original(2, [stream as Word, offset, whence])) }
}

unsafe extern "C-unwind" fn on_close(stream: *mut Stream) -> Word {
    // SAFETY: as above.
    unsafe { close_file((*stream).fd as Word, move || original(3, [stream as Word])) }
}

unsafe extern "C-unwind" fn on_stat(stream: *mut Stream, status: Word) -> Word {
    // SAFETY: as above.
    unsafe { examine((*stream).fd as Word, status, move || original(4, [stream as Word, status])) }
}
