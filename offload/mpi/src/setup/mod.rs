//! From a communicator to connected clients and running servers.
//!
//! Every step that can fail on one rank ends in `agree`, so that no rank goes on alone.

mod choices;
mod introduce;
mod survey;

use std::os::unix::net::UnixStream;

use fatnode_node::records::Record;
use fatnode_node::{descriptors, memory, size};
use fatnode_offload_core::client::{self, Caller};
use fatnode_offload_core::network::{Downlink, Uplink};
use fatnode_offload_core::pool::{Budget, Pool};
use fatnode_offload_core::server::{self, Ending, Server, ServerThread};
use fatnode_offload_core::shm::{ClientEnd, ClientLink, ServerEnd, ServerLink};
use fatnode_offload_core::{Error, Result};
use mpi::Threading;
use mpi::topology::Color;
use mpi::traits::*;

use crate::transport::{self, MpiCouncil, MpiDownlink, MpiUplink, Wire};
use crate::{Builder, Client, Comm, Role, finalize, job};
use choices::Choices;
use introduce::Meeting;
use survey::{Part, Survey};

const THREADS_ARE_PRIVATE: &str = "it is a thread of another rank, which needs MPI_THREAD_MULTIPLE; \
    initialise MPI at that level, or run with --servers-per-node";

/// What all ranks have worked out together.
struct Ground {
    all: Comm,
    choices: Choices,
    survey: Survey,
    budget: Budget,
    wire: Wire,
    /// Whether threads of ours may call MPI.
    threads_may_call: bool,
}

pub fn split(builder: Builder, comm: &dyn Communicator) -> Result<Role> {
    if !job::is_running() || comm.test_inter() {
        return Err(Error::Usage(
            "`split` needs an intracommunicator of a running MPI; `with_mpi` provides one".into(),
        ));
    }
    Record::Splitting.send();
    let all = Comm::private(comm);
    finalize::together(&all);
    let choices = Choices::agree(&builder, &all)?;
    let mut survey = Survey::take(&all, choices.servers)?;
    let budget = all.agree(share_budget(&survey, &choices))?;
    let is_server_rank = matches!(survey.part, Part::Server { .. });
    // With the servers first, server n has rank n on the wire.
    let servers_first = all.split_by_color_with_key(Color::with_value(0), (!is_server_rank).into());
    let wire = Wire::new(Comm::new(servers_first.expect("all have the colour")));
    let compute = Comm::subset(comm, !is_server_rank);
    let servers = survey.team.take();
    let threaded = all.total(mpi::environment::threading_support() == Threading::Multiple);
    let ground = Ground { threads_may_call: threaded == all.count(), all, choices, survey, budget, wire };
    match (ground.survey.part, compute, servers) {
        (Part::Client { home }, Some(compute), _) => ground.become_client(builder, home, compute),
        (Part::Server { index, home_clients }, _, Some(servers)) => {
            ground.become_server(builder, index, home_clients, servers)
        }
        (Part::ClientWithThread, Some(compute), Some(servers)) => ground.become_both(builder, compute, servers),
        _ => unreachable!("each part has its communicators"),
    }
}

/// Clients have the guaranteed shares; on a node without any, the servers do.
fn share_budget(survey: &Survey, choices: &Choices) -> Result<Budget> {
    let meeting = Meeting::call(&survey.node, survey.node.rank() == 0);
    if survey.node.rank() != 0 {
        return Ok(meeting.visit(0..1, |_, socket| Budget::join(&socket))?.remove(0));
    }
    let members = Some(survey.clients_on_node()).filter(|&clients| clients > 0).unwrap_or(survey.members.len());
    let bytes = choices.buffer.unwrap_or_else(|| memory::default_share(choices.programs, survey.members.len()));
    let budget = match memory::limit() {
        limit if bytes <= limit => Budget::new(bytes, members),
        limit => Err(Error::Usage(format!(
            "a buffer of {} is more than the {} that the job may use on this node; lower FATNODE_BUFFER",
            size::show(bytes),
            size::show(limit)
        ))),
    };
    let offered = meeting.host(|socket| budget.clone()?.offer(&socket));
    budget.and_then(|budget| offered.map(|_| budget))
}

impl Ground {
    fn become_client(self, builder: Builder, home: usize, compute: Comm) -> Result<Role> {
        let members = &self.survey.members;
        let end = self.client_end();
        let near = (0..members.len()).filter(|&member| members[member].server.is_some() && self.choices.shared_memory);
        let links = Meeting::call(&self.survey.node, false).visit(near, |member, socket| {
            end.as_ref().map_err(Error::clone)?.connect(socket, members[member].server == Some(home), self.choices.pull)
        });
        // A server that has failed turns its clients away, so its reason comes before theirs.
        let (end, links) = (self.all.agree(end)?, self.all.agree(links)?);
        let wiring = self.client_wiring(end, links, self.survey.servers, home);
        Ok(Role::Client(Client::new(Caller::new(wiring, builder.registry.catalogue()), compute, None)))
    }

    fn become_server(self, builder: Builder, index: usize, home_clients: usize, servers: Comm) -> Result<Role> {
        // Each client of the node takes two descriptors.
        descriptors::allow_many();
        let council = MpiCouncil::new(Comm::private(&*servers));
        let end = ServerEnd::new(index, self.all.index());
        let links =
            Meeting::call(&self.survey.node, true).host(|socket| end.as_ref().map_err(Error::clone)?.accept(socket));
        let server = end.and_then(|end| self.server(builder, end, links?, home_clients, council, servers));
        let (server, _of_clients) = (self.all.agree(server)?, self.all.agree(Ok(()))?);
        match server.run() {
            Ending::InOrder(Ok(())) => Ok(Role::Server),
            Ending::InOrder(Err(error)) => {
                // The job fails, whatever the program makes of the error.
                let reason = error.to_string();
                finalize::at_finalize(move || job::fail(&reason));
                Err(error)
            }
            Ending::Stopped => job::abort(),
        }
    }

    fn become_both(self, builder: Builder, compute: Comm, servers: Comm) -> Result<Role> {
        let council = MpiCouncil::new(Comm::private(&*servers));
        let catalogue = builder.registry.catalogue();
        let halves = self.link_to_self().and_then(|(client_end, client_link, server_end, server_link)| {
            let wiring = self.client_wiring(client_end, vec![client_link], self.all.count(), self.all.index());
            Ok((wiring, self.server(builder, server_end, vec![server_link], 1, council, servers)?))
        });
        let (mut wiring, server) = self.all.agree(halves)?;
        let thread = if self.threads_may_call {
            ServerThread::independent(server, job::probe)
        } else {
            ServerThread::dependent(server).map(|(thread, run_collective)| {
                wiring.after_collective = Some(run_collective);
                thread
            })
        };
        let thread = thread.unwrap_or_else(|error| job::fail(&error.to_string()));
        Ok(Role::Client(Client::new(Caller::new(wiring, catalogue), compute, Some(thread))))
    }

    fn link_to_self(&self) -> Result<(ClientEnd, ClientLink, ServerEnd, ServerLink)> {
        let (client_end, server_end) = (self.client_end()?, ServerEnd::new(self.all.index(), self.all.index())?);
        let (near, far) = UnixStream::pair().map_err(Error::system("create a socket"))?;
        let (client_link, server_link) = std::thread::scope(|scope| {
            let accepting = scope.spawn(|| server_end.accept(far));
            (client_end.connect(near, true, false), accepting.join().expect("accepting does not panic"))
        });
        Ok((client_end, client_link?, server_end, server_link?))
    }

    fn client_end(&self) -> Result<ClientEnd> {
        ClientEnd::new(self.all.index(), Pool::new(&self.budget, true)?)
    }

    fn servers_are_on_the_wire(&self) -> bool {
        self.survey.servers > 0 || self.threads_may_call
    }

    fn client_wiring(&self, end: ClientEnd, links: Vec<ClientLink>, servers: usize, home: usize) -> client::Wiring {
        let uplink: Result<Box<dyn Uplink>, _> = if self.servers_are_on_the_wire() {
            Ok(Box::new(MpiUplink::new(self.wire.clone(), self.all.index(), self.threads_may_call)))
        } else {
            Err(THREADS_ARE_PRIVATE)
        };
        let all = self.all.clone();
        let while_waiting =
            (all.count() > 1).then(|| Box::new(move || transport::keep_moving(&all)) as Box<dyn FnMut()>);
        client::Wiring { end, servers, home, links, uplink, while_waiting, after_collective: None }
    }

    fn server(
        &self,
        builder: Builder,
        end: ServerEnd,
        links: Vec<ServerLink>,
        home_clients: usize,
        council: MpiCouncil,
        servers: Comm,
    ) -> Result<Server> {
        builder.server_comm.get_or_init(|| servers);
        let staging = Pool::new(&self.budget, self.survey.clients_on_node() == 0)?;
        let downlink = (links.len() < self.survey.clients && self.servers_are_on_the_wire())
            .then(|| Box::new(MpiDownlink::new(self.wire.clone(), staging.clone())) as Box<dyn Downlink>);
        let wiring = server::Wiring { end, links, downlink, council: Box::new(council), home_clients, staging };
        Server::new(wiring, builder.registry)
    }
}
