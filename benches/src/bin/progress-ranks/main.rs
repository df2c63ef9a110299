//! Plain MPI between two ranks, to be run with and without the progress engine:
//! `progress-ranks MEASUREMENT THREAD_LEVEL [WORK]`. Rank 0 prints a name and a figure on each line.

use std::time::Duration;

use fatnode::mpi::request::{Request, Scope};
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

/// Waits without taking the core from the other rank, which shares it.
fn doze<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>, nap: Duration) {
    while let Err(pending) = request.test() {
        request = pending;
        std::thread::sleep(nap);
    }
}

/// Rank 0 computes during an exchange of 16 MiB, and rank 1 sleeps. Without `work` this calibrates
/// and times both parts alone, and with it both together, in milliseconds.
fn transfer_beside_one_computing_rank(world: &SimpleCommunicator, work: Option<u64>) -> Vec<(&'static str, f64)> {
    const PROBE: u64 = 10_000_000;
    const SHORT: Duration = Duration::from_micros(100);
    const LONG: Duration = Duration::from_millis(20);
    let (peer, sent, mut received) =
        (world.process_at_rank(1 - world.rank()), vec![1u8; 16 << 20], vec![2u8; 16 << 20]);
    let computes = world.rank() == 0;
    let mut exchange = |work: u64| {
        let nap = if computes || work == 0 { SHORT } else { LONG };
        doze(world.immediate_barrier(), SHORT);
        let seconds = time(|| {
            mpi::request::scope(|scope| {
                let (receiving, sending) =
                    (peer.immediate_receive_into(scope, &mut received[..]), peer.immediate_send(scope, &sent[..]));
                compute(if computes { work } else { 0 });
                doze(receiving, nap);
                doze(sending, nap);
            });
        });
        doze(world.immediate_barrier(), nap);
        1e3 * seconds
    };
    let typical = |sample: &mut dyn FnMut() -> f64| median(&[(); 5].map(|()| sample())).expect("five");
    exchange(0);
    if let Some(work) = work {
        return vec![("total", typical(&mut || exchange(work)))];
    }
    let network = typical(&mut || exchange(0));
    let alone = |work| if computes { typical(&mut || 1e3 * time(|| compute(work))) } else { f64::NAN };
    let work = (PROBE as f64 * network / alone(PROBE)) as u64;
    let computation = alone(work);
    doze(world.immediate_barrier(), LONG);
    vec![("work", work as f64), ("compute", computation), ("network", network)]
}
