//! What the tests of the checkpoint service and `make soak` share.

pub mod site;
pub mod tree;
pub mod trial;
