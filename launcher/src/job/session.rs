//! One run of the MPI launcher, from its start until it and its agents have gone.

use std::collections::VecDeque;
use std::io::PipeReader;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, setsid};

use super::input::{self, Feed};
use super::switchboard::Switchboard;
use crate::link::{Contact, News, Order, Poller, id};
use crate::mpiexec::{Invocation, Kind, Mpiexec};
use crate::signals::{self, Caught, Ending, Signals};

/// How long the MPI launcher and the relays get to go away.
const FAREWELL: Duration = Duration::from_secs(10);

pub enum Event {
    News(usize, News),
    Stop(Signal),
    MpiexecEnded(Ending),
}

pub struct Session<'a> {
    signals: &'a Signals,
    kind: Kind,
    mpiexec: Child,
    input: Feed,
    mpiexec_end: PipeReader,
    pub mpiexec_ending: Option<Ending>,
    /// Whether it seems to be ending the job by itself. Open MPI 4 crashes on a signal then.
    mpiexec_is_aborting: bool,
    _invocation: Invocation,
    poller: Poller,
    pub nodes: Switchboard,
    events: VecDeque<Event>,
}

impl<'a> Session<'a> {
    pub fn open(
        mpiexec: &Mpiexec,
        mut invocation: Invocation,
        address: SocketAddr,
        wants_topology: bool,
        signals: &'a Signals,
    ) -> Result<Self> {
        let (contact, listener) = Contact::listen(address, mpiexec.rank_variable(), wants_topology)?;
        let poller = Poller::new()?;
        poller.watch(signals)?;
        let command = invocation.command.env(Contact::VARIABLE, contact.to_variable()).stdin(Stdio::piped());
        // In a session of its own it does not see the terminal's Ctrl-C, on which it would kill the servers.
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        // The signal comes once for each of this process's threads, and on a second one Open MPI skips its clean-up.
        // It ends all the same, because the agents do.
        let last = (mpiexec.kind != Kind::OpenMpi).then_some(Signal::SIGTERM);
        let child = signals::tie(command, last).spawn().with_context(|| {
            format!("cannot run `{}`; name the MPI launcher with --launcher", mpiexec.command.display())
        })?;
        let mpiexec_end = signals::end_of(&child)?;
        poller.watch(&mpiexec_end)?;
        fatnode_node::descriptors::allow_many();
        Ok(Self {
            signals,
            kind: mpiexec.kind,
            mpiexec: child,
            input: Feed::default(),
            mpiexec_end,
            mpiexec_ending: None,
            mpiexec_is_aborting: false,
            _invocation: invocation,
            nodes: Switchboard::new(contact, listener, &poller)?,
            poller,
            events: VecDeque::new(),
        })
    }

    /// Begins to pass standard input on. Until now, another session could still have needed it.
    pub fn connect_input(&mut self) {
        self.input = self.mpiexec.stdin.take().map(input::forward).unwrap_or_default();
    }

    /// Lets the agent of `rank`, which `member` looks after, go.
    pub fn release(&mut self, member: RawFd, rank: usize) {
        if rank == 0 {
            self.input.stop();
        }
        self.nodes.send(member, &Order::Leave(rank));
    }

    /// Call when all agents have arrived.
    pub fn admit_no_more(&mut self) {
        self.nodes.admit_no_more(&self.poller);
    }

    /// The next event, or `None` at the deadline.
    pub fn next(&mut self, deadline: Option<Instant>) -> Result<Option<Event>> {
        while self.events.is_empty() && self.step(deadline)? {}
        Ok(self.events.pop_front())
    }

    /// Waits for the MPI launcher to hand on the last output of a job whose agents have left.
    pub fn await_mpiexec(&mut self, deadline: Option<Instant>) -> Result<()> {
        while self.mpiexec_ending.is_none() && !matches!(self.next(deadline)?, None | Some(Event::Stop(_))) {}
        Ok(())
    }

    /// Sends the agents away, although their programs may not have called `MPI_Finalize`,
    /// in the way that keeps the MPI launcher from adding a diagnosis of its own.
    /// By the time `settled`, an `MPI_Abort` behind the job's failure will have shown.
    pub fn dismiss(&mut self, settled: Instant) -> Result<()> {
        match self.kind {
            Kind::OpenMpi => {
                self.await_mpiexec(Some(settled))?;
                self.terminate_mpiexec();
            }
            Kind::Hydra => self.nodes.broadcast(&Order::LeaveQuietly),
            Kind::Srun => {}
        }
        Ok(())
    }

    pub fn terminate_mpiexec(&mut self) {
        if self.mpiexec_ending.is_none() && !self.mpiexec_is_aborting {
            let _ = kill(self.mpiexec_pid(), Signal::SIGTERM);
        }
    }

    /// Hangs up, which makes the agents kill what is left, and waits until all have gone.
    pub fn close(&mut self) {
        self.nodes.hang_up();
        let deadline = Some(Instant::now() + FAREWELL);
        let _ = self.await_mpiexec(deadline);
        if self.mpiexec_ending.is_none() {
            let _ = killpg(self.mpiexec_pid(), Signal::SIGKILL);
            self.mpiexec_ending = self.mpiexec.wait().ok().map(Ending::from);
        }
        self.nodes.hang_up();
        while !self.nodes.members.is_empty() && self.step(deadline).unwrap_or(false) {}
        self.nodes.members.clear();
    }

    fn mpiexec_pid(&self) -> Pid {
        Pid::from_raw(self.mpiexec.id() as i32)
    }

    /// Serves one source. Returns `false` at the deadline.
    fn step(&mut self, deadline: Option<Instant>) -> Result<bool> {
        match self.poller.wait(deadline)? {
            None => return Ok(false),
            Some(source) if source == id(self.signals) => self.on_signal()?,
            Some(source) if source == id(&self.mpiexec_end) => self.on_mpiexec_end()?,
            Some(source) => self.nodes.serve(source, &self.poller, &mut |rank, news| {
                self.mpiexec_is_aborting |= matches!(news, News::Continued);
                self.events.push_back(Event::News(rank, news));
            })?,
        }
        Ok(true)
    }

    fn on_signal(&mut self) -> Result<()> {
        match self.signals.read()? {
            Caught::Stop(signal) => self.events.push_back(Event::Stop(signal)),
            Caught::PassOn(signal) => self.nodes.broadcast(&Order::Signal(signal as i32)),
            Caught::Continued | Caught::ChildEnded => {}
        }
        Ok(())
    }

    fn on_mpiexec_end(&mut self) -> Result<()> {
        self.poller.forget(&self.mpiexec_end);
        let ending = self.mpiexec.wait()?.into();
        self.mpiexec_ending = Some(ending);
        self.events.push_back(Event::MpiexecEnded(ending));
        Ok(())
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
