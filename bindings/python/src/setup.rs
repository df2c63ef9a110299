//! Registering handlers, and splitting a communicator. Communicators cross as Fortran handles, which mpi4py converts.

use std::cell::{RefCell, RefMut};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use fatnode::mpi::ffi;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::AsRaw;
use fatnode::output::OutputService;
use fatnode::{Offload, Role, Servers, foreign};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::client::Client;
use crate::error::{UsageError, raise, serve};
use crate::gil::released;
use crate::handler::{self, Handler, Views};
use crate::output::Transform;
use crate::value::Value;

#[pyfunction]
pub fn mpi_is_running() -> bool {
    foreign::need_running_mpi().is_ok()
}

pub fn communicator(handle: i32) -> PyResult<ManuallyDrop<SimpleCommunicator>> {
    // SAFETY: MPI is running, and the package passes only what mpi4py has made of a communicator.
    foreign::need_running_mpi()
        .and_then(|()| unsafe { foreign::communicator(ffi::RSMPI_Comm_f2c(handle)) })
        .map_err(raise)
}

fn handle_of(comm: ffi::MPI_Comm) -> i32 {
    // SAFETY: the communicator is one of ours, and alive.
    unsafe { ffi::RSMPI_Comm_c2f(comm) }
}

#[derive(Clone)]
pub struct Services {
    pub output: OutputService,
    pub checkpoints: Option<fatnode::checkpoint::Service>,
}

#[pyclass(frozen, unsendable, module = "fatnode._native")]
pub struct Builder(RefCell<Option<fatnode::Builder>>, Services);

fn already_split() -> PyErr {
    UsageError::new_err("this must come before `split`")
}

impl Builder {
    pub fn get(&self) -> PyResult<RefMut<'_, fatnode::Builder>> {
        RefMut::filter_map(self.0.borrow_mut(), Option::as_mut).map_err(|_| already_split())
    }
}

/// Bytes, or text such as "2 GiB".
fn size(given: &Bound<PyAny>) -> PyResult<u64> {
    let text = given.str()?;
    fatnode_node::size::parse(text.to_str()?)
        .map_err(|expected| PyValueError::new_err(format!("{given:?}: {expected}")))
}

#[pymethods]
impl Builder {
    #[new]
    fn new(
        per_node: Option<usize>,
        total: Option<usize>,
        nodes: Option<usize>,
        flag: Option<bool>,
        buffer: Option<&Bound<PyAny>>,
        checkpoints: bool,
    ) -> PyResult<Self> {
        let mut builder = Offload::builder();
        let ways = [
            per_node.map(Servers::PerNode),
            total.map(Servers::Total),
            nodes.map(Servers::Nodes),
            flag.map(Servers::Flag),
        ];
        match ways.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => {}
            [servers] => _ = builder.servers(servers),
            _ => return Err(UsageError::new_err("choose the servers in one way only")),
        }
        if let Some(buffer) = buffer {
            builder.buffer(size(buffer)?);
        }
        let output = OutputService::register(&mut builder);
        let checkpoints = checkpoints.then(|| fatnode::checkpoint::Service::register(&mut builder));
        Ok(Self(RefCell::new(Some(builder)), Services { output, checkpoints }))
    }

    fn register(&self, name: &str, function: Py<PyAny>) -> PyResult<Handler> {
        Ok(Handler(self.get()?.register_in_place(name, move |arguments, call, reply| {
            Ok(reply.set(&handler::run(&function, arguments.decode()?, call)?)?)
        })))
    }

    fn register_deferred(&self, name: &str, function: Py<PyAny>) -> PyResult<Handler> {
        let function = Arc::new(function);
        Ok(Handler(self.get()?.register_deferred(name, move |arguments: Value, call| {
            let function = function.clone();
            call.defer(move |call| handler::run(&function, arguments.reader(), call));
            Ok(())
        })))
    }

    fn register_collective(&self, name: &str, function: Py<PyAny>) -> PyResult<Handler> {
        let run = move |calls, servers: &SimpleCommunicator| {
            handler::run_collective(&function, calls, handle_of(servers.as_raw()))
        };
        Ok(Handler(self.get()?.register_collective(name, run)))
    }

    /// `function` takes the arguments, and the memory of the input and of the output.
    fn transform(&self, function: Py<PyAny>) -> PyResult<Transform> {
        drop(self.get()?);
        Ok(Transform(self.1.output.function(move |arguments: Value, input: &[u8], output: &mut [u8]| {
            Views::lend_to(|py, views| {
                let (input, output) = (views.memory(input, false)?.clone(), views.memory(&raw mut *output, true)?);
                function.call1(py, (arguments.object(py)?, input, output)).map(drop)
            })
        })))
    }

    fn on_poll(&self, hook: Py<PyAny>) -> PyResult<()> {
        self.get().map(|mut builder| builder.on_poll(move || serve(|py| hook.call0(py)?.is_truthy(py))))
    }

    fn on_finish(&self, hook: Py<PyAny>) -> PyResult<()> {
        self.get().map(|mut builder| builder.on_finish(move || serve(|py| hook.call0(py).map(drop))))
    }

    /// On a client, also returns a new communicator of the compute ranks.
    fn split(&self, py: Python, comm: i32) -> PyResult<Option<(Client, i32)>> {
        let (comm, builder) = (communicator(comm)?, self.0.take().ok_or_else(already_split)?);
        let Role::Client(client) = released(py, || builder.split(&*comm)).map_err(raise)? else { return Ok(None) };
        let compute = released(py, || handle_of(foreign::give_away(&client.comm())));
        Ok(Some((Client::of(client, self.1.clone()), compute)))
    }
}
