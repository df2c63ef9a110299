//! Gives up, and says why.

use fatnode_node::records::report_failure;

use crate::next::Arguments;
use crate::stage::Stage;
use crate::{family, mpi, symbols};

/// Ends this rank, and through MPI or its launcher all the others.
pub fn fail(reason: String) -> ! {
    Stage::Closed.enter();
    report_failure(&reason);
    if mpi::is_running()
        && mpi::check_library().is_ok()
        && let Some(abort) = symbols::function(c"PMPI_Abort")
    {
        // SAFETY: MPI is running, and the handle is of its family.
        unsafe { [family::world(), 1].pass_to(abort) };
    }
    // SAFETY: always allowed. The program's exit handlers are skipped because they might call MPI.
    unsafe { libc::_exit(1) }
}
