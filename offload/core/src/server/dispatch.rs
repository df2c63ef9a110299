//! Takes calls in, runs their handlers, and sends the replies.

use std::sync::atomic::Ordering::Relaxed;

use fatnode_node::clock::Tick;

use super::call::Data;
use super::pending::{Answer, Outcome};
use super::registry::{Body, guarded};
use super::{Call, Origin, Received, Server, Ticket, interrupt};
use crate::network::Arrival;
use crate::wire::{self, CallMessage, Failure, ReplyHeader};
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
                    self.take_turn(position);
                    moved = true;
                }
            }
        }
        moved
    }

    fn take_turn(&mut self, position: usize) {
        let start = Tick::now();
        let mut clock = start;
        while self.take_from_link(position, &mut clock)
            && clock.nanos_since(start) < TURN_NANOS
            && !interrupt::is_requested()
        {}
    }

    /// Returns whether there was a call. `clock` moves on to the end of its handler.
    #[inline]
    pub(super) fn take_from_link(&mut self, position: usize, clock: &mut Tick) -> bool {
        let mut message = std::mem::take(&mut self.incoming);
        let received = self.links[position].as_mut().is_some_and(|link| link.channel.receive(&mut message));
        if received && let Err(error) = self.accept_local(position, &message, clock) {
            let client = self.links[position].take().map_or(0, |link| link.rank);
            self.stop(Some(format!("cannot take a call from rank {client}: {error}")));
        }
        self.incoming = message;
        received
    }

    #[inline]
    fn accept_local(&mut self, position: usize, message: &[u8], clock: &mut Tick) -> Result<()> {
        let message = CallMessage::parse(message)?;
        let link = self.links[position].as_mut().expect("the message came from it");
        if !message.header.has_reply() {
            let (client, is_home) = (link.rank, link.is_home);
            self.links[position] = None;
            return if is_home { self.client_finished(client, message.arguments) } else { Ok(()) };
        }
        let mut call = Call::new(link.rank, self.end.index);
        for extent in message.extents() {
            call.attach(Data::local(extent, link, &self.staging)?);
        }
        self.accept(Origin::Link(position), &message, call, clock)
    }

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
        self.accept(Origin::Network(arrival.ticket), &message, call, &mut Tick::now())
    }

    fn client_finished(&mut self, client: usize, failure: &[u8]) -> Result<()> {
        self.finished_clients += 1;
        if let Some(error) = wire::decode::<Option<String>>(failure)? {
            self.failure.get_or_insert(format!("rank {client} did not wait for a failed call: {error}"));
        }
        Ok(())
    }

    /// Runs the call now, unless it has to wait for others.
    #[inline]
    fn accept(&mut self, origin: Origin, message: &CallMessage, call: Call, clock: &mut Tick) -> Result<()> {
        let (ticket, collective) =
            (Ticket { origin, id: message.header.id, handler: message.header.handler }, message.header.is_collective());
        match self.registry.bodies.get(usize::from(ticket.handler)) {
            Some(Body::Immediate(_)) if collective => return Err(Error::Damaged("its handler is not collective")),
            None => return Err(Error::Damaged("it names no handler")),
            Some(_) => {}
        }
        if collective || self.stopping.is_some() || self.queues.contains_key(&call.client()) {
            let received = Received { ticket, call, collective, arguments: message.arguments.to_vec() };
            self.queues.entry(received.call.client()).or_default().push_back(received);
        } else {
            self.run_call(ticket, call, message.arguments, clock);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn run_call(&mut self, ticket: Ticket, call: Call, arguments: &[u8], clock: &mut Tick) {
        let Body::Immediate(handler) = &mut self.registry.bodies[usize::from(ticket.handler)] else {
            let received = Received { ticket, call, collective: false, arguments: arguments.to_vec() };
            let _ = self.hand_over(ticket.handler, vec![received]);
            *clock = Tick::now();
            return;
        };
        self.watch.running(Some((call.client(), ticket.handler)));
        self.end.load[0].store(self.unanswered + 1, Relaxed);
        begin_reply(&mut self.outgoing);
        let outcome = guarded(|| handler(arguments, &call, &mut self.outgoing));
        self.end.load[0].store(self.unanswered, Relaxed);
        self.watch.running(None);
        let start = std::mem::replace(clock, Tick::now());
        self.reply(ticket, call, outcome, clock.nanos_since(start));
    }

    /// Runs a handler that takes its calls over, and returns its error.
    pub(super) fn hand_over(&mut self, handler: u16, calls: Vec<Received>) -> Result<(), String> {
        // Earlier answers go first, so that any dropped call found below is this handler's doing.
        self.send_answers();
        let start = Tick::now();
        for call in &calls {
            *self.taken_over.entry((call.call.client(), handler)).or_default() += 1;
            self.unanswered += 1;
        }
        self.end.load[0].store(self.unanswered, Relaxed);
        self.watch.running(calls.first().map(|first| (first.call.client(), handler)));
        let Body::Owning(body) = &mut self.registry.bodies[usize::from(handler)] else {
            unreachable!("`accept` checks")
        };
        let outcome = guarded(|| body(calls, &self.outbox));
        self.watch.running(None);
        let spent = Tick::now().nanos_since(start);
        let mut answers: Vec<_> = self.answers.try_iter().collect();
        let mut own: Vec<_> = answers.iter_mut().filter(|answer| answer.ticket.handler == handler).collect();
        let share = spent / own.len().max(1) as u64;
        self.busy_nanos += spent - share * own.len() as u64;
        let mut unreported = outcome.as_ref().err();
        for answer in &mut own {
            answer.busy_nanos += share;
            if let (Err(error), Outcome::Dropped) = (&outcome, &answer.outcome) {
                (answer.outcome, unreported) = (Outcome::Failed(error.clone()), None);
            }
        }
        if let Some(error) = unreported {
            let name = self.catalogue.name(handler);
            self.failure.get_or_insert(format!("handler `{name}` failed with no call left to tell: {error}"));
        }
        answers.into_iter().for_each(|answer| self.send_answer(answer));
        outcome
    }

    /// Returns whether there were any.
    #[inline]
    pub(super) fn send_answers(&mut self) -> bool {
        let mut any = false;
        while self.unanswered > 0
            && let Ok(answer) = self.answers.try_recv()
        {
            self.send_answer(answer);
            any = true;
        }
        any
    }

    fn send_answer(&mut self, Answer { ticket, call, outcome, busy_nanos }: Answer) {
        let key = (call.client(), ticket.handler);
        match self.taken_over.get_mut(&key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.taken_over.remove(&key)),
        }
        self.unanswered -= 1;
        self.end.load[0].store(self.unanswered, Relaxed);
        begin_reply(&mut self.outgoing);
        let outcome = match outcome {
            Outcome::Reply(reply) => {
                self.outgoing.extend(reply);
                Ok(())
            }
            Outcome::Failed(error) => Err(error),
            Outcome::Dropped => Err("it dropped the call without a reply".into()),
        };
        self.reply(ticket, call, outcome, busy_nanos);
    }

    /// Sends the outgoing message, or the error in its place.
    #[inline]
    pub(super) fn reply(&mut self, ticket: Ticket, call: Call, outcome: Result<(), String>, busy_nanos: u64) {
        let outcome = outcome.and_then(|()| call.write_back().map_err(|error| error.to_string()));
        let header = ReplyHeader { id: ticket.id, failed: outcome.is_err().into(), busy_nanos };
        if let Err(error) = outcome {
            self.describe_failure(ticket, &call, error);
        }
        self.outgoing[..size_of::<ReplyHeader>()].copy_from_slice(bytemuck::bytes_of(&header));
        self.calls += 1;
        self.busy_nanos += busy_nanos;
        match (ticket.origin, &mut self.downlink) {
            (Origin::Link(position), _) => {
                if let Some(link) = &mut self.links[position] {
                    link.channel.send(&self.outgoing);
                }
            }
            (Origin::Network(ticket), Some(downlink)) => {
                let outputs = if header.failed == 0 { call.into_received_outputs() } else { Vec::new() };
                downlink.reply(ticket, self.outgoing.clone(), outputs);
            }
            (Origin::Network(_), None) => unreachable!("the call came from the downlink"),
        }
    }

    #[cold]
    fn describe_failure(&mut self, ticket: Ticket, call: &Call, message: String) {
        if let Some(stopping) = &mut self.stopping {
            stopping.failed.push((call.client(), ticket.handler));
        }
        begin_reply(&mut self.outgoing);
        if wire::encode(&Failure { server: self.end.rank, message }, &mut self.outgoing).is_err() {
            self.describe_failure(ticket, call, "its error message is too long".into());
        }
    }
}

/// Leaves room for the header, which is known last.
#[inline]
fn begin_reply(message: &mut Vec<u8>) {
    wire::recycle(message, wire::SCRATCH);
    message.extend_from_slice(&[0; size_of::<ReplyHeader>()]);
}
