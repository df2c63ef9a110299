//! Choosing the servers, and splitting a communicator.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use fatnode::mpi::ffi::{self, MPI_Comm};
use fatnode::output::OutputService;
use fatnode::{Role, Servers, foreign};

use crate::objects::{self, Offload, Services, Stage, enter};
use crate::pointers::given;
use crate::status::{guard, misuse};

/// The engine on one rank. It collects handlers until `fatnode_split`, and is then a client until `fatnode_finish`.
pub type fatnode_offload = u64;

/// A handle of any kind that stands for nothing.
pub const FATNODE_NONE: u64 = 0;

/// Which ranks become servers.
pub type fatnode_servers = c_int;
/// None do: each client gets a server thread. This is the default.
pub const FATNODE_THREADS: fatnode_servers = 0;
/// The highest `count` of each node.
pub const FATNODE_PER_NODE: fatnode_servers = 1;
/// The highest `count` of all.
pub const FATNODE_TOTAL: fatnode_servers = 2;
/// All on the last `count` nodes.
pub const FATNODE_NODES: fatnode_servers = 3;
/// Those whose `count` is not 0.
pub const FATNODE_FLAG: fatnode_servers = 4;

/// With two MPIs loaded, even `MPI_Init` may crash, so this runs when the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static REFUSE_MIXED_MPIS: extern "C" fn() = {
    extern "C" fn check() {
        if let Err(error) = foreign::need_one_mpi() {
            eprintln!("fatnode: {error}");
            std::process::exit(1);
        }
    }
    check
};

/// Starts setting the engine up. Every rank must register the same handlers and services, in the same order.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_create(offload: Option<&mut MaybeUninit<fatnode_offload>>) -> c_int {
    // Brings the check along from the static library.
    std::hint::black_box(&REFUSE_MIXED_MPIS);
    objects::sweep_at_thread_end();
    enter("fatnode_create", |objects| {
        let (place, mut builder) = (given(offload, "offload")?, fatnode::Offload::builder());
        let services = Services { output: OutputService::register(&mut builder), checkpoints: None };
        place.write(objects.offloads.insert(Offload { stage: Stage::Setup(builder), services }));
        Ok(())
    })
}

/// Chooses the servers, unless the launch does.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_set_servers(offload: fatnode_offload, servers: fatnode_servers, count: c_int) -> c_int {
    enter("fatnode_set_servers", |objects| {
        let servers = match (servers, usize::try_from(count)) {
            (FATNODE_THREADS, _) => Servers::Threads,
            (FATNODE_FLAG, _) => Servers::Flag(count != 0),
            (FATNODE_PER_NODE, Ok(count)) => Servers::PerNode(count),
            (FATNODE_TOTAL, Ok(count)) => Servers::Total(count),
            (FATNODE_NODES, Ok(count)) => Servers::Nodes(count),
            (_, Ok(_)) => return Err(misuse(format!("{servers} is not a way to choose servers"))),
            (_, Err(_)) => return Err(misuse(format!("the count is negative: {count}"))),
        };
        objects.offloads.builder(offload)?.servers(servers);
        Ok(())
    })
}

/// Sets the bytes that one node's pools may take together, unless the launch does.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_set_buffer(offload: fatnode_offload, bytes: u64) -> c_int {
    enter("fatnode_set_buffer", |objects| objects.offloads.builder(offload).map(|builder| _ = builder.buffer(bytes)))
}

/// Splits `comm`; all its ranks must call this. If setting up fails on one, it fails on all.
///
/// Clients return at once, with a communicator of the compute ranks that is theirs to free. Servers serve in here, and
/// return MPI_COMM_NULL when every client has finished; their handles are then stale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fatnode_split(
    offload: fatnode_offload,
    comm: MPI_Comm,
    compute: Option<&mut MaybeUninit<MPI_Comm>>,
) -> c_int {
    guard("fatnode_split", || {
        // SAFETY: the constant never changes, and the program passes a communicator.
        let (compute, comm) =
            unsafe { (given(compute, "compute")?.write(ffi::RSMPI_COMM_NULL), foreign::communicator(comm)?) };
        let take = |builder: &mut _| std::mem::replace(builder, fatnode::Offload::builder());
        let role = objects::with(|objects| objects.offloads.builder(offload).map(take))?.split(&*comm);
        objects::with(|objects| {
            if let Ok(Role::Client(client)) = role {
                *compute = foreign::give_away(&client.comm());
                objects.offloads.get(offload)?.stage = Stage::Client(client.into());
                return Ok(());
            }
            objects.offloads.remove(offload)?;
            objects.forget(offload);
            Ok(role.map(drop)?)
        })
    })
}
