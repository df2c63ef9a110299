//! The offload engine on MPI: MPI introduces the processes to each other, and carries the calls
//! that leave a node.

mod builder;
mod client;
mod comm;
mod finalize;
pub mod foreign;
mod job;
mod layout;
mod setup;
mod transport;

pub use builder::{Builder, Offload, Role};
pub use client::Client;
pub use comm::Comm;
pub use job::with_mpi;
pub use layout::Servers;
