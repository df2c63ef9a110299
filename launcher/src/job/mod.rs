//! The launcher's side of a running job.

mod input;
mod journal;
mod muster;
mod session;
mod supervisor;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub use journal::{Journal, Rank, Trouble};

use crate::cli::Launch;
use crate::hosts::{Host, identity};
use crate::link::{Assignment, Order};
use crate::mpiexec::{Invocation, Kind, Mpiexec};
use crate::plan::{HostPlan, Plan, Seat, Variable};
use crate::program::Program;
use crate::signals::Signals;
use crate::topology::Node;
use muster::Muster;

/// All that it takes to run programs as one MPI job.
pub struct Job<'a> {
    pub options: &'a Launch,
    pub mpiexec: &'a Mpiexec,
    pub hosts: &'a [Host],
    /// Whether the user or the batch system has named the hosts. If not, there is just this node.
    pub hosts_are_named: bool,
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
    pub fn run(&self) -> Result<Outcome> {
        let began = Instant::now();
        let signals = Signals::catch()?;
        let Muster { mut session, plan, members } = muster::muster(self, &signals)?;

        let mut ranks = Vec::new();
        let mut orders = Vec::new();
        for (host, member) in plan.hosts.iter().zip(members) {
            let mut assignments = Vec::new();
            let numbers = itertools::sorted(&session.members[&member].ranks);
            for (seat, &rank) in host.seats.iter().zip(numbers) {
                let variables = (self.variables)(host, seat);
                assignments.push(Assignment { rank, program: seat.program, cpus: seat.cpus.clone(), variables });
                ranks.push((rank, member, Rank::new(&host.name, &self.programs[seat.program].name, seat)));
            }
            orders.push((member, assignments));
        }
        ranks.sort_by_key(|(rank, ..)| *rank);
        let numbered_once = ranks.iter().map(|(rank, ..)| *rank).eq(0..ranks.len());
        ensure!(numbered_once, "the agents are not the ranks of one MPI job; check --launcher and --launcher-args");

        for (member, assignments) in orders {
            session.send(member, &Order::Start { programs: self.programs.to_vec(), assignments });
        }
        session.connect_input();
        let (members, ranks) = ranks.into_iter().map(|(_, member, rank)| (member, rank)).unzip();
        let journal = supervisor::supervise(session, members, Journal::new(ranks), self.options.grace)?;
        Ok(Outcome { journal, wall: began.elapsed() })
    }

    pub fn invocation(&self, spread: &[(String, usize)]) -> Result<Invocation> {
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
