//! Takes calls in from the links and the network, and runs or queues them.

use super::call::Data;
use super::registry::Body;
use super::{Call, Origin, Received, Server, Ticket, interrupt};
use crate::network::Arrival;
use crate::wire::{self, CallMessage, ReplyHeader};
use crate::{Error, Result, pace};

/// How long one client's calls may keep the server from the next client's.
const TURN_NANOS: u64 = 20_000;

impl Server {
    /// Returns whether anything moved.
    #[inline]
    pub(super) fn take_from_links(&mut self) -> bool {
        let mut moved = false;
        for position in 0..self.links.len() {
            let Some(link) = &mut self.links[position] else { continue };
            if link.turns_to_skip > 0 {
                link.turns_to_skip -= 1;
            } else if link.channel.has_work() {
                moved |= link.channel.flush();
                // A stopping server has taken all the calls that it will.
                if self.stopping.is_none() {
                    self.take_turn(position);
                    moved = true;
                }
            }
        }
        moved
    }

    fn take_turn(&mut self, position: usize) {
        let end = self.stopwatch.total_nanos + TURN_NANOS;
        self.stopwatch.start();
        while self.stopwatch.total_nanos < end && !interrupt::is_requested() && self.receive(position) {
            if !self.run_plain_calls(position, end) {
                break;
            }
            self.take_incoming(position);
        }
        let nanos = self.stopwatch.settle();
        self.links[position].iter_mut().for_each(|link| link.unreported_nanos += nanos);
    }

    /// Returns whether the link has a message, which is then the incoming one.
    #[inline]
    pub(super) fn receive(&mut self, position: usize) -> bool {
        self.links[position].as_mut().is_some_and(|link| link.channel.receive(&mut self.incoming))
    }

    /// The short way for small calls: runs the incoming one and those that follow it, for as long as
    /// they go to the same immediate handler without segments. Returns whether a message is left over.
    #[inline]
    fn run_plain_calls(&mut self, position: usize, end_of_turn: u64) -> bool {
        let (Some(link), Some((first, _))) = (&mut self.links[position], wire::plain_call(&self.incoming)) else {
            return true;
        };
        let Some(Body::Immediate(handler)) = self.registry.bodies.get_mut(usize::from(first.handler)) else {
            return true;
        };
        if self.queues.contains_key(&link.rank) {
            return true;
        }
        let (mut call, running) =
            (Call::new(link.rank, self.index), self.watch.running(link.rank, first.handler, self.unanswered));
        loop {
            let Some((header, arguments)) =
                wire::plain_call(&self.incoming).filter(|(header, _)| header.handler == first.handler)
            else {
                return true;
            };
            self.outgoing.begin(size_of::<ReplyHeader>());
            let outcome = handler(arguments, &call, &mut self.outgoing);
            let busy_nanos = self.stopwatch.after_call(header.handler) + std::mem::take(&mut link.unreported_nanos);
            if outcome.is_err() {
                drop(running);
                let ticket = Ticket { origin: Origin::Link(position), id: header.id, handler: header.handler };
                self.reply(ticket, &mut call, outcome, busy_nanos);
                return false;
            }
            self.outgoing.set_header(ReplyHeader { id: header.id, failed: 0, busy_nanos });
            link.channel.send(&self.outgoing);
            self.calls += 1;
            if self.stopwatch.total_nanos >= end_of_turn || !link.channel.receive(&mut self.incoming) {
                link.turns_to_skip = if header.in_stream != 0 { pace::STREAM_LEAD } else { 0 };
                return false;
            }
        }
    }

    /// Takes the incoming message, which came from the link at `position`.
    pub(super) fn take_incoming(&mut self, position: usize) {
        let Some(client) = self.links[position].as_ref().map(|link| link.rank) else { return };
        let message = std::mem::take(&mut self.incoming);
        let accepted = self.accept_local(position, &message, &mut Call::new(client, self.index));
        self.incoming = message;
        if let Err(error) = accepted {
            self.links[position] = None;
            self.stop(Some(format!("cannot take a call from rank {client}: {error}")));
        }
    }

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
        let mut call = Call::new(arrival.client, self.index);
        message.extents().zip(arrival.segments).for_each(|(extent, lease)| call.attach(Data::received(extent, lease)));
        self.stopwatch.start();
        self.accept(Origin::Network(arrival.ticket), &message, &mut call)
    }

    #[cold]
    fn client_finished(&mut self, client: usize, failure: &[u8]) -> Result<()> {
        self.finished_clients += 1;
        if let Some(error) = wire::Encoded(failure).decode::<Option<String>>()? {
            self.failure.get_or_insert(format!("rank {client} did not wait for a failed call: {error}"));
        }
        Ok(())
    }

    /// Runs the call now, unless it has to wait for others. `call` is left without segments.
    fn accept(&mut self, origin: Origin, message: &CallMessage, call: &mut Call) -> Result<()> {
        let ticket = Ticket { origin, id: message.header.id, handler: message.header.handler };
        let collective = message.header.is_collective();
        match self.registry.bodies.get(usize::from(ticket.handler)) {
            Some(Body::Immediate(_)) if collective => return Err(Error::Damaged("its handler is not collective")),
            None => return Err(Error::Damaged("it names no handler")),
            Some(_) => {}
        }
        if collective || self.stopping.is_some() || self.queues.contains_key(&call.client()) {
            let received = Received { ticket, call: call.take(), collective, arguments: message.arguments.to_vec() };
            self.queues.entry(call.client()).or_default().push_back(received);
        } else {
            self.run_call(ticket, call, message.arguments);
        }
        Ok(())
    }
}
