//! Lets the ranks of one node meet on sockets, over which they then pass shared memory.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use fatnode_node::socket::{self, Listener};
use fatnode_offload_core::{Error, Result};
use mpi::traits::*;
use nix::poll::{PollFd, PollFlags, poll};

use crate::comm::{Comm, quiet_barrier};

const NAME_BYTES: usize = 32;

/// Where the hosts of one meeting listen.
pub struct Meeting<'a> {
    node: &'a Comm,
    listener: Result<Option<Listener>>,
    /// Each member's socket; empty if it does not listen.
    names: Vec<String>,
}

impl<'a> Meeting<'a> {
    /// Collective on `node`. Each rank must then call [`host`](Self::host) or [`visit`](Self::visit).
    pub fn call(node: &'a Comm, hosts: bool) -> Self {
        let listener = hosts.then(Listener::new).transpose().map_err(Error::system("listen on a socket"));
        let own = if let Ok(Some(listener)) = &listener { listener.name() } else { "" };
        let mut names = vec![0u8; NAME_BYTES * node.count()];
        node.all_gather_into(format!("{own:NAME_BYTES$}").as_bytes(), &mut names[..]);
        let names = names.chunks(NAME_BYTES).map(|name| String::from_utf8_lossy(name).trim_end().to_owned()).collect();
        Self { node, listener, names }
    }

    /// Welcomes visitors until all have made their visits, or failed to.
    pub fn host<T>(self, mut welcome: impl FnMut(UnixStream) -> Result<T>) -> Result<Vec<T>> {
        let mut everyone = self.node.immediate_barrier();
        // After an error the listener closes, which turns waiting visitors away.
        let mut outcome = self.listener.map(|listener| (listener.expect("hosts listen"), Vec::new()));
        while let Err(waiting) = everyone.test() {
            everyone = waiting;
            outcome = outcome.and_then(|(listener, mut guests)| {
                let _ = poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], 1u8);
                while let Some(socket) =
                    listener.accept().map_err(Error::system("accept a connection (see `ulimit -n`)"))?
                {
                    guests.push(welcome(socket)?);
                }
                Ok((listener, guests))
            });
        }
        outcome.map(|(_, guests)| guests)
    }

    /// Visits the members at these positions.
    pub fn visit<T>(
        self,
        hosts: impl Iterator<Item = usize>,
        mut greet: impl FnMut(usize, UnixStream) -> Result<T>,
    ) -> Result<Vec<T>> {
        let unreachable =
            Error::system("reach another rank on this node (all must share a network namespace and a user)");
        let outcome =
            hosts.map(|host| greet(host, socket::connect(&self.names[host]).map_err(&unreachable)?)).collect();
        quiet_barrier(self.node);
        outcome
    }
}
