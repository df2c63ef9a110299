//! Calls that borrow the program's memory. A request can be leaked, so only a scope makes that safe.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;

use super::request::WAITING;
use super::{Caller, Handler, Payload, Request};
use crate::Result;

/// Starts calls that may use memory which lives for `'env`. See [`Caller::scope`].
pub struct Scope<'env> {
    caller: Caller,
    /// Each call's id, and the generation of its slot.
    started: RefCell<Vec<(u32, u64)>>,
    /// Invariant, so that `'env` cannot shrink to fit a local of the closure.
    env: PhantomData<Cell<&'env ()>>,
}

impl<'env> Scope<'env> {
    pub(super) fn new(caller: Caller) -> Self {
        Self { caller, started: RefCell::default(), env: PhantomData }
    }

    /// Like [`Caller::start`], and the payload may borrow.
    pub fn start<'now, A: Serialize, R>(
        &self,
        handler: &Handler<A, R>,
        arguments: &A,
        payload: impl Payload<'now, 'env>,
    ) -> Result<Request<R>> {
        let mut engine = self.caller.engine.borrow_mut();
        let id = engine.start(handler.target, arguments, payload.into_segments())?;
        let mut started = self.started.borrow_mut();
        if started.len() == started.capacity() {
            started.retain(|&(id, generation)| engine.calls.is_running(id, generation));
            let kept = started.len();
            started.reserve(kept);
        }
        started.push((id, engine.calls.slot(id).generation));
        Ok(Request::new(self.caller.engine.clone(), id))
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let mut engine = self.caller.engine.borrow_mut();
        for &(id, generation) in self.started.get_mut().iter() {
            engine.wait_until(WAITING, Duration::MAX, |engine| !engine.calls.is_running(id, generation));
        }
    }
}
