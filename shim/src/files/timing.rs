//! Times file calls for `--profile`, by file. The tables are fixed, since a signal handler may open files.

use std::cmp::Reverse;
use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fatnode_node::clock::Tick;
use fatnode_node::file_times::{FileTime, shape};

use super::{IN_MPI_IO, Real};
use crate::next::Word;
use crate::profile::{self, IN_FILES};

/// How many series of files are told apart: so many that are only read, and so many others.
const SERIES: usize = 4096;
const PROBES: usize = 64;
const REPORTED: usize = 16;

static IS_ON: AtomicBool = AtomicBool::new(false);
// SAFETY: they hold atomic integers only.
static TABLE: [Series; 2 * SERIES] = unsafe { std::mem::zeroed() };
/// For each descriptor of a regular file, its place in the table plus one.
static PLACES: [AtomicU16; 1 << 16] = [const { AtomicU16::new(0) }; _];

/// The files whose paths have one shape.
struct Series {
    shape: AtomicU64,
    first_path: AtomicU64,
    has_others: AtomicBool,
    /// The end of the first path, up to a 0.
    path: [AtomicU8; 255],
    written: AtomicU64,
    read: AtomicU64,
    writing_nanos: AtomicU64,
    other_nanos: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Write,
    Read,
    Close,
    Other,
}

/// It runs only between `MPI_Init` and `MPI_Finalize`.
#[derive(Clone, Copy)]
pub struct Stopwatch(Option<Tick>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(profile::is_running().then(Tick::now))
    }

    fn add_to(self, nanos: &AtomicU64) {
        nanos.fetch_add(self.0.map_or(0, |start| Tick::now().nanos_since(start)), Relaxed);
    }
}

pub(super) fn start() {
    IS_ON.store(true, Relaxed);
}

fn hash(items: impl Iterator<Item: Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    items.for_each(|item| item.hash(&mut hasher));
    hasher.finish().max(1)
}

fn place_of(path: &[u8], writes: bool) -> Option<usize> {
    let (own_shape, own_path) = (hash(shape(path)), hash(path.iter()));
    let mut places =
        (0..PROBES).map(|probe| (own_shape as usize % SERIES + probe) % SERIES + usize::from(writes) * SERIES);
    places.find(|&place| {
        let series = &TABLE[place];
        match series.shape.compare_exchange(0, own_shape, Relaxed, Relaxed) {
            Ok(_) => {
                let end = &path[path.len().saturating_sub(series.path.len())..];
                series.path.iter().zip(end).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
                series.first_path.store(own_path, Relaxed);
            }
            Err(other) if other != own_shape => return false,
            Err(_) => _ = series.has_others.fetch_or(series.first_path.load(Relaxed) != own_path, Relaxed),
        }
        true
    })
}

pub(super) fn opened(file: BorrowedFd, path: &[u8], writes: bool, stopwatch: Stopwatch) {
    let Some(cell) = PLACES.get(file.as_raw_fd() as usize).filter(|_| IS_ON.load(Relaxed)) else { return };
    let place = (!IN_MPI_IO.get() && fatnode_offload_files::is_regular(file)).then(|| place_of(path, writes)).flatten();
    cell.store(place.map_or(0, |place| place as u16 + 1), Relaxed);
    place.into_iter().for_each(|place| stopwatch.add_to(&TABLE[place].other_nanos));
}

#[inline(always)]
fn cell(fd: Word) -> Option<&'static AtomicU16> {
    PLACES.get(fd as c_int as usize).filter(|_| IS_ON.load(Relaxed))
}

pub(super) fn duplicated(fd: Word, copy: Word) {
    cell(copy).into_iter().for_each(|copy| copy.store(cell(fd).map_or(0, |own| own.load(Relaxed)), Relaxed));
}

#[inline(always)]
pub(super) fn on_file(fd: Word, kind: Use, call: impl Real) -> Word {
    match cell(fd).map(|cell| (cell, cell.load(Relaxed))) {
        Some((cell, place @ 1..)) => {
            if kind == Use::Close {
                cell.store(0, Relaxed);
            }
            time(&TABLE[place as usize - 1], kind, call)
        }
        _ => call(),
    }
}

#[inline(never)]
fn time(series: &Series, kind: Use, call: impl Real) -> Word {
    let stopwatch = Stopwatch::start();
    let result = IN_FILES.time(call);
    let bytes = if stopwatch.0.is_some() { (result as isize).max(0) as u64 } else { 0 };
    match kind {
        Use::Write => _ = series.written.fetch_add(bytes, Relaxed),
        Use::Read => _ = series.read.fetch_add(bytes, Relaxed),
        Use::Close | Use::Other => {}
    }
    let is_writing = kind == Use::Write || kind == Use::Close && series.written.load(Relaxed) > 0;
    stopwatch.add_to(if is_writing { &series.writing_nanos } else { &series.other_nanos });
    result
}

#[inline(always)]
pub(super) fn on_path(call: impl Real) -> Word {
    if IS_ON.load(Relaxed) && !IN_MPI_IO.get() { IN_FILES.time(call) } else { call() }
}

pub fn costliest() -> Vec<FileTime> {
    let read = |series: &Series| {
        let path: Vec<_> = series.path.iter().map(|cell| cell.load(Relaxed)).take_while(|&byte| byte != 0).collect();
        FileTime {
            path: String::from_utf8_lossy(&path).into_owned(),
            is_series: series.has_others.load(Relaxed),
            written: series.written.load(Relaxed),
            read: series.read.load(Relaxed),
            writing: Duration::from_nanos(series.writing_nanos.load(Relaxed)),
            other: Duration::from_nanos(series.other_nanos.load(Relaxed)),
        }
    };
    let mut files: Vec<_> = TABLE.iter().filter(|series| series.shape.load(Relaxed) != 0).map(read).collect();
    files.sort_by_key(|file| Reverse(file.writing + file.other));
    files.truncate(REPORTED);
    files
}
