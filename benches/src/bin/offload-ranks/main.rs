//! Measures the offload engine with one client and one server: `offload-ranks MEASUREMENT`.

mod baseline;
mod bulk;
mod calls;
mod footprint;
mod output;

use fatnode::mpi::{self, Threading};

fn main() {
    let measurement = std::env::args().nth(1).expect("usage: offload-ranks MEASUREMENT");
    // MPI is at its fastest at the lowest thread level.
    let on_one_node = std::env::var_os("FATNODE_SERVER_NODES").is_none();
    let _universe = on_one_node.then(|| mpi::initialize_with_threading(Threading::Single));
    fatnode::with_mpi(|world| match measurement.as_str() {
        "calls" => calls::small(world),
        "share" => bulk::share(world),
        "copies" => bulk::copies(world),
        "hidden" => bulk::hidden(world),
        "idle" => footprint::idle(world),
        "memory" => footprint::memory(world),
        other => output::measure(world, other.strip_prefix("output.").ok_or("unknown measurement")?),
    });
}
