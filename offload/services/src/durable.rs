//! The one way to make a file durable: write it under another name, sync it, rename it, and sync
//! its directory.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use fatnode_offload_core::Error;
use nix::errno::Errno;
use nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED;
use nix::fcntl::posix_fadvise;
use nix::libc;

/// What the name of an unfinished file ends in.
pub const PARTIAL: &str = ".partial";

/// For `map_err`: the system refused to do `action` to `path`.
pub fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::system(&format!("{action} {}", path.display()))(error)
}

/// The name that `path` has until it is durable.
pub fn partial(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(PARTIAL);
    name.into()
}

/// The directory that `path` is in.
pub fn directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes `slices` one after the other, from `offset` on, and has the disk start on them, so that
/// the sync finds little left to do.
pub fn write_at(file: &File, offset: u64, mut slices: &mut [IoSlice]) -> io::Result<()> {
    const MAX_SLICES: usize = libc::UIO_MAXIOV as usize;
    const WORTH_STARTING: u64 = 256 << 10;
    let mut end = offset;
    IoSlice::advance_slices(&mut slices, 0);
    while !slices.is_empty() {
        match nix::sys::uio::pwritev(file, &slices[..slices.len().min(MAX_SLICES)], end as i64) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => {
                end += written as u64;
                IoSlice::advance_slices(&mut slices, written);
            }
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if end - offset >= WORTH_STARTING {
        start_writing(file, offset..end);
    }
    Ok(())
}

/// Has the disk start on these bytes.
pub fn start_writing(file: &File, bytes: Range<u64>) {
    // Only a hint: the sync reports what fails.
    let _ = sync_range(file, &bytes, libc::SYNC_FILE_RANGE_WRITE);
}

/// Waits until the disk has taken bytes that it has started on, and frees their pages. The sync would
/// not report an error again that this one has.
pub fn evict(file: &File, bytes: Range<u64>) -> io::Result<()> {
    match sync_range(file, &bytes, libc::SYNC_FILE_RANGE_WAIT_BEFORE) {
        Ok(()) | Err(Errno::ENOSYS) => {}
        Err(error) => return Err(error.into()),
    }
    let _ = posix_fadvise(file, bytes.start as i64, (bytes.end - bytes.start) as i64, POSIX_FADV_DONTNEED);
    Ok(())
}

fn sync_range(file: &File, bytes: &Range<u64>, flags: libc::c_uint) -> nix::Result<()> {
    let (offset, len) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
    // SAFETY: it takes no pointers.
    Errno::result(unsafe { libc::sync_file_range(file.as_raw_fd(), offset, len, flags) }).map(drop)
}

/// Syncs and closes `file`. Some file systems admit only here that they are full.
pub fn close(file: File) -> io::Result<()> {
    file.sync_data()?;
    Ok(nix::unistd::close(file)?)
}

/// Fails if something has the name `path`.
pub fn refuse_to_replace(path: &Path) -> Result<(), Error> {
    match path.symlink_metadata() {
        Ok(_) => Err(Error::Usage(format!("{} exists: ask to replace it, or to resume it", path.display()))),
        Err(_) => Ok(()),
    }
}

/// Gives the synced [`partial`] files of `paths` their names, for good.
pub fn publish(paths: &[impl AsRef<Path>]) -> Result<(), Error> {
    let mut directories = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        std::fs::rename(partial(path), path).map_err(cannot("write", path))?;
        directories.push(directory(path));
    }
    directories.dedup();
    directories.into_iter().try_for_each(sync_directory)
}

/// Makes the names in `directory` durable, and their absence.
pub fn sync_directory(directory: &Path) -> Result<(), Error> {
    File::open(directory).and_then(|opened| opened.sync_all()).map_err(cannot("sync", directory))
}

/// Makes `path` a durable file of `bytes`. Until then, it is what it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    create(&partial(path), bytes).map_err(cannot("write", path))?;
    publish(&[path])
}

/// The same where other processes may be writing the same bytes to `path`.
pub fn write_among_others(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let draft = partial(&path.with_file_name(format!("{:016x}", RandomState::new().hash_one(std::process::id()))));
    let written = create(&draft, bytes).and_then(|()| std::fs::rename(&draft, path));
    written.inspect_err(|_| drop(std::fs::remove_file(&draft))).map_err(cannot("write", path))?;
    sync_directory(directory(path))
}

fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = File::create(path)?;
    write_at(&file, 0, &mut [IoSlice::new(bytes)])?;
    close(file)
}
