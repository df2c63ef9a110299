//! The program's choices with the launch's on top, and the check that all ranks have the same.

use fatnode_node::settings::{
    BUFFER, IS_SERVER, PROGRAMS, PULL, SERVER_NODES, SERVERS, SERVERS_PER_NODE, SHARED_MEMORY,
};
use fatnode_node::size;
use fatnode_offload_core::{Error, Result};

use crate::{Builder, Comm, Servers};

pub struct Choices {
    pub servers: Servers,
    pub buffer: Option<u64>,
    /// The programs that divide the default buffer.
    pub programs: usize,
    pub pull: bool,
    pub shared_memory: bool,
}

impl Choices {
    /// Collective.
    pub fn agree(builder: &Builder, all: &Comm) -> Result<Self> {
        let own = Self::read(builder).and_then(|choices| Ok((choices.describe(builder)?, choices)));
        let first = all.text_of(0, own.as_ref().map_or("", |(description, _)| description));
        all.agree(own.and_then(|(description, choices)| same(&description, &first).map(|()| choices)))
    }

    fn read(builder: &Builder) -> Result<Self> {
        let counts = [
            (SERVERS_PER_NODE, Servers::PerNode as fn(_) -> _),
            (SERVERS, Servers::Total),
            (SERVER_NODES, Servers::Nodes),
        ];
        let mut set = Vec::new();
        for (setting, servers) in counts {
            set.extend(setting.get()?.map(|count| (setting.name, servers(count))));
        }
        let servers = match (IS_SERVER.get()?, &set[..]) {
            (Some(flag), _) => Servers::Flag(flag),
            (None, []) => builder.servers,
            (None, [(_, servers)]) => *servers,
            (None, [(one, _), (other, _), ..]) => {
                return Err(Error::Usage(format!("{one} and {other} both choose the servers: unset one")));
            }
        };
        Ok(Self {
            servers,
            buffer: BUFFER.get()?.or(builder.buffer),
            programs: PROGRAMS.get()?.unwrap_or(1),
            pull: PULL.get()?.unwrap_or(true),
            shared_memory: SHARED_MEMORY.get()?.unwrap_or(true),
        })
    }

    /// One line for each thing that must be the same everywhere.
    fn describe(&self, builder: &Builder) -> Result<String> {
        let settings = [
            match self.servers {
                Servers::Flag(_) => "servers chosen by a flag".to_owned(),
                servers => format!("servers chosen as {servers:?}"),
            },
            self.buffer.map_or("the default buffer size".to_owned(), |bytes| {
                format!("a buffer of {} ({bytes} bytes)", size::show(bytes))
            }),
            format!("{}={}", PULL.name, self.pull),
            format!("{}={}", SHARED_MEMORY.name, self.shared_memory),
        ];
        Ok([&settings, builder.registry.signatures()?].concat().join("\n"))
    }
}

fn same(own: &str, first: &str) -> Result<()> {
    if own == first {
        return Ok(());
    }
    let lines = |text| str::lines(text).chain(["no further handler"]);
    let (own, first) = lines(own).zip(lines(first)).find(|(own, first)| own != first).unwrap_or((own, first));
    Err(Error::Usage(format!("it has {own} where rank 0 has {first}; all ranks need the same settings and handlers")))
}
