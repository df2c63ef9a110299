//! The relay: one process on each node, which reads the topology and joins the node's agents to the launcher.
//!
//! It is a process of its own because every agent must be free to exit when its rank does.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind::{AddrInUse, ConnectionRefused};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fatnode_node::descriptors;
use fatnode_node::socket::{self, Listener};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, close, daemon, dup2_stderr, dup2_stdin, dup2_stdout, fork};

use super::family::kill_groups;
use super::file_server::FileServer;
use crate::link::{Assignment, Contact, FileNews, Link, News, Order, Poller, Report, id};
use crate::report::say;
use crate::shim::Library;
use crate::topology::Node;

/// Connects to this node's relay. The first agent to come starts it, and must still have a single thread.
pub fn join(contact: &Contact) -> Result<UnixStream> {
    let name = format!("fatnode-relay-{:x}", contact.job);
    let deadline = Instant::now() + super::PATIENCE;
    loop {
        match Listener::named(name.clone()) {
            Ok(listener) => {
                let stream = socket::connect(&name)?;
                return start(contact, listener).map(|()| stream).context("cannot start this node's relay");
            }
            Err(error) if error.kind() == AddrInUse => {}
            Err(error) => return Err(error).context("cannot open a socket for this node's relay"),
        }
        match socket::connect(&name) {
            // The first agent has the name, and is about to listen.
            Err(error) if error.kind() == ConnectionRefused && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(1));
            }
            connected => return connected.context("cannot reach this node's relay"),
        }
    }
}

fn start(contact: &Contact, listener: Listener) -> Result<()> {
    // SAFETY: the process has a single thread.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        waitpid(child, None)?;
        return Ok(());
    }
    if let Err(error) = Relay::open(contact, listener).and_then(Relay::serve) {
        say(format_args!("{error:#}"));
    }
    std::process::exit(0)
}

struct Relay {
    listener: Listener,
    launcher: Link<Order, Report>,
    agents: HashMap<RawFd, Link<Report, Order>>,
    /// The rank behind each link.
    ranks: HashMap<RawFd, usize>,
    /// The link to each rank.
    links: HashMap<usize, RawFd>,
    /// The process group of each rank that may still have processes.
    groups: HashMap<usize, Pid>,
    shim: Library,
    files: Option<FileServer>,
}

impl Relay {
    fn open(contact: &Contact, listener: Listener) -> Result<Self> {
        daemon(true, true)?;
        // The MPI launcher takes a rank for alive while anybody holds its pipes.
        close_all_but(&[id(&listener)])?;
        descriptors::allow_many();
        let launcher = contact.connect()?;
        let node = contact.wants_topology.then(Node::own).transpose()?.cloned();
        let shim = Library::new().context("cannot keep the shim in memory")?;
        launcher.send(&Report::Hello { host: crate::hosts::own_name(), node });
        let null = File::options().read(true).write(true).open("/dev/null")?;
        dup2_stdin(&null).and(dup2_stdout(&null)).and(dup2_stderr(&null))?;
        let (agents, ranks, links, groups) = Default::default();
        Ok(Self { listener, launcher, agents, ranks, links, groups, shim, files: None })
    }

    /// Serves until the launcher hangs up, which the agents then notice in turn.
    fn serve(mut self) -> Result<()> {
        let poller = Poller::new()?;
        poller.watch(&self.listener).and(poller.watch(&self.launcher))?;
        while let Some(source) = poller.wait(None)? {
            if source == id(&self.launcher) {
                let Some(orders) = self.launcher.receive() else { break };
                orders.into_iter().for_each(|order| self.hand_down(order, &poller));
            } else if let Some(files) = self.files.as_mut().filter(|files| source == id(&files.link)) {
                for news in files.receive() {
                    self.launcher.send(&Report::Rank(files.rank, News::Files(news)));
                }
                if files.is_over {
                    poller.forget(&files.link);
                }
            } else if source != id(&self.listener) {
                self.hand_up(source);
            } else if let Some(agent) = self.listener.accept()? {
                poller.watch(&agent)?;
                self.agents.insert(id(&agent), Link::new(agent));
            }
        }
        // An agent that dies together with the launcher cannot do this itself.
        kill_groups(self.groups.into_values().collect());
        Ok(())
    }

    fn hand_down(&mut self, order: Order, poller: &Poller) {
        match order {
            Order::Start { inherited, programs, assignments } => {
                if let Err(error) = self.start_file_server(&assignments, poller) {
                    return self.refuse(&assignments, &format!("cannot start this node's file server: {error:#}"));
                }
                for mut own in assignments {
                    let program = programs[&own.program].clone();
                    own.variables.extend((program.shim.any() || self.files.is_some()).then(|| self.shim.preload()));
                    own.variables.extend(self.files.as_ref().map(FileServer::variable));
                    let (inherited, programs) = (inherited.clone(), [(own.program, program)].into());
                    self.send(own.rank, &Order::Start { inherited, programs, assignments: vec![own] });
                }
            }
            Order::FinishFiles => self.files.iter().for_each(|files| files.link.hang_up()),
            Order::Leave(rank) => {
                self.send(rank, &order);
                self.links.remove(&rank);
                self.groups.remove(&rank);
            }
            Order::Signal(_) | Order::LeaveQuietly => self.agents.values().for_each(|agent| agent.send(&order)),
        }
    }

    fn start_file_server(&mut self, assignments: &[Assignment], poller: &Poller) -> Result<()> {
        if let Some((rank, (settings, cpus))) =
            assignments.iter().find_map(|own| Some((own.rank, own.file_server.as_ref()?)))
        {
            poller.watch(&self.files.insert(FileServer::start(rank, settings, cpus)?).link)?;
        }
        Ok(())
    }

    fn refuse(&self, assignments: &[Assignment], reason: &str) {
        for own in assignments {
            let finished = own.file_server.as_ref().map(|_| News::Files(FileNews::Finished(None)));
            let news = finished.into_iter().chain([News::CannotStart { status: 1, reason: reason.to_owned() }]);
            news.for_each(|news| self.launcher.send(&Report::Rank(own.rank, news)));
        }
    }

    fn send(&self, rank: usize, order: &Order) {
        if let Some(link) = self.links.get(&rank) {
            self.agents[link].send(order);
        }
    }

    fn hand_up(&mut self, link: RawFd) {
        let Some(reports) = self.agents.get_mut(&link).and_then(Link::receive) else { return self.part_from(link) };
        for report in reports {
            match report {
                Report::Rank(rank, News::Arrived) => {
                    self.ranks.insert(link, rank);
                    self.links.insert(rank, link);
                }
                Report::Rank(rank, News::Started(group)) => drop(self.groups.insert(rank, Pid::from_raw(group))),
                Report::Rank(rank, News::Vacated) => drop(self.groups.remove(&rank)),
                _ => {}
            }
            self.launcher.send(&report);
        }
    }

    fn part_from(&mut self, link: RawFd) {
        self.agents.remove(&link);
        let Some(rank) = self.ranks.remove(&link) else { return };
        if self.links.remove(&rank).is_some() {
            kill_groups(self.groups.remove(&rank).into_iter().collect());
            self.launcher.send(&Report::Rank(rank, News::Lost));
        }
    }
}

/// For a forked process. The standard streams stay open too.
pub fn close_all_but(kept: &[RawFd]) -> Result<()> {
    let open = fs::read_dir("/proc/self/fd")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for descriptor in open.filter(|open| *open > 2 && !kept.contains(open)).collect::<Vec<RawFd>>() {
        let _ = close(descriptor);
    }
    Ok(())
}
