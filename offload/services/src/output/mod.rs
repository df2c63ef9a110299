//! The output service: ranks hand over their parts of global arrays, and servers write standard files.

mod attribute;
mod client;
mod export;
mod function;
mod hdf5;
mod merge;
mod message;
mod npy;
mod read;
mod server;
mod sink;
mod target;
mod tiling;
mod variable;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use fatnode_offload_core::client::Handler;
use fatnode_offload_core::{AnyResult, Result};
use fatnode_offload_mpi::{Builder, Client};
use serde::de::DeserializeOwned;

pub use attribute::Value;
pub use client::{Declared, Output};
pub(crate) use export::{Whole, export};
pub use function::Function;
pub use read::{Found, Prefetched, Source};
pub use target::{Existing, Target};
pub use variable::{Combine, Variable};

use crate::array::{Element, ElementType, Layout};
use crate::data::Place;
use crate::earlier;
use crate::team::Team;
use function::Functions;

/// The handlers that write and read files. All ranks register it before the split.
#[derive(Clone)]
pub struct OutputService {
    write: Handler<Place, ()>,
    lose: Handler<String, ()>,
    read: read::Handlers,
    functions: Arc<Mutex<Functions>>,
    opened: Arc<AtomicU64>,
}

impl OutputService {
    /// Adds the service to `setup`.
    pub fn register(setup: &mut Builder) -> Self {
        let functions = Arc::<Mutex<Functions>>::default();
        let mut server = server::Server::new(functions.clone());
        let write = setup.register_collective("output", move |calls, servers| {
            server.serve(Team::new(servers), &calls)?;
            calls.into_iter().for_each(|(_, call)| call.reply(Ok(())));
            Ok(())
        });
        let lose = setup.register("lost output", |reason: String, _| {
            earlier::lose(&reason);
            Ok(())
        });
        // A program that carries on after the error must still not end as if all were well.
        setup.on_finish(|| earlier::loss().map_or(Ok(()), |reason| Err(format!("output is lost: {reason}").into())));
        Self { write, lose, read: read::Handlers::register(setup), functions, opened: Arc::default() }
    }

    /// Registers a function for [`Variable::through`]; all ranks do so before the split. It gets one
    /// rank's arguments and the data that the rank wrote, and fills that rank's part of the variable.
    pub fn function<A: DeserializeOwned, I: Element, O: Element>(
        &self,
        function: impl FnMut(A, &[I], &mut [O]) -> AnyResult<()> + Send + 'static,
    ) -> Function<A> {
        self.functions.lock().expect("functions' panics are caught").add(function)
    }

    /// Starts writing to `target`. All clients call this, and it fails on all or on none.
    pub fn open(&self, client: &Client, target: Target) -> Result<Output> {
        Output::open(self, client, self.opened.fetch_add(1, Relaxed), target)
    }

    /// The type and shape of what `source` holds, with the axes as a program that uses `order` sees them.
    pub fn inspect(&self, client: &Client, source: &Source, order: crate::array::Order) -> Result<Found> {
        self.read.inspect(client, source, order)
    }

    /// Has a server fetch this rank's part of `source` while the rank computes. Ranks need not agree
    /// on when they do this, and their parts may overlap.
    pub fn prefetch<T: Element>(&self, client: &Client, source: &Source, layout: &Layout) -> Result<Prefetched<T>> {
        self.read.prefetch(client, source, T::TYPE, layout)
    }

    /// Like [`prefetch`](Self::prefetch), for a type that is known only at run time.
    pub fn prefetch_bytes(
        &self,
        client: &Client,
        source: &Source,
        element: ElementType,
        layout: &Layout,
    ) -> Result<Prefetched<u8>> {
        self.read.prefetch(client, source, element, layout)
    }
}
