//! Python functions as handlers.

use std::cell::Cell;

use fatnode::{AnyResult, Call, Pending, Route};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use serde::{Deserialize, Serialize};

use crate::array::{Form, Memory};
use crate::error::{describe, raise};
use crate::value::{Item, Reader, Value, string};

/// A call's arguments are one [`Value`]: how many are positional and how many named, and then each, after its name.
#[derive(Serialize, Deserialize)]
pub enum Argument {
    /// It follows.
    Object,
    /// With its number among the call's inputs.
    Input(usize, Form),
    Output(usize, Form),
}

/// A registered function, and the route to its server.
#[pyclass(frozen, generic, module = "fatnode")]
pub struct Handler(pub fatnode::Handler<Value, Value>);

#[pymethods]
impl Handler {
    /// The same handler on another route: "home", "least_busy", or a server's number from 0.
    fn to(&self, route: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.to(match (route.extract::<&str>(), route.extract()) {
            (Ok("home"), _) => Route::Home,
            (Ok("least_busy"), _) => Route::LeastBusy,
            (_, Ok(number)) => Route::Server(number),
            _ => {
                return Err(PyValueError::new_err(format!(
                    "a route is 'home', 'least_busy' or a number from 0, not {route:?}"
                )));
            }
        })))
    }
}

thread_local! {
    static RUNNING: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// The client's rank and the server's number, if a handler is running on this thread.
#[pyfunction]
pub fn running_call() -> Option<(usize, usize)> {
    RUNNING.get()
}

/// Makes arrays of a call's memory, and sees that they end with the call.
pub struct Views<'py> {
    py: Python<'py>,
    given: Vec<Bound<'py, Memory>>,
}

impl<'py> Views<'py> {
    #[inline]
    pub fn lend_to<T>(code: impl for<'a> FnOnce(Python<'a>, &mut Views<'a>) -> PyResult<T>) -> AnyResult<T> {
        Python::attach(|py| {
            let mut views = Views { py, given: Vec::new() };
            let outcome = code(py, &mut views).map_err(|error| describe(py, error))?;
            // Cycles may be all that keeps them.
            if views.are_kept() && py.import("gc")?.call_method0("collect").is_ok() && views.are_kept() {
                return Err("it kept an array that is only valid during the call: keep a `.copy()` instead".into());
            }
            Ok(outcome)
        })
    }

    fn are_kept(&self) -> bool {
        // SAFETY: the objects are alive.
        self.given.iter().any(|memory| unsafe { pyo3::ffi::Py_REFCNT(memory.as_ptr()) } > 1)
    }

    pub fn memory(&mut self, bytes: *const [u8], is_writeable: bool) -> PyResult<&Bound<'py, Memory>> {
        self.given.push(Bound::new(self.py, Memory::lent(bytes, is_writeable))?);
        Ok(self.given.last().expect("just added"))
    }

    fn argument(&mut self, arguments: &mut Reader, call: &Call) -> PyResult<Bound<'py, PyAny>> {
        match arguments.take()? {
            Argument::Object => arguments.object(self.py),
            Argument::Input(index, form) => {
                form.view(self.memory(self.py.detach(|| call.input(index)).map_err(raise)?, false)?)
            }
            Argument::Output(index, form) => {
                form.view(self.memory(&raw mut *self.py.detach(|| call.output(index)).map_err(raise)?, true)?)
            }
        }
    }

    fn unpack(
        &mut self,
        mut arguments: Reader,
        call: &Call,
    ) -> PyResult<(Bound<'py, PyTuple>, Option<Bound<'py, PyDict>>)> {
        let (py, [positional, names]) = (self.py, arguments.take::<[usize; 2]>()?);
        let positional = PyTuple::new(py, (0..positional).map(|_| Item(self.argument(&mut arguments, call))))?;
        let mut named = None;
        for _ in 0..names {
            let name = string(py, arguments.take()?)?;
            named.get_or_insert_with(|| PyDict::new(py)).set_item(name, self.argument(&mut arguments, call)?)?;
        }
        Ok((positional, named))
    }
}

pub fn run(function: &Py<PyAny>, arguments: Reader, call: &Call) -> AnyResult<Value> {
    Views::lend_to(|py, views| {
        let (positional, named) = views.unpack(arguments, call)?;
        RUNNING.set(Some((call.client(), call.server())));
        let reply = function.bind(py).call(positional, named.as_ref());
        RUNNING.set(None);
        Value::of(&reply?)
    })
}

/// `function` takes the calls and the servers' Fortran communicator, and returns a reply for each call.
pub fn run_collective(function: &Py<PyAny>, calls: Vec<(Value, Pending<Value>)>, servers: i32) -> AnyResult<()> {
    let replies = Views::lend_to(|py, views| {
        let unpack = |(arguments, call): &(Value, Pending<_>)| {
            Ok((call.client(), call.server(), views.unpack(arguments.reader(), call)?))
        };
        let calls = calls.iter().map(unpack).collect::<PyResult<Vec<_>>>()?;
        function
            .bind(py)
            .call1((calls, servers))?
            .try_iter()?
            .map(|reply| Value::of(&reply?))
            .collect::<PyResult<Vec<_>>>()
    })?;
    calls.into_iter().zip(replies).for_each(|((_, call), reply)| call.reply(Ok(reply)));
    Ok(())
}
