//! Runs handlers and sends their replies.

use fatnode_node::clock::Tick;

use super::pending::{Answer, Outcome};
use super::registry::{Body, guarded};
use super::{Call, Origin, Received, Server, Ticket};
use crate::wire::{Failure, ReplyHeader};

impl Server {
    /// The stopwatch must have been started. `call` is left without segments.
    pub(super) fn run_call(&mut self, ticket: Ticket, call: &mut Call, arguments: &[u8]) {
        let Body::Immediate(handler) = &mut self.registry.bodies[usize::from(ticket.handler)] else {
            let received = Received { ticket, call: call.take(), collective: false, arguments: arguments.to_vec() };
            let _ = self.hand_over(ticket.handler, vec![received]);
            return self.stopwatch.start();
        };
        let running = self.watch.running(call.client(), ticket.handler, self.unanswered);
        self.outgoing.begin(size_of::<ReplyHeader>());
        let outcome = handler(arguments, call, &mut self.outgoing);
        drop(running);
        let busy_nanos = self.stopwatch.after_call(ticket.handler) + self.stopwatch.settle();
        self.reply(ticket, call, outcome, busy_nanos);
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
        let running = calls.first().map(|first| self.watch.running(first.call.client(), handler, self.unanswered));
        let Body::Owning(body) = &mut self.registry.bodies[usize::from(handler)] else {
            unreachable!("`accept` checks")
        };
        let outcome = guarded(|| body(calls, &self.outbox));
        drop(running);
        let spent = Tick::now().nanos_since(start);
        let mut answers: Vec<_> = self.answers.try_iter().collect();
        let mut own: Vec<_> = answers.iter_mut().filter(|answer| answer.ticket.handler == handler).collect();
        let share = spent / own.len().max(1) as u64;
        self.stopwatch.total_nanos += spent;
        let mut unreported = outcome.as_ref().err();
        for answer in &mut own {
            answer.handler_nanos = share;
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

    fn send_answer(&mut self, Answer { ticket, mut call, outcome, handler_nanos, worker_nanos }: Answer) {
        let key = (call.client(), ticket.handler);
        match self.taken_over.get_mut(&key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.taken_over.remove(&key)),
        }
        self.unanswered -= 1;
        self.watch.publish_load(self.unanswered);
        self.outgoing.begin(size_of::<ReplyHeader>());
        let outcome = match outcome {
            Outcome::Reply(reply) => {
                self.outgoing.extend(&reply);
                Ok(())
            }
            Outcome::Failed(error) => Err(error),
            Outcome::Dropped => Err("it dropped the call without a reply".into()),
        };
        self.stopwatch.total_nanos += worker_nanos;
        self.reply(ticket, &mut call, outcome, handler_nanos + worker_nanos);
    }

    /// Sends the outgoing message, or the error in its place. `call` is left without segments.
    pub(super) fn reply(&mut self, ticket: Ticket, call: &mut Call, outcome: Result<(), String>, busy_nanos: u64) {
        let outcome = if call.outputs() > 0 { outcome.and_then(|()| call.write_back()) } else { outcome };
        let mut header = ReplyHeader { id: ticket.id, failed: outcome.is_err().into(), busy_nanos };
        if let Err(error) = outcome {
            self.describe_failure(ticket, call, error);
        }
        self.calls += 1;
        match (ticket.origin, &mut self.downlink) {
            (Origin::Link(position), _) => {
                call.detach_all();
                if let Some(link) = &mut self.links[position] {
                    header.busy_nanos += std::mem::take(&mut link.unreported_nanos);
                    self.outgoing.set_header(header);
                    link.channel.send(&self.outgoing);
                }
            }
            (Origin::Network(ticket), Some(downlink)) => {
                let outputs = call.take().into_received_outputs();
                self.outgoing.set_header(header);
                downlink.reply(ticket, self.outgoing.to_vec(), if header.failed == 0 { outputs } else { Vec::new() });
            }
            (Origin::Network(_), None) => unreachable!("the call came from the downlink"),
        }
    }

    #[cold]
    fn describe_failure(&mut self, ticket: Ticket, call: &Call, message: String) {
        if let Some(stopping) = &mut self.stopping {
            stopping.failed.push((call.client(), ticket.handler));
        }
        self.outgoing.begin(size_of::<ReplyHeader>());
        if self.outgoing.encode(&Failure { server: self.rank, message }).is_err() {
            self.describe_failure(ticket, call, "its error message is too long".into());
        }
    }
}
