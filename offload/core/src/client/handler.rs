//! What a client names in a call: a handler, and the server to run it.

use std::marker::PhantomData;

/// Which server gets a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Route {
    /// The client's own server: the nearest one.
    #[default]
    Home,
    /// The server of this node with the least work. Without one on the node, the server to which
    /// this client has the fewest calls in flight.
    LeastBusy,
    /// The server with this number, counted from 0 in rank order.
    Server(usize),
}

/// A registered function that takes an `A` and answers with an `R`.
pub struct Handler<A, R> {
    pub(crate) target: Target,
    signature: PhantomData<fn(A) -> R>,
}

#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub registry: u32,
    pub position: usize,
    pub collective: bool,
    pub route: Route,
}

impl<A, R> Handler<A, R> {
    pub(crate) fn new(registry: u32, position: usize, collective: bool) -> Self {
        Self { target: Target { registry, position, collective, route: Route::Home }, signature: PhantomData }
    }

    /// The same handler on another route. Collective handlers have no other.
    #[must_use]
    pub fn to(mut self, route: Route) -> Self {
        self.target.route = route;
        self
    }
}

impl<A, R> Clone for Handler<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Handler<A, R> {}
