//! The calling side: buffers, calls and requests.

mod calls;
mod engine;
mod handler;
mod request;
mod scope;
mod segment;
mod servers;
mod staging;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytemuck::Pod;
use fatnode_node::records::ClientStats;
use serde::Serialize;

pub use handler::{Handler, Route};
pub use request::{Outputs, Request, wait_all, wait_all_for, wait_any, wait_any_for};
pub use scope::Scope;
pub use segment::{Payload, Segment};
pub use servers::Wiring;

use crate::pool::{Buffer, Frozen};
use crate::server::Catalogue;
use crate::{Error, Result};
use engine::Engine;

/// Starts calls. It stays on the thread that made it, as do its requests.
#[derive(Clone)]
pub struct Caller {
    engine: Rc<RefCell<Engine>>,
    last_words: Rc<RefCell<Vec<Hook>>>,
}

type Hook = Box<dyn FnOnce(bool)>;

impl Caller {
    /// A caller for the handlers in `catalogue`.
    #[doc(hidden)]
    pub fn new(wiring: Wiring, catalogue: Catalogue) -> Self {
        fatnode_node::clock::calibrate();
        Self { engine: Rc::new(RefCell::new(Engine::new(wiring, catalogue))), last_words: Rc::default() }
    }

    /// `len` elements that servers can see without a copy. Their values are arbitrary.
    ///
    /// If the pool is full, this waits for calls in flight to free enough of it. If the buffers
    /// that the program holds leave no room, the error names the budget needed.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let (lease, held) = self.engine.borrow_mut().buffer(len.saturating_mul(size_of::<T>()))?;
        Ok(Buffer::new(lease, held))
    }

    /// A copy of `data` in the pool, for calls to share later. Like the copy that a call makes, it
    /// waits for room, and passes the budget rather than fail.
    pub fn copy<T: Pod>(&self, data: &[T]) -> Result<Frozen<T>> {
        self.concatenate(&[data])
    }

    /// Like [`copy`](Self::copy), for many parts that go one after the other.
    pub fn concatenate<T: Pod>(&self, parts: &[&[T]]) -> Result<Frozen<T>> {
        let (lease, held) = self.engine.borrow_mut().copy_ahead(parts)?;
        Ok(Buffer::new(lease, held).freeze())
    }

    /// Faults in memory for `count` buffers or copies of `len` elements, so that their first use is
    /// as quick as later ones. Returns how many the budget had room for.
    pub fn reserve<T: Pod>(&self, len: usize, count: usize) -> Result<usize> {
        self.engine.borrow_mut().reserve(len.saturating_mul(size_of::<T>()), count)
    }

    /// Starts a call of `handler` and returns once `payload` is handed over.
    ///
    /// The payload is `()`, one [`Segment`] or something that converts to one, or a list of them.
    #[inline]
    pub fn start<'now, A: Serialize, R>(
        &self,
        handler: &Handler<A, R>,
        arguments: &A,
        payload: impl Payload<'now, 'static>,
    ) -> Result<Request<R>> {
        let id = self.engine.borrow_mut().start(handler.target, arguments, payload.into_segments())?;
        Ok(Request::new(self.engine.clone(), id))
    }

    /// Runs `work`, whose calls may borrow memory from outside it, and then waits for those calls.
    pub fn scope<'env, T>(&self, work: impl FnOnce(&Scope<'env>) -> T) -> T {
        work(&Scope::new(self.clone()))
    }

    /// Has `hook` run just before the client ends, while it can still start calls. It learns whether the
    /// program asked for that. If not, this rank may be failing, and the others may never join a collective call.
    pub fn before_finish(&self, hook: impl FnOnce(bool) + 'static) {
        self.last_words.borrow_mut().push(Box::new(hook));
    }

    fn run_last_words(&self, on_purpose: bool) {
        self.last_words.take().into_iter().for_each(|hook| hook(on_purpose));
    }

    /// How many servers [`Route::Server`] can choose from.
    pub fn servers(&self) -> usize {
        self.engine.borrow().servers.count
    }

    /// The number of this client's home server.
    pub fn home_server(&self) -> usize {
        self.engine.borrow().servers.home
    }

    /// Whether its home server shares its memory, and so its node.
    pub fn is_home_near(&self) -> bool {
        matches!(self.engine.borrow().servers.choose(Route::Home), Ok((_, servers::Way::Local(_))))
    }

    /// What this client has handed over so far, and what that cost.
    pub fn stats(&self) -> ClientStats {
        let engine = self.engine.borrow();
        ClientStats { server_busy: Duration::from_nanos(engine.busy_nanos), ..engine.stats }
    }
}

/// Ends a [`Caller`]. A separate type, so that code which is only lent the caller cannot.
pub struct Closer<'a>(pub &'a Caller);

impl Closer<'_> {
    /// For a client that the program has abandoned: waits for all calls, but no longer than `timeout`,
    /// and returns whether they completed.
    pub fn drain(&self, timeout: Duration) -> bool {
        self.0.run_last_words(false);
        self.0.engine.borrow_mut().drain(timeout)
    }

    /// The first failure of any call or buffer, whether or not the program has seen it.
    pub fn first_failure(&self) -> Option<Error> {
        self.0.engine.borrow().calls.first_failure.clone()
    }

    /// Drains and tells the servers. Fails if a call failed and nobody waited for it.
    pub fn finish(&self) -> Result<()> {
        self.0.run_last_words(true);
        self.0.engine.borrow_mut().finish()
    }
}
