//! What fatnode's processes on one node have in common. Nothing here knows about MPI.

pub mod checkpoint;
pub mod clock;
pub mod descriptors;
pub mod file_times;
pub mod memory;
pub mod numa;
pub mod records;
pub mod settings;
pub mod size;
pub mod socket;
pub mod thread;
pub mod time;
