//! For build scripts: lets what they build find an MPI, hwloc or HDF5 outside the system's directories.

use std::env;
use std::process::Command;

/// Notes the directories of this build's libraries in the package's executables and shared libraries.
pub fn add() {
    for name in ["MPICC", "PKG_CONFIG_PATH", "HDF5_DIR"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let mut directories = searched(&env::var("MPICC").unwrap_or_else(|_| "mpicc".to_owned()), &["-show"]);
    directories.extend(searched("pkg-config", &["--libs", "hwloc"]));
    match env::var("HDF5_DIR") {
        Ok(root) => directories.push(format!("{root}/lib")),
        Err(_) => directories.extend(searched("pkg-config", &["--libs", "hdf5"])),
    }
    for directory in directories {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    }
}

/// The `-L` directories that `command` prints.
fn searched(command: &str, arguments: &[&str]) -> Vec<String> {
    let shown = Command::new(command).args(arguments).output().map(|output| output.stdout).unwrap_or_default();
    let directory = |word: &str| Some(word.strip_prefix("-L")?.trim_matches('"').to_owned());
    String::from_utf8_lossy(&shown).split_whitespace().filter_map(directory).collect()
}
