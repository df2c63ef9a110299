//! What a program tells its agent. Records are the only way back from the ranks to the launcher.
//!
//! Each travels as one line of JSON, on a connection of its own to the socket that
//! [`settings::AGENT`] names. Ranks in records count in the communicator that was split.

use std::fmt;
use std::io::Write;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{settings, socket};

/// One piece of news from a rank.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The rank has entered `split`, so the program does use the offload engine.
    Splitting,
    /// A client has finished.
    Client(ClientStats),
    /// A server, rank or thread, has left its loop.
    Server(ServerStats),
    /// A server that has to stop early says what it has yet to do, and repeats this as it works.
    /// Its last such record names what stayed incomplete.
    Incomplete(Vec<Incomplete>),
    /// Why the job must fail, whatever this process's exit status. The rank has not printed it.
    Failure(String),
    /// The program has called `MPI_Init` under the shim, and waits there for the rest of the job.
    ShimStarting,
    /// The shim has taken effect.
    ShimActive {
        /// The rank in the `MPI_COMM_WORLD` that the program sees.
        rank: usize,
        /// The size of that world.
        size: usize,
    },
    /// The program has reached `MPI_Finalize`, where its clock stops.
    Finalizing {
        /// The time since `MPI_Init` returned.
        wall: Duration,
        /// How much of it was spent in MPI, if [`settings::PROFILE`] is on.
        profile: Option<MpiTime>,
    },
    /// The program has ended with this status after `MPI_Finalize`, and its output is written.
    /// Its process sleeps until the job's other applications have ended too.
    Exiting(u8),
    /// The program has called `MPI_Abort` with this code.
    Aborting(i32),
    /// The progress engine has stopped.
    Progress(ProgressStats),
    /// `fatnode overlap` has timed one case, or says why it has not.
    Overlap(Result<OverlapTimes, String>),
    /// The time in file calls, just before `Finalizing`, if [`settings::PROFILE`] is on.
    Files(crate::file_times::FileTimes),
    /// News from the checkpoint service.
    Checkpoint(crate::checkpoint::Event),
}

/// Time during which at least one of a rank's threads was inside MPI.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MpiTime {
    /// In any call.
    pub total: Duration,
    /// The part of it in `MPI_File_*` calls.
    pub io: Duration,
    /// The part of it in `MPI_Wait` and `MPI_Waitall`.
    pub completing: Duration,
}

/// What one client has handed over, and what that cost it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientStats {
    /// Calls started.
    pub calls: u64,
    /// Bulk data handed to servers.
    pub bytes_sent: u64,
    /// Bulk data that servers were asked to fill in.
    pub bytes_received: u64,
    /// Time the client stood still, by cause.
    pub stalls: Stalls,
    /// Time that servers spent on this client's answered calls.
    pub server_busy: Duration,
}

/// Time a client stood still, by cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stalls {
    /// Handing bulk data over: copying it, if it is copied, and telling the server.
    pub hand_off: Duration,
    /// Faulting in pool memory that had not been reserved.
    pub fresh_memory: Duration,
    /// Waiting for calls in flight to free pool memory.
    pub pool_full: Duration,
    /// Waiting because too many calls were in flight.
    pub queue_full: Duration,
    /// Waiting for requests.
    pub wait: Duration,
    /// Waiting in `finish` for the last calls.
    pub drain: Duration,
}

impl Stalls {
    /// Each cause in words, with its time.
    pub fn by_cause(&self) -> [(&'static str, Duration); 6] {
        [
            ("handing over", self.hand_off),
            ("touching fresh memory", self.fresh_memory),
            ("pool full", self.pool_full),
            ("queue full", self.queue_full),
            ("waiting for replies", self.wait),
            ("final drain", self.drain),
        ]
    }

    /// All causes together.
    pub fn total(&self) -> Duration {
        self.by_cause().iter().map(|(_, time)| *time).sum()
    }
}

/// What a progress engine has cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgressStats {
    /// Calls into MPI.
    pub polls: u64,
    /// The processor time of its thread.
    pub cpu: Duration,
}

/// Repeated timings of one pattern at one size, each in seconds on the slowest rank.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OverlapTimes {
    /// The amount of computation, in elements of a matrix product.
    pub work: u64,
    /// Computation alone. Only a run without an engine measures it.
    pub compute: Vec<f64>,
    /// Communication alone, likewise.
    pub network: Vec<f64>,
    /// Both together.
    pub total: Vec<f64>,
}

/// What one server has done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerStats {
    /// Calls answered.
    pub calls: u64,
    /// Time spent in handlers and their deferred work.
    pub busy: Duration,
    /// Time from its start to its end.
    pub lifetime: Duration,
}

/// Calls of one handler from one client that a server accepted and has not completed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incomplete {
    /// The handler's name.
    pub handler: String,
    /// The caller's rank.
    pub client: usize,
    /// How many calls; `None` for a call that is still running, with any that wait behind it.
    pub calls: Option<usize>,
}

impl fmt::Display for Incomplete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { handler, client, calls } = self;
        match calls {
            Some(1) => write!(f, "1 call of `{handler}` from rank {client}"),
            Some(calls) => write!(f, "{calls} calls of `{handler}` from rank {client}"),
            None => write!(f, "the running call of `{handler}` from rank {client}, and all calls behind it"),
        }
    }
}

impl Record {
    /// Hands the record to this process's agent. Returns `false` if there is none to take it.
    pub fn send(&self) -> bool {
        let Ok(Some(agent)) = settings::AGENT.get() else { return false };
        let line = serde_json::to_string(self).expect("records are plain data") + "\n";
        socket::connect(&agent).and_then(|mut stream| stream.write_all(line.as_bytes())).is_ok()
    }
}

/// Says why the job must fail: to the agent if there is one, and otherwise on standard error.
pub fn report_failure(message: &str) {
    report_failure_of(None, message);
}

/// The same, and names the `rank` where no agent knows it.
pub fn report_failure_of(rank: Option<i32>, message: &str) {
    if !Record::Failure(message.to_owned()).send() {
        let rank = rank.map(|rank| format!("rank {rank}: ")).unwrap_or_default();
        say(format_args!("{rank}{message}"));
    }
}

/// Puts a line of fatnode's own on standard error, which may be closed by now.
pub fn say(message: impl fmt::Display) {
    // One write, so that the lines of several ranks do not mix.
    let _ = std::io::stderr().write_all(format!("fatnode: {message}\n").as_bytes());
}
