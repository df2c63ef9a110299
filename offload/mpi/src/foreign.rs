//! What the interfaces for other languages need of the job, which Rust programs get from `with_mpi`.

use std::ffi::CStr;
use std::mem::ManuallyDrop;

pub use fatnode_offload_core::server::Reply;
pub use fatnode_offload_core::wire::Encoded;
use fatnode_offload_core::{Error, Result};
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::{Client, finalize, job};

/// The program's own communicator, which stays the program's.
///
/// # Safety
/// `raw` is a live communicator, or `MPI_COMM_NULL`.
pub unsafe fn communicator(raw: ffi::MPI_Comm) -> Result<ManuallyDrop<SimpleCommunicator>> {
    let mut is_inter = 0;
    need_running_mpi()?;
    // SAFETY: MPI is running, the caller vouches for the handle, and it is never freed.
    unsafe {
        Ok(ManuallyDrop::new(match raw {
            _ if raw == ffi::RSMPI_COMM_NULL => return Err(Error::Usage("the communicator is MPI_COMM_NULL".into())),
            _ if raw == ffi::RSMPI_COMM_WORLD => SimpleCommunicator::world(),
            _ if raw == ffi::RSMPI_COMM_SELF => SimpleCommunicator::self_comm(),
            _ if ffi::MPI_Comm_test_inter(raw, &raw mut is_inter) == 0 && is_inter == 0 => FromRaw::from_raw(raw),
            _ => return Err(Error::Usage("the communicator is not an intracommunicator".into())),
        }))
    }
}

/// A duplicate of `comm`, for the program to keep and to free. Collective.
pub fn give_away(comm: &SimpleCommunicator) -> ffi::MPI_Comm {
    ManuallyDrop::new(comm.duplicate()).as_raw()
}

/// Fails before `MPI_Init` and after `MPI_Finalize`.
pub fn need_running_mpi() -> Result<()> {
    job::is_running().then_some(()).ok_or(Error::Usage("MPI is not running: initialise it first".into()))
}

/// The family of MPIs that this build is for. Open MPI's handles are pointers, and MPICH's integers.
pub const MPI_FAMILY: &str = if size_of::<ffi::MPI_Comm>() == 4 { "MPICH" } else { "Open MPI" };

/// Fails if the process has loaded both families of MPI, each of which would get the other's handles.
pub fn need_one_mpi() -> Result<()> {
    // SAFETY: this only looks a name up.
    let is_loaded = |name: &CStr| unsafe { !nix::libc::dlsym(nix::libc::RTLD_DEFAULT, name.as_ptr()).is_null() };
    if is_loaded(c"ompi_mpi_comm_world") && is_loaded(c"MPIR_Dup_fn") {
        return Err(Error::Usage(format!(
            "the program links both Open MPI and MPICH. This fatnode is built for {MPI_FAMILY}: \
             compile the program with that, or install fatnode with the program's MPICC"
        )));
    }
    Ok(())
}

/// Gives the calls of `clients` a last chance to complete, says why, and ends the job.
pub fn fail<'a>(clients: impl IntoIterator<Item = &'a Client>, message: &str) -> ! {
    clients.into_iter().for_each(Client::drain_for_a_while);
    job::fail(message)
}

/// Does now what `MPI_Finalize` would: ends unfinished clients, and waits for server threads.
/// An interpreter needs that while its handlers can still run.
pub fn wind_down() {
    finalize::run_last_tasks();
}
