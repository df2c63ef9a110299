//! Launches that run side by side, each watched by a thread of its own.

use std::collections::HashMap;
use std::io::Write;
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::Outcomes;
use crate::link::{Poller, id};
use crate::signals::{Caught, Signals};

/// Each launch carries a tag of type `T`.
pub struct Pool<'scope, 'env, T> {
    scope: &'scope Scope<'scope, 'env>,
    signals: &'env Signals,
    poller: Poller,
    running: HashMap<RawFd, Running<'scope, T>>,
    /// The first signal that has told fatnode to stop. Every launch has got it too.
    pub interruption: Option<Signal>,
}

struct Running<'scope, T> {
    tag: T,
    /// Carries signals to the thread, and closes when that ends.
    line: UnixStream,
    thread: ScopedJoinHandle<'scope, Outcomes>,
}

impl<'scope, 'env, T> Pool<'scope, 'env, T> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, signals: &'env Signals) -> Result<Self> {
        let poller = Poller::new()?;
        poller.watch(signals)?;
        fatnode_node::descriptors::allow_many();
        Ok(Self { scope, signals, poller, running: HashMap::new(), interruption: None })
    }

    pub fn len(&self) -> usize {
        self.running.len()
    }

    pub fn start(&mut self, tag: T, launch: impl FnOnce(&Signals) -> Outcomes + Send + 'scope) -> Result<()> {
        let advice = "cannot watch another launch; lower --max-launches";
        let (line, far_end) = UnixStream::pair().context(advice)?;
        self.poller.watch(&line).context(advice)?;
        let watch = move || launch(&Signals::Forwarded(far_end));
        let thread = thread::Builder::new().spawn_scoped(self.scope, watch).context(advice)?;
        self.running.insert(id(&line), Running { tag, line, thread });
        Ok(())
    }

    /// A launch that has ended. `None` after a signal, or at the deadline.
    pub fn next(&mut self, deadline: Option<Instant>) -> Result<Option<(T, Outcomes)>> {
        let Some(source) = self.poller.wait(deadline)? else { return Ok(None) };
        if let Some(Running { tag, line, thread }) = self.running.remove(&source) {
            self.poller.forget(&line);
            return Ok(Some((tag, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))));
        }
        match self.signals.read()? {
            Caught::Stop(signal) => {
                self.interruption.get_or_insert(signal);
                self.signal(signal);
            }
            Caught::PassOn(signal) => self.signal(signal),
            Caught::ChildEnded | Caught::Continued => {}
        }
        Ok(None)
    }

    /// Has the same effect on every launch as if fatnode had got `signal`.
    pub fn signal(&self, signal: Signal) {
        for mut line in self.running.values().map(|running| &running.line) {
            let _ = line.write_all(&[signal as u8]);
        }
    }
}

impl<T> Drop for Pool<'_, '_, T> {
    /// After an error, the launches get to stop in good order.
    fn drop(&mut self) {
        self.signal(Signal::SIGTERM);
        for (_, running) in self.running.drain() {
            let _ = running.thread.join();
        }
    }
}
