//! Writes out what the program's runtimes have buffered, since a sibling's crash may kill it at any time.

use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use crate::next::Arguments;
use crate::symbols;

/// The caller may hold a stream's lock, as when gfortran exits from a failed `open`. So another thread does the
/// work, and is left behind if it takes too long.
pub fn flush() {
    const PATIENCE: Duration = Duration::from_secs(2);
    let (done, finished) = mpsc::channel();
    // Looked up here, because a caller inside `dlopen` holds the loader's lock.
    let fortran = symbols::function(c"_gfortran_flush_i4");
    let cxx = symbols::function(c"_ZNSo5flushEv").zip(symbols::variable(c"_ZSt4cout"));
    let _ = thread::Builder::new().spawn(move || {
        // SAFETY: a null argument means all streams to C, and all units to gfortran.
        unsafe {
            libc::fflush(ptr::null_mut());
            cxx.map(|(flush, cout)| is_constructed(cout).then(|| [cout].pass_to(flush)));
            fortran.map(|flush| [0].pass_to(flush));
        }
        done.send(())
    });
    let _ = finished.recv_timeout(PATIENCE);
}

/// `std::cout` is all zeros in a process that has libstdc++ but never included `<iostream>`.
unsafe fn is_constructed(stream: usize) -> bool {
    // SAFETY: a stream begins with the pointer to its virtual table.
    unsafe { *(stream as *const usize) != 0 }
}
