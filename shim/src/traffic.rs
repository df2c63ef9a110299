//! Tells the progress engine what is outstanding, from the calls that start and complete things.
//!
//! An ordinary request counts until its handle turns null. A persistent one counts from its start
//! until a call reports it complete, and a window for as long as it exists, because a target
//! cannot know when others access it.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};

use fatnode_progress_engine::Size;

use crate::family::{self, Handle};
use crate::next::Word;
use crate::progress::Visit;

/// From this many elements on, a transfer takes longer than waking the engine. Asking for the
/// size of an element could fail where MPI ignores the type; the engine finds large ones out.
const LARGE_COUNT: u32 = 16 << 10;

/// Each persistent request's size, and whether it is active.
static PERSISTENT: Mutex<BTreeMap<Handle, (Size, bool)>> = Mutex::new(BTreeMap::new());
static ANY_PERSISTENT: AtomicBool = AtomicBool::new(false);
static WINDOWS: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
static NULL: LazyLock<Handle> = LazyLock::new(family::request_null);

fn persistent() -> MutexGuard<'static, BTreeMap<Handle, (Size, bool)>> {
    PERSISTENT.lock().expect("no panic under this lock")
}

/// What a call does to the traffic. Pointers are the call's own arguments.
#[derive(Clone, Copy)]
pub enum Effect {
    None,
    /// Returns a request, for this many elements.
    Starts(Word),
    /// Returns an inactive persistent request at the pointer, for this many elements.
    Prepares(Word, Word),
    /// Starts so many persistent requests.
    Activates(Word, Word),
    /// May complete some of so many requests.
    Completes(Word, Word, Reported),
    Frees(Word),
    /// A buffered send of this many elements.
    Buffers(Word),
    OpensWindow(Word),
    ClosesWindow(Word),
    /// Accesses a window, or exposes it, with this many elements.
    UsesWindow(Word),
}

/// How a call says which requests it has completed.
#[derive(Clone, Copy)]
pub enum Reported {
    All,
    AllIf(Word),
    /// An index, which is negative for none.
    One(Word),
    /// A count, and so many indices.
    Some(Word, Word),
}

fn size(count: Word) -> Size {
    if count as u32 >= LARGE_COUNT { Size::Large } else { Size::Small }
}

/// The program's array. A wrong call has none, and gets its error from MPI.
unsafe fn array<'a, T>(len: Word, start: Word) -> &'a [T] {
    let len = usize::try_from(len as c_int).ok().filter(|_| start != 0);
    // SAFETY: the caller vouches for the array.
    len.map_or(&[], |len| unsafe { std::slice::from_raw_parts(start as *const T, len) })
}

unsafe fn one<T: Copy>(at: Word) -> Option<T> {
    // SAFETY: the caller vouches for the value.
    unsafe { array(1, at) }.first().copied()
}

#[inline(always)]
unsafe fn live(len: Word, requests: Word) -> usize {
    let null = *NULL;
    // SAFETY: the caller vouches for the array.
    unsafe { array::<Handle>(len, requests) }.iter().filter(|&&request| request != null).count()
}

impl Effect {
    /// Makes the call, and notes its effect.
    #[inline(always)]
    pub unsafe fn track(self, visit: &mut Visit, call: impl FnOnce() -> Word) -> Word {
        // SAFETY: the pointers are arguments of a correct call, and are read only while it is not running.
        unsafe {
            let (before, freed) = match self {
                Self::Completes(len, requests, _) => (live(len, requests), None),
                Self::Frees(handle) | Self::ClosesWindow(handle) => (0, one(handle)),
                _ => (0, None),
            };
            let status = call();
            match self {
                Self::Completes(len, requests, reported) => {
                    visit.ended(before - live(len, requests));
                    if ANY_PERSISTENT.load(Relaxed) {
                        visit.ended(deactivate(array(len, requests), reported));
                    }
                }
                Self::None => {}
                _ if !crate::mpi::succeeded(status) => {}
                Self::Starts(count) => visit.started(1, size(count)),
                Self::UsesWindow(count) => visit.started(0, size(count)),
                _ => self.note_rare(visit, freed.unwrap_or_default()),
            }
            status
        }
    }

    /// `freed` is the handle that the call has freed, if it has.
    #[inline(never)]
    unsafe fn note_rare(self, visit: &mut Visit, freed: Handle) {
        let mut windows = WINDOWS.lock().expect("no panic under this lock");
        // SAFETY: the pointers are arguments of a call that has succeeded.
        unsafe {
            match self {
                Self::Prepares(request, count) => {
                    ANY_PERSISTENT.store(true, Relaxed);
                    persistent().extend(one(request).map(|request| (request, (size(count), false))));
                }
                Self::Activates(len, requests) => {
                    let (mut table, mut largest, mut started) = (persistent(), Size::Small, 0);
                    for request in array(len, requests) {
                        if let Some((size, active @ false)) = table.get_mut(request) {
                            (*active, largest, started) = (true, largest.max(*size), started + 1);
                        }
                    }
                    visit.started(started, largest);
                }
                Self::Frees(_) if persistent().remove(&freed).is_none_or(|(_, active)| active) => {
                    visit.ended(1);
                    visit.started_untracked(Size::Small);
                }
                Self::Buffers(count) => visit.started_untracked(size(count)),
                Self::OpensWindow(window) => {
                    windows.extend(one::<Handle>(window));
                    visit.started(1, Size::Small);
                }
                Self::ClosesWindow(_) => visit.ended(windows.extract_if(.., |window| *window == freed).count()),
                _ => {}
            }
        }
    }
}

/// Marks the reported persistent requests as inactive, and returns how many were not.
unsafe fn deactivate(requests: &[Handle], reported: Reported) -> usize {
    let mut table = persistent();
    let mut end = |request: &&Handle| table.get_mut(request).is_some_and(|(_, active)| std::mem::take(active));
    // SAFETY: the pointers are arguments of the call that has just returned.
    let indices: &[c_int] = unsafe {
        match reported {
            Reported::AllIf(flag) if one::<c_int>(flag).unwrap_or(0) == 0 => &[],
            Reported::All | Reported::AllIf(_) => return requests.iter().filter(&mut end).count(),
            Reported::One(index) => array(1, index),
            Reported::Some(count, indices) => {
                array(one::<c_int>(count).unwrap_or(0).min(requests.len() as c_int) as Word, indices)
            }
        }
    };
    indices.iter().filter_map(|&index| requests.get(usize::try_from(index).ok()?)).filter(end).count()
}
