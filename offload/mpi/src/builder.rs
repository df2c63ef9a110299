//! Registering handlers, and splitting a communicator into clients and servers.

use std::sync::{Arc, OnceLock};

use fatnode_offload_core::client::Handler;
use fatnode_offload_core::server::{Call, Pending, Registry, Reply};
use fatnode_offload_core::wire::Encoded;
use fatnode_offload_core::{AnyResult, Result};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Client, Comm, Servers, setup};

/// The offload engine.
pub enum Offload {}

impl Offload {
    /// Starts setting it up. Every rank must register the same handlers in the same order.
    pub fn builder() -> Builder {
        Builder { registry: Registry::default(), servers: Servers::Threads, buffer: None, server_comm: Arc::default() }
    }
}

/// What a rank has become.
#[must_use]
pub enum Role {
    /// A compute rank.
    Client(Client),
    /// A server, whose work is done.
    Server,
}

/// Collects handlers and choices for [`split`](Self::split).
pub struct Builder {
    pub(crate) registry: Registry,
    pub(crate) servers: Servers,
    pub(crate) buffer: Option<u64>,
    /// Set on servers before they run anything.
    pub(crate) server_comm: Arc<OnceLock<Comm>>,
}

impl Builder {
    /// Registers a function whose return value is the reply. It may keep state between calls.
    pub fn register<A: DeserializeOwned, R: Serialize>(
        &mut self,
        name: &str,
        handler: impl FnMut(A, &Call) -> AnyResult<R> + Send + 'static,
    ) -> Handler<A, R> {
        self.registry.register(name, handler)
    }

    /// For the other languages: see [`Registry::register_in_place`].
    #[doc(hidden)]
    pub fn register_in_place<A, R>(
        &mut self,
        name: &str,
        handler: impl FnMut(Encoded, &Call, &mut Reply) -> AnyResult<()> + Send + 'static,
    ) -> Handler<A, R> {
        self.registry.register_in_place(name, handler)
    }

    /// Registers a function that takes each call over, to answer it later or to
    /// [`defer`](Pending::defer) its slow part.
    pub fn register_deferred<A: DeserializeOwned, R>(
        &mut self,
        name: &str,
        handler: impl FnMut(A, Pending<R>) -> AnyResult<()> + Send + 'static,
    ) -> Handler<A, R> {
        self.registry.register_deferred(name, handler)
    }

    /// Registers a function that every client calls, and that runs once on each server. It gets the
    /// calls of that server's clients in rank order, and a communicator of all servers.
    pub fn register_collective<A: DeserializeOwned, R>(
        &mut self,
        name: &str,
        mut handler: impl FnMut(Vec<(A, Pending<R>)>, &SimpleCommunicator) -> AnyResult<()> + Send + 'static,
    ) -> Handler<A, R> {
        let servers = self.server_comm.clone();
        self.registry.register_gathering(name, move |calls| handler(calls, servers.get().expect("set by `split`")))
    }

    /// Has servers call `hook` between calls: at least every 200 µs while it returns `true`, for
    /// "more to do", and otherwise ten times a second. An error stops the server and the job.
    pub fn on_poll(&mut self, hook: impl FnMut() -> AnyResult<bool> + Send + 'static) {
        self.registry.on_poll(hook);
    }

    /// Has each server call `hook` once, when all clients have finished or it has to stop early.
    /// An error fails the job.
    pub fn on_finish(&mut self, hook: impl FnOnce() -> AnyResult<()> + Send + 'static) {
        self.registry.on_finish(|_| hook());
    }

    /// Like [`on_finish`](Self::on_finish), with a communicator of all servers. A server that has to
    /// stop without the others gets `None`.
    pub fn on_finish_collective(
        &mut self,
        hook: impl FnOnce(Option<&SimpleCommunicator>) -> AnyResult<()> + Send + 'static,
    ) {
        let servers = self.server_comm.clone();
        self.registry.on_finish(move |together| hook(servers.get().filter(|_| together).map(|comm| &**comm)));
    }

    /// Chooses the servers, unless the launch does.
    pub fn servers(&mut self, servers: Servers) -> &mut Self {
        self.servers = servers;
        self
    }

    /// Sets the bytes that one node's pools may take together, unless the launch does.
    pub fn buffer(&mut self, bytes: u64) -> &mut Self {
        self.buffer = Some(bytes);
        self
    }

    /// Splits `comm`; all its ranks must call this. Clients return at once. Servers serve in here,
    /// and return when every client has finished.
    ///
    /// If setting up fails on one rank, it fails on all.
    pub fn split(self, comm: &impl Communicator) -> Result<Role> {
        setup::split(self, comm)
    }
}
