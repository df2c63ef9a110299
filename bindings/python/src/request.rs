//! Calls in flight, as futures.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

use crate::client::Session;
use crate::error::{UsageError, raise};
use crate::gil;
use crate::value::Value;

/// A call, and the arrays that its server may use until it completes.
pub struct Flight {
    request: fatnode::Request<Value>,
    lent: Vec<Py<PyAny>>,
}

impl Flight {
    pub fn new(request: fatnode::Request<Value>, lent: Vec<Py<PyAny>>) -> Self {
        Self { request, lent }
    }

    pub fn is_complete(&self) -> bool {
        self.request.test()
    }
}

/// A call that has started. Dropping it lets the call go on; if that then fails, so does `finish`.
#[pyclass(frozen, unsendable, generic, module = "fatnode")]
pub struct Request {
    session: Rc<Session>,
    flight: RefCell<Option<Flight>>,
    /// Not an exception, whose traceback would lead back here, and keep the request for ever.
    outcome: OnceCell<fatnode::Result<Py<PyAny>>>,
}

impl Request {
    pub fn new(session: Rc<Session>, flight: Flight) -> Self {
        Self { session, flight: RefCell::new(Some(flight)), outcome: OnceCell::new() }
    }

    fn completes_within(&self, time: Duration) -> bool {
        self.flight.borrow().as_ref().is_none_or(|flight| flight.request.wait_for(time))
    }

    fn outcome(&self, py: Python, timeout: Option<f64>) -> PyResult<&fatnode::Result<Py<PyAny>>> {
        let complete = gil::wait(py, timeout, |time| self.completes_within(time).then_some(()))?;
        complete.ok_or_else(|| PyTimeoutError::new_err("the call has not completed"))?;
        if let Some(Flight { request, .. }) = self.flight.take() {
            let outcome = match request.wait() {
                Ok(reply) => Ok(reply.object(py)?.unbind()),
                Err(error) => Err(error),
            };
            return Ok(self.outcome.get_or_init(|| outcome));
        }
        self.outcome.get().ok_or_else(|| UsageError::new_err("the reply could not be unpickled"))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let lending = self.flight.take().filter(|flight| !flight.lent.is_empty());
        self.session.orphans.borrow_mut().extend(lending);
    }
}

#[pymethods]
impl Request {
    /// Waits for the handler's return value, or raises its error. After `timeout` seconds, raises `TimeoutError`.
    #[pyo3(signature = (timeout=None))]
    fn result(&self, py: Python, timeout: Option<f64>) -> PyResult<Py<PyAny>> {
        self.outcome(py, timeout)?.as_ref().map(|reply| reply.clone_ref(py)).map_err(|error| raise(error.clone()))
    }

    /// Like `result`, but returns the error, or `None`.
    #[pyo3(signature = (timeout=None))]
    fn exception(&self, py: Python, timeout: Option<f64>) -> PyResult<Option<PyErr>> {
        Ok(self.outcome(py, timeout)?.as_ref().err().cloned().map(raise))
    }

    /// Whether `result` would return at once.
    fn done(&self, py: Python) -> bool {
        gil::released(py, || self.completes_within(Duration::ZERO))
    }
}

/// The position of one of `requests` that completes within `timeout` seconds, or `None`.
#[pyfunction]
#[pyo3(signature = (requests, timeout=None))]
pub fn wait_any(py: Python, requests: Vec<PyRef<Request>>, timeout: Option<f64>) -> PyResult<Option<usize>> {
    let Some(first) = requests.first() else { return Ok(None) };
    if requests.iter().any(|request| !Rc::ptr_eq(&request.session, &first.session)) {
        return Err(UsageError::new_err("the requests belong to different clients"));
    } else if let Some(position) = requests.iter().position(|request| request.flight.borrow().is_none()) {
        return Ok(Some(position));
    }
    let slots: Vec<_> = requests.iter().map(|request| &request.flight).collect();
    gil::wait(py, timeout, |time| {
        let flights: Vec<_> = slots.iter().map(|slot| slot.borrow()).collect();
        let requests: Vec<_> =
            flights.iter().flat_map(|flight| flight.as_ref()).map(|flight| &flight.request).collect();
        fatnode::wait_any_for::<Value>(&requests, time)
    })
}
