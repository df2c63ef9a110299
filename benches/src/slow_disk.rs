//! A file system with a limited write rate, made by `bindfs`.

use std::path::PathBuf;

use fatnode_tests::{Job, Running, eventually};
use tempfile::TempDir;

pub struct SlowDisk {
    pub path: PathBuf,
    bindfs: Running,
    _store: TempDir,
}

impl SlowDisk {
    /// `rate` is in bytes a second.
    pub fn new(rate: f64) -> Self {
        let dir = tempfile::tempdir_in("/dev/shm").expect("a temporary directory");
        let (store, path) = (dir.path().join("store"), dir.path().join("mount"));
        std::fs::create_dir_all(store.join("mounted")).and_then(|()| std::fs::create_dir(&path)).expect("directories");
        let bindfs = Job::new("bindfs").words(&format!("-f --no-allow-other -o big_writes --write-rate={rate}"));
        let bindfs = bindfs.args([&store, &path]).limit_s(3600).spawn();
        eventually("bindfs has mounted the slow disk", || path.join("mounted").exists());
        Self { path, bindfs, _store: dir }
    }
}

impl Drop for SlowDisk {
    fn drop(&mut self) {
        self.bindfs.signal(nix::sys::signal::Signal::SIGTERM);
        self.bindfs.wait();
    }
}
