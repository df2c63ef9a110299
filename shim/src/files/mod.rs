//! File calls: offloads them with `--offload-io`, and times them with `--profile`.
//!
//! Each C function here only says what kind of call it is. With neither option it is two tests and a jump.
//! Threads are cancelled inside the real calls, so no frame around one may have anything to drop.

#[macro_use]
mod stand_in;

mod children;
mod descriptors;
mod opening;
mod paths;
mod stdio;
pub mod timing;
#[cfg(target_arch = "x86_64")]
mod variadic;

use std::cell::Cell;
use std::ffi::c_int;
use std::io::ErrorKind;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fatnode_node::records::report_failure;
use fatnode_node::settings;
use fatnode_offload_files::{Call, Client, Errno};

use crate::next::Word;

const FAILED: Word = Word::MAX;

/// Whether the shim's constructor has run, and whether it found anything to do.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static IS_ON: AtomicBool = AtomicBool::new(false);
static CLIENT: OnceLock<Client> = OnceLock::new();

thread_local! {
    static IN_MPI_IO: Cell<bool> = const { Cell::new(false) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

extern "C" fn start() {
    extern "C" fn forked() {
        CLIENT.get().into_iter().for_each(Client::forked);
    }
    let errno = errno();
    HAS_STARTED.store(true, Relaxed);
    let is_timed = settings::PROFILE.get() == Ok(Some(true));
    let client = Client::attach().unwrap_or_else(|error| {
        // What a job leaves running may start programs after the server has gone.
        if error.kind() != ErrorKind::NotFound {
            report_failure(&format!("a process cannot reach its node's file server: {error}"));
        }
        None
    });
    if is_timed {
        timing::start();
    }
    if is_timed || client.is_some() {
        // SAFETY: the program has not begun.
        let sees_streams = unsafe { stdio::take_over() };
        match client {
            Some(client) if sees_streams => {
                CLIENT.get_or_init(|| client);
                // SAFETY: a preloaded library is never unloaded.
                unsafe { libc::pthread_atfork(None, None, Some(forked)) };
            }
            Some(_) => report_failure("--offload-io cannot see the streams of this C library; run without it"),
            None => {}
        }
        IS_ON.store(true, Relaxed);
    }
    set_errno(errno);
}

pub fn will_exit() {
    CLIENT.get().into_iter().for_each(Client::will_exit);
}

/// Runs a call of MPI-IO. The files that it opens go direct, and their time is MPI's.
pub fn in_mpi_io(call: impl FnOnce() -> Word) -> Word {
    let outer = IN_MPI_IO.replace(true);
    let status = call();
    IN_MPI_IO.set(outer);
    status
}

/// The real function with the program's arguments.
trait Real: Fn() -> Word + Copy {}
impl<F: Fn() -> Word + Copy> Real for F {}

fn errno() -> c_int {
    // SAFETY: each thread has one.
    unsafe { *libc::__errno_location() }
}

fn set_errno(code: c_int) {
    // SAFETY: each thread has one.
    unsafe { *libc::__errno_location() = code };
}

fn fail(error: Errno) -> Word {
    set_errno(error.raw_os_error());
    FAILED
}

/// The client, if it has anything to do with `fd`.
#[inline(always)]
fn client_of(fd: Word) -> Option<&'static Client> {
    Client::knows(fd as c_int).then(|| CLIENT.get())?
}

/// Makes the call that `describe` describes, or lets the client answer it.
#[inline(always)]
fn on_descriptor<'a>(fd: Word, describe: impl FnOnce() -> Call<'a>, real: impl Real) -> Word {
    let Some(client) = client_of(fd) else { return real() };
    client.call(fd as c_int, describe(), move || real() as i64).map_or_else(fail, |answer| answer as Word)
}

/// Makes a call after which `fd` may be used out of the shim's sight.
fn letting_go(fd: Word, real: impl Real) -> Word {
    client_of(fd).map_or(Ok(()), |client| client.let_go(fd as c_int)).map_or_else(fail, |()| real())
}
