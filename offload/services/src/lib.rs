//! Output and checkpoints, as handlers on the engine's public API.

pub mod array;
pub mod checkpoint;
pub mod data;
pub mod durable;
mod earlier;
pub mod output;
pub mod team;
