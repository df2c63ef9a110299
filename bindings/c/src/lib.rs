//! fatnode's C interface. The comments on public items become those of `fatnode.h`.

// Items have their C names, and the header's opening comment is the safety section of them all.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

pub mod array;
pub mod buffer;
pub mod call;
pub mod checkpoint;
pub mod client;
pub mod handler;
mod handles;
pub mod layout;
mod message;
mod objects;
pub mod output;
mod pointers;
pub mod progress;
pub mod region;
pub mod request;
mod section;
pub mod segment;
pub mod setup;
pub mod status;

/// The header, as generated from this source.
#[doc(hidden)]
pub const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/fatnode.h"));
