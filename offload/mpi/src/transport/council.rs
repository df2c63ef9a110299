//! The servers' votes, as non-blocking reductions.

use fatnode_offload_core::network::Council;
use mpi::ffi;
use mpi::traits::*;

use super::wire::Transfers;
use crate::Comm;

pub struct MpiCouncil {
    servers: Comm,
    /// The own ballot and the tally, at an address that stays put.
    ballots: Box<[[i32; 2]; 2]>,
    round: Transfers,
}

impl MpiCouncil {
    pub fn new(servers: Comm) -> Self {
        Self { servers, ballots: Box::default(), round: Transfers::default() }
    }
}

impl Council for MpiCouncil {
    fn cast(&mut self, ballot: [i32; 2]) {
        let [own, tally] = &mut *self.ballots;
        *own = ballot;
        // SAFETY: a server leaves the ballots alone until the tally, and leaks them if it stops before.
        self.round.start(|request| unsafe {
            ffi::MPI_Iallreduce(
                own.as_ptr().cast(),
                tally.as_mut_ptr().cast(),
                2,
                ffi::RSMPI_INT32_T,
                ffi::RSMPI_MAX,
                self.servers.as_raw(),
                request,
            )
        });
    }

    fn tally(&mut self) -> Option<[i32; 2]> {
        self.round.are_done().then(|| self.ballots[1])
    }
}
