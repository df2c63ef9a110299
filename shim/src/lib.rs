//! The library that fatnode preloads into unmodified programs. `docs/shim.md` says how it works.
//!
//! It is also loaded into shells and programs without MPI, so it does nothing until MPI is called,
//! unless files are offloaded or timed.
//!
//! # Safety
//!
//! The `unsafe` functions that take a [`next::Next`] and its arguments all have one contract: the
//! arguments are those of a correct call of that C function.

#[macro_use]
mod next;
#[macro_use]
mod mpi;

mod attributes;
mod call;
mod callbacks;
mod exit;
mod files;
mod finish;
mod output;
mod profile;
mod progress;
mod report;
mod request;
#[cfg(sessions)]
mod sessions;
mod stage;
mod start;
mod symbols;
mod traffic;
mod world;

#[cfg_attr(open_mpi, path = "family/open_mpi.rs")]
#[cfg_attr(not(open_mpi), path = "family/mpich.rs")]
mod family;

include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
