//! Stands between this program and the kernel's `fsync`, `fdatasync` and `rename`, to note what is
//! durable at each of them, or to make a disk seem full.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{c_char, c_int};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

pub type Inode = u64;
/// For each directory, its entries, and whether they are directories.
pub type Names = HashMap<Inode, BTreeMap<String, (Inode, bool)>>;

/// A moment at which the machines may all lose power.
#[derive(Serialize, Deserialize)]
pub struct Moment {
    pub root: Inode,
    /// As programs see them.
    pub names: Names,
    pub event: Event,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Renamed,
    SyncedFile(Inode, Vec<u8>),
    SyncedDirectory(Inode),
    /// The program has been told that this step counts.
    Counted(u64),
}

pub enum Mode {
    Plain,
    /// Notes the moments of the disks in this directory.
    Noting(PathBuf),
    /// Syncing a file fails below this directory.
    Full(PathBuf),
}

pub static MODE: Mutex<Mode> = Mutex::new(Mode::Plain);
/// Keeps inode numbers from being used again.
static PINS: Mutex<BTreeMap<Inode, File>> = Mutex::new(BTreeMap::new());

pub fn log(root: &Path) -> PathBuf {
    root.with_extension("log")
}

/// Does `action` and notes its event, while all other processes and threads wait to do theirs.
pub fn note(action: impl FnOnce(&Mode) -> Event) {
    let mode = MODE.lock().unwrap();
    let Mode::Noting(root) = &*mode else { return drop(action(&mode)) };
    let mut log = File::options().create(true).append(true).open(log(root)).unwrap();
    log.lock().unwrap();
    let (event, mut names) = (action(&mode), Names::new());
    let root = walk(root, &mut names).unwrap().0;
    log.write_all(&postcard::to_stdvec(&Moment { root, names, event }).unwrap()).unwrap();
}

fn walk(path: &Path, names: &mut Names) -> Option<(Inode, bool)> {
    let file = File::open(path).ok()?;
    let found = file.metadata().ok()?;
    PINS.lock().unwrap().entry(found.ino()).or_insert(file);
    if found.is_dir() {
        let entries = fs::read_dir(path).ok()?.flatten();
        let entries = entries
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, walk(&entry.path(), names)?)))
            .collect();
        names.insert(found.ino(), entries);
    }
    Some((found.ino(), found.is_dir()))
}

/// No case needs the real disk to be safe, so none waits for it.
#[unsafe(no_mangle)]
extern "C" fn fsync(descriptor: c_int) -> c_int {
    let (path, mut is_full) = (format!("/proc/self/fd/{descriptor}"), false);
    let found = fs::metadata(&path).unwrap();
    note(|mode| match mode {
        Mode::Noting(_) if found.is_file() => Event::SyncedFile(found.ino(), fs::read(&path).unwrap()),
        _ => {
            is_full = found.is_file()
                && matches!(mode, Mode::Full(below) if fs::read_link(&path).unwrap().starts_with(below));
            Event::SyncedDirectory(found.ino())
        }
    });
    nix::errno::Errno::ENOSPC.set();
    -c_int::from(is_full)
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    fsync(descriptor)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rename(from: *const c_char, to: *const c_char) -> c_int {
    let mut outcome = (0, 0);
    note(|_| {
        // SAFETY: the caller passes two strings.
        outcome = (unsafe { libc::renameat(libc::AT_FDCWD, from, libc::AT_FDCWD, to) }, nix::errno::Errno::last_raw());
        Event::Renamed
    });
    nix::errno::Errno::set_raw(outcome.1);
    outcome.0
}
