//! Generates the shim's wrappers from the `mpi.h` that `MPICC` compiles against.

mod header;
mod wrappers;

use std::path::PathBuf;
use std::{env, fs};

use header::Header;

fn main() {
    println!("cargo::rerun-if-env-changed=MPICC");
    let compiler = env::var("MPICC").unwrap_or_else(|_| "mpicc".to_owned());
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let header = Header::read(&compiler, &out);
    fs::write(out.join("wrappers.rs"), wrappers::generate(&header)).expect("OUT_DIR is writable");

    for file in &header.files {
        println!("cargo::rerun-if-changed={file}");
    }
    println!("cargo::rustc-env=MPI_RELEASE={}", header.release);
    println!("cargo::rustc-check-cfg=cfg(open_mpi, sessions, extended_callbacks)");
    for (name, holds) in [
        ("open_mpi", header.is_open_mpi),
        ("sessions", header.declares("MPI_Session_init")),
        ("extended_callbacks", header.declares("MPIX_Comm_create_errhandler_x")),
    ] {
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    // Rust's unwinder would otherwise bring libgcc_s into every process, ahead of the program's own.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
}
