//! The same exchanges in plain MPI, between rank 0 and rank 1. The calls are raw, as in C.

use fatnode::mpi::ffi;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;

/// Messages in flight at once, as in the OSU message rate benchmark.
pub const WINDOW: usize = 64;

fn peer() -> i32 {
    1 - SimpleCommunicator::world().rank()
}

pub fn send(to: i32, data: &[u8]) {
    // SAFETY: the slice outlives the call.
    unsafe { ffi::MPI_Send(data.as_ptr().cast(), data.len() as i32, ffi::RSMPI_UINT8_T, to, 0, ffi::RSMPI_COMM_WORLD) };
}

pub fn receive(from: i32, data: &mut [u8]) {
    // SAFETY: the slice outlives the call.
    unsafe {
        ffi::MPI_Recv(
            data.as_mut_ptr().cast(),
            data.len() as i32,
            ffi::RSMPI_UINT8_T,
            from,
            0,
            ffi::RSMPI_COMM_WORLD,
            ffi::RSMPI_STATUS_IGNORE,
        )
    };
}

/// Both ranks call this.
pub fn ping_pong(rounds: usize) {
    let (peer, mut ball) = (peer(), [1; 64]);
    for _ in 0..rounds {
        if peer == 1 {
            send(peer, &ball);
            receive(peer, &mut ball);
        } else {
            receive(peer, &mut ball);
            send(peer, &ball);
        }
    }
}

/// Both ranks call this. Rank 1 acknowledges each window.
pub fn stream(windows: usize) {
    let (peer, mut messages) = (peer(), [[1u8; 64]; WINDOW]);
    for _ in 0..windows {
        // SAFETY: the messages outlive their requests, which all end in the wait.
        unsafe {
            let mut requests = [ffi::RSMPI_REQUEST_NULL; WINDOW];
            for (message, request) in messages.iter_mut().zip(&mut requests) {
                if peer == 1 {
                    ffi::MPI_Isend(
                        message.as_ptr().cast(),
                        64,
                        ffi::RSMPI_UINT8_T,
                        peer,
                        1,
                        ffi::RSMPI_COMM_WORLD,
                        request,
                    );
                } else {
                    ffi::MPI_Irecv(
                        message.as_mut_ptr().cast(),
                        64,
                        ffi::RSMPI_UINT8_T,
                        peer,
                        1,
                        ffi::RSMPI_COMM_WORLD,
                        request,
                    );
                }
            }
            ffi::MPI_Waitall(WINDOW as i32, requests.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE);
        }
        if peer == 1 { receive(peer, &mut [0]) } else { send(peer, &[0]) }
    }
}
