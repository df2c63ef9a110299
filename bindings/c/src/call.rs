//! What a handler can do with a call.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fatnode::foreign::{Encoded, Reply};
use fatnode::{AnyResult, Call, Pending};

use crate::array::fatnode_array;
use crate::handler::fatnode_function;
use crate::handles::{Stamps, Table};
use crate::message::{Arguments, Bytes, copy_out};
use crate::pointers::{Source, Target, Text, given};
use crate::segment::{FATNODE_BORROW, FATNODE_UPDATE, fatnode_segment};
use crate::status::{FATNODE_ERROR_HANDLER, FATNODE_OK, Result, guard, misuse, verdict};

/// A call as its handler sees it. It is stale once it has been answered, and so are pointers to its data.
pub type fatnode_call = u64;

/// Who made a call, and what came with it.
#[repr(C)]
pub struct fatnode_call_info {
    /// The caller's rank in the communicator that was split.
    pub client: c_int,
    /// The number of this server.
    pub server: c_int,
    /// The bytes of arguments.
    pub arguments_size: usize,
    /// How many segments the client copied, shared or lent.
    pub inputs: usize,
    /// How many segments the client wants filled or updated.
    pub outputs: usize,
}

/// What the handler has made of a call so far.
struct State {
    arguments: Arguments,
    reply: Vec<u8>,
    failure: Option<String>,
    /// The engine gives each output out once, and the program gets pointers to the arrays.
    seen: Vec<Seen>,
}

struct Seen {
    /// Whether it is an output, and its number.
    which: (bool, usize),
    segment: fatnode_segment,
    _array: Option<Box<fatnode_array>>,
}

// SAFETY: it points to its own box, and to the call's data, which any thread may use.
unsafe impl Send for Seen {}

type Kept = (State, Pending<Bytes>);

/// Calls that outlast their handler.
static KEPT: Mutex<Table<Kept>> = Mutex::new(Table::new("call"));

/// The call whose handler is running on this thread.
struct Running {
    stamps: RefCell<Stamps>,
    call: Cell<Option<Frame>>,
}

#[derive(Clone, Copy)]
struct Frame {
    handle: fatnode_call,
    state: *mut State,
    call: *const Call,
    /// Null, or where the reply goes instead of into the state.
    reply: *mut Reply<'static>,
}

thread_local! {
    static RUNNING: Running = const { Running { stamps: RefCell::new(Stamps::new()), call: Cell::new(None) } };
}

impl State {
    #[inline(always)]
    fn new(arguments: Arguments) -> Self {
        Self { arguments, reply: Vec::new(), failure: None, seen: Vec::new() }
    }

    #[inline(always)]
    fn run(&mut self, call: &Call, reply: *mut Reply, function: impl FnOnce(fatnode_call) -> c_int) {
        let code = RUNNING.with(|running| {
            let handle = running.stamps.borrow_mut().next();
            let outer = running.call.replace(Some(Frame { handle, state: self, call, reply: reply.cast() }));
            let code = function(handle);
            running.call.set(outer);
            code
        });
        if let Err(error) = verdict(code) {
            self.failure.get_or_insert(error);
        }
    }

    fn outcome(self) -> AnyResult<Bytes> {
        self.failure.map_or(Ok(Bytes(self.reply.into())), |message| Err(message.into()))
    }

    fn segment(&mut self, call: &Call, is_output: bool, index: usize) -> Result<fatnode_segment> {
        let which = (is_output, index);
        let position = match self.seen.binary_search_by_key(&which, |seen| seen.which) {
            Ok(position) => return Ok(self.seen[position].segment),
            Err(position) => position,
        };
        let (mode, bytes): (_, *const [u8]) = match is_output {
            true => (FATNODE_UPDATE, &raw mut *call.output(index)?),
            false => (FATNODE_BORROW, call.input(index)?),
        };
        let shapes =
            self.arguments.shapes.as_ref().map(|shapes| if is_output { &shapes.outputs } else { &shapes.inputs });
        let own = shapes.and_then(|shapes| shapes[index].as_ref()).map(|shape| Box::new(shape.packed()));
        let array = own.as_deref().map_or(std::ptr::null(), std::ptr::from_ref);
        // The address of an empty segment suits every type too.
        let data = if bytes.is_empty() { std::ptr::dangling_mut::<u128>().cast() } else { bytes.cast_mut().cast() };
        let segment = fatnode_segment { mode, data, size: bytes.len(), array };
        self.seen.insert(position, Seen { which, segment, _array: own });
        Ok(segment)
    }
}

/// Runs a handler that answers by returning.
#[inline(always)]
pub(crate) fn run(
    arguments: Encoded,
    call: &Call,
    reply: &mut Reply,
    function: impl FnOnce(fatnode_call) -> c_int,
) -> AnyResult<()> {
    // SAFETY: the state ends here.
    let mut state = State::new(unsafe { Arguments::within(arguments)? });
    reply.set(&Bytes::default())?;
    state.run(call, reply, function);
    state.failure.map_or(Ok(()), |message| Err(message.into()))
}

fn kept() -> MutexGuard<'static, Table<Kept>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn keep((arguments, pending): (Arguments, Pending<Bytes>)) -> fatnode_call {
    kept().insert((State::new(arguments), pending))
}

/// Answers those of `calls` that are still open.
pub(crate) fn answer(calls: &[fatnode_call]) {
    for (state, pending) in calls.iter().filter_map(|&call| kept().remove(call).ok()) {
        pending.reply(state.outcome());
    }
}

/// If the handler of `calls` has returned an error `code`, drops them, so that the engine fails them with its error.
pub(crate) fn conclude(calls: &[fatnode_call], code: c_int) -> AnyResult<()> {
    verdict(code).map_err(|error| {
        let open: Vec<_> = calls.iter().filter_map(|&call| kept().remove(call).ok()).collect();
        open.into_iter().find_map(|(state, _)| state.failure).unwrap_or(error).into()
    })
}

fn take_over(handle: fatnode_call) -> Result<Kept> {
    if RUNNING.with(|running| running.call.get()).is_some_and(|frame| frame.handle == handle) {
        return Err(misuse("this call is answered when its function returns; see fatnode_register_deferred"));
    }
    kept().remove(handle)
}

#[inline(always)]
fn enter(function: &str, handle: fatnode_call, body: impl FnOnce(&mut State, &Call) -> Result) -> c_int {
    enter_with_reply(function, handle, |state, call, _| body(state, call))
}

#[inline(always)]
fn enter_with_reply(
    function: &str,
    handle: fatnode_call,
    body: impl FnOnce(&mut State, &Call, Option<&mut Reply>) -> Result,
) -> c_int {
    guard(
        function,
        #[inline(always)]
        || match RUNNING.with(|running| running.call.get()) {
            // SAFETY: `State::run` is further up this thread's stack, and leaves them alone meanwhile.
            Some(it) if it.handle == handle => unsafe { body(&mut *it.state, &*it.call, it.reply.as_mut()) },
            _ => kept().get(handle).and_then(|(state, pending)| body(state, pending, None)),
        },
    )
}

/// Who made the call, and what came with it.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_get_info(call: fatnode_call, info: Option<&mut MaybeUninit<fatnode_call_info>>) -> c_int {
    enter("fatnode_get_info", call, |state, call| {
        given(info, "info")?.write(fatnode_call_info {
            client: call.client() as c_int,
            server: call.server() as c_int,
            arguments_size: state.arguments.bytes.0.len(),
            inputs: call.inputs(),
            outputs: call.outputs(),
        });
        Ok(())
    })
}

/// Copies the call's arguments, which must be `size` bytes.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_arguments(call: fatnode_call, arguments: Target, size: usize) -> c_int {
    enter("fatnode_arguments", call, |state, _| {
        copy_out(&state.arguments.bytes.0, arguments.bytes(size, "arguments")?, false, "the arguments have").map(drop)
    })
}

/// Input number `index`, from 0 among those that the client copied, shared or lent. It must not be changed.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_get_input(
    call: fatnode_call,
    index: usize,
    input: Option<&mut MaybeUninit<fatnode_segment>>,
) -> c_int {
    enter("fatnode_get_input", call, |state, call| {
        given(input, "input")?.write(state.segment(call, false, index)?);
        Ok(())
    })
}

/// Output number `index`, from 0 among those that the client wants filled or updated.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_get_output(
    call: fatnode_call,
    index: usize,
    output: Option<&mut MaybeUninit<fatnode_segment>>,
) -> c_int {
    enter("fatnode_get_output", call, |state, call| {
        given(output, "output")?.write(state.segment(call, true, index)?);
        Ok(())
    })
}

/// Sets the reply, which is copied. Without this it is empty.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_reply(call: fatnode_call, reply: Source, size: usize) -> c_int {
    enter_with_reply("fatnode_reply", call, |state, _, place| {
        let bytes = reply.bytes(size, "reply")?;
        match place {
            // A reply that is too long must not leave half of itself.
            Some(place) => {
                place.set(&Bytes(bytes.into())).inspect_err(|error| state.failure = Some(error.to_string()))?
            }
            None => bytes.clone_into(&mut state.reply),
        }
        Ok(())
    })
}

/// Makes `message` the call's error. It returns FATNODE_ERROR_HANDLER, for the handler to return in turn.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_fail(call: fatnode_call, message: Text) -> c_int {
    match enter("fatnode_fail", call, |state, _| Ok(_ = state.failure.insert(message.message()))) {
        FATNODE_OK => FATNODE_ERROR_HANDLER,
        code => code,
    }
}

/// Answers a deferred or collective call, with the reply or the error that has been set.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_answer(call: fatnode_call) -> c_int {
    guard("fatnode_answer", || take_over(call).map(|(state, pending)| pending.reply(state.outcome())))
}

/// Has the server's worker thread run `work` as the handler of a deferred or collective call, which it gets under a new
/// handle. The server takes other calls meanwhile. Such work runs in order, and must not call MPI.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_defer(call: fatnode_call, work: fatnode_function, context: Target) -> c_int {
    guard("fatnode_defer", || {
        let work = given(work, "work")?;
        let (mut state, pending) = take_over(call)?;
        pending.defer(move |call| {
            state.run(call, std::ptr::null_mut(), |call| work(call, context.address()));
            state.outcome()
        });
        Ok(())
    })
}
