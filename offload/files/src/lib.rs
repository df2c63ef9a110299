//! Hands an unmodified program's file writes to a server on its node. `docs/files.md` says how it works.
//!
//! The [`Client`] runs inside the shim, and the [`Server`] beside a node's relay. They meet in shared memory, in which
//! no process ever holds a lock, so any of them may die at any moment.

mod access;
mod client;
mod closing_lock;
mod identity;
mod mounts;
mod patterns;
mod request;
mod server;
mod spool;

pub use client::{Call, Client, Intent, Part, Pending, Place};
pub use identity::is_regular;
pub use patterns::{Patterns, escape};
pub use request::make_durable;
pub use rustix::io::Errno;
pub use server::{Account, Server, Settings};
