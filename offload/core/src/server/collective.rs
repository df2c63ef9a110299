//! The steps that all servers take together: collective calls, and the end.

use std::time::{Duration, Instant};

use super::vote::Vote;
use super::{Received, Server, Until};

/// How long after a collective handler has failed here the other servers may stay in theirs. Beyond
/// that, they are taken to be waiting for this one in an MPI call.
const RETURN_GRACE: Duration = Duration::from_secs(10);

const MISMATCH: &str =
    "the clients disagree: some called another collective handler, or finished without calling this one";

/// Where a server is in its dealings with the others.
pub enum Round {
    /// It waits for its own clients.
    Open,
    /// It has voted on the next step.
    Voting,
    /// It has returned from a collective handler, at this time and with this error if that failed.
    Returned(Option<(Instant, String)>),
    /// It has run its finish hooks, and stays until the others have.
    Closing,
    Over,
}

impl Server {
    /// Whether [`advance_round`](Self::advance_round) has anything to do or to wait for.
    #[inline]
    pub(super) fn round_is_due(&self) -> bool {
        !matches!(self.round, Round::Open)
            || self.stopping.is_some()
            || self.queues.len() + self.finished_clients >= self.home_clients
    }

    /// Returns whether the round moved on.
    pub(super) fn advance_round(&mut self, until: Until) -> bool {
        if matches!(self.round, Round::Open) {
            let vote = self.vote();
            if self.stopping.is_some() && self.is_still_working(vote) {
                return false;
            }
            self.enter(if until == Until::CouncilIsNeeded { Round::Over } else { Round::Voting }, vote);
            return true;
        }
        // Replies must be out before the end: nobody will look after them later.
        let sending =
            matches!(self.round, Round::Closing) && self.downlink.as_ref().is_some_and(|link| link.is_transferring());
        let Some(tally) = (!sending).then(|| self.council.tally()).flatten() else {
            if let Round::Returned(Some((since, error))) = &self.round
                && since.elapsed() > RETURN_GRACE
            {
                self.stop(Some(format!("{error}; the other servers have not returned from it")));
                self.round = Round::Over;
            }
            return false;
        };
        match (&self.round, Vote::of(tally)) {
            (Round::Voting, Vote::Run(handler)) => self.run_collective(handler),
            (Round::Voting, Vote::Mismatch) => self.refuse_collective(),
            (Round::Voting, Vote::End | Vote::Any) => {
                self.run_finish_hooks(true);
                self.enter(Round::Closing, Vote::Any);
            }
            (Round::Returned(_), _) => self.round = Round::Open,
            _ => self.round = Round::Over,
        }
        true
    }

    pub(super) fn enter(&mut self, round: Round, vote: Vote) {
        if !matches!(round, Round::Over) {
            self.council.cast(vote.ballot());
        }
        self.round = round;
    }

    /// A stopping server counts the clients that have no call waiting as finished.
    pub(super) fn vote(&self) -> Vote {
        let waiting = self.queues.values().map(|queue| Vote::Run(queue[0].ticket.handler));
        Vote::combine(waiting.chain((self.queues.len() < self.home_clients).then_some(Vote::End)))
    }

    /// The first call of each queue, in rank order.
    fn take_gathered(&mut self) -> Vec<Received> {
        let gathered = self.queues.values_mut().filter_map(|queue| queue.pop_front()).collect();
        self.queues.retain(|_, queue| !queue.is_empty());
        gathered
    }

    fn run_collective(&mut self, handler: u16) {
        self.report_progress();
        let calls = self.take_gathered();
        let failure = self.hand_over(handler, calls).err();
        let name = self.catalogue.name(handler);
        let failure = failure.map(|error| (Instant::now(), format!("collective handler `{name}` failed: {error}")));
        self.enter(Round::Returned(failure), Vote::Any);
        self.run_queued();
    }

    fn refuse_collective(&mut self) {
        for Received { ticket, mut call, .. } in self.take_gathered() {
            self.reply(ticket, &mut call, Err(MISMATCH.into()), 0);
        }
        self.round = Round::Open;
        self.run_queued();
    }

    /// Runs the queued calls that no collective one is ahead of, and returns whether there were any.
    pub(super) fn run_queued(&mut self) -> bool {
        let runnable = self.queues.iter().filter(|(_, queue)| !queue[0].collective);
        let clients: Vec<_> = runnable.map(|(client, _)| *client).collect();
        for client in &clients {
            while self.queues.get(client).is_some_and(|queue| !queue[0].collective) {
                self.report_progress();
                let queue = self.queues.get_mut(client).expect("just seen");
                let mut next = queue.pop_front().expect("queues are never empty");
                if queue.is_empty() {
                    self.queues.remove(client);
                }
                self.stopwatch.start();
                self.run_call(next.ticket, &mut next.call, &next.arguments);
                self.stopwatch.settle();
            }
        }
        !clients.is_empty()
    }
}
