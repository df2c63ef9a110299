//! A compute rank's handle on the engine, and what happens when it ends.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::thread::ThreadId;
use std::time::Duration;

use fatnode_node::records::{ClientStats, Record, say};
use fatnode_offload_core::Result;
use fatnode_offload_core::client::{Caller, Closer};
use fatnode_offload_core::server::{Ending, ServerThread};

use crate::{Comm, finalize, job};

/// How long a client that is about to fail the job still waits for its calls. The other ranks may
/// never join a collective one.
const LAST_DRAIN: Duration = Duration::from_secs(5);

/// A compute rank. Its [`Caller`] starts calls.
///
/// Dropping it unfinished waits for its calls too, and ends the job if any of them has failed.
pub struct Client {
    session: Rc<Session>,
    comm: Comm,
}

struct Session {
    caller: Caller,
    thread: Cell<Option<ServerThread>>,
    finished: Cell<bool>,
}

impl Client {
    pub(crate) fn new(caller: Caller, comm: Comm, thread: Option<ServerThread>) -> Self {
        let session = Rc::new(Session { caller, thread: Cell::new(thread), finished: Cell::new(false) });
        let leftover =
            Leftover { session: ManuallyDrop::new(Rc::downgrade(&session)), owner: std::thread::current().id() };
        finalize::at_finalize(move || leftover.abandon());
        Self { session, comm }
    }

    /// The compute ranks. Use it in place of the communicator that was split.
    pub fn comm(&self) -> Comm {
        self.comm.clone()
    }

    /// Waits for all calls and lets the servers go. It does not wait for other clients.
    ///
    /// If a call has failed and nobody waited for it, this fails, and so does the job.
    pub fn finish(self) -> Result<ClientStats> {
        self.session.finish()
    }

    pub(crate) fn drain_for_a_while(&self) {
        Closer(self).drain(LAST_DRAIN);
    }
}

impl Deref for Client {
    type Target = Caller;

    #[inline]
    fn deref(&self) -> &Caller {
        &self.session.caller
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.session.abandon();
    }
}

impl Session {
    fn finish(&self) -> Result<ClientStats> {
        let outcome = Closer(&self.caller).finish();
        if !self.finished.replace(true) {
            Record::Client(self.caller.stats()).send();
        }
        if let Some(end) = self.thread.take().map(ServerThread::release) {
            finalize::at_finalize(move || match end() {
                Ending::InOrder(Ok(())) => {}
                Ending::InOrder(Err(error)) => job::fail(&error.to_string()),
                Ending::Stopped => job::abort(),
            });
        }
        outcome.map(|()| self.caller.stats())
    }

    /// Ends a client that the program has not finished.
    fn abandon(&self) {
        if self.finished.get() {
            return;
        }
        let closer = Closer(&self.caller);
        let failure = || match closer.first_failure() {
            _ if std::thread::panicking() => Some("the program panicked".to_owned()),
            failure => failure.map(|error| error.to_string()),
        };
        if !closer.drain(LAST_DRAIN) && failure().is_none() {
            // The program may be on its way out with an error, which the other ranks would never let it report.
            say("a client that has been dropped without `finish` is waiting for its calls");
            while !closer.drain(LAST_DRAIN) && failure().is_none() {}
        }
        if let Some(failure) = failure() {
            job::fail(&failure);
        }
        self.finish().expect("nothing has failed");
    }
}

/// Finds a client that is still there when MPI ends.
struct Leftover {
    session: ManuallyDrop<Weak<Session>>,
    owner: ThreadId,
}

// SAFETY: the pointer is only used, or dropped, on the thread that owns it.
unsafe impl Send for Leftover {}

impl Leftover {
    fn abandon(self) {
        if std::thread::current().id() == self.owner {
            ManuallyDrop::into_inner(self.session).upgrade().inspect(|session| session.abandon());
        }
    }
}
