//! A background thread that keeps communication moving while the program computes.
//!
//! It knows nothing of MPI: it calls a poll function while something is outstanding, and otherwise
//! sleeps until it is woken.

#![forbid(unsafe_code)]

mod rhythm;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fatnode_node::clock::Tick;
use rhythm::Rhythm;

/// What a poll found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    /// Something is under way, so poll again.
    Outstanding,
    /// Nothing is, until the next [`Progress::wake`].
    None,
}

#[derive(Default)]
struct Flags {
    /// Set by each wake-up. The thread goes to sleep only after it has cleared this and polled.
    wanted: AtomicBool,
    stopped: AtomicBool,
}

/// The thread. Dropping this stops it.
pub struct Progress {
    flags: Arc<Flags>,
    thread: Option<JoinHandle<()>>,
}

impl Progress {
    /// Starts a sleeping thread, on the CPUs that the caller may use.
    pub fn start(poll: impl FnMut() -> Traffic + Send + 'static) -> std::io::Result<Self> {
        let flags = Arc::<Flags>::default();
        let shared = flags.clone();
        let thread = thread::Builder::new().name("fatnode-progress".into()).spawn(move || run(&shared, poll))?;
        Ok(Self { flags, thread: Some(thread) })
    }

    /// Call after starting something that the poll function will report as outstanding.
    pub fn wake(&self) {
        if !self.flags.wanted.swap(true, SeqCst) {
            self.thread.iter().for_each(|thread| thread.thread().unpark());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.flags.stopped.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn run(flags: &Flags, mut poll: impl FnMut() -> Traffic) {
    while !flags.stopped.load(SeqCst) {
        if !flags.wanted.swap(false, SeqCst) {
            thread::park();
            continue;
        }
        let mut rhythm = Rhythm::default();
        let mut pause = rhythm::SHORTEST;
        loop {
            // Even the first poll waits: on a shared core, the caller has not left the library yet.
            if pause > Duration::ZERO {
                thread::sleep(pause);
            }
            let start = Tick::now();
            if flags.stopped.load(SeqCst) || poll() == Traffic::None {
                break;
            }
            pause = rhythm.after_poll(start.elapsed());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    const SOON: Duration = Duration::from_secs(10);
    const A_WHILE: Duration = Duration::from_millis(50);

    #[test]
    fn it_polls_from_a_wake_up_until_nothing_is_outstanding_and_at_no_other_time() {
        let (polled, polls) = mpsc::channel();
        let mut count = 0;
        let progress = Progress::start(move || {
            count += 1;
            polled.send(count).unwrap();
            if count % 3 == 0 { Traffic::None } else { Traffic::Outstanding }
        })
        .unwrap();
        for round in [[1, 2, 3], [4, 5, 6]] {
            assert!(polls.recv_timeout(A_WHILE).is_err());
            progress.wake();
            assert_eq!(round.map(|_| polls.recv_timeout(SOON).unwrap()), round);
        }
    }

    #[test]
    fn dropping_it_ends_the_thread_in_the_middle_of_traffic() {
        let (polled, polls) = mpsc::channel();
        let progress =
            Progress::start(move || polled.send(()).map_or(Traffic::None, |()| Traffic::Outstanding)).unwrap();
        progress.wake();
        polls.recv_timeout(SOON).unwrap();
        drop(progress);
        polls.try_iter().for_each(drop);
        assert_eq!(polls.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }
}
