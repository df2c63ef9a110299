//! The servers that one client can reach, and the choice among them.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use super::Route;
use crate::network::Uplink;
use crate::shm::{ClientEnd, ClientLink};
use crate::{Error, Result};

/// How a client is connected.
pub struct Wiring {
    /// Its pool and doorbell.
    pub end: ClientEnd,
    /// How many servers the job has.
    pub servers: usize,
    /// The number of its home server.
    pub home: usize,
    /// Its links to the servers that share its memory.
    pub links: Vec<ClientLink>,
    /// Its way to all others, or why there is none.
    pub uplink: Result<Box<dyn Uplink>, &'static str>,
    /// Called now and then during a wait, so that the program's own messages keep moving.
    pub while_waiting: Option<Box<dyn FnMut()>>,
    /// Called once a collective call is sent, where the client's thread has to run the handler.
    pub after_collective: Option<Box<dyn FnMut()>>,
}

/// A server that shares memory with this client.
pub struct Local {
    pub link: ClientLink,
    pub in_flight: usize,
    pub lost: bool,
}

/// Where a server is.
#[derive(Clone, Copy)]
pub enum Way {
    /// At this position among the local ones.
    Local(usize),
    Remote,
}

pub struct Servers {
    pub count: usize,
    pub home: usize,
    /// The home server comes first, if it is local.
    pub local: Vec<Local>,
    pub uplink: Result<Box<dyn Uplink>, &'static str>,
    /// Calls in flight, for the remote servers that have any.
    pub remote_in_flight: HashMap<usize, usize>,
}

impl Servers {
    pub fn new(
        count: usize,
        home: usize,
        mut links: Vec<ClientLink>,
        uplink: Result<Box<dyn Uplink>, &'static str>,
    ) -> Self {
        links.sort_by_key(|link| (link.index + count - home) % count);
        let local = links.into_iter().map(|link| Local { link, in_flight: 0, lost: false }).collect();
        Self { count, home, local, uplink, remote_in_flight: HashMap::new() }
    }

    #[inline]
    pub fn choose(&self, route: Route) -> Result<(usize, Way)> {
        let server = match route {
            Route::Home => self.home,
            Route::LeastBusy => self.least_busy(),
            Route::Server(server) => server,
        };
        match self.local.iter().position(|local| local.link.index == server) {
            Some(position) => Ok((server, Way::Local(position))),
            None => self.check_remote(server).map(|()| (server, Way::Remote)),
        }
    }

    fn check_remote(&self, server: usize) -> Result<()> {
        match self.uplink {
            _ if server >= self.count => {
                Err(Error::Usage(format!("there is no server {server}: the job has {}, numbered from 0", self.count)))
            }
            Err(reason) => Err(Error::Usage(format!("server {server} is out of reach: {reason}"))),
            Ok(_) => Ok(()),
        }
    }

    /// Ties go to the home server, and then to those that follow it.
    fn least_busy(&self) -> usize {
        let load = |local: &&Local| local.in_flight as u64 + local.link.load[0].load(Relaxed);
        if let Some(local) = self.local.iter().min_by_key(load) {
            return local.link.index;
        }
        // At least one of these is idle, unless they are all the servers there are.
        let candidates =
            (0..self.count.min(self.remote_in_flight.len() + 1)).map(|step| (self.home + step) % self.count);
        candidates.min_by_key(|server| self.remote_in_flight.get(server)).unwrap_or(self.home)
    }

    pub fn remote_call_ended(&mut self, server: usize) {
        match self.remote_in_flight.get_mut(&server) {
            Some(calls) if *calls > 1 => *calls -= 1,
            _ => drop(self.remote_in_flight.remove(&server)),
        }
    }
}
