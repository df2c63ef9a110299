//! Notes where this build's MPI keeps its libraries, as its compiler wrapper does for C programs.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=MPICC");
    let compiler = std::env::var("MPICC").unwrap_or_else(|_| "mpicc".to_owned());
    let Ok(shown) = Command::new(compiler).arg("-show").output() else { return };
    // Without this, an agent on another host could not load an MPI that is outside the system's directories.
    for word in String::from_utf8_lossy(&shown.stdout).split_whitespace() {
        if let Some(directory) = word.strip_prefix("-L") {
            println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{}", directory.trim_matches('"'));
        }
    }
}
