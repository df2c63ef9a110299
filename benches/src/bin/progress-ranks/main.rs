//! Plain MPI between two ranks, to be run with and without the progress engine:
//! `progress-ranks MEASUREMENT THREAD_LEVEL [WORK]`. Rank 0 prints a name and a figure on each line.

use std::time::Duration;

use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;
use fatnode::mpi::{self, Threading, ffi};
use fatnode_bench::{compute, median, time};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let level = if arguments[1] == "single" { Threading::Single } else { Threading::Serialized };
    let (universe, _) = mpi::initialize_with_threading(level).expect("MPI has not been started");
    let world = universe.world();
    let figures = match arguments[0].as_str() {
        "small" => small_messages(&world),
        "compute" => vec![("compute", 1e3 * slowest_rank(&world, || compute(100_000_000)))],
        "own-core" => {
            transfer_beside_one_computing_rank(&world, arguments.get(2).map(|work| work.parse().expect("a count")))
        }
        _ => panic!("unknown measurement"),
    };
    if world.rank() == 0 {
        figures.iter().for_each(|(name, figure)| println!("{name} {figure}"));
    }
}

/// Seconds, from a barrier until the slower rank is done.
fn slowest_rank(world: &SimpleCommunicator, work: impl FnOnce()) -> f64 {
    world.barrier();
    let mut slowest = 0f64;
    world.all_reduce_into(&time(work), &mut slowest, mpi::collective::SystemOperation::max());
    slowest
}

/// Nanoseconds for each 8-byte message or reduction. A batch spans several of the engine's looks.
fn small_messages(world: &SimpleCommunicator) -> Vec<(&'static str, f64)> {
    const BATCH: usize = 20_000;
    let (peer, mut values) = (1 - world.rank(), [0f64; 2]);
    let [ours, theirs] = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
    let each = |messages: f64, round: &dyn Fn()| {
        let batches = [(); 5].map(|()| slowest_rank(world, || (0..BATCH).for_each(|_| round())));
        median(&batches).expect("five") * 1e9 / BATCH as f64 / messages
    };
    let in_turn = |send: &dyn Fn(), receive: &dyn Fn()| {
        if peer == 1 { [send, receive] } else { [receive, send] }.iter().for_each(|step| step())
    };
    // SAFETY: the two values outlive all calls, and each request is waited for at once.
    unsafe {
        let (comm, double, sum, ignore) =
            (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_DOUBLE, ffi::RSMPI_SUM, ffi::RSMPI_STATUS_IGNORE);
        let waited = |start: &dyn Fn(*mut ffi::MPI_Request) -> i32| {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            start(&raw mut request);
            ffi::MPI_Wait(&raw mut request, ignore);
        };
        let (send, receive) = (
            || _ = ffi::MPI_Send(ours, 1, double, peer, 0, comm),
            || _ = ffi::MPI_Recv(theirs, 1, double, peer, 0, comm, ignore),
        );
        let isend = || waited(&|request| ffi::MPI_Isend(ours, 1, double, peer, 0, comm, request));
        let irecv = || waited(&|request| ffi::MPI_Irecv(theirs, 1, double, peer, 0, comm, request));
        vec![
            ("pingpong", each(2.0, &|| in_turn(&send, &receive))),
            ("ipingpong", each(2.0, &|| in_turn(&isend, &irecv))),
            ("allreduce", each(1.0, &|| _ = ffi::MPI_Allreduce(ours, theirs, 1, double, sum, comm))),
            (
                "iallreduce",
                each(1.0, &|| waited(&|request| ffi::MPI_Iallreduce(ours, theirs, 1, double, sum, comm, request))),
            ),
        ]
    }
}

/// Rank 0 computes during an exchange of 16 MiB. Rank 1 sleeps whenever it can, and so leaves the cores to others.
/// Without `work` this calibrates and times both parts alone, and with it both together, in milliseconds.
fn transfer_beside_one_computing_rank(world: &SimpleCommunicator, work: Option<u64>) -> Vec<(&'static str, f64)> {
    let (peer, sent, mut received) =
        (world.process_at_rank(1 - world.rank()), vec![1u8; 16 << 20], vec![2u8; 16 << 20]);
    let mut exchange = |work: u64| {
        world.barrier();
        1e3 * time(|| {
            mpi::request::scope(|scope| {
                let (mut receiving, sending) =
                    (peer.immediate_receive_into(scope, &mut received[..]), peer.immediate_send(scope, &sent[..]));
                if world.rank() == 0 {
                    compute(work);
                    receiving.wait();
                } else {
                    while let Err(pending) = receiving.test() {
                        receiving = pending;
                        std::thread::sleep(Duration::from_micros(if work == 0 { 50 } else { 20_000 }));
                    }
                }
                sending.wait();
            });
        })
    };
    let typical = |sample: &mut dyn FnMut() -> f64| median(&[(); 5].map(|()| sample())).expect("five");
    exchange(0);
    if let Some(work) = work {
        return vec![("total", typical(&mut || exchange(work)))];
    }
    const PROBE: u64 = 10_000_000;
    let network = typical(&mut || exchange(0));
    let alone = |work| typical(&mut || 1e3 * time(|| compute(if world.rank() == 0 { work } else { 0 })));
    let work = (PROBE as f64 * network / alone(PROBE)) as u64;
    let computation = alone(work);
    // Rank 1 would otherwise spin in MPI_Finalize meanwhile.
    std::thread::sleep(Duration::from_secs_f64(if world.rank() == 0 { 0.0 } else { 7e-3 * network }));
    vec![("work", work as f64), ("compute", computation), ("network", network)]
}
