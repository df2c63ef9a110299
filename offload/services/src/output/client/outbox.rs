//! One output's calls to the servers, and what has become of them.

use std::collections::VecDeque;

use fatnode_offload_core::client::{Caller, Handler, Request, Scope, Segment};
use fatnode_offload_core::{Error, Result};

use crate::data::{Data, Parcel, Place};
use crate::output::message::{Action, Joint, Message, Share};

pub struct Outbox {
    pub caller: Caller,
    pub output: u64,
    handler: Handler<Place, ()>,
    /// Each with the last step that had been sent by then.
    in_flight: VecDeque<(Option<u64>, Request<()>)>,
    pub last_sent: Option<u64>,
    durable: Option<u64>,
    /// Later steps would leave a hole, so the first loss ends the output.
    failure: Option<Error>,
}

impl Outbox {
    pub fn new(caller: Caller, handler: Handler<Place, ()>, output: u64) -> Self {
        Self { caller, output, handler, in_flight: VecDeque::new(), last_sent: None, durable: None, failure: None }
    }

    /// Makes a call that may be refused with nothing lost, and waits for it.
    pub fn ask(&mut self, action: Action, share: Option<Share>) -> Result<()> {
        let (place, payload) = self.wrap(action, share, Vec::new(), &mut Parcel::default())?;
        let answer = self.caller.start(&self.handler, &place, payload)?.wait();
        self.collect().and(answer)
    }

    /// Starts a call whose failure is a loss.
    pub fn send(&mut self, action: Action, places: Vec<Place>, parcel: &mut Parcel<'static>) -> Result<()> {
        let step = action.step();
        let wrapped = self.wrap(action, None, places, parcel);
        self.track(step, wrapped.and_then(|(place, payload)| self.caller.start(&self.handler, &place, payload)))
    }

    /// Like [`send`](Self::send), for a parcel that borrows.
    pub fn send_in<'env>(
        &mut self,
        scope: &Scope<'env>,
        action: Action,
        places: Vec<Place>,
        parcel: &mut Parcel<'env>,
    ) -> Result<()> {
        let step = action.step();
        let wrapped = self.wrap(action, None, places, parcel);
        self.track(step, wrapped.and_then(|(place, payload)| scope.start(&self.handler, &place, payload)))
    }

    fn wrap<'env>(
        &self,
        action: Action,
        share: Option<Share>,
        places: Vec<Place>,
        parcel: &mut Parcel<'env>,
    ) -> Result<(Place, Vec<Segment<'static, 'env>>)> {
        let message = Message { joint: Joint { output: self.output, action }, share, places };
        let bytes = postcard::to_stdvec(&message).map_err(|_| Error::Usage("an output's path must be UTF-8".into()))?;
        Ok((parcel.add(&self.caller, Data::copy(&bytes))?, parcel.take(&self.caller)?))
    }

    fn track(&mut self, step: Option<u64>, request: Result<Request<()>>) -> Result<()> {
        self.last_sent = step.or(self.last_sent);
        let request = request.map_err(|error| self.fail(error))?;
        self.in_flight.push_back((self.last_sent, request));
        Ok(())
    }

    /// Ends the output, unless an earlier failure has, and returns that one.
    pub fn fail(&mut self, error: Error) -> Error {
        self.failure.get_or_insert(error).clone()
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Takes in the answers that have come, and returns the last durable step.
    pub fn collect(&mut self) -> Result<Option<u64>> {
        self.settle_while(|_, request| request.test())
    }

    pub fn wait(&mut self, step: u64) -> Result<()> {
        self.settle_while(|sent, _| sent <= Some(step)).map(drop)
    }

    fn settle_while(&mut self, is_due: impl Fn(Option<u64>, &Request<()>) -> bool) -> Result<Option<u64>> {
        while self.in_flight.front().is_some_and(|(step, request)| is_due(*step, request)) {
            let (step, request) = self.in_flight.pop_front().expect("just seen");
            match request.wait() {
                Ok(()) if self.failure.is_none() => self.durable = step,
                Ok(()) => {}
                Err(error) => drop(self.fail(error)),
            }
        }
        self.failure.clone().map_or(Ok(self.durable), Err)
    }
}
