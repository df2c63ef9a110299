//! One pattern at one size, with payloads that can be checked.

use std::ffi::c_int;

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::pattern::{Pattern, neighbours};
use crate::window::Window;

pub struct Exchange<'a> {
    comm: &'a SimpleCommunicator,
    pattern: Pattern,
    /// Elements in each message.
    len: usize,
    /// For each message: the other rank, and the message's direction or position.
    peers: Vec<(usize, usize)>,
    sent: Vec<f64>,
    received: Vec<f64>,
    requests: Vec<ffi::MPI_Request>,
    window: Option<Window>,
}

/// Payloads repeat after so many elements. No fragment size is a multiple of it.
const PERIOD: usize = 1021;

/// Element `index` of what `rank` sends as its message `number`. Sums of these are exact.
fn value(rank: usize, number: usize, index: usize) -> f64 {
    (rank * 7919 + number * 1031 + index % PERIOD) as f64
}

/// The messages that this rank has in `pattern`.
pub fn peers(comm: &SimpleCommunicator, pattern: Pattern) -> Vec<(usize, usize)> {
    let (rank, size) = (comm.rank() as usize, comm.size() as usize);
    match pattern {
        Pattern::Chain => neighbours(rank, &[size], false),
        Pattern::Halo => {
            let mut extents: [c_int; 3] = [0; 3];
            // SAFETY: there is room for three extents.
            unsafe { ffi::MPI_Dims_create(comm.size(), 3, extents.as_mut_ptr()) };
            neighbours(rank, &extents.map(|extent| extent as usize), true)
        }
        Pattern::Ialltoall => (0..size).map(|peer| (peer, peer)).collect(),
        Pattern::Iallreduce | Pattern::Ibcast => vec![(0, 0)],
        Pattern::Rma => vec![((rank + 1) % size, 0)],
    }
}

impl<'a> Exchange<'a> {
    /// Collective. `None` if the MPI cannot do it.
    pub fn new(comm: &'a SimpleCommunicator, pattern: Pattern, bytes: usize) -> Option<Self> {
        let (len, peers, rank) = (bytes / size_of::<f64>(), peers(comm, pattern), comm.rank() as usize);
        let sent: Vec<_> =
            peers.iter().flat_map(|&(_, number)| (0..len).map(move |index| value(rank, number, index))).collect();
        let window = if pattern == Pattern::Rma { Some(Window::exposing(comm, &sent)?) } else { None };
        Some(Self { comm, pattern, len, peers, received: sent.clone(), sent, requests: Vec::new(), window })
    }

    /// Starts the communication, calls `meanwhile`, and waits.
    pub fn run(&mut self, meanwhile: impl FnOnce()) {
        // SAFETY: the buffers hold `len` elements for each peer, and are left alone until the wait.
        unsafe {
            self.start();
            meanwhile();
            ffi::MPI_Waitall(self.requests.len() as c_int, self.requests.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE);
        }
    }

    unsafe fn start(&mut self) {
        let (comm, count) = (self.comm.as_raw(), self.len as c_int);
        let (sent, received) = (self.sent.as_ptr(), self.received.as_mut_ptr());
        // SAFETY: as in `run`. There is a place for each request.
        unsafe {
            let double = ffi::RSMPI_DOUBLE;
            let requests =
                if matches!(self.pattern, Pattern::Chain | Pattern::Halo) { 2 * self.peers.len() } else { 1 };
            self.requests.resize(requests, ffi::RSMPI_REQUEST_NULL);
            let request = self.requests.as_mut_ptr();
            match (self.pattern, &self.window) {
                // Open MPI may hold a plain `MPI_Get` back until the flush, which no engine can change.
                (_, Some(window)) => {
                    let target = self.peers[0].0 as c_int;
                    ffi::MPI_Rget(received.cast(), count, double, target, 0, count, double, window.0, request);
                }
                (Pattern::Ialltoall, _) => {
                    _ = ffi::MPI_Ialltoall(sent.cast(), count, double, received.cast(), count, double, comm, request)
                }
                (Pattern::Iallreduce, _) => {
                    _ = ffi::MPI_Iallreduce(sent.cast(), received.cast(), count, double, ffi::RSMPI_SUM, comm, request)
                }
                (Pattern::Ibcast, _) => _ = ffi::MPI_Ibcast(received.cast(), count, double, 0, comm, request),
                _ => {
                    let messages = || {
                        self.peers
                            .iter()
                            .enumerate()
                            .map(|(at, &(peer, direction))| (at, peer as c_int, direction as c_int))
                    };
                    for (at, peer, direction) in messages() {
                        ffi::MPI_Irecv(
                            received.add(at * self.len).cast(),
                            count,
                            double,
                            peer,
                            direction ^ 1,
                            comm,
                            request.add(2 * at),
                        );
                    }
                    for (at, peer, direction) in messages() {
                        ffi::MPI_Isend(
                            sent.add(at * self.len).cast(),
                            count,
                            double,
                            peer,
                            direction,
                            comm,
                            request.add(2 * at + 1),
                        );
                    }
                }
            }
        }
    }

    /// Whether all has arrived as it was sent. It is wiped, so that the next run has to deliver it again.
    pub fn check_and_wipe(&mut self) -> bool {
        let (rank, size, pattern) = (self.comm.rank() as usize, self.comm.size() as usize, self.pattern);
        let is_right = self.received.chunks(self.len).zip(&self.peers).all(|(message, &(peer, number))| {
            let (first, terms) = match pattern {
                Pattern::Chain | Pattern::Halo => (value(peer, number ^ 1, 0), 1),
                Pattern::Ialltoall => (value(peer, rank, 0), 1),
                Pattern::Iallreduce => ((0..size).map(|peer| value(peer, 0, 0)).sum(), size),
                Pattern::Ibcast | Pattern::Rma => (value(peer, 0, 0), 1),
            };
            let period: Vec<_> =
                (0..self.len.min(PERIOD)).map(|index| first + terms as f64 * value(0, 0, index)).collect();
            message.chunks(period.len()).all(|part| part == &period[..part.len()])
        });
        if pattern != Pattern::Ibcast || rank != 0 {
            self.received.fill(-1.0);
        }
        is_right
    }
}
