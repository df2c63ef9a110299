//! Builds the shim and the programs that it is tested with.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fatnode_tests::{Job, mpi_tool};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The shim. `cargo test` does not build a `cdylib`, so this does, in the way that the launcher does.
pub fn shim() -> &'static str {
    static SHIM: LazyLock<String> = LazyLock::new(|| {
        let cargo = Job::new(env!("CARGO")).words("build --package fatnode-shim --profile shim --target-dir");
        cargo.arg(SCRATCH).limit_s(600).run().succeeded();
        format!("{SCRATCH}/shim/libfatnode_shim.so")
    });
    &SHIM
}

pub fn source(file: &str) -> String {
    format!("{}/tests/programs/{file}", env!("CARGO_MANIFEST_DIR"))
}

/// The program made from `file` by this build's MPI.
pub fn program(file: &str) -> String {
    program_with(file, "")
}

pub fn program_with(file: &str, flags: &str) -> String {
    let compiler = match file.rsplit('.').next() {
        Some("c") => "mpicc",
        Some("cpp") => "mpicxx",
        _ => "mpif90",
    };
    compile(&mpi_tool(compiler), file, flags)
}

/// Compiles `file`, unless another test has done so since the sources last changed.
pub fn compile(compiler: &str, file: &str, flags: &str) -> String {
    let name = format!("{compiler}-{file}{flags}").replace([' ', '/'], "");
    let directory = PathBuf::from(SCRATCH).join("shim-programs").join(name);
    fs::create_dir_all(&directory).unwrap();
    let lock = File::create(directory.join("lock")).unwrap();
    lock.lock().unwrap();
    let output = directory.join("program");
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if [file, "check.h"].iter().any(|file| modified(source(file).as_ref()) > modified(&output)) {
        let job = Job::new(compiler).arg(source(file)).words(flags).arg("-o").arg(&output);
        job.with(|command| command.current_dir(&directory)).run().succeeded();
    }
    output.display().to_string()
}
