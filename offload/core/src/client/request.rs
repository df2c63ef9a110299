//! Calls in flight, and the ways to wait for them.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use bytemuck::Pod;
use serde::de::DeserializeOwned;

use super::calls::Hold;
use super::engine::{Cause, Engine};
use crate::pool::{Buffer, Held, Lease};
use crate::wire::Encoded;
use crate::{Error, Result};

pub(super) const WAITING: Cause = |stalls| &mut stalls.wait;
const FORGOTTEN: u32 = u32::MAX;

/// A call that has started and will answer with an `R`.
///
/// Dropping it lets the call go on. If that then fails, so does the client's `finish`.
pub struct Request<R> {
    engine: Rc<RefCell<Engine>>,
    id: u32,
    reply: PhantomData<fn() -> R>,
}

impl<R> Request<R> {
    #[inline]
    pub(super) fn new(engine: Rc<RefCell<Engine>>, id: u32) -> Self {
        Self { engine, id, reply: PhantomData }
    }

    /// Whether the call has completed, so that [`wait`](Self::wait) returns at once.
    pub fn test(&self) -> bool {
        self.wait_for(Duration::ZERO)
    }

    /// Like [`test`](Self::test), but gives the call up to `timeout` to complete.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        self.engine.borrow_mut().wait_until(WAITING, timeout, |engine| self.is_complete(engine))
    }

    /// Waits for the call, and says whether [`wait`](Self::wait) will return its error. Until then, that counts as overlooked.
    pub fn will_fail(&self) -> bool {
        self.wait_for(Duration::MAX) && RefCell::borrow(&self.engine).calls.slot(self.id).error.is_some()
    }

    #[inline]
    fn is_complete(&self, engine: &Engine) -> bool {
        !engine.calls.slot(self.id).in_flight
    }
}

impl<R: DeserializeOwned> Request<R> {
    /// Waits for the handler's reply or error.
    #[inline(always)]
    pub fn wait(self) -> Result<R> {
        self.wait_in_place(|reply| reply.decode())
    }

    /// Like [`wait`](Self::wait), for the other languages. `read` must not use the client.
    #[doc(hidden)]
    #[inline(always)]
    pub fn wait_in_place<T>(mut self, read: impl FnOnce(Encoded) -> Result<T>) -> Result<T> {
        let mut engine = self.engine.borrow_mut();
        engine.wait_until(WAITING, Duration::MAX, |engine| self.is_complete(engine));
        let reply = engine.calls.claim(self.id).and_then(|(reply, _)| read(Encoded(reply)));
        engine.calls.forget(std::mem::replace(&mut self.id, FORGOTTEN));
        reply
    }

    /// Like [`wait`](Self::wait), and returns the buffers that the call was given to fill or update.
    pub fn wait_with_outputs(self) -> Result<(R, Outputs)> {
        self.wait_for(Duration::MAX);
        let mut engine = self.engine.borrow_mut();
        let pool = engine.end.pool.clone();
        let (reply, holds) = engine.calls.claim(self.id)?;
        let buffers = holds.drain(..).map(|hold| match hold {
            Hold::Output(lease) => Some((pool.hold(lease.len()), lease)),
            _ => None,
        });
        Ok((Encoded(reply).decode()?, Outputs(buffers.collect())))
    }
}

impl<R> Drop for Request<R> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.id != FORGOTTEN {
            self.engine.borrow_mut().calls.forget(self.id);
        }
    }
}

/// The buffers that come back from a call, in the order in which they were given.
pub struct Outputs(Vec<Option<(Held, Lease)>>);

impl Outputs {
    /// Takes buffer number `index`.
    pub fn take<T: Pod>(&mut self, index: usize) -> Result<Buffer<T>> {
        let fits = |(_, lease): &mut (Held, Lease)| lease.len().is_multiple_of(size_of::<T>());
        let (held, lease) = self.0.get_mut(index).and_then(|output| output.take_if(fits)).ok_or_else(|| {
            Error::Usage(format!("the call returned no buffer {index} of `{}`", std::any::type_name::<T>()))
        })?;
        Ok(Buffer::new(lease, held))
    }
}

/// Waits until one of `requests` completes, removes it, and returns its position and outcome.
/// Returns `None` if there are none.
pub fn wait_any<R: DeserializeOwned>(requests: &mut Vec<Request<R>>) -> Option<(usize, Result<R>)> {
    let position = wait_any_for(requests, Duration::MAX)?;
    Some((position, requests.remove(position).wait()))
}

/// The position of a request that completes within `timeout`.
///
/// # Panics
/// If the requests come from different clients.
pub fn wait_any_for<R>(requests: &[impl Borrow<Request<R>>], timeout: Duration) -> Option<usize> {
    let engine = &requests.first()?.borrow().engine;
    let mut found = None;
    engine.borrow_mut().wait_until(WAITING, timeout, |state| {
        found = requests.iter().map(Borrow::borrow).position(|request| {
            assert!(Rc::ptr_eq(&request.engine, engine), "`wait_any` takes the requests of one client");
            request.is_complete(state)
        });
        found.is_some()
    });
    found
}

/// Waits for all `requests`, also after one has failed, and returns their replies in order.
pub fn wait_all<R: DeserializeOwned>(requests: impl IntoIterator<Item = Request<R>>) -> Result<Vec<R>> {
    // Collected first: the iterator may be one that starts the calls.
    let requests: Vec<_> = requests.into_iter().collect();
    let mut replies = Vec::with_capacity(requests.len());
    let mut failures = None;
    for request in requests {
        match request.wait() {
            Ok(reply) => replies.push(reply),
            Err(error) => failures.get_or_insert((error, 0)).1 += 1,
        }
    }
    failures.map_or(Ok(replies), |(first, count)| Err(first.first_of(count)))
}

/// Whether all `requests` complete within `timeout`.
pub fn wait_all_for<R>(requests: &[Request<R>], timeout: Duration) -> bool {
    let start = std::time::Instant::now();
    requests.iter().all(|request| request.wait_for(timeout.saturating_sub(start.elapsed())))
}
