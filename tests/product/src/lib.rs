//! What the tests of the whole product and `make storm` share.

pub mod disk;
pub mod storm;
