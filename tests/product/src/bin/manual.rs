//! Runs the Rust that the manual shows, in the current directory.

include!(concat!(env!("OUT_DIR"), "/manual.rs"));
