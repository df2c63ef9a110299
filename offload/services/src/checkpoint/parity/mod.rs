//! Redundancy across failure domains: one Reed-Solomon mechanism, for partners and for parity,
//! for making it and for using it.

mod mend;
mod sets;
mod stripes;

pub use mend::mend;
pub use sets::form_sets;
pub use stripes::{Plan, stripes};
