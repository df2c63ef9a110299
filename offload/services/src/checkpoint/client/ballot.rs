//! A reduction that the ranks start at one step and read at a later one, so that nobody waits for it.

use std::mem::{ManuallyDrop, forget, replace};
use std::time::{Duration, Instant};

use mpi::environment::is_finalized;
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// How long the last ballot waits for ranks that are behind. After a failure they may never come.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Ballot<const N: usize> {
    /// A duplicate, which can be freed only while MPI runs.
    comm: ManuallyDrop<SimpleCommunicator>,
    /// The own values and the tally, at an address that stays put.
    values: Box<[[f64; N]; 2]>,
    request: Option<ffi::MPI_Request>,
}

impl<const N: usize> Ballot<N> {
    pub fn new(comm: &SimpleCommunicator) -> Self {
        Self { comm: ManuallyDrop::new(comm.duplicate()), values: Box::new([[0.0; N]; 2]), request: None }
    }

    /// The largest of the ranks' values in the previous ballot, if there was one.
    pub fn tally(&mut self) -> Option<[f64; N]> {
        self.request?;
        while !self.is_counted() {
            std::thread::yield_now();
        }
        Some(self.values[1])
    }

    /// The previous one must have been tallied.
    pub fn cast(&mut self, values: [f64; N]) {
        assert!(self.request.is_none());
        let [own, tally] = &mut *self.values;
        *own = values;
        // SAFETY: the values stay in place and untouched until the request has completed, or are leaked.
        unsafe {
            let (from, to, request) =
                (own.as_ptr().cast(), tally.as_mut_ptr().cast(), self.request.insert(ffi::RSMPI_REQUEST_NULL));
            ffi::MPI_Iallreduce(from, to, N as i32, ffi::RSMPI_DOUBLE, ffi::RSMPI_MAX, self.comm.as_raw(), request);
        }
    }

    fn is_counted(&mut self) -> bool {
        self.request.take_if(|request| {
            let mut done = 0;
            // SAFETY: the request is active.
            unsafe { ffi::MPI_Test(request, &raw mut done, ffi::RSMPI_STATUS_IGNORE) };
            done != 0
        });
        self.request.is_none()
    }
}

impl<const N: usize> Drop for Ballot<N> {
    fn drop(&mut self) {
        if is_finalized() {
            return;
        }
        let start = Instant::now();
        while !self.is_counted() {
            if start.elapsed() > PATIENCE {
                return forget(replace(&mut self.values, Box::new([[0.0; N]; 2])));
            }
            std::thread::yield_now();
        }
        // SAFETY: this is its last use.
        unsafe { ManuallyDrop::drop(&mut self.comm) }
    }
}
