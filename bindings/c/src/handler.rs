//! Registering the program's functions.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use fatnode::mpi::ffi::MPI_Comm;
use fatnode::mpi::traits::AsRaw;
use fatnode::{Builder, Handler, Route};

use crate::call::{self, fatnode_call};
use crate::message::{Arguments, Bytes};
use crate::objects::enter;
use crate::pointers::{Target, Text, given};
use crate::setup::fatnode_offload;
use crate::status::{Result, misuse, verdict};

/// A registered function, and the route to its server.
pub type fatnode_handler = u64;

/// A handler. It returns FATNODE_OK, or anything else to fail the call. With no server rank, it runs on a thread.
pub type fatnode_function = Option<extern "C" fn(call: fatnode_call, context: *mut c_void) -> c_int>;

/// A collective handler. It gets the calls of this server's clients in rank order, and a communicator of all servers.
pub type fatnode_collective_function =
    Option<extern "C" fn(calls: *const fatnode_call, count: usize, servers: MPI_Comm, context: *mut c_void) -> c_int>;

/// Runs between calls. It sets `*more` to be called again within 200 microseconds, not within a tenth of a second.
pub type fatnode_poll_hook = Option<extern "C" fn(more: *mut c_int, context: *mut c_void) -> c_int>;

/// Runs once on each server, when all clients have finished.
pub type fatnode_finish_hook = Option<extern "C" fn(context: *mut c_void) -> c_int>;

/// A route: the client's own server. This is the default.
pub const FATNODE_HOME: c_int = -1;
/// A route: the server of this node with the least work.
pub const FATNODE_LEAST_BUSY: c_int = -2;

pub(crate) struct Registered {
    pub offload: fatnode_offload,
    pub handler: Handler<Arguments, Bytes>,
}

fn register(
    function: &str,
    offload: fatnode_offload,
    name: Text,
    place: Option<&mut MaybeUninit<fatnode_handler>>,
    add: impl FnOnce(&mut Builder, &str) -> Result<Handler<Arguments, Bytes>>,
) -> c_int {
    enter(function, |objects| {
        let place = given(place, "handler")?;
        let handler = add(objects.offloads.builder(offload)?, name.get("name")?)?;
        place.write(objects.handlers.insert(Registered { offload, handler }));
        Ok(())
    })
}

/// Registers a function whose calls are answered when it returns. It is passed `context`, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_register(
    offload: fatnode_offload,
    name: Text,
    function: fatnode_function,
    context: Target,
    handler: Option<&mut MaybeUninit<fatnode_handler>>,
) -> c_int {
    register("fatnode_register", offload, name, handler, |builder, name| {
        let function = given(function, "function")?;
        Ok(builder.register_in_place(name, move |arguments, call, reply| {
            call::run(arguments, call, reply, |call| function(call, context.address()))
        }))
    })
}

/// Registers a function whose calls stay open, for any thread, until `fatnode_answer` or `fatnode_defer`.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_register_deferred(
    offload: fatnode_offload,
    name: Text,
    function: fatnode_function,
    context: Target,
    handler: Option<&mut MaybeUninit<fatnode_handler>>,
) -> c_int {
    register("fatnode_register_deferred", offload, name, handler, |builder, name| {
        let function = given(function, "function")?;
        Ok(builder.register_deferred(name, move |arguments, pending| {
            let call = call::keep((arguments, pending));
            call::conclude(&[call], function(call, context.address()))
        }))
    })
}

/// Registers a function that every client calls, and that runs once on each server. When it returns, the calls that it
/// has neither answered nor deferred are answered.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_register_collective(
    offload: fatnode_offload,
    name: Text,
    function: fatnode_collective_function,
    context: Target,
    handler: Option<&mut MaybeUninit<fatnode_handler>>,
) -> c_int {
    register("fatnode_register_collective", offload, name, handler, |builder, name| {
        let function = given(function, "function")?;
        Ok(builder.register_collective(name, move |calls, servers| {
            let calls: Vec<_> = calls.into_iter().map(call::keep).collect();
            let code = function(calls.as_ptr(), calls.len(), servers.as_raw(), context.address());
            call::conclude(&calls, code).map(|()| call::answer(&calls))
        }))
    })
}

/// Adds a hook that servers run between calls. If it fails, so does the job.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_on_poll(offload: fatnode_offload, hook: fatnode_poll_hook, context: Target) -> c_int {
    enter("fatnode_on_poll", |objects| {
        let hook = given(hook, "hook")?;
        objects.offloads.builder(offload)?.on_poll(move || {
            let mut more = 0;
            verdict(hook(&raw mut more, context.address()))?;
            Ok(more != 0)
        });
        Ok(())
    })
}

/// Adds a hook that servers run at their end. If it fails, so does the job.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_on_finish(offload: fatnode_offload, hook: fatnode_finish_hook, context: Target) -> c_int {
    enter("fatnode_on_finish", |objects| {
        let hook = given(hook, "hook")?;
        objects.offloads.builder(offload)?.on_finish(move || Ok(verdict(hook(context.address()))?));
        Ok(())
    })
}

/// Sends the handler's further calls to FATNODE_HOME, FATNODE_LEAST_BUSY, or a server's number from 0.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_route(handler: fatnode_handler, route: c_int) -> c_int {
    enter("fatnode_route", |objects| {
        let Registered { handler, .. } = objects.handlers.get(handler)?;
        *handler = handler.to(match route {
            FATNODE_HOME => Route::Home,
            FATNODE_LEAST_BUSY => Route::LeastBusy,
            0.. => Route::Server(route as usize),
            _ => return Err(misuse(format!("{route} is not a route"))),
        });
        Ok(())
    })
}
