//! How the nodes of a job find their launcher.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use itertools::Itertools;
use nix::sys::socket::{Backlog, listen, setsockopt, sockopt};
use serde::{Deserialize, Serialize};

use super::seal::{Key, Seal};
use super::{Link, Order, Report};

/// Launches that run side by side need a port each while their nodes call in.
const PORTS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(30);

/// Travels in the agents' environment, which other users cannot read.
#[derive(Debug, Serialize, Deserialize)]
pub struct Contact {
    /// Names the job in public: in the launcher's greeting and in the relays' sockets.
    pub job: u128,
    key: Key,
    addresses: Vec<SocketAddr>,
    /// The variable in which the MPI launcher tells each process its rank.
    pub rank_variable: String,
    /// Whether the relays are to read their nodes' topologies, which takes a while.
    pub wants_topology: bool,
}

impl Contact {
    pub const VARIABLE: &str = "FATNODE_CONTACT";

    /// Listens at `address` for the relays of a new job.
    pub fn listen(address: SocketAddr, rank_variable: &str, wants_topology: bool) -> Result<(Self, TcpListener)> {
        let places: Vec<_> =
            (address.port()..=u16::MAX).take(PORTS).map(|port| SocketAddr::new(address.ip(), port)).collect();
        let listener = TcpListener::bind(&places[..if address.port() == 0 { 1 } else { places.len() }])
            .with_context(|| format!("cannot listen at {address}; see --listen"))?;
        listener.set_nonblocking(true)?;
        listen(&listener, Backlog::MAXALLOWABLE)?;
        let bound = listener.local_addr()?;
        let own = if bound.ip().is_unspecified() { own_addresses()? } else { vec![bound.ip()] };
        let addresses = own.into_iter().map(|ip| SocketAddr::new(ip, bound.port())).collect();
        Ok((
            Self {
                job: u128::from_le_bytes(random()?),
                key: random()?,
                addresses,
                rank_variable: rank_variable.to_owned(),
                wants_topology,
            },
            listener,
        ))
    }

    pub fn to_variable(&self) -> String {
        serde_json::to_string(self).expect("a contact is plain data")
    }

    pub fn from_environment() -> Result<Self> {
        let contact = env::var(Self::VARIABLE).ok().and_then(|text| serde_json::from_str(&text).ok());
        contact.context("an agent is started by `fatnode run`, whose environment the MPI launcher must pass on")
    }

    /// The launcher's side of a new connection.
    pub fn greet(&self, mut stream: TcpStream) -> io::Result<Link<Report, Order>> {
        let salt = random()?;
        tune(&stream)?;
        stream.write_all(&[&self.job.to_le_bytes()[..], &salt].concat())?;
        Ok(Link { seal: Some(Seal::new(&self.key, u64::from_le_bytes(salt), None)), ..Link::new(stream) })
    }

    /// Tries all addresses at once, since a firewall may swallow some, and takes the first where this job answers.
    pub fn connect(&self) -> Result<Link<Order, Report>> {
        let (found, first) = mpsc::channel();
        for &address in &self.addresses {
            let (found, job) = (found.clone(), self.job);
            thread::spawn(move || call(address, job).map(|stream| found.send(stream)));
        }
        drop(found);
        let (stream, salt) = first.recv().ok().with_context(|| {
            format!(
                "{} cannot reach the launcher at {}; if it is still running, give it --listen with an open address and port",
                crate::hosts::own_name(),
                self.addresses.iter().join(" or ")
            )
        })?;
        Ok(Link { seal: Some(Seal::new(&self.key, u64::from_le_bytes(random()?), Some(salt))), ..Link::new(stream) })
    }
}

/// Also returns the launcher's salt.
fn call(address: SocketAddr, job: u128) -> Option<(TcpStream, u64)> {
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE).ok()?;
    stream.set_read_timeout(Some(PATIENCE)).and_then(|()| tune(&stream)).ok()?;
    read_array(&mut stream).ok().filter(|found| *found == job.to_le_bytes())?;
    read_array(&mut stream).ok().map(|salt| (stream, u64::from_le_bytes(salt)))
}

/// Messages leave at once, and a peer whose node has died is noticed within about three minutes.
fn tune(stream: &TcpStream) -> io::Result<()> {
    setsockopt(stream, sockopt::KeepAlive, &true)?;
    setsockopt(stream, sockopt::TcpKeepIdle, &60)?;
    setsockopt(stream, sockopt::TcpKeepInterval, &15)?;
    stream.set_nodelay(true)
}

fn own_addresses() -> Result<Vec<IpAddr>> {
    let interfaces = nix::ifaddrs::getifaddrs().context("cannot list this host's addresses; name one with --listen")?;
    let addresses = interfaces.filter_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip()));
    // On another host, anybody may be listening at a loopback address.
    let addresses = addresses.filter(|address| !address.is_loopback()).unique().map(IpAddr::V4).collect_vec();
    Ok(if addresses.is_empty() { vec![Ipv4Addr::LOCALHOST.into()] } else { addresses })
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    read_array(&mut fs::File::open("/dev/urandom")?)
}

fn read_array<const N: usize>(source: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).map(|()| bytes)
}
