//! What the engine needs in order to reach beyond one node.

use std::ptr::NonNull;

use crate::Result;
use crate::pool::Lease;

/// A client's way to the servers that it shares no memory with.
pub trait Uplink {
    /// Starts sending a call and its segments, which are in the order of the message's extents.
    ///
    /// # Safety
    /// The segments must stay valid, and be left alone, until `receive` has returned the reply.
    unsafe fn send(&mut self, server: usize, message: &[u8], segments: &[NonNull<[u8]>]);

    /// The reply to a call whose segments have all arrived, in both directions.
    fn receive(&mut self) -> Option<Vec<u8>>;
}

/// A call that has come over the network, with all its data.
pub struct Arrival {
    /// The caller's rank.
    pub client: usize,
    /// What to pass to [`Downlink::reply`].
    pub ticket: u64,
    /// The call's message.
    pub message: Vec<u8>,
    /// Memory for each of its extents.
    pub segments: Vec<Lease>,
}

/// A server's way to the clients that it shares no memory with.
pub trait Downlink: Send {
    /// Advances all transfers, and returns the next whole call. Each client's come in order.
    fn receive(&mut self) -> Result<Option<Arrival>>;

    /// Starts sending a reply, and the segments that go to the client. A failed call has none.
    fn reply(&mut self, ticket: u64, message: Vec<u8>, outputs: Vec<Lease>);

    /// Whether data is on its way, so that `receive` should be called often.
    fn is_transferring(&self) -> bool;

    /// Notes the calls that have been made so far, and takes no others until this is called again.
    fn close(&mut self);

    /// The client and handler of each call that is announced, but that `receive` has not returned.
    fn undelivered(&mut self) -> Vec<(usize, u16)>;
}

/// How servers agree on their next collective step.
pub trait Council: Send {
    /// Starts a round. Every server casts once in each.
    fn cast(&mut self, ballot: [i32; 2]);

    /// Once all have cast, the maximum of their ballots, element by element.
    fn tally(&mut self) -> Option<[i32; 2]>;
}
