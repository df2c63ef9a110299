//! Calls that are answered after their handler has returned, and the worker thread for slow work.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use crossbeam_channel::{Receiver, Sender};
use fatnode_node::clock::Tick;
use serde::Serialize;

use super::registry::guarded;
use super::{Call, Ticket, interrupt};
use crate::shm::doorbell::Doorbell;
use crate::shm::mapping::Shared;
use crate::{AnyResult, draft, explain};

/// A call that has yet to be answered with an `R`. It can be kept, and sent to other threads.
///
/// Dropping it fails the call, with the handler's error if the handler returns one.
pub struct Pending<R> {
    /// Until it is answered.
    open: Option<(Ticket, Call)>,
    outbox: Arc<Outbox>,
    reply: PhantomData<fn(R)>,
}

impl<R> Pending<R> {
    pub(super) fn new(ticket: Ticket, call: Call, outbox: &Arc<Outbox>) -> Self {
        Self { open: Some((ticket, call)), outbox: outbox.clone(), reply: PhantomData }
    }

    fn answer(&mut self, outcome: Outcome, worker_nanos: u64) {
        if let Some((ticket, call)) = self.open.take() {
            // Sending fails only once the server has ended, and has named the call as incomplete.
            let _ = self.outbox.answers.send(Answer { ticket, call, outcome, handler_nanos: 0, worker_nanos });
            self.outbox.doorbell[0].ring();
        }
    }
}

impl<R: Serialize + 'static> Pending<R> {
    /// Answers the call.
    pub fn reply(mut self, reply: AnyResult<R>) {
        self.answer(Outcome::of(reply.map_err(|error| explain(&*error))), 0);
    }

    /// Has the server's worker thread answer the call, so that the server can take others meanwhile.
    /// Deferred work runs in order, one at a time, and must not call MPI.
    pub fn defer(mut self, work: impl FnOnce(&Call) -> AnyResult<R> + Send + 'static) {
        self.open.iter_mut().for_each(|(_, call)| call.renew_outputs());
        self.outbox.clone().run(Box::new(move || {
            let start = Tick::now();
            let outcome = Outcome::of(guarded(|| work(&self)));
            self.answer(outcome, Tick::now().nanos_since(start));
        }));
    }
}

impl<R> Deref for Pending<R> {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.open.as_ref().expect("answering consumes the call").1
    }
}

impl<R> Drop for Pending<R> {
    fn drop(&mut self) {
        self.answer(Outcome::Dropped, 0);
    }
}

pub(super) enum Outcome {
    Reply(Vec<u8>),
    Failed(String),
    Dropped,
}

impl Outcome {
    fn of<R: Serialize>(reply: Result<R, String>) -> Self {
        reply
            .and_then(|reply| draft::encode(&reply).map_err(|error| error.to_string()))
            .map_or_else(Self::Failed, Self::Reply)
    }
}

pub(super) struct Answer {
    pub ticket: Ticket,
    pub call: Call,
    pub outcome: Outcome,
    pub handler_nanos: u64,
    pub worker_nanos: u64,
}

type Job = Box<dyn FnOnce() + Send>;

/// Carries answers back to the server's loop, and deferred work to its worker.
pub(super) struct Outbox {
    answers: Sender<Answer>,
    doorbell: Arc<Shared<Doorbell>>,
    /// The worker starts with its first job, and ends when this is dropped.
    worker: OnceLock<Sender<Job>>,
    jobs: Arc<AtomicUsize>,
}

impl Outbox {
    pub fn new(doorbell: Arc<Shared<Doorbell>>) -> (Arc<Self>, Receiver<Answer>) {
        let (answers, inbox) = crossbeam_channel::unbounded();
        (Arc::new(Self { answers, doorbell, worker: OnceLock::new(), jobs: Arc::default() }), inbox)
    }

    pub fn worker_is_busy(&self) -> bool {
        self.jobs.load(SeqCst) > 0
    }

    fn run(&self, job: Job) {
        let worker = self.worker.get_or_init(|| {
            let (worker, queue) = crossbeam_channel::unbounded::<Job>();
            let jobs = self.jobs.clone();
            let work = move || {
                let _serving = interrupt::Serving::begin();
                for job in queue {
                    job();
                    jobs.fetch_sub(1, SeqCst);
                }
            };
            fatnode_node::thread::spawn("fatnode-worker", work).expect("a thread for deferred work");
            worker
        });
        self.jobs.fetch_add(1, SeqCst);
        worker.send(job).expect("the worker lives as long as its queue");
    }
}
