//! Return codes, the last error's message, and the guard that keeps panics from crossing the boundary.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fatnode::{Error, ProgressError};

use crate::pointers::Text;

/// Success.
pub const FATNODE_OK: c_int = 0;
/// A null pointer, a stale handle, a call out of order, or anything else that cannot be done.
pub const FATNODE_ERROR_USAGE: c_int = 1;
/// A handler or a service failed on a server.
pub const FATNODE_ERROR_HANDLER: c_int = 2;
/// A server is gone, or has lost work.
pub const FATNODE_ERROR_SERVER: c_int = 3;
/// The node's buffer budget has no room.
pub const FATNODE_ERROR_MEMORY: c_int = 4;
/// Setting up failed, on all ranks.
pub const FATNODE_ERROR_SETUP: c_int = 5;
/// The operating system refused.
pub const FATNODE_ERROR_SYSTEM: c_int = 6;
/// A fault in fatnode, or its memory has been overwritten.
pub const FATNODE_ERROR_INTERNAL: c_int = 7;

/// Boxed, so that results fit in registers.
pub(crate) struct Failure(Box<(c_int, String)>);
pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

thread_local! {
    static LAST: RefCell<(c_int, CString)> = RefCell::default();
}

#[cold]
pub(crate) fn misuse(message: impl Into<String>) -> Failure {
    Failure(Box::new((FATNODE_ERROR_USAGE, message.into())))
}

fn code_of(error: &Error) -> c_int {
    match error {
        Error::Handler { .. } => FATNODE_ERROR_HANDLER,
        Error::Several { first, .. } => code_of(first),
        Error::ServerLost { .. } | Error::Server { .. } => FATNODE_ERROR_SERVER,
        Error::PoolFull { .. } => FATNODE_ERROR_MEMORY,
        Error::Setup { .. } | Error::Setting(_) => FATNODE_ERROR_SETUP,
        Error::System { .. } => FATNODE_ERROR_SYSTEM,
        Error::Damaged(_) => FATNODE_ERROR_INTERNAL,
        _ => FATNODE_ERROR_USAGE,
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self(Box::new((code_of(&error), error.to_string())))
    }
}

impl From<ProgressError> for Failure {
    fn from(error: ProgressError) -> Self {
        let code = if matches!(error, ProgressError::Start(_)) { FATNODE_ERROR_SYSTEM } else { FATNODE_ERROR_USAGE };
        Self(Box::new((code, error.to_string())))
    }
}

/// Runs the body of the exported `function`, and returns its code.
#[inline(always)]
pub(crate) fn guard(function: &str, body: impl FnOnce() -> Result) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(panicked(&*panic))) {
        Ok(()) => FATNODE_OK,
        Err(failure) => failure.note(function),
    }
}

#[cold]
fn panicked(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Failure(Box::new((FATNODE_ERROR_INTERNAL, text.unwrap_or("a panic").to_owned())))
}

impl Failure {
    #[cold]
    fn note(self, function: &str) -> c_int {
        note(self.0.0, &format!("{function}: {}", self.0.1))
    }
}

fn note(code: c_int, message: &str) -> c_int {
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // Exit handlers run after the thread's variables are gone.
    let _ = LAST.try_with(|last| last.replace((code, message)));
    code
}

/// What it means that one of the program's functions has returned `code`. It may be passing on one of ours.
#[inline(always)]
pub(crate) fn verdict(code: c_int) -> std::result::Result<(), String> {
    if code == FATNODE_OK { Ok(()) } else { Err(explain(code)) }
}

#[cold]
fn explain(code: c_int) -> String {
    match LAST.take() {
        (last, message) if last == code => message.to_string_lossy().into_owned(),
        _ => format!("it returned {code}"),
    }
}

/// The message of this thread's last error, or "". It stays valid until the next error.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().1.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Makes `message` this thread's last error, and returns `code`. A hook can fail with it.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_set_error(code: c_int, message: Text) -> c_int {
    note(code, &message.message())
}
