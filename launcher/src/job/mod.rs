//! The launcher's side of a running job.

mod input;
mod journal;
mod logs;
mod muster;
mod orders;
mod rank;
mod session;
mod supervisor;
mod switchboard;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::Result;

pub use input::can_be_replayed as input_can_be_replayed;
pub use journal::{Journal, Rank, Trouble};

use crate::cli::Launch;
use crate::hosts::{Host, identity};
use crate::mpiexec::{Invocation, Kind, Mpiexec};
use crate::plan::{HostPlan, Plan, Seat, Spread, Variable};
use crate::program::{Input, Program};
use crate::signals::Signals;
use crate::topology::Node;
use logs::Logs;

/// All that it takes to run programs as one MPI job.
pub struct Job<'a> {
    pub options: &'a Launch,
    pub mpiexec: &'a Mpiexec,
    pub hosts: &'a [Host],
    /// Whether the user or the batch system has named the hosts. If not, there is just this node.
    pub hosts_are_named: bool,
    /// The hosts' topologies, if they are known already.
    pub nodes: Option<&'a [&'a Node]>,
    pub programs: &'a [Program],
    /// Plans for the hosts, given their topologies.
    pub planner: &'a dyn Fn(&[&Node]) -> Result<Plan>,
    /// The variables of a single rank.
    pub variables: &'a dyn Fn(&HostPlan, &Seat) -> Vec<Variable>,
}

/// What became of a job whose programs were started.
pub struct Outcome {
    pub journal: Journal,
    pub wall: Duration,
}

impl Job<'_> {
    pub fn run(&self, signals: &Signals) -> Result<Outcome> {
        let began = Instant::now();
        let logs = Logs::create(self.programs)?;
        let muster = muster::muster(self, signals)?;
        let (members, journal) = orders::start(self, &muster)?;
        let mut session = muster.session;
        if input::needed_by(&self.programs[journal.ranks[0].program]) == Input::Inherited {
            session.connect_input();
        }
        let journal = supervisor::supervise(session, members, journal, logs, self.options.grace)?;
        Ok(Outcome { journal, wall: began.elapsed() })
    }

    /// The topology of each host. Unless that is just this node, it takes a launch.
    pub fn survey(&self, signals: &Signals) -> Result<Vec<Node>> {
        muster::survey(self, signals)
    }

    pub fn invocation(&self, spread: &Spread) -> Result<Invocation> {
        self.mpiexec.invocation(spread, self.hosts_are_named)
    }

    /// A job on this node alone opens no port to the network.
    fn address(&self) -> SocketAddr {
        let here = identity("localhost");
        let is_local = self.mpiexec.kind != Kind::Srun && self.hosts.iter().all(|host| identity(&host.name) == here);
        let own = if is_local { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        self.options.listen.unwrap_or((own, 0).into())
    }
}
