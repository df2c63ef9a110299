//! All that the launcher has heard of one rank.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fatnode_node::file_times::FileTimes;
use fatnode_node::records::{ClientStats, Incomplete, MpiTime, OverlapTimes, ProgressStats, Record, ServerStats};
use fatnode_offload_files::Account;

use super::Trouble;
use crate::plan::{Role, Seat};
use crate::shim::Duties;
use crate::signals::Ending;
use crate::topology::Node;

#[derive(Debug, Clone, Default)]
pub struct Rank {
    pub host: String,
    pub node: Option<Arc<Node>>,
    /// Its program's position in the job, and its name.
    pub program: usize,
    pub app: String,
    /// Its number among the ranks of that program.
    pub own_rank: usize,
    pub role: Role,
    pub cpus: Vec<usize>,
    pub spare: Option<usize>,
    /// On one rank of each host: the CPUs of its file server, and what that has reported.
    pub file_server: Option<Vec<usize>>,
    pub file_account: Option<Account>,
    pub file_losses: Vec<String>,
    pub shim: Duties,
    pub stage: Stage,
    /// The time from the end of `MPI_Init` to `MPI_Finalize`, if the shim was there.
    pub mpi_wall: Option<Duration>,
    /// The part of that spent in MPI, with `--profile`.
    pub profile: Option<MpiTime>,
    pub file_times: FileTimes,
    /// Whether it has entered the offload engine's `split`.
    pub has_split: bool,
    /// One for each time that it has split and finished.
    pub clients: Vec<ClientStats>,
    pub servers: Vec<ServerStats>,
    pub progress: Vec<ProgressStats>,
    pub overlap: Vec<Result<OverlapTimes, String>>,
    pub checkpoints: Vec<fatnode_node::checkpoint::Event>,
    /// Its server's last list, if it had to stop early.
    pub incomplete: Option<Vec<Incomplete>>,
    pub failure: Option<String>,
    pub ending: Option<Ending>,
    /// The status with which it came to its own end, undisturbed.
    pub result: Option<u8>,
    /// By the launcher's clock. It stops at `MPI_Finalize` or else at its end.
    pub started: Option<Instant>,
    pub stopped: Option<Instant>,
    /// Whether it has been told to stop from outside.
    pub signalled: bool,
    /// Whether there is nothing more to hear from it.
    pub gone: bool,
}

/// How far the shim has seen it come.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Stage {
    #[default]
    Unseen,
    Starting,
    Running,
    Finalized,
    /// Its process only waits for the other programs.
    Exiting,
}

impl Rank {
    pub fn new(host: &str, app: &str, seat: &Seat) -> Self {
        let (host, app, cpus) = (host.to_owned(), app.to_owned(), seat.cpus.clone());
        let file_server = seat.file_server.clone();
        Self {
            host,
            program: seat.program,
            app,
            role: seat.role,
            cpus,
            spare: seat.spare,
            file_server,
            ..Self::default()
        }
    }

    /// Notes a record of this rank, which has `number` in the job.
    pub(super) fn note(&mut self, number: usize, record: Record) -> Option<Trouble> {
        match record {
            Record::Splitting => self.has_split = true,
            Record::Client(stats) => self.clients.push(stats),
            Record::Server(stats) => self.servers.push(stats),
            Record::Incomplete(calls) => self.incomplete = Some(calls),
            Record::Failure(reason) => {
                return Some(Trouble::Failure(number, self.failure.get_or_insert(reason).clone()));
            }
            Record::ShimStarting => self.stage = Stage::Starting,
            Record::ShimActive { .. } => self.stage = Stage::Running,
            Record::Finalizing { wall, profile } => {
                (self.stage, self.mpi_wall, self.profile) = (Stage::Finalized, Some(wall), profile);
                self.stopped = Some(Instant::now());
            }
            Record::Progress(stats) => self.progress.push(stats),
            Record::Overlap(times) => self.overlap.push(times),
            Record::Checkpoint(event) => self.checkpoints.push(event),
            Record::Files(times) => self.file_times = times,
            Record::Exiting(_) => self.stage = Stage::Exiting,
            Record::Aborting(code) => return Some(Trouble::Aborted(number, code)),
        }
        None
    }

    /// Whether its end leaves no other rank waiting in MPI.
    pub(super) fn has_left_mpi(&self) -> bool {
        self.stage >= if self.shim.split { Stage::Exiting } else { Stage::Finalized }
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.role == Role::Server { "server " } else { "" };
        write!(f, "{role}rank {} of `{}` on {}", self.own_rank, self.app, self.host)
    }
}
