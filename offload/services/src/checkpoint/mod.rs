//! Checkpoints that outlive processes and nodes. The program pays for one copy at most; checksums,
//! redundancy and disks are the servers' work.

mod client;
pub mod daly;
mod fault;
mod format;
mod lock;
mod options;
mod parity;
mod restore;
mod server;
mod store;
pub mod tools;

pub use client::{Checkpoints, Region, Saved, SavedRegion};
pub use fatnode_node::checkpoint::{Origin, Redundancy};
pub use options::Options;
pub use server::Service;
