//! `--offload-io`: unmodified programs get the same results and files as without it.

mod checkpoints;
mod equal;
mod failures;
mod hosts;
mod reports;

use std::collections::BTreeMap;
use std::fs;

use tempfile::TempDir;

use super::*;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/files").join(name)
}

fn compiled(compiler: &str, name: &str) -> PathBuf {
    build(compiler, &format!("files/{name}"), &format!("files-{name}").replace('.', "-"))
}

/// A directory to work in, and one for the result.
struct Place {
    work: TempDir,
    out: TempDir,
}

impl Place {
    fn new() -> Self {
        Self { work: tempfile::tempdir().unwrap(), out: tempfile::tempdir().unwrap() }
    }

    fn within(&self, job: Job) -> Job {
        job.with(|command| command.current_dir(&self.work))
    }

    /// `fatnode run` with `options`, for the files `*.out`.
    fn offloading(&self, options: &str) -> Job {
        self.within(run("--offload-io *.out --out").arg(self.out.path()).words(options))
    }

    /// A scene of `scenes.py`.
    fn scene(&self, name: &str) -> Job {
        self.offloading("-n 1 --buffer 2M /usr/bin/python3").arg(source("scenes.py")).arg(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.work.path().join(name)).unwrap()
    }

    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let names = fs::read_dir(&self.work).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.map(|name| (name.clone(), self.read(&name))).collect()
    }

    /// A figure of the first file server.
    fn served(&self, field: &str) -> f64 {
        result_in(self.out.path())["file_servers"][0][field].as_f64().unwrap()
    }
}

/// What `scenes.py` writes.
fn scene_data() -> Vec<u8> {
    (0..=255).cycle().take(256 << 10).collect()
}
