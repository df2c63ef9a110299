//! Puts the spare cores of many-core nodes to work for MPI programs.
//!
//! All ranks register the same handlers and [`split`](Builder::split) a communicator. Some become
//! servers. The others compute, and hand calls and bulk data to the servers without waiting.
//!
//! ```no_run
#![doc = include_str!("../../../examples/src/bin/histogram.rs")]
//! ```

#![forbid(unsafe_code)]

pub use fatnode_node::records::{ClientStats, ProgressStats, Stalls};
pub use fatnode_offload_core::client::{
    Caller, Handler, Outputs, Payload, Request, Route, Scope, Segment, wait_all, wait_all_for, wait_any, wait_any_for,
};
pub use fatnode_offload_core::pool::{Buffer, Frozen};
pub use fatnode_offload_core::server::{Call, Pending};
pub use fatnode_offload_core::{AnyError, AnyResult, Error, Result};
#[doc(hidden)]
pub use fatnode_offload_mpi::foreign;
pub use fatnode_offload_mpi::{Builder, Client, Comm, Offload, Role, Servers, with_mpi};
pub use fatnode_offload_services::array::{Block, Complex, Element, ElementType, Layout, Order, Part};
pub use fatnode_offload_services::data::Data;
pub use fatnode_offload_services::{checkpoint, output};
pub use fatnode_progress_overlap::{Measurement, Moving, Overlap, Progress, ProgressError, measure_overlap};
/// The MPI bindings that fatnode is built on.
pub use mpi;
