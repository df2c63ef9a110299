//! The shim as the launcher embeds it, preloaded into real MPI programs. The tests play the agents.

mod build;
mod ending;
mod failures;
mod fused;
mod library;
mod profile;
mod progress;
mod world;
