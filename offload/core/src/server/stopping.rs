//! Stopping early, after a signal or the loss of a client: finish what was accepted, name the rest.

use std::time::{Duration, Instant};

use fatnode_node::records::{Incomplete, say};

use super::Server;
use super::collective::Round;
use super::vote::Vote;
use crate::pace::HEARTBEAT;

/// How long a stopping server waits without anything happening.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same when it has collective calls, for which the other servers have to catch up.
const PATIENCE_WITH_SERVERS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Stopping {
    /// The client and handler of each call that has failed since. The client may never hear of it.
    pub failed: Vec<(usize, u16)>,
    last_report: Option<Instant>,
}

impl Server {
    /// Takes in the calls that have been made, and then no more.
    pub(super) fn stop(&mut self, failure: Option<String>) {
        self.failure = self.failure.take().or(failure);
        if self.stopping.is_none() {
            self.stopping = Some(Stopping::default());
            self.take_all_calls();
            self.report_progress();
        }
    }

    /// This ends, because a client has only so many calls in flight and none is answered meanwhile.
    fn take_all_calls(&mut self) {
        self.downlink.iter_mut().for_each(|downlink| downlink.close());
        for position in 0..self.links.len() {
            while self.receive(position) {
                self.take_incoming(position);
            }
        }
    }

    pub(super) fn look_for_lost_clients(&mut self) {
        for position in 0..self.links.len() {
            if self.stopping.is_none() && self.links[position].as_ref().is_some_and(|link| link.channel.peer_is_gone())
            {
                // A client that has finished leaves exactly one message, which drops the link.
                self.stopwatch.start();
                if self.receive(position) {
                    self.take_incoming(position);
                }
                if let Some(link) = &self.links[position] {
                    self.stop(Some(format!("client rank {} ended without calling `finish`", link.rank)));
                }
            }
        }
    }

    /// Whether it is too early for a stopping server to cast `vote`.
    pub(super) fn is_still_working(&mut self, vote: Vote) -> bool {
        self.downlink.as_mut().is_some_and(|downlink| !downlink.undelivered().is_empty())
            || vote == Vote::End && self.unanswered > 0
    }

    /// Ends a stopping server for which nothing has moved in `waited`.
    pub(super) fn give_up_if_stuck(&mut self, waited: Duration) {
        if self.stopping.is_some() {
            self.report_progress();
            let for_collective = matches!(self.round, Round::Voting | Round::Returned(_))
                && (!self.queues.is_empty() || self.home_clients == 0);
            if !self.outbox.worker_is_busy() && waited > if for_collective { PATIENCE_WITH_SERVERS } else { PATIENCE } {
                self.round = Round::Over;
            }
        }
    }

    /// Keeps the agent up to date, because this process may be killed at any moment.
    pub(super) fn report_progress(&mut self) {
        if let Some(stopping) = &mut self.stopping
            && stopping.last_report.is_none_or(|last| last.elapsed() >= HEARTBEAT)
        {
            stopping.last_report = Some(Instant::now());
            let incomplete = self.incomplete();
            self.watch.report(incomplete);
        }
    }

    pub(super) fn report_leftovers(&mut self) {
        self.send_answers();
        self.take_all_calls();
        let incomplete = self.incomplete();
        if !self.watch.report(incomplete.clone()) {
            incomplete.iter().for_each(|calls| say(format_args!("server rank {} left incomplete: {calls}", self.rank)));
        }
    }

    fn incomplete(&mut self) -> Vec<Incomplete> {
        let mut counts = self.taken_over.clone();
        let queued = self.queues.values().flatten().map(|queued| (queued.call.client(), queued.ticket.handler));
        let undelivered = self.downlink.iter_mut().flat_map(|downlink| downlink.undelivered());
        let failed = self.stopping.iter().flat_map(|stopping| stopping.failed.iter().copied());
        queued.chain(undelivered).chain(failed).for_each(|key| *counts.entry(key).or_default() += 1);
        let name = |((client, handler), calls)| Incomplete {
            handler: self.catalogue.name(handler).to_owned(),
            client,
            calls: Some(calls),
        };
        counts.into_iter().map(name).collect()
    }
}
