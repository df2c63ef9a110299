//! The MPI calls that the shim makes for itself. They name real communicators.

use std::ffi::{CStr, c_int};
use std::time::{Duration, Instant};

use crate::next::{Arguments, Next, Word};
use crate::{family, report, symbols};

pub const SUCCESS: Word = 0;

/// Calls an MPI function that must succeed. A handle is returned into a zeroed [`Word`], which holds any.
macro_rules! mpi {
    ($name:ident($($argument:expr),*)) => {
        $crate::mpi::checked(next!($name), [$($argument as $crate::next::Word),*])
    };
}

const _: () = assert!(cfg!(target_endian = "little"), "an `int` must be the first bytes of its word");

pub unsafe fn checked(function: &Next, arguments: impl Arguments) {
    // SAFETY: the arguments are this function's.
    let code = unsafe { function.call(arguments) } as c_int;
    if code != 0 {
        let name = function.name().to_string_lossy();
        report::fail(format!("the shim's own {name} failed with MPI error {code}: try --isolate"));
    }
}

pub fn succeeded(status: Word) -> bool {
    status as c_int == 0
}

/// Whether the process has an MPI that was started and has not been finalized.
pub fn is_running() -> bool {
    let asks = |name| {
        let mut flag: c_int = 0;
        // SAFETY: both functions write one flag, and may be called at any time.
        symbols::function(name).map(|function| unsafe { [&raw mut flag as Word].pass_to(function) });
        flag != 0
    };
    asks(c"PMPI_Initialized") && !asks(c"PMPI_Finalized")
}

/// Refuses an MPI other than that of the shim's header. Even a newer release has calls that the shim would miss.
pub fn check_library() -> Result<(), String> {
    let release = env!("MPI_RELEASE");
    let (path, version) = library().unwrap_or(("no MPI library".to_owned(), "unknown version".to_owned()));
    let mut numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.');
    let same_release = numbers.any(|number| format!("{number}.").starts_with(&format!("{release}.")));
    // The library with the standard ABI of MPI 5 has other handles than its twin.
    if same_release && symbols::function(family::OWN_FUNCTION).is_some() && !path.contains("libmpi_abi") {
        return Ok(());
    }
    Err(format!(
        "the program uses {path} ({version}), but fatnode was built for {} {release}: \
         build fatnode with MPICC set to the program's mpicc",
        family::NAME
    ))
}

/// The library's path, and the first line of its version.
fn library() -> Option<(String, String)> {
    let function = next!(PMPI_Get_library_version).find()?;
    let (mut text, mut length) = (vec![0u8; 1 << 16], 0 as c_int);
    // SAFETY: no MPI's version is longer than 8 KiB, and it may be asked for at any time.
    unsafe { [text.as_mut_ptr() as Word, &raw mut length as Word].pass_to(function) };
    let version = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
    Some((symbols::library_of(function)?, version.split(['\n', ',']).next()?.replace('\t', " ")))
}

/// This process's rank in a live communicator, and its size.
pub unsafe fn rank_and_size(comm: Word) -> (c_int, c_int) {
    let (mut rank, mut size) = (0, 0);
    // SAFETY: the communicator is live, and each call writes one `int`.
    unsafe {
        mpi!(PMPI_Comm_rank(comm, &raw mut rank));
        mpi!(PMPI_Comm_size(comm, &raw mut size));
    }
    (rank, size)
}

/// A barrier on a live communicator that leaves the core to others. Returns whether all came within `limit`.
pub unsafe fn sleeping_barrier(comm: Word, limit: Duration) -> bool {
    const LONGEST_NAP: Duration = Duration::from_millis(10);
    let start = Instant::now();
    let (mut request, mut done): (Word, c_int) = (0, 0);
    // SAFETY: the communicator is live.
    unsafe { mpi!(PMPI_Ibarrier(comm, &raw mut request)) };
    loop {
        // SAFETY: the request is the barrier's, and still pending.
        unsafe { mpi!(PMPI_Test(&raw mut request, &raw mut done, family::STATUS_IGNORE)) };
        if done != 0 || start.elapsed() > limit {
            return done != 0;
        }
        // Naps grow with the wait, so that they never add much to it.
        std::thread::sleep(LONGEST_NAP.min(start.elapsed() / 32));
    }
}
