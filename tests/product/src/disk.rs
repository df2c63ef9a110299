//! A small disk that can be slow, and can fill up. Mounting it takes root.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fatnode_checkpoint_tests::site::Site;
use fatnode_tests::Job;

/// It has all of a site's files, but not the MPI's own.
pub struct Disk {
    fast: PathBuf,
    slow: Option<PathBuf>,
}

impl Disk {
    /// Mounts it in `site`.
    pub fn new(site: &Site, is_slow: bool) -> Self {
        let disk = Self { fast: site.path("fast"), slow: is_slow.then(|| site.path("slow")) };
        disk.mounts().for_each(|path| fs::create_dir(path).unwrap());
        Job::new("mount").words("-t tmpfs -o size=32m small").arg(&disk.fast).run().succeeded();
        if let Some(slow) = &disk.slow {
            // The daemon must outlive the job that starts it.
            let bindfs = Job::new("env").words("-u TEST_JOB_MARK bindfs --write-rate=8M -o big_writes");
            bindfs.args([&disk.fast, slow]).run().succeeded();
        }
        for directory in ["run", "disks", "logs"] {
            fs::create_dir(disk.fast.join(directory)).unwrap();
            symlink(disk.mounts().next().unwrap().join(directory), site.path(directory)).unwrap();
        }
        disk
    }

    fn mounts(&self) -> impl Iterator<Item = &PathBuf> {
        self.slow.iter().chain([&self.fast])
    }

    /// Leaves about so much `room`.
    pub fn fill(&self, room: u64) {
        let Ok(mut ballast) = File::create(self.fast.join("ballast")) else { return };
        while ballast.write_all(&[0; 1 << 16]).is_ok() {}
        ballast.set_len(ballast.metadata().unwrap().len().saturating_sub(room)).unwrap();
    }

    /// Undoes [`fill`](Self::fill).
    pub fn make_room(&self) {
        let _ = fs::remove_file(self.fast.join("ballast"));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        Job::new("umount").arg("--lazy").args(self.mounts()).run();
    }
}
