//! Which file a descriptor or a path stands for.

use std::ffi::CStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, makedev, readlinkat_raw, statat, statx};
use rustix::io::Errno;

/// A hash of device and inode, never 0. Two files that share one only wait for each other.
pub type Key = u64;

#[derive(Clone, Copy)]
pub struct Identity {
    pub key: Key,
    pub device: u64,
    pub kind: FileType,
    pub has_other_names: bool,
}

impl Identity {
    /// Goes by what the kernel has cached, where it can: NFS would otherwise write the file out first.
    pub fn at(directory: BorrowedFd, path: &CStr, flags: AtFlags) -> Option<Self> {
        let wanted = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::NLINK;
        let (device, inode, mode, has_other_names) =
            match statx(directory, path, flags | AtFlags::STATX_DONT_SYNC, wanted) {
                Ok(it) => {
                    (makedev(it.stx_dev_major, it.stx_dev_minor), it.stx_ino, it.stx_mode.into(), it.stx_nlink > 1)
                }
                Err(Errno::NOSYS) => {
                    statat(directory, path, flags).map(|it| (it.st_dev, it.st_ino, it.st_mode, it.st_nlink > 1)).ok()?
                }
                Err(_) => return None,
            };
        let mut hasher = DefaultHasher::new();
        (device, inode).hash(&mut hasher);
        Some(Self { key: hasher.finish().max(1), device, kind: FileType::from_raw_mode(mode), has_other_names })
    }

    pub fn of_regular(file: BorrowedFd) -> Option<Self> {
        Self::at(file, c"", AtFlags::EMPTY_PATH).filter(|identity| identity.kind == FileType::RegularFile)
    }
}

/// Whether `file` is a regular file.
pub fn is_regular(file: BorrowedFd) -> bool {
    Identity::of_regular(file).is_some()
}

/// Hands `read` the path that `file` has now, with no links in it. It is empty if the kernel cannot tell.
#[inline(never)]
pub fn with_real_path<T>(file: BorrowedFd, read: impl FnOnce(&[u8]) -> T) -> T {
    let (mut link, mut path) = ([0; 32], [0; libc::PATH_MAX as usize]);
    write!(&mut link[..], "/proc/self/fd/{}", file.as_raw_fd()).expect("any number fits");
    let link = CStr::from_bytes_until_nul(&link).expect("zeros are left");
    let len = readlinkat_raw(CWD, link, &mut path[..]).unwrap_or(0);
    read(&path[..len])
}
