//! A compute rank's handle on the engine.

use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use fatnode::{ClientStats, Segment, foreign};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::array::{Array, Lent, Memory};
use crate::error::{UsageError, raise};
use crate::gil::released;
use crate::handler::{Argument, Handler};
use crate::request::{Flight, Request};
use crate::setup::Services;
use crate::value::{Value, exactly};

pub struct Session {
    client: RefCell<Option<fatnode::Client>>,
    /// Calls whose requests are gone, while the server may still use their arrays.
    pub orphans: RefCell<VecDeque<Flight>>,
    /// Arrays that were lent to a service whose handle is gone.
    kept: RefCell<Vec<Py<PyAny>>>,
    pub services: Services,
}

impl Session {
    pub fn client(&self) -> PyResult<Ref<'_, fatnode::Client>> {
        Ref::filter_map(self.client.borrow(), Option::as_ref)
            .map_err(|_| UsageError::new_err("the client has finished"))
    }

    pub fn keep_to_the_end(&self, arrays: impl Iterator<Item = Py<PyAny>>) {
        self.kept.borrow_mut().extend(arrays);
    }

    /// Lets go of the arrays of calls that have completed.
    pub fn bury_orphans(&self) {
        let oldest_if_done = || {
            let mut orphans = self.orphans.borrow_mut();
            orphans.front().is_some_and(Flight::is_complete).then(|| orphans.pop_front())
        };
        while oldest_if_done().is_some() {}
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let client = self.client.take();
        Python::try_attach(|py| released(py, || drop(client)));
    }
}

#[pyclass(frozen, unsendable, subclass, module = "fatnode._native")]
pub struct Client(pub Rc<Session>);

impl Client {
    pub fn of(client: fatnode::Client, services: Services) -> Self {
        Self(Rc::new(Session {
            client: RefCell::new(Some(client)),
            orphans: RefCell::default(),
            kept: RefCell::default(),
            services,
        }))
    }
}

/// A call's arguments, and the arrays among them.
struct Payload {
    arguments: Value,
    segments: Vec<Segment<'static, 'static>>,
    outputs: usize,
    /// The arrays that the server will reach for. The caller's arguments keep those that are copied.
    lent: Vec<Py<PyAny>>,
}

impl Payload {
    fn add(&mut self, client: &Bound<Client>, argument: &Bound<PyAny>) -> PyResult<()> {
        let lent = exactly::<Lent>(argument).map(Bound::get);
        let array = match lent {
            Some(lent) => Array::require(lent.array.bind(client.py()))?,
            None => match Array::of(argument)? {
                Some(array) => array,
                None => {
                    self.arguments.add(Argument::Object);
                    return self.arguments.add_object(argument);
                }
            },
        };
        self.lent.extend(lent.map(|_| array.object.clone().unbind()));
        if let Some(Lent { to_client: true, to_server, .. }) = lent {
            // SAFETY: `self.lent` keeps it until the call has completed.
            let bytes = unsafe { array.bytes_mut()? };
            self.segments.push(if *to_server { Segment::update_slice(bytes) } else { Segment::fill_slice(bytes) });
            self.arguments.add(Argument::Output(self.outputs, array.form));
            self.outputs += 1;
            return Ok(());
        }
        // SAFETY: as above, or the caller's arguments keep it while it is copied.
        self.segments.push(match (array.frozen(), unsafe { array.bytes() }) {
            (Some(buffer), _) => Segment::share(&buffer),
            (_, Some(bytes)) if lent.is_some() => Segment::borrow(bytes),
            (_, Some(bytes)) => Segment::copy(bytes),
            (_, None) => return self.add(client, &client.call_method1("_packed", (array.object,))?),
        });
        self.arguments.add(Argument::Input(self.segments.len() - 1 - self.outputs, array.form));
        Ok(())
    }
}

#[pymethods]
impl Client {
    /// For the subclass, which adds what is easier in Python.
    #[new]
    #[pyo3(signature = (client, *_others))]
    fn new(client: &Self, _others: &Bound<PyTuple>) -> Self {
        Self(client.0.clone())
    }

    /// Starts a call of `handler`, and returns once the arrays among its arguments are handed over.
    #[pyo3(signature = (handler, /, *args, **kwargs))]
    fn start(
        this: &Bound<Self>,
        handler: &Handler,
        args: &Bound<PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
    ) -> PyResult<Request> {
        let session = this.borrow().0.clone();
        session.bury_orphans();
        let mut payload = Payload { arguments: Value::new(), segments: Vec::new(), outputs: 0, lent: Vec::new() };
        payload.arguments.add([args.len(), kwargs.map_or(0, |named| named.len())]);
        args.iter_borrowed().try_for_each(|argument| payload.add(this, &argument))?;
        for (name, argument) in kwargs.into_iter().flatten() {
            payload.arguments.add(name.extract::<&str>()?);
            payload.add(this, &argument)?;
        }
        let client = session.client()?;
        let request =
            released(this.py(), || client.start(&handler.0, &payload.arguments, payload.segments)).map_err(raise)?;
        Ok(Request::new(session.clone(), Flight::new(request, payload.lent)))
    }

    /// How many servers there are.
    #[getter]
    fn servers(&self) -> PyResult<usize> {
        Ok(self.0.client()?.servers())
    }

    /// The number of this client's home server.
    #[getter]
    fn home_server(&self) -> PyResult<usize> {
        Ok(self.0.client()?.home_server())
    }

    fn _memory(&self, py: Python, bytes: usize) -> PyResult<Memory> {
        let client = self.0.client()?;
        released(py, || client.buffer(bytes)).map(Memory::owning).map_err(raise)
    }

    fn _reserve(&self, py: Python, bytes: usize, count: usize) -> PyResult<usize> {
        let client = self.0.client()?;
        released(py, || client.reserve::<u8>(bytes, count)).map_err(raise)
    }

    fn _stats(&self) -> PyResult<Stats> {
        Ok(flatten(self.0.client()?.stats()))
    }

    fn _finish(&self, py: Python) -> PyResult<Stats> {
        drop(self.0.client()?);
        let client = self.0.client.take().expect("just seen");
        let outcome = released(py, || client.finish());
        self.0.bury_orphans();
        self.0.kept.take();
        outcome.map(flatten).map_err(raise)
    }

    /// Gives the calls in flight up to five seconds to complete, prints `message`, and ends the job.
    fn _abort(&self, py: Python, message: &str) {
        let client = self.0.client.borrow();
        released(py, || foreign::fail(&*client, message))
    }
}

type Stats = (u64, u64, u64, f64, f64, f64, f64, f64, f64, f64);

fn flatten(ClientStats { calls, bytes_sent, bytes_received, stalls, server_busy }: ClientStats) -> Stats {
    let [hand_off, fresh_memory, pool_full, queue_full, wait, drain] =
        stalls.by_cause().map(|(_, time)| time.as_secs_f64());
    (
        calls,
        bytes_sent,
        bytes_received,
        server_busy.as_secs_f64(),
        hand_off,
        fresh_memory,
        pool_full,
        queue_full,
        wait,
        drain,
    )
}

/// Ends unfinished clients and waits for server threads, whose handlers need the interpreter.
#[pyfunction]
pub fn wind_down(py: Python) {
    released(py, foreign::wind_down);
}
