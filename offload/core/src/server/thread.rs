//! A server on a thread of its only home client.

use std::thread::JoinHandle;

use super::collective::Round;
use super::{Ending, Server, Until, interrupt};
use crate::{Error, Result};

/// A running server thread.
pub struct ServerThread {
    thread: JoinHandle<Result<Ending, Box<Server>>>,
    /// Whether the thread leaves all dealings with other servers to its client's thread.
    borrows_client: bool,
}

impl ServerThread {
    /// Starts a thread that may talk to other servers by itself. `probe` must block for as long as it cannot.
    pub fn independent(server: Server, probe: fn()) -> Result<Self> {
        interrupt::probe_network_with(probe);
        Self::spawn(false, move || {
            let mut server = server;
            server.serve(Until::End);
            Ok(server.conclude())
        })
    }

    /// Starts a thread that may not. The client must call the closure after each collective call,
    /// and thereby runs the handler itself.
    pub fn dependent(server: Server) -> Result<(Self, Box<dyn FnMut()>)> {
        let (lend, borrowed) = crossbeam_channel::bounded::<Box<Server>>(1);
        let (give_back, returned) = crossbeam_channel::bounded(1);
        let mut server = Box::new(server);
        let thread = Self::spawn(true, move || {
            loop {
                server.serve(Until::CouncilIsNeeded);
                if matches!(server.round, Round::Over) {
                    return Ok(server.conclude());
                } else if server.finished_clients > 0 {
                    return Err(server);
                }
                lend.send(server).expect("the client is waiting");
                server = returned.recv().expect("the client gives the server back");
            }
        })?;
        let run_collective = move || {
            if let Ok(mut server) = borrowed.recv() {
                server.serve(Until::RoundIsOver);
                give_back.send(server).expect("the thread is waiting");
            }
        };
        Ok((thread, Box::new(run_collective)))
    }

    fn spawn(
        borrows_client: bool,
        serve: impl FnOnce() -> Result<Ending, Box<Server>> + Send + 'static,
    ) -> Result<Self> {
        let alive = interrupt::Guard::new();
        let thread = fatnode_node::thread::spawn("fatnode-server", move || {
            // A client would wait for ever for a server that has panicked, as its process lives on.
            let ending = std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve)).unwrap_or(Ok(Ending::Stopped));
            drop(alive);
            if matches!(ending, Ok(Ending::Stopped)) && !interrupt::is_requested() {
                std::process::exit(1);
            }
            ending
        });
        Ok(Self { thread: thread.map_err(Error::system("start the server thread"))?, borrows_client })
    }

    /// Call once the client has finished. The server stays for other clients; the closure waits for
    /// its end, on a thread that may talk to other servers.
    pub fn release(self) -> Box<dyn FnOnce() -> Ending + Send> {
        let join = move || self.thread.join().expect("panics are caught");
        if !self.borrows_client {
            return Box::new(move || join().unwrap_or_else(|server| server.run()));
        }
        match join() {
            Ok(ending) => Box::new(move || ending),
            Err(mut server) => {
                // Voting now lets a collective call that this client never made fail, not hang.
                server.advance_round(Until::End);
                Box::new(move || server.run())
            }
        }
    }
}
