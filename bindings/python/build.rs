//! Lets the extension find its MPI.

#[path = "../../packaging/rpath.rs"]
mod rpath;

fn main() {
    rpath::add();
}
