//! The variables through which a rank learns of its seat.

use std::collections::HashMap;
use std::ffi::OsString;

use fatnode_node::settings::{BUFFER, INIT_ENV, IS_SERVER, PROGRESS_CPU, SERVER_NODES, SERVERS, SERVERS_PER_NODE};
use serde::{Deserialize, Serialize};

use super::{HostPlan, Request, Role, Seat};

/// With its default flags, Open MPI 4 over TCP often sends one half of an exchange only after the other.
const STEADY_TCP: &str = "send,inplace,need-ack,need-csum,hetero-rdma";

/// A change to a rank's environment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Variable {
    Set(OsString, OsString),
    /// Gives way to a value that is already there.
    Default(OsString, OsString),
    Unset(OsString),
    /// Goes to the front of a list with colons.
    Prepend(OsString, OsString),
    /// Replaces a value that is there, except inside `MPI_Init`.
    Mask(OsString, usize),
}

impl Variable {
    /// `environment` after `changes`.
    pub fn apply_all<'a>(
        environment: impl IntoIterator<Item = (OsString, OsString)>,
        changes: impl IntoIterator<Item = &'a Self>,
    ) -> HashMap<OsString, OsString> {
        let mut variables: HashMap<_, _> = environment.into_iter().collect();
        let mut masked = Vec::new();
        for change in changes.into_iter().cloned() {
            match change {
                Self::Set(name, value) => drop(variables.insert(name, value)),
                Self::Default(name, value) => drop(variables.entry(name).or_insert(value)),
                Self::Unset(name) => drop(variables.remove(&name)),
                Self::Prepend(name, mut list) => {
                    list.extend(variables.get(&name).into_iter().flat_map(|rest| [":".as_ref(), rest.as_os_str()]));
                    variables.insert(name, list);
                }
                Self::Mask(name, mask) => {
                    if let Some(value) = variables.get_mut(&name) {
                        masked.push(format!("{}={}", name.display(), value.display()));
                        *value = mask.to_string().into();
                    }
                }
            }
        }
        variables.extend((!masked.is_empty()).then(|| (INIT_ENV.name.into(), masked.join(" ").into())));
        variables
    }

    pub fn set(name: &str, value: impl ToString) -> Self {
        Self::Set(name.into(), value.to_string().into())
    }

    pub fn default(name: &str, value: impl ToString) -> Self {
        Self::Default(name.into(), value.to_string().into())
    }
}

impl Request {
    /// The variables that all ranks have in common.
    pub fn variables(&self) -> Vec<Variable> {
        // The plan alone says who is a server.
        let stale = [IS_SERVER.name, SERVERS.name, SERVERS_PER_NODE.name, SERVER_NODES.name];
        let mut variables = Vec::from(stale.map(|name| Variable::Unset(name.into())));
        variables.extend(self.server_count().map(|(name, count)| Variable::set(name, count)));
        variables.extend(self.buffer.map(|bytes| Variable::set(BUFFER.name, bytes)));
        variables.extend(self.progress.then(|| Variable::default("OMPI_MCA_btl_tcp_flags", STEADY_TCP)));
        variables
    }

    /// The variables of one rank.
    pub fn variables_of(&self, host: &HostPlan, seat: &Seat) -> Vec<Variable> {
        let mut variables = Vec::new();
        if self.server_count().is_some() {
            variables.push(Variable::set(IS_SERVER.name, if seat.role == Role::Server { "yes" } else { "no" }));
        }
        if let (Some(threads), Role::App) = (self.threads, seat.role) {
            variables.push(Variable::default("OMP_NUM_THREADS", threads));
            // Unpinned ranks would all bind their threads to the node's first cores.
            variables.extend(host.pinned.then(|| Variable::default("OMP_PLACES", "cores")));
        }
        variables.extend(seat.spare.map(|cpu| Variable::set(PROGRESS_CPU.name, cpu)));
        if host.crowded {
            variables.push(Variable::default("OMPI_MCA_mpi_yield_when_idle", 1));
        }
        variables
    }

    fn server_count(&self) -> Option<(&'static str, usize)> {
        let counts = [(SERVER_NODES.name, self.server_nodes), (SERVERS_PER_NODE.name, self.servers_beside_ranks())];
        counts.into_iter().find(|(_, count)| *count > 0)
    }
}
