//! The service's handlers, and what clients say to them.

mod flusher;
mod notices;
mod restoring;
mod saving;
mod session;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fatnode_offload_core::client::Handler;
use fatnode_offload_core::server::Call;
use fatnode_offload_mpi::Builder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fault::{Fault, Result};
use super::format::Description;
use super::restore::{Offer, Want};
use super::{Options, Saved, client};
use crate::data::Place;
use crate::team::Team;
use session::Session;

/// The checkpoint service, between registering it and opening a directory.
#[derive(Clone, Copy)]
pub struct Service {
    pub(super) registered: Instant,
    /// Takes the rank among the clients, and answers whether the directory has been used.
    pub(super) open: Handler<(usize, Options), bool>,
    pub(super) put: Handler<Put, ()>,
    pub(super) commit: Handler<Commit, Receipt>,
    pub(super) inspect: Handler<(), Option<Saved>>,
    pub(super) offer: Handler<Result<Ask, String>, Option<Offer>>,
    /// Takes whether the client has read what it was offered.
    pub(super) restore: Handler<bool, Restored>,
    /// Takes whether to close the directory too.
    pub(super) flush: Handler<bool, Option<Duration>>,
}

/// Some of one client's regions.
#[derive(Serialize, Deserialize)]
pub struct Put {
    pub step: u64,
    pub rank: usize,
    pub regions: Regions,
}

/// Each is encoded as it comes, which costs a client less than keeping thousands.
#[derive(Default, Serialize, Deserialize)]
pub struct Regions(#[serde(with = "serde_bytes")] Vec<u8>);

impl Regions {
    /// Without a place, another rank has the contents.
    pub fn push(&mut self, description: &Description, place: Option<Place>) {
        self.0 = postcard::to_extend(&(description, place), std::mem::take(&mut self.0)).expect("plain data");
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = Result<(Description, Option<Place>)>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let taken = (!rest.is_empty()).then(|| postcard::take_from_bytes(rest))?;
            rest = taken.as_ref().map_or(&[], |(_, left)| left);
            Some(taken.map(|(region, _)| region).map_err(|_| Fault::Fatal("a list of regions is damaged".into())))
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub step: u64,
    /// Why this client could not hand over all of it.
    pub failure: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    /// How long it takes to bring a checkpoint to the shared directory, once that is known.
    pub flush: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Ask {
    pub wants: Vec<Want>,
    /// Whether the client is on its server's node.
    pub is_near: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Restored {
    Step(Option<u64>),
    /// The offered checkpoint is damaged, so the servers need all regions.
    NotYet,
}

/// A server's session, while a directory is open.
#[derive(Clone, Default)]
struct State(Arc<Mutex<Option<Session>>>);

impl State {
    fn lock(&self) -> MutexGuard<'_, Option<Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Registers a collective handler that answers each of its calls, or fails them all.
    fn collective<A: DeserializeOwned, R: Serialize + 'static>(
        &self,
        setup: &mut Builder,
        name: &str,
        handler: impl Fn(&mut Option<Session>, Team, Vec<A>, &[&Call]) -> Result<Vec<R>> + Send + 'static,
    ) -> Handler<A, R> {
        let state = self.clone();
        setup.register_collective(name, move |calls, servers| {
            let (arguments, calls): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
            let plain: Vec<&Call> = calls.iter().map(|call| &**call).collect();
            match handler(&mut state.lock(), Team::new(servers), arguments, &plain) {
                Ok(replies) => calls.into_iter().zip(replies).for_each(|(call, reply)| call.reply(Ok(reply))),
                Err(fault) => calls.into_iter().for_each(|call| call.reply(Err(fault.clone().into()))),
            }
            Ok(())
        })
    }
}

fn opened(session: &mut Option<Session>) -> Result<&mut Session> {
    session.as_mut().ok_or_else(|| Fault::Fatal("no checkpoint directory is open".into()))
}

impl Service {
    /// Adds the service to `setup`, on all ranks. From now on, SIGUSR1 does not end the process.
    pub fn register(setup: &mut Builder) -> Self {
        client::listen_for_signal();
        let state = State::default();
        let (putting, finishing) = (state.clone(), state.clone());
        setup.on_finish_collective(move |servers| match (finishing.lock().take(), servers) {
            (Some(mut session), Some(servers)) => Ok(session.close(Team::new(servers))?),
            (Some(mut session), None) => Ok(session.abandon()?),
            (None, _) => Ok(()),
        });
        Self {
            registered: Instant::now(),
            open: state.collective(setup, "checkpoint open", |session, team, clients, calls| {
                if session.is_some() {
                    return Err(Fault::Fatal("the service has a directory open already; close that first".into()));
                }
                Ok(vec![session.insert(Session::open(team, clients)?).was_used; calls.len()])
            }),
            put: setup.register("checkpoint put", move |put, call| {
                opened(&mut putting.lock())?.put(put, call);
                Ok(())
            }),
            commit: state.collective(setup, "checkpoint save", |session, team, commits, calls| {
                Ok(vec![opened(session)?.commit(team, &commits)?; calls.len()])
            }),
            inspect: state
                .collective(setup, "checkpoint saved", |session, team, _: Vec<()>, _| opened(session)?.inspect(team)),
            offer: state
                .collective(setup, "checkpoint restore", |session, team, asks, _| opened(session)?.offer(team, asks)),
            restore: state.collective(setup, "checkpoint restore", |session, team, have_read, calls| {
                Ok(vec![opened(session)?.restore(team, have_read, calls)?; calls.len()])
            }),
            flush: state.collective(setup, "checkpoint flush", |session, team, closing: Vec<bool>, calls| {
                let open = opened(session)?;
                let [is_closing] = team.max([closing.contains(&true).into()]);
                let flushed = if is_closing > 0 { open.close(team) } else { open.flush(team) };
                let time = open.flush_time();
                session.take_if(|_| is_closing > 0);
                flushed.map(|()| vec![time; calls.len()])
            }),
        }
    }
}
