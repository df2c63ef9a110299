//! Lets the examples start where this build's MPI is not on the library path.

#[path = "../packaging/rpath.rs"]
mod rpath;

fn main() {
    rpath::add();
}
