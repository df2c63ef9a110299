//! Keeps a second job out of a directory, without letting a dead one keep anybody out.
//!
//! `flock` is proof within one kernel. Beyond that it may be missing or local to a node, so the
//! holder also shows that it is alive by changing the file.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{JoinHandle, sleep};
use std::time::{Duration, Instant};

use fatnode_offload_core::Error;

use super::fault::{Fault, Result};
use crate::durable::cannot;

pub const NAME: &str = "lock";
const BEAT: Duration = Duration::from_secs(1);
/// How long a holder elsewhere must be silent to count as dead.
const SILENCE: Duration = Duration::from_secs(6);
/// A killed holder may need a moment to go.
const DYING: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(20);

/// One job's claim to a directory.
#[derive(Clone)]
pub struct Tenure {
    path: PathBuf,
    holder: String,
}

pub struct Lock {
    pub tenure: Tenure,
    file: File,
    heart: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lock {
    pub fn take(directory: &Path) -> Result<Self> {
        let path = directory.join(NAME);
        let file =
            File::options().write(true).create(true).truncate(false).open(&path).map_err(cannot("open", &path))?;
        let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned();
        let in_use = || {
            let (directory, holder) = (directory.display(), read(&path));
            let holder = holder.lines().next().unwrap_or("which is just starting");
            Fault::Fatal(format!("{directory} is in use by another job ({holder}); each job needs its own"))
        };
        let start = Instant::now();
        let is_locked = loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if start.elapsed() < DYING => sleep(GLANCE),
                Err(TryLockError::WouldBlock) => return Err(in_use()),
                locked => break locked.is_ok(),
            }
        };
        let seen = read(&path);
        let is_proof = is_locked && !kernel.is_empty() && seen.contains(&kernel);
        let start = Instant::now();
        while !is_proof && seen.starts_with("process") && start.elapsed() < SILENCE {
            sleep(GLANCE);
            match read(&path) {
                now if now.is_empty() => break,
                now if now != seen => return Err(in_use()),
                _ => {}
            }
        }
        let host = nix::unistd::gethostname().unwrap_or_default();
        let holder = format!("process {} on {}\n{kernel}\n", std::process::id(), host.display());
        // On a full disk this fails, and `flock` alone must do: a restore needs no space.
        let _ = file.set_len(0).and_then(|()| beat(&file, &holder, 0));
        let mut lock = Self { tenure: Tenure { path, holder }, file, heart: None };
        lock.heart = Some(lock.start_heart().map_err(Error::system("start a thread"))?);
        Ok(lock)
    }

    fn start_heart(&self) -> std::io::Result<(Sender<()>, JoinHandle<()>)> {
        let (file, tenure) = (self.file.try_clone()?, self.tenure.clone());
        let (stop, stopped) = mpsc::channel();
        let heart = fatnode_node::thread::spawn("fatnode-lock", move || {
            let mut count = 0;
            while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) && tenure.check().is_ok() {
                count += 1;
                let _ = beat(&file, &tenure.holder, count);
            }
        });
        Ok((stop, heart?))
    }
}

impl Tenure {
    /// Fails if another job has taken this one for dead, as it may have while this one was suspended.
    pub fn check(&self) -> Result<()> {
        let now = read(&self.path);
        if now.starts_with("process") && !now.starts_with(&self.holder) {
            return Err(Fault::Fatal(format!("another job has taken over {}", self.path.display())));
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((stop, heart)) = self.heart.take() {
            drop(stop);
            let _ = heart.join();
        }
        if self.tenure.check().is_ok() {
            let _ = self.file.set_len(0);
        }
    }
}

fn beat(file: &File, holder: &str, count: u64) -> std::io::Result<()> {
    file.write_all_at(format!("{holder}{count}\n").as_bytes(), 0).and_then(|()| file.sync_data())
}

/// Opening anew is what makes NFS look at the server.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_on_another_node_blocks_only_while_it_shows_signs_of_life() {
        let directory = tempfile::tempdir().unwrap();
        let file = File::create(directory.path().join(NAME)).unwrap();
        let elsewhere = "process 7 on node9\nanother kernel\n";
        beat(&file, elsewhere, 0).unwrap();
        std::thread::scope(|scope| {
            let second = scope.spawn(|| Lock::take(directory.path()).err());
            for count in (1..).take_while(|_| !second.is_finished()) {
                beat(&file, elsewhere, count).unwrap();
                sleep(GLANCE);
            }
            assert!(second.join().unwrap().unwrap().to_string().contains("process 7 on node9"));
        });
        let successor = Lock::take(directory.path()).unwrap();
        assert_eq!(successor.tenure.check(), Ok(()));
        assert!(Tenure { holder: elsewhere.into(), ..successor.tenure.clone() }.check().is_err());
    }
}
