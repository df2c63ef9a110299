//! Where the engine's thread runs, and how it gets the processor in time.

use std::io;
use std::time::Duration;

use fatnode_node::settings::PROGRESS_CPU;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Seat {
    /// On the CPUs of the program, from which each poll takes time.
    Shared,
    /// On a CPU that no rank computes on.
    Spare(CpuSet),
}

impl Seat {
    pub fn from_settings() -> io::Result<Self> {
        let Some(cpu) = PROGRESS_CPU.get().map_err(io::Error::other)? else { return Ok(Self::Shared) };
        let mut cpus = CpuSet::new();
        // Tried on a thread of its own, so that the caller learns of a CPU that cannot be had.
        let tried =
            cpus.set(cpu).and_then(|()| std::thread::spawn(move || pin(&cpus)).join().expect("it does not panic"));
        tried
            .map(|()| Self::Spare(cpus))
            .map_err(|_| io::Error::other(format!("{}={cpu}: this job may not use that CPU", PROGRESS_CPU.name)))
    }

    /// Moves the calling thread here. The requests to the scheduler are hints, which it may refuse.
    pub fn take(self) {
        if let Self::Spare(cpus) = self {
            let _ = pin(&cpus);
        }
        let _ = nix::sys::prctl::set_timerslack(1000);
        ask_for_short_slices();
    }
}

fn pin(cpus: &CpuSet) -> nix::Result<()> {
    sched_setaffinity(Pid::from_raw(0), cpus)
}

/// Since Linux 6.12, a thread with a short slice runs when it wakes, not when the program's slice ends.
fn ask_for_short_slices() {
    const SIZE: u32 = size_of::<libc::sched_attr>() as u32;
    // SAFETY: zeros are a valid `sched_attr`, and both calls are told its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, SIZE, 0) == 0 {
            attributes.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// The processor time that a thread of this process has used.
pub fn cpu_time(thread: libc::pthread_t) -> Option<Duration> {
    let mut clock = 0;
    // SAFETY: the thread has not been joined.
    let found = unsafe { libc::pthread_getcpuclockid(thread, &raw mut clock) } == 0;
    found.then(|| clock_gettime(ClockId::from_raw(clock)).ok().map(Duration::from))?
}
