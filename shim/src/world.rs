//! The application's own world, which stands in for `MPI_COMM_WORLD` in every call.
//!
//! `MPI_COMM_SELF` gets a stand-in too. Freeing that runs the callbacks that are due in `MPI_Finalize`.

use std::ffi::c_int;
use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::next::{Next, Word};
use crate::{attributes, call, family, mpi};

/// A predefined communicator and its replacement. Both are 0 while the world is not split, and translate nothing.
struct StandIn {
    real: AtomicUsize,
    own: AtomicUsize,
}

impl StandIn {
    const fn new() -> Self {
        Self { real: AtomicUsize::new(0), own: AtomicUsize::new(0) }
    }

    fn set(&self, real: Word, own: Word) {
        self.own.store(own, Relaxed);
        self.real.store(real, Relaxed);
    }
}

static WORLD: StandIn = StandIn::new();
static SELF: StandIn = StandIn::new();

/// The communicator that MPI is to use where the program names `comm`.
#[inline(always)]
pub fn own(comm: Word) -> Word {
    // Conditional moves are cheaper here than the jumps that the compiler would choose.
    [&WORLD, &SELF].into_iter().fold(comm, |found, stand_in| {
        select_unpredictable(same(stand_in.real.load(Relaxed), comm), stand_in.own.load(Relaxed), found)
    })
}

/// The handle by which the program knows `comm`.
pub fn visible(comm: Word) -> Word {
    let stand_in = [&WORLD, &SELF].into_iter().find(|stand_in| same(stand_in.own.load(Relaxed), comm));
    stand_in.map_or(comm, |stand_in| stand_in.real.load(Relaxed))
}

#[inline(always)]
fn same(one: Word, other: Word) -> bool {
    one as family::Handle == other as family::Handle
}

pub fn is_split() -> bool {
    WORLD.real.load(Relaxed) != 0
}

/// Collective over the real world. Ranks keep their order.
pub unsafe fn split(app: c_int) {
    let (mut world, mut myself): (Word, Word) = (0, 0);
    // SAFETY: MPI is running, and the new communicators are live.
    unsafe {
        mpi!(PMPI_Comm_split(family::world(), app, 0, &raw mut world));
        mpi!(PMPI_Comm_dup(family::myself(), &raw mut myself));
        attributes::set_universe_size(mpi::rank_and_size(world).1);
        #[cfg(sessions)]
        crate::sessions::note_members(world);
        mpi!(PMPI_Comm_set_name(world, c"MPI_COMM_WORLD".as_ptr()));
        mpi!(PMPI_Comm_set_name(myself, c"MPI_COMM_SELF".as_ptr()));
    }
    WORLD.set(family::world(), world);
    SELF.set(family::myself(), myself);
}

/// Does for the application what `MPI_Finalize` does for a job. Collective over its world.
pub unsafe fn end() {
    // SAFETY: the stand-ins are live until they are freed here, and then become `MPI_COMM_NULL`.
    unsafe {
        free(&SELF);
        mpi::sleeping_barrier(WORLD.own.load(Relaxed), Duration::MAX);
        free(&WORLD);
    }
}

unsafe fn free(stand_in: &StandIn) {
    let mut comm = stand_in.own.load(Relaxed);
    // SAFETY: the communicator is live. An error is a callback's, and its error handler has dealt with it.
    unsafe { next!(PMPI_Comm_free).call([&raw mut comm as Word]) };
    stand_in.own.store(comm, Relaxed);
}

/// Stops translating, for the real `MPI_Finalize`.
pub fn rejoin() {
    WORLD.set(0, 0);
    SELF.set(0, 0);
}

/// Errors that belong to no communicator are raised on the real world or self, so those get the handler too.
pub unsafe fn set_errhandler(next: &Next, [comm, handler]: [Word; 2]) -> Word {
    // SAFETY: the arguments are this function's, and a real communicator is live as long as its stand-in.
    unsafe {
        let status = call::forward(next, [comm, handler]);
        if mpi::succeeded(status) && visible(comm) != comm {
            mpi!(PMPI_Comm_set_errhandler(visible(comm), handler));
        }
        status
    }
}
