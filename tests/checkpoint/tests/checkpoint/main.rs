//! The checkpoint service, through its Rust interface and through `heat` and the launcher.

mod heat;
mod launcher;
mod service;
mod tools;
