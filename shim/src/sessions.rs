//! The sessions of MPI 4, in which the world is the process set `mpi://WORLD`.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::next::{Next, Word};
use crate::stage::Stage;
use crate::{call, family, mpi, request, start};

const THREAD_MULTIPLE: Word = 3;

static OPEN: AtomicUsize = AtomicUsize::new(0);
static MEMBERS: OnceLock<Vec<c_int>> = OnceLock::new();

/// Notes who is in the new world, because sessions may outlast it. Collective over that world.
pub unsafe fn note_members(world: Word) {
    // SAFETY: both communicators are live, and there is room for each member's rank.
    unsafe {
        let (rank_in_job, _) = mpi::rank_and_size(family::world());
        let mut members = vec![0; mpi::rank_and_size(world).1 as usize];
        mpi!(PMPI_Allgather(&raw const rank_in_job, 1, family::int(), members.as_mut_ptr(), 1, family::int(), world));
        MEMBERS.get_or_init(|| members);
    }
}

pub fn all_closed() -> bool {
    OPEN.load(SeqCst) == 0
}

/// The split needs every rank of the job, so the shim calls `MPI_Init` for a program that has not.
pub unsafe fn init(next: &Next, arguments: [Word; 3]) -> Word {
    if Stage::Idle.is_current() && request::get().is_some() {
        let mut provided: c_int = 0;
        let init = next!(PMPI_Init_thread);
        // SAFETY: MPI has not been started, and needs no command line.
        start::with_features(|| unsafe { init.call([0, 0, THREAD_MULTIPLE, &raw mut provided as Word]) });
        Stage::Running.leave_for(Stage::SessionsOnly);
    }
    // SAFETY: the arguments are this function's.
    let status = unsafe { call::forward(next, arguments) };
    OPEN.fetch_add(mpi::succeeded(status).into(), SeqCst);
    status
}

pub unsafe fn finalize(next: &Next, arguments: [Word; 1]) -> Word {
    // SAFETY: the arguments are this function's.
    let status = unsafe { call::forward(next, arguments) };
    OPEN.fetch_sub(mpi::succeeded(status).into(), SeqCst);
    status
}

pub unsafe fn group(next: &Next, arguments: [Word; 3]) -> Word {
    let [_session, name, group] = arguments;
    // SAFETY: the arguments are this function's, and on success `group` points at a live group.
    unsafe {
        let status = call::forward(next, arguments);
        // Through a tool the call passes here twice, and the inner one has narrowed the group already.
        if mpi::succeeded(status)
            && let Some(members) = members_of(name)
            && size_of_group(group) != members.len()
        {
            let mut job = *(group as *const family::Handle) as Word;
            mpi!(PMPI_Group_incl(job, members.len(), members.as_ptr(), group));
            mpi!(PMPI_Group_free(&raw mut job));
        }
        status
    }
}

pub unsafe fn info(next: &Next, arguments: [Word; 3]) -> Word {
    let [_session, name, info] = arguments;
    // SAFETY: the arguments are this function's, and on success `info` points at a live object.
    unsafe {
        let status = call::forward(next, arguments);
        if mpi::succeeded(status)
            && let Some(members) = members_of(name)
        {
            let size = CString::new(members.len().to_string()).expect("digits are not NUL");
            mpi!(PMPI_Info_set(*(info as *const family::Handle), c"mpi_size".as_ptr(), size.as_ptr()));
        }
        status
    }
}

/// The job's ranks in the process set of this name, if that is a split world.
unsafe fn members_of(name: Word) -> Option<&'static Vec<c_int>> {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name as *const c_char) };
    MEMBERS.get().filter(|_| name.to_bytes().eq_ignore_ascii_case(b"mpi://WORLD"))
}

unsafe fn size_of_group(group: Word) -> usize {
    let mut size: c_int = 0;
    // SAFETY: `group` points at a live group.
    unsafe { mpi!(PMPI_Group_size(*(group as *const family::Handle), &raw mut size)) };
    size as usize
}
