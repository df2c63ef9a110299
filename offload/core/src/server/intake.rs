//! Takes calls in from the links and the network, and runs or queues them.

use super::call::Data;
use super::registry::Body;
use super::{Call, Origin, Received, Server, Ticket, interrupt};
use crate::network::Arrival;
use crate::wire::{self, CallMessage};
use crate::{Error, Result};

/// How long one client's calls may keep the server from the next client's.
const TURN_NANOS: u64 = 20_000;

impl Server {
    /// Returns whether anything moved.
    #[inline]
    pub(super) fn take_from_links(&mut self) -> bool {
        let mut moved = false;
        for position in 0..self.links.len() {
            if let Some(link) = &mut self.links[position]
                && link.channel.has_work()
            {
                moved |= link.channel.flush();
                // A stopping server has taken all the calls that it will.
                if self.stopping.is_none() {
                    let end = self.stopwatch.total_nanos + TURN_NANOS;
                    self.take_from_link(position, |server| {
                        server.stopwatch.total_nanos < end && !interrupt::is_requested()
                    });
                    moved = true;
                }
            }
        }
        moved
    }

    /// Takes one call, and more while `go_on`.
    pub(super) fn take_from_link(&mut self, position: usize, go_on: impl Fn(&Self) -> bool) {
        let Some(client) = self.links[position].as_ref().map(|link| link.rank) else { return };
        let (mut message, mut call) = (std::mem::take(&mut self.incoming), Call::new(client, self.end.index));
        self.stopwatch.start();
        while let Some(link) = &mut self.links[position]
            && link.channel.receive(&mut message)
        {
            if let Err(error) = self.accept_local(position, &message, &mut call) {
                self.links[position] = None;
                self.stop(Some(format!("cannot take a call from rank {client}: {error}")));
            }
            if !go_on(self) {
                break;
            }
            self.links[position].iter().for_each(|link| link.channel.expect_more());
        }
        let nanos = self.stopwatch.settle();
        self.links[position].iter_mut().for_each(|link| link.unreported_nanos += nanos);
        self.incoming = message;
    }

    #[inline(always)]
    fn accept_local(&mut self, position: usize, message: &[u8], call: &mut Call) -> Result<()> {
        let message = CallMessage::parse(message)?;
        if !message.header.has_reply() {
            let is_home = self.links[position].take().is_some_and(|link| link.is_home);
            return if is_home { self.client_finished(call.client(), message.arguments) } else { Ok(()) };
        }
        for extent in message.extents() {
            let link = self.links[position].as_mut().expect("the message came from it");
            call.attach(Data::local(extent, link, &self.staging)?);
        }
        self.accept(Origin::Link(position), &message, call)
    }

    /// Returns whether anything came.
    pub(super) fn take_from_network(&mut self) -> bool {
        let Some(arrival) = self.downlink.as_mut().and_then(|downlink| downlink.receive().transpose()) else {
            return false;
        };
        if let Err(error) = arrival.and_then(|arrival| self.accept_remote(arrival)) {
            self.stop(Some(format!("cannot take a call: {error}")));
        }
        true
    }

    fn accept_remote(&mut self, arrival: Arrival) -> Result<()> {
        let message = CallMessage::parse(&arrival.message)?;
        if !message.header.has_reply() {
            return self.client_finished(arrival.client, message.arguments);
        }
        let mut call = Call::new(arrival.client, self.end.index);
        message.extents().zip(arrival.segments).for_each(|(extent, lease)| call.attach(Data::received(extent, lease)));
        self.stopwatch.start();
        self.accept(Origin::Network(arrival.ticket), &message, &mut call)
    }

    #[cold]
    fn client_finished(&mut self, client: usize, failure: &[u8]) -> Result<()> {
        self.finished_clients += 1;
        if let Some(error) = wire::decode::<Option<String>>(failure)? {
            self.failure.get_or_insert(format!("rank {client} did not wait for a failed call: {error}"));
        }
        Ok(())
    }

    /// Runs the call now, unless it has to wait for others. `call` is left without segments.
    #[inline(always)]
    fn accept(&mut self, origin: Origin, message: &CallMessage, call: &mut Call) -> Result<()> {
        let ticket = Ticket { origin, id: message.header.id, handler: message.header.handler };
        let collective = message.header.is_collective();
        match self.registry.bodies.get(usize::from(ticket.handler)) {
            Some(Body::Immediate(_)) if collective => return Err(Error::Damaged("its handler is not collective")),
            None => return Err(Error::Damaged("it names no handler")),
            Some(_) => {}
        }
        if collective || self.stopping.is_some() || !self.queues.is_empty() && self.queues.contains_key(&call.client())
        {
            let received = Received { ticket, call: call.take(), collective, arguments: message.arguments.to_vec() };
            self.queues.entry(call.client()).or_default().push_back(received);
        } else {
            self.run_call(ticket, call, message.arguments);
        }
        Ok(())
    }
}
