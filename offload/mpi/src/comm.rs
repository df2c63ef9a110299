//! Communicators as owned, shareable values, and the few collectives that set-up needs.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fatnode_offload_core::{Error, Result};
use mpi::collective::SystemOperation;
use mpi::ffi;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

/// A communicator that is freed with its last clone, and may outlive MPI.
#[derive(Clone)]
pub struct Comm(Arc<Owned>);

struct Owned(ManuallyDrop<SimpleCommunicator>);

// SAFETY: a handle is only a name. Which threads may call MPI is a matter of the thread level, as
// it is for the world communicator, which any thread can name.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        if !mpi::environment::is_finalized() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

impl Deref for Comm {
    type Target = SimpleCommunicator;

    fn deref(&self) -> &SimpleCommunicator {
        &self.0.0
    }
}

impl Comm {
    pub(crate) fn new(comm: SimpleCommunicator) -> Self {
        Self(Arc::new(Owned(ManuallyDrop::new(comm))))
    }

    /// A duplicate on which MPI's errors end the job, whatever the program has chosen for `comm`.
    pub(crate) fn private(comm: &dyn Communicator) -> Self {
        let duplicate = comm.duplicate();
        // SAFETY: both handles are valid.
        unsafe { ffi::MPI_Comm_set_errhandler(duplicate.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
        Self::new(duplicate)
    }

    /// The ranks of `comm` that are members, in their order there.
    pub(crate) fn subset(comm: &dyn Communicator, is_member: bool) -> Option<Self> {
        comm.split_by_color(if is_member { Color::with_value(0) } else { Color::undefined() }).map(Self::new)
    }

    pub(crate) fn index(&self) -> usize {
        self.rank() as usize
    }

    pub(crate) fn count(&self) -> usize {
        self.size() as usize
    }

    /// How many ranks have `flag` set.
    pub(crate) fn total(&self, flag: bool) -> usize {
        let mut all = 0usize;
        self.all_reduce_into(&usize::from(flag), &mut all, SystemOperation::sum());
        all
    }

    /// How many lower ranks have it set. Some MPIs go from rank to rank for this.
    pub(crate) fn before(&self, flag: bool) -> usize {
        let mut up_to_here = 0usize;
        self.scan_into(&usize::from(flag), &mut up_to_here, SystemOperation::sum());
        up_to_here - usize::from(flag)
    }

    /// The text that rank `root` passes.
    pub(crate) fn text_of(&self, root: usize, text: &str) -> String {
        let (root, mut bytes) = (self.process_at_rank(root as i32), text.as_bytes().to_vec());
        let mut len = bytes.len();
        root.broadcast_into(&mut len);
        bytes.resize(len, 0);
        // The address of an empty vector is what Open MPI uses for MPI_IN_PLACE.
        if len > 0 {
            root.broadcast_into(&mut bytes[..]);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Fails on all ranks if `outcome` is an error on any.
    pub(crate) fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let mut rank = 0i32;
        self.all_reduce_into(
            &if outcome.is_ok() { self.size() } else { self.rank() },
            &mut rank,
            SystemOperation::min(),
        );
        if rank == self.size() {
            return outcome;
        }
        let own = outcome.err().map(|error| error.to_string()).unwrap_or_default();
        Err(Error::Setup { rank: rank as usize, message: self.text_of(rank as usize, &own) })
    }
}

/// A barrier that sleeps, where spinning would take a core from a rank that still has work.
pub(crate) fn quiet_barrier(comm: &SimpleCommunicator) {
    let (start, mut everyone) = (Instant::now(), comm.immediate_barrier());
    while let Err(waiting) = everyone.test() {
        everyone = waiting;
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(100), Duration::from_millis(10)));
    }
}
