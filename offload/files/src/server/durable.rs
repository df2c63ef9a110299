//! Makes all that was offloaded so far durable, for a checkpoint that vouches for it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};

use super::Office;
use crate::identity::{Identity, with_real_path};
use crate::spool::HEARTBEAT;

/// A directory of each file system that has been written to, if one could be opened. Most of the files are closed or
/// renamed by the time of a checkpoint, and there may be any number of them.
#[derive(Default)]
pub struct FileSystems(Mutex<HashMap<u64, Option<Arc<File>>>>);

impl FileSystems {
    fn by_device(&self) -> MutexGuard<'_, HashMap<u64, Option<Arc<File>>>> {
        self.0.lock().expect("no panic under this lock")
    }

    pub fn note(&self, file: BorrowedFd) {
        let Some(Identity { device, .. }) = Identity::of_regular(file) else { return };
        let is_same = |directory: &File| directory.metadata().is_ok_and(|found| found.dev() == device);
        let open = |path: &[u8]| {
            let mut directories =
                Path::new(OsStr::from_bytes(path)).ancestors().skip(1).flat_map(File::open).peekable();
            // On an overlay, files and directories differ in their devices.
            let nearest = directories.peek()?.try_clone().ok();
            directories.find(is_same).or(nearest).map(Arc::new)
        };
        let mut known = self.by_device();
        let directory = known.entry(device).or_default();
        *directory = directory.take().or_else(|| with_real_path(file, open));
    }
}

pub(super) fn make_durable(office: &Office) -> Result<(), String> {
    let board = office.board;
    let streams = board.in_use().map(|(index, _)| &board.streams[index]);
    let marks: Vec<_> = streams.map(|stream| (stream, stream.generation(), stream.head().end())).collect();
    marks.iter().for_each(|(stream, ..)| stream.hurry.signal());
    for (stream, generation, end) in marks {
        loop {
            let seen = stream.progress.count();
            if stream.written.load(SeqCst) >= end || stream.generation() != generation || stream.error().is_err() {
                break;
            }
            stream.progress.wait(seen, HEARTBEAT);
        }
    }
    let directories: Vec<_> = office.file_systems.by_device().values().cloned().collect();
    for directory in directories {
        let directory = directory.ok_or("cannot open any directory above an offloaded file, to make it durable")?;
        rustix::fs::syncfs(&*directory).map_err(|error| format!("cannot make the offloaded files durable: {error}"))?;
    }
    match board.streams.iter().find_map(|stream| Some((stream, stream.error().err()?))) {
        Some((stream, error)) => Err(format!("cannot write {}: {error}", stream.path())),
        None => Ok(()),
    }
}
