//! Checks what a rank writes, and collects it into steps.

use std::path::PathBuf;

use fatnode_offload_core::client::{Handler, Scope};
use fatnode_offload_core::pool::Frozen;
use fatnode_offload_core::{Error, Result};
use fatnode_offload_mpi::Client;
use mpi::traits::Communicator;

use super::Declared;
use super::outbox::Outbox;
use crate::array::{Element, ElementType, Layout};
use crate::data::{Data, Parcel, Place};
use crate::output::message::{Action, Moment, Share};
use crate::output::{Existing, OutputService, Target, Variable};

pub struct Writer {
    pub outbox: Outbox,
    lose: Handler<String, ()>,
    rank: usize,
    first_step: u64,
    variables: Vec<Known>,
    /// How many of them have a time axis.
    timed: usize,
    open: Option<Moment>,
    written: Vec<(usize, Place)>,
    parcel: Parcel<'static>,
    /// The constants that the present file lacks.
    unsent: Vec<usize>,
}

struct Known {
    name: String,
    element: ElementType,
    length: Length,
    /// Another rank passes the same values.
    is_redundant: bool,
    is_constant: bool,
    constant: Option<Frozen<u8>>,
    last_step: Option<u64>,
}

/// How many elements a write takes.
#[derive(Clone, Copy)]
enum Length {
    Exactly(usize),
    ItemsOf(usize),
}

fn absolute(path: PathBuf) -> Result<PathBuf> {
    std::path::absolute(&path).map_err(Error::system(&format!("write to {path:?}")))
}

impl Writer {
    pub fn open(service: &OutputService, client: &Client, id: u64, mut target: Target) -> Result<Self> {
        let (comm, mut outbox) = (client.comm(), Outbox::new((**client).clone(), service.write, id));
        let first_step = if let Existing::Resume(step) = target.existing { step } else { 0 };
        target.path = absolute(target.path)?;
        outbox.ask(Action::Open { target, clients: comm.size() as usize }, None)?;
        Ok(Self {
            outbox,
            lose: service.lose,
            rank: comm.rank() as usize,
            first_step,
            variables: Vec::new(),
            timed: 0,
            open: None,
            written: Vec::new(),
            parcel: Parcel::default(),
            unsent: Vec::new(),
        })
    }

    pub fn declare(&mut self, Variable { description, layout, stage, replicated }: Variable) -> Result<Declared> {
        // The servers refuse a bad layout, so that all ranks hear of it.
        let length = match (layout.check(), &stage) {
            (Ok(_), _) if description.is_list => Length::ItemsOf(layout.elements()),
            (_, Some(stage)) if !stage.is_rounding() => Length::ItemsOf(1),
            (elements, _) => Length::Exactly(elements.unwrap_or(0)),
        };
        let known = Known {
            name: description.name.clone(),
            element: stage.as_ref().map_or(description.element, |stage| stage.input),
            length,
            is_redundant: replicated && self.rank > 0 && description.combine.is_none() && !description.is_list,
            is_constant: description.is_constant,
            constant: None,
            last_step: None,
        };
        let (layout, stage) =
            if known.is_redundant { (Layout::new(&layout.shape).order(layout.order), None) } else { (layout, stage) };
        self.outbox.ask(Action::Declare(description), Some(Share { client: self.rank, layout, stage }))?;
        self.timed += usize::from(!known.is_constant);
        self.variables.push(known);
        Ok(Declared { output: self.outbox.output, number: self.variables.len() - 1 })
    }

    pub fn write(&mut self, variable: Declared, step: u64, data: Data<'_, 'static>) -> Result<()> {
        self.check(variable, Some(step), &data)?;
        self.begin(step)?;
        let data = self.accept(variable, step, data);
        let place = self.parcel.add(&self.outbox.caller, data).map_err(|error| self.outbox.fail(error))?;
        self.written.push((variable.number, place));
        if self.written.len() == self.timed { self.end_step() } else { Ok(()) }
    }

    pub fn write_in<'env>(
        &mut self,
        scope: &Scope<'env>,
        step: u64,
        variables: Vec<(Declared, Data<'_, 'env>)>,
    ) -> Result<()> {
        variables.iter().try_for_each(|(variable, data)| self.check(*variable, Some(step), data))?;
        self.begin(step)?;
        let mut parcel: Parcel<'env> = std::mem::take(&mut self.parcel);
        let added = variables.into_iter().try_for_each(|(variable, data)| {
            self.check(variable, Some(step), &data)?;
            let data = self.accept(variable, step, data);
            self.written.push((variable.number, parcel.add(&self.outbox.caller, data)?));
            Ok(())
        });
        added.map_err(|error| self.outbox.fail(error))?;
        let (action, places) = self.seal(&mut parcel);
        self.outbox.send_in(scope, action, places, &mut parcel)
    }

    pub fn write_constant<T: Element>(&mut self, variable: Declared, values: &[T]) -> Result<()> {
        self.check(variable, None, &Data::copy(values))?;
        let known = &mut self.variables[variable.number];
        known.constant =
            Some(self.outbox.caller.copy(if known.is_redundant { &[] } else { bytemuck::cast_slice(values) })?);
        self.unsent.push(variable.number);
        Ok(())
    }

    pub fn set_time(&mut self, step: u64, time: f64) -> Result<()> {
        if !time.is_finite() {
            return Err(Error::Usage(format!("the time of step {step} cannot be {time}")));
        }
        self.begin(step)?;
        self.open = Some(Moment { step, time });
        Ok(())
    }

    /// Refuses data that does not suit its variable, before anything has changed.
    fn check(&self, variable: Declared, step: Option<u64>, data: &Data) -> Result<()> {
        let known = self.variables.get(variable.number).filter(|_| variable.output == self.outbox.output);
        let known = known.ok_or_else(|| Error::Usage("the variable belongs to another output".into()))?;
        let (size, given) = (known.element.size(), data.bytes() / known.element.size());
        let problem = match known.length {
            _ if known.is_constant && step.is_some() => "it is constant, so it takes `write_constant`".into(),
            _ if !known.is_constant && step.is_none() => "it is not constant, so it takes a step".into(),
            _ if step.is_some() && known.last_step == step => "this step has it already".into(),
            _ if ![data.element(), known.element].contains(&ElementType::U8) && data.element() != known.element => {
                format!("it takes {}, not {}", known.element, data.element())
            }
            Length::Exactly(len) if data.bytes() != len * size => {
                format!("this rank's part has {len} elements with its ghosts, not {given}")
            }
            Length::ItemsOf(len) if !data.bytes().is_multiple_of(len * size) => {
                format!("{} bytes are no whole number of items of {len} {}", data.bytes(), known.element)
            }
            _ => return Ok(()),
        };
        Err(Error::Usage(format!("cannot write `{}`: {problem}", known.name)))
    }

    fn accept<'now, 'call>(&mut self, variable: Declared, step: u64, data: Data<'now, 'call>) -> Data<'now, 'call> {
        let known = &mut self.variables[variable.number];
        known.last_step = Some(step);
        if known.is_redundant { Data::copy::<u8>(&[]) } else { data }
    }

    fn begin(&mut self, step: u64) -> Result<()> {
        let open = self.open.map(|open| open.step);
        if open == Some(step) && self.outbox.failure().is_none() {
            return Ok(());
        }
        self.outbox.collect()?;
        let problem = match open.or(self.outbox.last_sent) {
            Some(last) if step == last => "it has gone to the servers already".into(),
            Some(last) if step < last => format!("steps must increase, and the last was {last}"),
            _ if step < self.first_step => format!("the output resumes at step {}", self.first_step),
            _ if step > i64::MAX as u64 => "steps are below 2^63".into(),
            _ => {
                if open.is_some() {
                    self.end_step()?;
                }
                self.open = Some(Moment { step, time: step as f64 });
                return Ok(());
            }
        };
        Err(Error::Usage(format!("cannot write step {step}: {problem}")))
    }

    fn holds_data(&self) -> bool {
        !self.written.is_empty() || !self.unsent.is_empty()
    }

    pub fn end_step(&mut self) -> Result<()> {
        if let Some(failure) = self.outbox.failure() {
            return Err(failure.clone());
        } else if !self.holds_data() {
            return Ok(());
        }
        let mut parcel = std::mem::take(&mut self.parcel);
        let (action, places) = self.seal(&mut parcel);
        let sent = self.outbox.send(action, places, &mut parcel);
        self.parcel = parcel;
        sent
    }

    /// Adds the constants that are due. A step that has only its time so far stays open.
    fn seal(&mut self, parcel: &mut Parcel) -> (Action, Vec<Place>) {
        let moment = self.open.take_if(|_| !self.written.is_empty());
        for number in self.unsent.drain(..) {
            let values = self.variables[number].constant.as_ref().expect("it was written");
            self.written
                .push((number, parcel.add(&self.outbox.caller, values.into()).expect("sharing needs no memory")));
        }
        self.written.sort_unstable_by_key(|(number, _)| *number);
        self.written.dedup_by_key(|(number, _)| *number);
        let (variables, places) = self.written.drain(..).unzip();
        (Action::Write { moment, variables }, places)
    }

    pub fn start_file(&mut self, path: PathBuf) -> Result<()> {
        let path = absolute(path)?;
        self.end_step()?;
        self.unsent.extend((0..self.variables.len()).filter(|&number| self.variables[number].constant.is_some()));
        self.outbox.send(Action::StartFile(path), Vec::new(), &mut Parcel::default())
    }

    pub fn wait(&mut self, step: u64) -> Result<()> {
        if let Some(open) = self.open.filter(|open| open.step <= step && !self.written.is_empty()) {
            return Err(Error::Usage(format!("step {} lacks variables: end it before waiting for it", open.step)));
        }
        self.outbox.wait(step)
    }

    pub fn close(&mut self) -> Result<()> {
        let closed = self.end_step().and_then(|()| self.outbox.ask(Action::Close, None));
        // Borrowed data must be free afterwards, whatever has happened.
        let drained = self.outbox.wait(u64::MAX);
        (self.variables, self.written, self.unsent, self.parcel) = Default::default();
        drained.and(closed)
    }

    /// The client ends. Unless it does so on purpose, the other ranks might never join a collective call.
    pub fn leave(&mut self, on_purpose: bool) {
        if on_purpose {
            let _ = self.end_step();
        }
        let unsent = self.holds_data().then(|| "a step was left open: close the output, or finish the client".into());
        if let Some(reason) = self.outbox.failure().map(Error::to_string).or(unsent) {
            let _ = self.outbox.caller.start(&self.lose, &reason, ());
        }
    }
}
