//! How a program that links fatnode finds the engine of the preloaded shim.

use std::time::Duration;

use fatnode_node::records::ProgressStats;

/// What the shim exports as `fatnode_progress_v1`. Another layout needs another name.
#[repr(C)]
pub struct Table {
    /// Whether its engine is running. If so, it writes the polls and the nanoseconds of CPU time.
    pub stats: extern "C" fn(&mut [u64; 2]) -> bool,
}

impl Table {
    /// The figures of the shim's engine, if this process has one. That engine sees every MPI
    /// request, so the program needs no other.
    pub fn stats_of_shim() -> Option<ProgressStats> {
        // SAFETY: a symbol of this name is a table, in a library that is never unloaded.
        let table =
            unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"fatnode_progress_v1".as_ptr()).cast::<Self>().as_ref() }?;
        let mut figures = [0; 2];
        (table.stats)(&mut figures).then(|| ProgressStats { polls: figures[0], cpu: Duration::from_nanos(figures[1]) })
    }
}
