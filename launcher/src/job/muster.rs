//! Gets an agent onto every seat before any program starts.
//!
//! The MPI launcher needs each host's number of ranks, which depends on cores that only a process
//! on that host can see. So the launcher guesses that all hosts are like its own, and launches the
//! agents again if what they find changes the numbers.

use std::collections::{HashMap, HashSet};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use nix::sys::signal::Signal;

use super::Job;
use super::session::{Event, Session};
use crate::error::Refusal;
use crate::hosts::identity;
use crate::link::News;
use crate::mpiexec::Kind;
use crate::plan::{Plan, Spread};
use crate::signals::{self, Ending, Signals};
use crate::topology::Node;

/// The longest gap between two arrivals.
const PATIENCE: Duration = Duration::from_secs(120);
/// The first may take longer by this for each host, as Open MPI starts all its daemons before any rank.
const PER_HOST: Duration = Duration::from_millis(100);
/// How long a stopped job still waits for its agents. Hydra hangs or crashes on a signal while it starts them.
const STARTING: Duration = Duration::from_secs(1);

/// Agents that wait for their assignments.
pub struct Muster<'a> {
    pub session: Session<'a>,
    pub plan: Plan,
    /// The session's member for each host of the plan.
    pub members: Vec<RawFd>,
    /// The topology of each host.
    pub nodes: HashMap<String, Arc<Node>>,
}

pub fn muster<'a>(job: &Job, signals: &'a Signals) -> Result<Muster<'a>> {
    let own = Node::own()?;
    let mut known = known_nodes(job)?;
    let plan_with = |known: &HashMap<String, Node>| {
        let nodes = job.hosts.iter().map(|host| known.get(&host.name).unwrap_or(own)).collect_vec();
        (job.planner)(&nodes)
    };
    let mut planned = plan_with(&known);
    loop {
        let spread = match planned {
            Ok(plan) => plan.spread(),
            Err(error) if known.len() == job.hosts.len() => return Err(error),
            // What does not fit on a login node may well fit on the hosts.
            Err(_) => one_on_each_host(job),
        };
        let (session, members) = call(job, &spread, &mut known, signals)?;
        planned = match plan_with(&known) {
            Ok(plan) if plan.spread() == spread => {
                let nodes = known.into_iter().map(|(host, node)| (host, Arc::new(node))).collect();
                return Ok(Muster { session, plan, members, nodes });
            }
            other => other,
        };
    }
}

/// The topology of each of the job's hosts.
pub fn survey(job: &Job, signals: &Signals) -> Result<Vec<Node>> {
    let mut known = known_nodes(job)?;
    if known.len() < job.hosts.len() {
        call(job, &one_on_each_host(job), &mut known, signals)?;
    }
    Ok(job.hosts.iter().filter_map(|host| known.remove(&host.name)).collect())
}

fn known_nodes(job: &Job) -> Result<HashMap<String, Node>> {
    if let Some(nodes) = job.nodes {
        return Ok(job.hosts.iter().zip(nodes).map(|(host, &node)| (host.name.clone(), node.clone())).collect());
    }
    let (own, here) = (Node::own()?, identity("localhost"));
    // A step gets the allocation's CPUs. Otherwise this process's own count, which mpirun may not pass on.
    let local = job.hosts.iter().filter(|host| job.mpiexec.kind != Kind::Srun && identity(&host.name) == here);
    Ok(local.map(|host| (host.name.clone(), own.clone())).collect())
}

fn one_on_each_host(job: &Job) -> Spread {
    Spread::of(job.hosts.iter().map(|host| (host.name.clone(), 1)).collect())
}

/// Starts the agents, and learns the topologies that are not yet `known`. Returns the member for each host.
fn call<'a>(
    job: &Job,
    spread: &Spread,
    known: &mut HashMap<String, Node>,
    signals: &'a Signals,
) -> Result<(Session<'a>, Vec<RawFd>)> {
    let wants_topology = known.len() < job.hosts.len();
    signals::first_stop().map_or(Ok(()), |signal| Err(stopped_by(signal)))?;
    let mut session = Session::open(job.mpiexec, job.invocation(spread)?, job.address(), wants_topology, signals)?;
    gather(&mut session, job, &spread.hosts).inspect_err(|_| session.terminate_mpiexec())?;
    session.admit_no_more();
    let members = recognise(&session, &spread.hosts)?;
    for ((host, _), member) in spread.hosts.iter().zip(&members) {
        if let Some(node) = session.nodes.members.get_mut(member).and_then(|member| member.node.take()) {
            known.entry(host.clone()).or_insert(node);
        }
    }
    Ok((session, members))
}

fn gather(session: &mut Session, job: &Job, spread: &[(String, usize)]) -> Result<()> {
    let mpiexec = job.mpiexec.command.display();
    let mut missing: usize = spread.iter().map(|(_, ranks)| ranks).sum();
    // Open MPI waits for ever for a daemon that dies before it has called back.
    let first = Instant::now() + PATIENCE + PER_HOST * spread.len() as u32;
    let mut deadline = (!job.mpiexec.may_queue()).then_some(first);
    while missing > 0 {
        match session.next(deadline)? {
            Some(Event::News(_, News::Arrived)) => (missing, deadline) = (missing - 1, Some(Instant::now() + PATIENCE)),
            Some(Event::News(_, News::Continued)) => {}
            Some(Event::News(rank, _)) => bail!("the agent of rank {rank} was ended before the program had started"),
            Some(Event::Stop(signal)) => {
                let started = Some(Instant::now() + STARTING);
                while missing > 0 && matches!(session.next(started)?, Some(Event::News(_, News::Arrived))) {
                    missing -= 1;
                }
                bail!(stopped_by(signal));
            }
            Some(Event::MpiexecEnded(ending)) => bail!(
                "`{mpiexec}` {ending} before all ranks had started; see its message above. \
                 Every host needs fatnode at the same path, and --dry-run shows the command"
            ),
            None if session.nodes.members.is_empty() => {
                bail!("`{mpiexec}` has started no rank in {PATIENCE:?}; check that it can reach every host")
            }
            None => {
                let heard: HashSet<_> = session.nodes.members.values().map(|member| identity(&member.host)).collect();
                let silent = spread.iter().map(|(host, _)| host).find(|host| !heard.contains(&identity(host)));
                let host = silent.map_or("some hosts", String::as_str);
                bail!("the agents on {host} have not called in for {PATIENCE:?}; check the network, and see --listen");
            }
        }
    }
    Ok(())
}

fn stopped_by(signal: Signal) -> Refusal {
    let message = format!("stopped by {signal} before the program had started");
    Refusal { status: Ending::Killed(signal as i32).status(), message }
}

/// The member for each host of `spread`: by name, and in the order of their ranks where a host calls itself otherwise.
fn recognise(session: &Session, spread: &[(String, usize)]) -> Result<Vec<RawFd>> {
    let last_first = session.nodes.members.iter().sorted_by_cached_key(|(_, member)| member.ranks.iter().min()).rev();
    let mut by_name = last_first.map(|(&link, member)| (identity(&member.host), link)).into_group_map();
    let named = spread.iter().map(|(host, _)| by_name.get_mut(&identity(host))?.pop()).collect_vec();
    let mut others =
        by_name.into_values().flatten().sorted_by_cached_key(|link| session.nodes.members[link].ranks.iter().min());
    let advice = "name each host once, and leave the mapping of ranks out of --launcher-args";
    let found = spread.iter().zip(named).map(|((host, ranks), link)| {
        let link = link.or_else(|| others.next()).ok_or_else(|| anyhow!("no rank has started on {host}; {advice}"))?;
        let started = session.nodes.members[&link].ranks.len();
        ensure!(started == *ranks, "{started} ranks have started on {host} instead of {ranks}; {advice}");
        Ok(link)
    });
    found.collect()
}
