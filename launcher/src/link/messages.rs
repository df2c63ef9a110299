//! What the launcher and the agents tell each other. Ranks count in the whole MPI job.

use std::collections::HashMap;

use fatnode_node::records::Record;
use fatnode_offload_files::{Account, Settings};
use serde::{Deserialize, Serialize};

use crate::plan::Variable;
use crate::program::{Program, Stream};
use crate::signals::Ending;
use crate::topology::Node;

/// From the launcher, through a relay, to agents.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The relay hands each agent its own assignment only.
    Start {
        /// The launcher's environment.
        inherited: Vec<Variable>,
        /// Those that the assignments need, by their positions in the job.
        programs: HashMap<usize, Program>,
        assignments: Vec<Assignment>,
    },
    /// Pass this signal to the program.
    Signal(i32),
    /// The programs have ended: the node's file server is to write all out, and end too.
    FinishFiles,
    /// This rank has ended well: its agent may exit.
    Leave(usize),
    /// The job has failed and the launcher will say why: exit without alarming Hydra.
    LeaveQuietly,
}

/// What one agent has to start.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub rank: usize,
    pub program: usize,
    /// Whether it is the first rank of its program, which gets the standard input.
    pub leads: bool,
    pub cpus: Vec<usize>,
    /// On one assignment of each node, if files are offloaded: what its server is to do, and on which CPUs.
    pub file_server: Option<(Settings, Vec<usize>)>,
    /// Applied after the program's own.
    pub variables: Vec<Variable>,
}

/// To the launcher.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// A relay's first words.
    Hello {
        host: String,
        node: Option<Node>,
    },
    Rank(usize, News),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum FileNews {
    /// Data is lost, for this reason.
    Failed(String),
    /// The server has ended: with its account, unless it has died.
    Finished(Option<Account>),
}

/// What has happened to one rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum News {
    /// Its agent is waiting for an assignment.
    Arrived,
    /// The program runs, and leads this process group.
    Started(i32),
    CannotStart {
        status: u8,
        reason: String,
    },
    Record(Record),
    /// From its node's file server.
    Files(FileNews),
    /// Whole lines, if the program has logs.
    Output(Stream, Vec<u8>),
    /// It runs an MPI program without the shim, for this reason.
    Unshimmed(String),
    /// Somebody other than the launcher has told the agent to stop.
    Signalled(i32),
    /// The agent has got SIGCONT, which is how Open MPI begins to kill a job.
    Continued,
    Ended(Ending),
    /// The program's descendants have ended too.
    Vacated,
    /// The agent or its node has gone without leave.
    Lost,
}
