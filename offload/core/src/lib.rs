//! The offload engine without MPI: clients hand calls and bulk data to servers.
//!
//! Within a node they meet in shared memory ([`shm`]). Whatever reaches further plugs in through
//! [`network`].

pub mod client;
mod draft;
mod error;
pub mod network;
mod pace;
pub mod pool;
pub mod server;
pub mod shm;
pub mod wire;

pub use error::{AnyError, AnyResult, Error, Result, explain};
