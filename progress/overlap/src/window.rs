//! A window that all ranks expose and may read at any time.

use std::ffi::c_void;

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::stopwatch::slowest;

pub struct Window(pub ffi::MPI_Win);

impl Window {
    /// Collective. `None` if this MPI has no one-sided transport between the ranks.
    pub fn exposing(comm: &SimpleCommunicator, values: &[f64]) -> Option<Self> {
        // SAFETY: MPI gives the window as much memory as `values` take, and nobody reads it before the barrier.
        unsafe {
            let (mut memory, mut window) = (std::ptr::null_mut::<f64>(), ffi::RSMPI_WIN_NULL);
            // With sizes that are not whole cache lines, MPICH 4.0 reads from the wrong place within a node.
            let bytes = size_of_val(values).next_multiple_of(64) as ffi::MPI_Aint;
            let place = (&raw mut memory).cast::<c_void>();
            ffi::MPI_Comm_set_errhandler(comm.as_raw(), ffi::RSMPI_ERRORS_RETURN);
            let status = ffi::MPI_Win_allocate(bytes, 8, ffi::RSMPI_INFO_NULL, comm.as_raw(), place, &raw mut window);
            ffi::MPI_Comm_set_errhandler(comm.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL);
            if slowest(comm, status.into()) > 0.0 {
                return None;
            }
            ffi::MPI_Win_lock_all(0, window);
            memory.copy_from_nonoverlapping(values.as_ptr(), values.len());
            ffi::MPI_Win_sync(window);
            comm.barrier();
            Some(Self(window))
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: the window is locked, and all ranks drop theirs together.
        unsafe {
            ffi::MPI_Win_unlock_all(self.0);
            ffi::MPI_Win_free(&raw mut self.0);
        }
    }
}
