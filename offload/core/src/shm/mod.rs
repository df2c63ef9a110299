//! The transport within a node, or within a process: rings and doorbells in shared memory.

mod channel;
pub(crate) mod doorbell;
pub(crate) mod handshake;
mod link;
pub(crate) mod mapping;
pub(crate) mod pull;
mod ring;
pub(crate) mod sync;
#[cfg(test)]
mod tests;

pub(crate) use link::Borrowing;
pub use link::{ClientEnd, ClientLink, ServerEnd, ServerLink};
pub use mapping::{MemoryFile, Shareable, Shared};
pub use sync::Futex;
