//! The handlers and hooks that a program registers, with their types erased.

use std::any::type_name;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::pending::{Outbox, Pending};
use super::{Call, Received};
use crate::client::Handler;
use crate::draft::{Draft, Reply};
use crate::wire::Encoded;
use crate::{AnyResult, Error, Result, explain};

const MAX_HANDLERS: usize = 65_000;

type Immediate = Box<dyn FnMut(&[u8], &Call, &mut Draft) -> Result<(), String> + Send>;
type Owning = Box<dyn FnMut(Vec<Received>, &Arc<Outbox>) -> AnyResult<()> + Send>;

pub(super) enum Body {
    /// Answers before it returns.
    Immediate(Immediate),
    /// Takes its calls over: one, or those of all clients if it is collective.
    Owning(Owning),
}

/// Everything that servers run. All ranks register the same, in the same order.
pub struct Registry {
    id: u32,
    names: Vec<String>,
    signatures: Vec<String>,
    pub(super) bodies: Vec<Body>,
    pub(super) poll_hooks: Vec<Box<dyn FnMut() -> AnyResult<bool> + Send>>,
    pub(super) finish_hooks: Vec<Box<dyn FnOnce(bool) -> AnyResult<()> + Send>>,
}

impl Default for Registry {
    fn default() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self {
            id: COUNT.fetch_add(1, Relaxed),
            names: Vec::new(),
            signatures: Vec::new(),
            bodies: Vec::new(),
            poll_hooks: Vec::new(),
            finish_hooks: Vec::new(),
        }
    }
}

impl Registry {
    /// Registers a function whose return value is the reply.
    pub fn register<A: DeserializeOwned, R: Serialize>(
        &mut self,
        name: &str,
        mut handler: impl FnMut(A, &Call) -> AnyResult<R> + Send + 'static,
    ) -> Handler<A, R> {
        self.register_in_place(name, move |arguments, call, reply| Ok(reply.set(&handler(arguments.decode()?, call)?)?))
    }

    /// Like [`register`](Self::register), for a function that copies neither. It must set an `R` unless it fails.
    pub fn register_in_place<A, R>(
        &mut self,
        name: &str,
        mut handler: impl FnMut(Encoded, &Call, &mut Reply) -> AnyResult<()> + Send + 'static,
    ) -> Handler<A, R> {
        let body = move |arguments: &[u8], call: &Call, reply: &mut Draft| {
            guarded(|| handler(Encoded(arguments), call, &mut Reply(reply)))
        };
        self.add(name, false, Body::Immediate(Box::new(body)))
    }

    /// Registers a function that takes each call over.
    pub fn register_deferred<A: DeserializeOwned, R>(
        &mut self,
        name: &str,
        mut handler: impl FnMut(A, Pending<R>) -> AnyResult<()> + Send + 'static,
    ) -> Handler<A, R> {
        let one_by_one =
            move |calls: Vec<(A, Pending<R>)>| calls.into_iter().try_for_each(|(a, call)| handler(a, call));
        self.add(name, false, owning(one_by_one))
    }

    /// Registers a function that runs once on each server, with a call from each of its clients.
    pub fn register_gathering<A: DeserializeOwned, R>(
        &mut self,
        name: &str,
        handler: impl FnMut(Vec<(A, Pending<R>)>) -> AnyResult<()> + Send + 'static,
    ) -> Handler<A, R> {
        self.add(name, true, owning(handler))
    }

    /// Adds a hook that runs between calls, and returns whether it has more to do.
    pub fn on_poll(&mut self, hook: impl FnMut() -> AnyResult<bool> + Send + 'static) {
        self.poll_hooks.push(Box::new(hook));
    }

    /// Adds a hook that runs at a server's end, and learns whether all servers run it together.
    pub fn on_finish(&mut self, hook: impl FnOnce(bool) -> AnyResult<()> + Send + 'static) {
        self.finish_hooks.push(Box::new(hook));
    }

    fn add<A, R>(&mut self, name: &str, collective: bool, body: Body) -> Handler<A, R> {
        let kind = if collective { "collective handler" } else { "handler" };
        self.signatures.push(format!("{kind} `{name}` ({} -> {})", type_name::<A>(), type_name::<R>()));
        self.names.push(name.to_owned());
        self.bodies.push(body);
        Handler::new(self.id, self.bodies.len() - 1, collective)
    }

    /// One line for each handler. Ranks compare these.
    pub fn signatures(&self) -> Result<&[String]> {
        if self.names.len() > MAX_HANDLERS {
            return Err(Error::Usage(format!("at most {MAX_HANDLERS} handlers can be registered")));
        }
        Ok(&self.signatures)
    }

    /// What a client needs to know.
    pub fn catalogue(&self) -> Catalogue {
        Catalogue { registry: self.id, names: self.names.as_slice().into() }
    }
}

fn owning<A: DeserializeOwned, R>(
    mut handler: impl FnMut(Vec<(A, Pending<R>)>) -> AnyResult<()> + Send + 'static,
) -> Body {
    Body::Owning(Box::new(move |calls, outbox| {
        // All become pending first, so that one bad argument leaves none of them unanswered.
        let open = |call: Received| (call.arguments, Pending::new(call.ticket, call.call, outbox));
        let calls: Vec<_> = calls.into_iter().map(open).collect();
        handler(calls.into_iter().map(|(bytes, call)| Ok((Encoded(&bytes).decode()?, call))).collect::<Result<_>>()?)
    }))
}

/// The names of a [`Registry`]'s handlers.
#[derive(Clone)]
pub struct Catalogue {
    pub(crate) registry: u32,
    names: Arc<[String]>,
}

impl Catalogue {
    pub(crate) fn name(&self, handler: u16) -> &str {
        self.names.get(usize::from(handler)).map_or("?", String::as_str)
    }
}

/// Runs the program's code, and turns its error or panic into words.
#[inline(always)]
pub(super) fn guarded<T>(code: impl FnOnce() -> AnyResult<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(code)) {
        Ok(result) => result.map_err(|error| explain(&*error)),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(format!("panicked: {}", text.unwrap_or("no message")))
        }
    }
}
