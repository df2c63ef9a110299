//! A rank's handle on one output.

mod outbox;
mod writer;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use fatnode_offload_core::Result;
use fatnode_offload_core::client::Scope;
use fatnode_offload_mpi::Client;

use super::{OutputService, Target, Variable};
use crate::array::Element;
use crate::data::Data;
use crate::earlier::{self, Holder};
use writer::Writer;

/// A variable of one [`Output`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Declared {
    output: u64,
    number: usize,
}

/// A file, or a directory of files, that all clients write together.
///
/// They make the same calls in the same order, apart from [`wait`](Self::wait) and
/// [`durable`](Self::durable). A write that fails on the servers is the error of a later call, and fails the job.
pub struct Output(Rc<RefCell<Writer>>);

impl Holder for RefCell<Writer> {
    fn hand_over(&self) -> Result<()> {
        self.borrow_mut().end_step()
    }
}

impl Output {
    pub(super) fn open(service: &OutputService, client: &Client, id: u64, target: Target) -> Result<Self> {
        let writer = Rc::new(RefCell::new(Writer::open(service, client, id, target)?));
        earlier::watch(Rc::<RefCell<Writer>>::downgrade(&writer));
        let last = writer.clone();
        client.before_finish(move |on_purpose| last.borrow_mut().leave(on_purpose));
        Ok(Self(writer))
    }

    /// Adds a variable. If any rank's part lies outside the shape, or two overlap, it fails on all.
    pub fn declare(&self, variable: Variable) -> Result<Declared> {
        self.0.borrow_mut().declare(variable)
    }

    /// Hands over this rank's part of `variable`, with its ghosts. A rank without one passes no values.
    ///
    /// The step goes to the servers once it has all variables, or else when it [ends](Self::end_step).
    pub fn write<'now>(&self, variable: Declared, step: u64, data: impl Into<Data<'now, 'static>>) -> Result<()> {
        self.0.borrow_mut().write(variable, step, data.into())
    }

    /// Writes the remaining variables of a step, which may be borrowed, and ends it. The scope
    /// then lasts until the step is durable.
    pub fn write_in<'now, 'env>(
        &self,
        scope: &Scope<'env>,
        step: u64,
        variables: impl IntoIterator<Item = (Declared, Data<'now, 'env>)>,
    ) -> Result<()> {
        let variables = variables.into_iter().collect();
        self.0.borrow_mut().write_in(scope, step, variables)
    }

    /// Copies this rank's part of a constant variable, which then goes into this file and each later one.
    pub fn write_constant<T: Element>(&self, variable: Declared, values: &[T]) -> Result<()> {
        self.0.borrow_mut().write_constant(variable, values)
    }

    /// Gives `step` its value on the time axis, before its last variable. The default is its number.
    pub fn set_time(&self, step: u64, time: f64) -> Result<()> {
        self.0.borrow_mut().set_time(step, time)
    }

    /// Sends off a step that leaves variables out. A later step, a new file, `flush`, `close`, a
    /// checkpoint and the client's `finish` do so too.
    pub fn end_step(&self) -> Result<()> {
        self.0.hand_over()
    }

    /// Sends later steps to another file or directory, with the same variables and settings.
    pub fn start_file(&self, path: impl Into<PathBuf>) -> Result<()> {
        self.0.borrow_mut().start_file(path.into())
    }

    /// The last step that is known to be durable. It does not wait.
    pub fn durable(&self) -> Result<Option<u64>> {
        self.0.borrow_mut().outbox.collect()
    }

    /// Waits until the steps up to `step` that have been sent are durable, and their data is free.
    pub fn wait(&self, step: u64) -> Result<()> {
        self.0.borrow_mut().wait(step)
    }

    /// Waits until everything that was written is durable.
    pub fn flush(&self) -> Result<()> {
        self.end_step()?;
        self.wait(u64::MAX)
    }

    /// Flushes, and lets the servers close the file.
    pub fn close(self) -> Result<()> {
        self.0.borrow_mut().close()
    }
}
