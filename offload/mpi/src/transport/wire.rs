//! Non-blocking sends and receives of raw memory, of any length.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use mpi::ffi;
use mpi::traits::*;

use crate::Comm;

/// MPI counts in `int`.
const CHUNK: usize = 1 << 30;

/// Tags of letters.
pub const CALL: c_int = 0;
pub const REPLY: c_int = 1;
/// The tag of all inputs, which are received in order. Each call's outputs have a tag above it.
pub const INPUT: c_int = 0;

/// What a client appends to a call's message: its rank, and the tag for the call's outputs.
pub type Trailer = [c_int; 2];

/// Requests that belong together.
#[derive(Default)]
pub struct Transfers(Vec<ffi::MPI_Request>);

// SAFETY: a request is only a name. Whoever moves it to another thread has the thread level for that.
unsafe impl Send for Transfers {}

impl Transfers {
    /// Adds the request that `start` writes.
    pub fn start(&mut self, start: impl FnOnce(*mut ffi::MPI_Request) -> c_int) {
        // SAFETY: a constant of the library.
        let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
        start(&raw mut request);
        self.0.push(request);
    }

    pub fn are_done(&mut self) -> bool {
        while let Some(request) = self.0.last_mut() {
            let mut done = 0;
            // SAFETY: the request is active, and its memory is in place as its starter promised.
            unsafe { ffi::MPI_Test(request, &raw mut done, ffi::RSMPI_STATUS_IGNORE) };
            if done == 0 {
                return false;
            }
            self.0.pop();
        }
        true
    }
}

/// A message of any length, which may still be on its way.
pub struct Letter {
    pub peer: c_int,
    bytes: Vec<u8>,
    transfer: Transfers,
}

impl Letter {
    /// The contents, once the transfer is over.
    pub fn contents(&mut self) -> Option<&mut Vec<u8>> {
        self.transfer.are_done().then_some(&mut self.bytes)
    }
}

/// Two communicators, so that looking for a letter never has to pass waiting bulk data.
#[derive(Clone)]
pub struct Wire {
    letters: Comm,
    bulk: Comm,
}

impl Wire {
    /// Collective.
    pub fn new(letters: Comm) -> Self {
        Self { bulk: Comm::private(&*letters), letters }
    }

    /// The letter must be kept until it has its [`contents`](Letter::contents) again.
    pub fn post(&self, peer: c_int, tag: c_int, bytes: Vec<u8>) -> Letter {
        let mut transfer = Transfers::default();
        // SAFETY: the letter keeps the bytes, which are far fewer than an `int` can count.
        transfer.start(|request| unsafe {
            ffi::MPI_Isend(
                bytes.as_ptr().cast(),
                bytes.len() as c_int,
                ffi::RSMPI_UINT8_T,
                peer,
                tag,
                self.letters.as_raw(),
                request,
            )
        });
        Letter { peer, bytes, transfer }
    }

    /// Starts receiving the next letter with `tag`, if one has been announced.
    pub fn next_letter(&self, tag: c_int) -> Option<Letter> {
        let (mut found, mut message, mut status) = (0, MaybeUninit::uninit(), MaybeUninit::<ffi::MPI_Status>::zeroed());
        let (mut len, mut transfer) = (0, Transfers::default());
        // SAFETY: the probe fills in the message and the status if it finds one, and the letter keeps the bytes.
        unsafe {
            ffi::MPI_Improbe(
                ffi::RSMPI_ANY_SOURCE,
                tag,
                self.letters.as_raw(),
                &raw mut found,
                message.as_mut_ptr(),
                status.as_mut_ptr(),
            );
            if found == 0 {
                return None;
            }
            ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT8_T, &raw mut len);
            let mut bytes = vec![0; len as usize];
            transfer.start(|request| {
                ffi::MPI_Imrecv(bytes.as_mut_ptr().cast(), len, ffi::RSMPI_UINT8_T, message.as_mut_ptr(), request)
            });
            Some(Letter { peer: status.assume_init().MPI_SOURCE, bytes, transfer })
        }
    }

    /// # Safety
    /// `data` must stay in place and unchanged until `transfers` are done.
    pub unsafe fn send(&self, peer: c_int, tag: c_int, data: NonNull<[u8]>, transfers: &mut Transfers) {
        for (start, len) in chunks(data) {
            // SAFETY: the caller's promise.
            transfers.start(|request| unsafe {
                ffi::MPI_Isend(start.cast(), len, ffi::RSMPI_UINT8_T, peer, tag, self.bulk.as_raw(), request)
            });
        }
    }

    /// Completes the receives that the peer has posted for `len` bytes, and leaves its memory as it is.
    pub fn send_nothing_for(&self, peer: c_int, tag: c_int, len: usize, transfers: &mut Transfers) {
        for _ in 0..len.div_ceil(CHUNK) {
            // SAFETY: no memory is involved.
            transfers.start(|request| unsafe {
                ffi::MPI_Isend(std::ptr::null(), 0, ffi::RSMPI_UINT8_T, peer, tag, self.bulk.as_raw(), request)
            });
        }
    }

    /// # Safety
    /// `data` must stay in place and unused until `transfers` are done.
    pub unsafe fn receive(&self, peer: c_int, tag: c_int, data: NonNull<[u8]>, transfers: &mut Transfers) {
        for (start, len) in chunks(data) {
            // SAFETY: the caller's promise.
            transfers.start(|request| unsafe {
                ffi::MPI_Irecv(start.cast(), len, ffi::RSMPI_UINT8_T, peer, tag, self.bulk.as_raw(), request)
            });
        }
    }
}

fn chunks(data: NonNull<[u8]>) -> impl Iterator<Item = (*mut u8, c_int)> {
    let chunk =
        move |offset| (data.cast::<u8>().as_ptr().wrapping_add(offset), CHUNK.min(data.len() - offset) as c_int);
    (0..data.len()).step_by(CHUNK).map(chunk)
}

/// Removes entries from the front while `is_done`, and sends the first that is not to the back.
/// One slow transfer then neither holds the others up nor makes each poll look at all of them.
pub fn sweep<T>(queue: &mut VecDeque<T>, mut is_done: impl FnMut(&mut T) -> bool) {
    while let Some(mut entry) = queue.pop_front() {
        if !is_done(&mut entry) {
            return queue.push_back(entry);
        }
    }
}
