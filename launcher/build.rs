//! Builds the shim for embedding, and notes where this build's MPI keeps its libraries.

#[path = "../packaging/rpath.rs"]
mod rpath;

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    // Without this, an agent on another host could not load libraries that a module has provided.
    rpath::add();
    build_shim();
}

/// Stable cargo cannot make one package depend on another's `cdylib`.
fn build_shim() {
    let given = |name| env::var(name).expect("cargo sets it");
    let (target, out) = (given("TARGET"), PathBuf::from(given("OUT_DIR")));
    let mut cargo = Command::new(given("CARGO"));
    cargo.args(["build", "--package=fatnode-shim", "--profile=shim", "--target", &target, "--target-dir"]).arg(&out);
    // Under `cargo clippy`, these would have the shim linted a second time.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS");
    assert!(cargo.status().is_ok_and(|status| status.success()), "cannot build the shim; see the messages above");

    let library = out.join(target).join("shim/libfatnode_shim.so");
    println!("cargo::rustc-env=SHIM={}", library.display());
    // Cargo lists the library's sources beside it as a rule for `make`, with a backslash before a space in a path.
    let rule = std::fs::read_to_string(library.with_extension("d")).expect("cargo writes it").replace("\\ ", "\0");
    let sources = rule.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " ")));
    for source in sources.filter(|source| !source.starts_with(&out)).chain(["../shim/Cargo.toml".into()]) {
        println!("cargo::rerun-if-changed={}", source.display());
    }
}
