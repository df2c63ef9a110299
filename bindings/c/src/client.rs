//! What a client can ask about itself, and the ways in which it ends.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::rc::Rc;

use fatnode::{ClientStats, foreign};

use crate::objects::{self, Offload, Stage, enter};
use crate::pointers::{Text, given, offer};
use crate::setup::fatnode_offload;

/// What a client has handed over, and the seconds that it stood still, by cause.
#[repr(C)]
pub struct fatnode_stats {
    /// Calls started.
    pub calls: u64,
    /// Bulk data handed to servers.
    pub bytes_sent: u64,
    /// Bulk data that servers were asked to fill in.
    pub bytes_received: u64,
    /// The servers' time on this client's answered calls.
    pub server_busy_s: f64,
    /// Copying, and telling the server.
    pub hand_off_s: f64,
    /// The first use of pool pages.
    pub fresh_memory_s: f64,
    /// Waiting for memory.
    pub pool_full_s: f64,
    /// Waiting because too many calls were in flight.
    pub queue_full_s: f64,
    /// Waiting for requests.
    pub wait_s: f64,
}

/// The client's statistics so far.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_get_stats(offload: fatnode_offload, stats: Option<&mut MaybeUninit<fatnode_stats>>) -> c_int {
    enter("fatnode_get_stats", |objects| {
        let ClientStats { calls, bytes_sent, bytes_received, stalls, server_busy } =
            objects.offloads.client(offload)?.stats();
        given(stats, "stats")?.write(fatnode_stats {
            calls,
            bytes_sent,
            bytes_received,
            server_busy_s: server_busy.as_secs_f64(),
            hand_off_s: stalls.hand_off.as_secs_f64(),
            fresh_memory_s: stalls.fresh_memory.as_secs_f64(),
            pool_full_s: stalls.pool_full.as_secs_f64(),
            queue_full_s: stalls.queue_full.as_secs_f64(),
            wait_s: stalls.wait.as_secs_f64(),
        });
        Ok(())
    })
}

/// How many servers there are, and the number of this client's home server. Either pointer may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_get_servers(
    offload: fatnode_offload,
    count: Option<&mut MaybeUninit<c_int>>,
    home: Option<&mut MaybeUninit<c_int>>,
) -> c_int {
    enter("fatnode_get_servers", |objects| {
        let client = objects.offloads.client(offload)?;
        offer(count, client.servers() as c_int);
        offer(home, client.home_server() as c_int);
        Ok(())
    })
}

/// Waits for all of this client's calls and lets the servers go. All its handles are then stale.
///
/// If a call has failed and nobody waited for it, this fails, and so does the job.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_finish(offload: fatnode_offload) -> c_int {
    enter("fatnode_finish", |objects| {
        objects.offloads.client(offload)?;
        objects.forget(offload);
        let Stage::Client(client) = objects.offloads.remove(offload)?.stage else { unreachable!("just seen") };
        let outcome = Rc::into_inner(client).expect("it is only ever cloned for a moment").finish();
        for request in objects.requests.extract(|request| request.offload == offload) {
            // Their errors are in `outcome`, and their outputs may still have to be put in place.
            let _ = request.wait(|_| ());
        }
        Ok(outcome.map(drop)?)
    })
}

/// Gives this thread's calls up to five seconds to complete, prints `message`, and ends the job.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_abort(message: Text) -> ! {
    abort(&message.message())
}

fn abort(message: &str) -> ! {
    let client =
        |offload: &Offload| if let Stage::Client(client) = &offload.stage { Some(client.clone()) } else { None };
    let clients: Vec<_> =
        objects::with(|objects| Ok(objects.offloads.iter().filter_map(client).collect())).unwrap_or_default();
    // SAFETY: a null pointer stands for all of the program's streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    foreign::fail(clients.iter().map(|client| &**client), message)
}

/// Ends the job as `fatnode_abort` does, with the last error's message, unless `status` is FATNODE_OK.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_check(status: c_int) {
    if let Err(message) = crate::status::verdict(status) {
        abort(&message);
    }
}
