//! A background thread that keeps communication moving while the program computes.
//!
//! It knows nothing of MPI: it calls poll functions while something is outstanding, and otherwise
//! sleeps until it is woken. A process has one such thread, for as long as it has a [`Source`].

mod alarm;
mod gate;
mod rhythm;
mod seat;
mod table;
mod worker;

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use fatnode_node::records::ProgressStats;

pub use alarm::{Alarm, Size};
pub use gate::{Caller, Gate};
pub use table::Table;

/// What a poll function found. The later a variant, the more attention it asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    /// Nothing is under way, until the next [`Alarm::ring`].
    None,
    /// The program is in the library itself, so there was no poll.
    Attended,
    /// Something may be under way: poll until the network has been quiet for a while.
    Possible,
    /// Something is under way.
    Outstanding,
}

type Poll = Box<dyn FnMut() -> Traffic + Send>;

/// What the thread shares with its users.
#[derive(Default)]
struct Board {
    alarm: Arc<Alarm>,
    /// Each with its source's number.
    polls: Mutex<Vec<(u64, Poll)>>,
    count: AtomicU64,
}

struct Engine {
    board: Arc<Board>,
    thread: Option<JoinHandle<()>>,
}

impl Engine {
    /// The process's engine, which is started if there is none.
    fn get() -> io::Result<Arc<Self>> {
        static CURRENT: Mutex<Weak<Engine>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock().expect("no panic under this lock");
        if let Some(engine) = current.upgrade() {
            return Ok(engine);
        }
        let (seat, board) = (seat::Seat::from_settings()?, Arc::<Board>::default());
        let shared = board.clone();
        let thread = fatnode_node::thread::spawn("fatnode-progress", move || worker::run(&shared, seat))?;
        let engine = Arc::new(Self { board, thread: Some(thread) });
        *current = Arc::downgrade(&engine);
        Ok(engine)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.board.alarm.stop();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A poll function that the engine calls. Once this is dropped, it no longer does.
pub struct Source {
    engine: Arc<Engine>,
    number: u64,
}

impl Source {
    /// Hands `poll` to the engine.
    pub fn attach(poll: impl FnMut() -> Traffic + Send + 'static) -> io::Result<Self> {
        static SOURCES: AtomicU64 = AtomicU64::new(0);
        let source = Self { engine: Engine::get()?, number: SOURCES.fetch_add(1, Relaxed) };
        source.engine.board.polls.lock().expect("polls do not panic").push((source.number, Box::new(poll)));
        Ok(source)
    }

    /// What to ring after starting something that the poll function will report.
    pub fn alarm(&self) -> &Arc<Alarm> {
        &self.engine.board.alarm
    }

    /// What the engine has cost so far.
    pub fn stats(&self) -> ProgressStats {
        let cpu = self.engine.thread.as_ref().and_then(|thread| seat::cpu_time(thread.as_pthread_t()));
        ProgressStats { polls: self.engine.board.count.load(Relaxed), cpu: cpu.unwrap_or_default() }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.engine.board.polls.lock().expect("polls do not panic").retain(|(number, _)| *number != self.number);
    }
}
