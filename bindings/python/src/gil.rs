//! Letting other Python threads run, which may be the very server that this one waits for.

use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// How often a wait looks for Ctrl-C.
const SLICE: Duration = Duration::from_millis(100);

/// Runs `work`, which must not touch Python objects, without the GIL.
#[inline]
pub fn released<T>(py: Python, work: impl FnOnce() -> T) -> T {
    struct OnThisThread<T>(T);
    // SAFETY: `detach` stays on this thread, and the objects that hold clients refuse all others.
    unsafe impl<T> Send for OnThisThread<T> {}
    let work = OnThisThread(work);
    py.detach(move || OnThisThread({ work }.0())).0
}

/// Calls `attempt` with short time limits until it finds something, or `seconds` have passed.
pub fn wait<T>(
    py: Python,
    seconds: Option<f64>,
    mut attempt: impl FnMut(Duration) -> Option<T>,
) -> PyResult<Option<T>> {
    if seconds.is_some_and(f64::is_nan) {
        return Err(PyValueError::new_err("the timeout is not a number"));
    }
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    loop {
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let found = released(py, || attempt(left.min(SLICE)));
        if found.is_some() || left <= SLICE {
            return Ok(found);
        }
        py.check_signals()?;
    }
}
