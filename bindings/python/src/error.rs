//! fatnode's errors as Python's, and Python's as words.

use fatnode::{AnyError, AnyResult, Error};
use pyo3::prelude::*;

pyo3::import_exception!(fatnode._errors, FatnodeError);
pyo3::import_exception!(fatnode._errors, HandlerError);
pyo3::import_exception!(fatnode._errors, PoolFullError);
pyo3::import_exception!(fatnode._errors, UsageError);

pub fn raise(error: Error) -> PyErr {
    let text = error.to_string();
    match if let Error::Several { first, .. } = error { *first } else { error } {
        Error::Handler { handler, server, message } => HandlerError::new_err((text, handler, server, message)),
        Error::PoolFull { .. } => PoolFullError::new_err(text),
        Error::Usage(_) => UsageError::new_err(text),
        _ => FatnodeError::new_err(text),
    }
}

/// The exception as Python prints it, with its traceback.
pub fn describe(py: Python, error: PyErr) -> AnyError {
    let error = error.into_value(py);
    let lines = py.import("traceback").and_then(|module| module.call_method1("format_exception", (&error,))?.extract());
    lines.map_or_else(|_| error.to_string(), |lines: Vec<String>| lines.concat().trim_end().to_owned()).into()
}

/// Runs Python code for a server.
pub fn serve<T>(code: impl FnOnce(Python) -> PyResult<T>) -> AnyResult<T> {
    Python::attach(|py| code(py).map_err(|error| describe(py, error)))
}
