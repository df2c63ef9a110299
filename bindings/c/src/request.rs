//! Starting calls, and the ways to wait for them.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::time::Duration;

use fatnode::Request;

use crate::handler::{Registered, fatnode_handler};
use crate::message::{Arguments, Bytes, copy_out};
use crate::objects::{Objects, enter};
use crate::pointers::{Source, Target, given, list, list_mut, offer};
use crate::section::Section;
use crate::segment::{Payload, fatnode_segment};
use crate::setup::{FATNODE_NONE, fatnode_offload};
use crate::status::{Result, misuse};

/// A call that has started.
pub type fatnode_request = u64;

pub(crate) struct Started {
    pub offload: fatnode_offload,
    request: Request<Bytes>,
    scattered: Vec<Section>,
}

impl Started {
    #[inline(always)]
    pub fn wait<T>(self, read_reply: impl FnOnce(&[u8]) -> T) -> Result<T> {
        if self.scattered.is_empty() {
            return Ok(self.request.wait_in_place(|reply| reply.decode().map(read_reply))?);
        }
        Ok(read_reply(&self.wait_and_scatter()?.0))
    }

    fn wait_and_scatter(self) -> Result<Bytes> {
        let (reply, mut outputs) = self.request.wait_with_outputs()?;
        for (index, section) in self.scattered.iter().enumerate() {
            section.unpack(&mut outputs.take(index)?);
        }
        Ok(reply)
    }
}

/// Starts a call with `size` bytes of arguments, which are copied, and `count` segments of bulk data.
///
/// If `request` is NULL the call goes on by itself, and its failure is that of `fatnode_finish`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fatnode_start(
    handler: fatnode_handler,
    arguments: Source,
    size: usize,
    segments: *const fatnode_segment,
    count: usize,
    request: Option<&mut MaybeUninit<fatnode_request>>,
) -> c_int {
    enter(
        "fatnode_start",
        #[inline(always)]
        |objects| {
            let place = request.map(|place| place.write(FATNODE_NONE));
            let &mut Registered { offload, handler } = objects.handlers.get(handler)?;
            let mut arguments = Arguments { bytes: Bytes(arguments.bytes(size, "arguments")?.into()), shapes: None };
            let client = objects.offloads.client(offload)?;
            let (request, scattered) = if count == 0 {
                (client.start(&handler, &arguments, ())?, Vec::new())
            } else {
                let client = client.clone();
                // SAFETY: the program passes this many.
                let payload = Payload::of(unsafe { list(segments, count, "segments")? }, &client, objects)?;
                if place.is_none() && !payload.scattered.is_empty() {
                    return Err(misuse(
                        "an output with gaps needs a request, because waiting puts its values in place",
                    ));
                }
                arguments.shapes = payload.shapes;
                (client.start(&handler, &arguments, payload.segments)?, payload.scattered)
            };
            if let Some(place) = place {
                *place = objects.requests.insert(Started { offload, request, scattered });
            }
            Ok(())
        },
    )
}

impl Objects {
    #[inline(always)]
    fn wait<T>(&mut self, request: &mut fatnode_request, read_reply: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let started = self.requests.remove(*request)?;
        *request = FATNODE_NONE;
        started.wait(read_reply)
    }

    /// Waits for all, also after one has failed.
    #[inline(always)]
    fn wait_all(&mut self, requests: &mut [fatnode_request]) -> Result {
        let open = requests.iter_mut().filter(|request| **request != FATNODE_NONE);
        open.map(|request| self.wait(request, |_| ())).fold(Ok(()), Result::and)
    }
}

/// Waits for a call, returns its outcome, and sets `*request` to FATNODE_NONE. If it is that already, nothing happens.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_wait(request: Option<&mut fatnode_request>) -> c_int {
    enter("fatnode_wait", |objects| objects.wait_all(std::slice::from_mut(given(request, "request")?)))
}

/// Like `fatnode_wait`, and copies the reply. That must be `room` bytes if `size` is NULL. Otherwise it may be
/// shorter, and `*size` is set.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_wait_reply(
    request: Option<&mut fatnode_request>,
    reply: Target,
    room: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> c_int {
    enter(
        "fatnode_wait_reply",
        #[inline(always)]
        |objects| {
            let room = reply.bytes(room, "reply")?;
            let copied = objects
                .wait(given(request, "request")?, |reply| copy_out(reply, room, size.is_some(), "the reply has"))??;
            offer(size, copied);
            Ok(())
        },
    )
}

/// Like `fatnode_wait` for `count` requests, also after one has failed. It returns the first failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fatnode_wait_all(requests: *mut fatnode_request, count: usize) -> c_int {
    // SAFETY: the program passes this many.
    enter("fatnode_wait_all", |objects| objects.wait_all(unsafe { list_mut(requests, count, "requests")? }))
}

/// Sets `*index` to the position of a request that completes within `seconds`, or to -1. Negative seconds are for ever.
///
/// That request is still to be waited for, which then takes no time. Those that are FATNODE_NONE do not count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fatnode_wait_any(
    requests: *const fatnode_request,
    count: usize,
    seconds: f64,
    index: Option<&mut MaybeUninit<c_int>>,
) -> c_int {
    enter("fatnode_wait_any", |objects| {
        // SAFETY: the program passes this many.
        let (handles, index) = (unsafe { list(requests, count, "requests")? }, given(index, "index")?);
        index.write(objects.find_complete(handles, seconds)?.map_or(-1, |position| position as c_int));
        Ok(())
    })
}

/// Sets `*complete` to whether waiting for the request would take no time.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_test(request: fatnode_request, complete: Option<&mut MaybeUninit<c_int>>) -> c_int {
    enter("fatnode_test", |objects| {
        let place = given(complete, "complete")?;
        place.write((request == FATNODE_NONE || objects.find_complete(&[request], 0.0)?.is_some()).into());
        Ok(())
    })
}

impl Objects {
    fn find_complete(&self, handles: &[fatnode_request], seconds: f64) -> Result<Option<usize>> {
        let open = handles.iter().enumerate().filter(|(_, handle)| **handle != FATNODE_NONE);
        let open: Vec<_> =
            open.map(|(position, &handle)| Ok((position, self.requests.peek(handle)?))).collect::<Result<_>>()?;
        if open.iter().any(|(_, started)| started.offload != open[0].1.offload) {
            return Err(misuse("the requests belong to different clients"));
        }
        let requests: Vec<_> = open.iter().map(|(_, started)| &started.request).collect();
        let timeout = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        Ok(fatnode::wait_any_for::<Bytes>(&requests, timeout).map(|found| open[found].0))
    }
}
