//! The transport between nodes.
//!
//! A call travels as a letter, followed by its inputs. The server receives those once it has
//! memory for them. The reply is a letter too, and the outputs go to receives that the client
//! posted at the start.

mod council;
mod downlink;
mod uplink;
mod wire;

pub use council::MpiCouncil;
pub use downlink::MpiDownlink;
pub use uplink::MpiUplink;
pub use wire::Wire;

use mpi::traits::*;

use crate::Comm;

/// Lets MPI advance the program's own messages. Nothing is ever sent on `quiet`.
pub fn keep_moving(quiet: &Comm) {
    quiet.any_process().immediate_probe();
}
