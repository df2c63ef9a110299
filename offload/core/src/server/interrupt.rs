//! Gives servers time to finish when their process is told to end, by a signal or by `exit`.
//!
//! SIGINT and SIGTERM are taken over only where they would have killed the process, and do kill it
//! once its last server has stopped.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;

use fatnode_node::records::report_failure;
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::unistd::Pid;

use crate::shm::sync::Futex;

const SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];
const EXITING: i32 = -1;
/// How long the network may take to answer a probe, in a process that exits.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// 0, the signal that came, or [`EXITING`].
static REASON: AtomicI32 = AtomicI32::new(0);
/// Changes whenever the reason or the number of guards does.
static NEWS: Futex = Futex { word: AtomicU32::new(0) };
static GUARDS: Mutex<usize> = Mutex::new(0);
/// The process that has the servers. A forked child inherits the handlers, but not the servers.
static OWNER: AtomicI32 = AtomicI32::new(0);
static PROBE: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static SERVING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the process has been told to end.
#[inline]
pub fn is_requested() -> bool {
    REASON.load(Relaxed) != 0
}

/// Sleeps until `done`, which must depend on [`is_requested`] or on something that calls [`announce`].
pub fn wait_until(done: impl Fn() -> bool) {
    loop {
        let seen = NEWS.word.load(SeqCst);
        if done() {
            return;
        }
        NEWS.wait(seen, Duration::from_secs(3600));
    }
}

pub fn announce() {
    NEWS.word.fetch_add(1, SeqCst);
    NEWS.wake();
}

/// Keeps the process alive for one server.
pub struct Guard(());

impl Guard {
    pub fn new() -> Self {
        static EXIT_HOOK: Once = Once::new();
        // SAFETY: the hook ignores its argument.
        EXIT_HOOK.call_once(|| _ = unsafe { on_exit(exiting, std::ptr::null_mut()) });
        let mut guards = GUARDS.lock().expect("no panic under this lock");
        OWNER.store(Pid::this().as_raw(), SeqCst);
        replace_handlers(libc::SIG_DFL, SigHandler::Handler(signalled));
        *guards += 1;
        Self(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mut guards = GUARDS.lock().expect("no panic under this lock");
        *guards -= 1;
        if *guards == 0 {
            replace_handlers(signalled as *const () as usize, SigHandler::SigDfl);
            if let Ok(signal) = Signal::try_from(REASON.load(SeqCst)) {
                let _ = signal::kill(Pid::this(), signal);
            }
        }
        announce();
    }
}

/// Marks a thread that runs handlers. If one of those calls `exit`, waiting for it would never end.
pub struct Serving(bool);

impl Serving {
    pub fn begin() -> Self {
        Self(SERVING.replace(true))
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        SERVING.set(self.0);
    }
}

fn replace_handlers(expected: libc::sighandler_t, new: SigHandler) {
    for signal in SIGNALS {
        // SAFETY: the first call only fills in `current`, for which zeros are valid. Both handlers
        // that the second can install are async-signal-safe.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal as c_int, std::ptr::null(), &raw mut current);
            if current.sa_sigaction == expected {
                let _ = signal::sigaction(signal, &SigAction::new(new, SaFlags::SA_RESTART, SigSet::empty()));
            }
        }
    }
}

fn is_owner() -> bool {
    OWNER.load(SeqCst) == Pid::this().as_raw()
}

extern "C" fn signalled(signal: c_int) {
    if is_owner() {
        let _ = REASON.compare_exchange(0, signal, SeqCst, SeqCst);
        announce();
    } else {
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// Notes a call that blocks for as long as server threads cannot use the network.
pub fn probe_network_with(probe: fn()) {
    PROBE.get_or_init(|| probe);
}

/// MPICH's `MPI_Abort` and fatal errors call `exit` while they hold its lock. A server thread then
/// blocks for ever in its next MPI call, and so would a process that waited for it.
fn network_answers() -> bool {
    let Some(&probe) = PROBE.get() else { return true };
    let (answer, answered) = crossbeam_channel::bounded(1);
    let _ = fatnode_node::thread::spawn("fatnode-probe", move || {
        probe();
        answer.send(())
    });
    answered.recv_timeout(PROBE_PATIENCE).is_ok()
}

unsafe extern "C" {
    /// `atexit` with the exit status.
    fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    let guards = || GUARDS.lock().map_or(0, |guards| *guards);
    if !is_owner() || guards() == 0 {
        return;
    }
    if !SERVING.get() {
        let servers_can_finish = network_answers();
        let _ = REASON.compare_exchange(0, EXITING, SeqCst, SeqCst);
        announce();
        wait_until(|| guards() == 0 || !servers_can_finish);
    }
    if status == 0 {
        report_failure("the program exited while its offload server was running: call `finish` and finalize MPI first");
        // SAFETY: flushing all streams and leaving is what `exit` would do last.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(1);
        }
    }
}
