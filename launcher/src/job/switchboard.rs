//! The links to a job's nodes, and the port at which they call in.

use std::collections::HashMap;
use std::io::ErrorKind::{ConnectionAborted, WouldBlock};
use std::net::TcpListener;
use std::os::fd::RawFd;

use anyhow::{Context, Result};

use crate::link::{Contact, Link, News, Order, Poller, Report, id};
use crate::topology::Node;

/// A node whose relay has called in.
pub struct Member {
    pub host: String,
    pub node: Option<Node>,
    /// The ranks whose agents have arrived there.
    pub ranks: Vec<usize>,
}

pub struct Switchboard {
    contact: Contact,
    /// Until all nodes have called in.
    listener: Option<TcpListener>,
    links: HashMap<RawFd, Link<Report, Order>>,
    /// By link. A link without a member has not shown that it has the key.
    pub members: HashMap<RawFd, Member>,
    /// Whether to hang up on nodes that call in now, whose agents would wait for orders in vain.
    is_closing: bool,
}

impl Switchboard {
    pub fn new(contact: Contact, listener: TcpListener, poller: &Poller) -> Result<Self> {
        poller.watch(&listener)?;
        Ok(Self {
            contact,
            listener: Some(listener),
            links: HashMap::new(),
            members: HashMap::new(),
            is_closing: false,
        })
    }

    pub fn send(&self, member: RawFd, order: &Order) {
        self.links.get(&member).filter(|_| self.members.contains_key(&member)).inspect(|link| link.send(order));
    }

    pub fn broadcast(&self, order: &Order) {
        self.members.keys().for_each(|&member| self.send(member, order));
    }

    /// Leaves nothing open that others could reach.
    pub fn admit_no_more(&mut self, poller: &Poller) {
        self.listener.take().inspect(|listener| poller.forget(listener));
        self.drop_strangers(poller);
    }

    pub fn hang_up(&mut self) {
        self.is_closing = true;
        self.links.values().for_each(Link::hang_up);
    }

    /// Serves the port or the link that can be read, and passes on what is `heard` of each rank.
    pub fn serve(&mut self, source: RawFd, poller: &Poller, heard: &mut dyn FnMut(usize, News)) -> Result<()> {
        let Some(listener) = self.listener.as_ref().filter(|listener| id(listener) == source) else {
            self.read(source, poller, heard);
            return Ok(());
        };
        match listener.accept() {
            Ok((stream, _)) => {
                let Ok(link) = self.contact.greet(stream) else { return Ok(()) };
                poller.watch(&link)?;
                if self.is_closing {
                    link.hang_up();
                }
                self.links.insert(id(&link), link);
            }
            Err(error) if matches!(error.kind(), WouldBlock | ConnectionAborted) => {}
            Err(_) if self.links.len() > self.members.len() => self.drop_strangers(poller),
            Err(error) => return Err(error).context("cannot accept another node; check `ulimit -Hn`"),
        }
        Ok(())
    }

    fn read(&mut self, link: RawFd, poller: &Poller, heard: &mut dyn FnMut(usize, News)) {
        let Some(reports) = self.links.get_mut(&link).and_then(Link::receive) else {
            return self.part_from(link, poller, heard);
        };
        for report in reports {
            match (report, self.members.get_mut(&link)) {
                (Report::Hello { host, node }, None) => {
                    _ = self.members.insert(link, Member { host, node, ranks: Vec::new() })
                }
                (Report::Rank(rank, news), Some(member)) => {
                    member.ranks.extend(matches!(news, News::Arrived).then_some(rank));
                    heard(rank, news);
                }
                _ => return self.part_from(link, poller, heard),
            }
        }
    }

    fn drop_strangers(&mut self, poller: &Poller) {
        self.links.extract_if(|link, _| !self.members.contains_key(link)).for_each(|(_, link)| poller.forget(&link));
    }

    fn part_from(&mut self, link: RawFd, poller: &Poller, heard: &mut dyn FnMut(usize, News)) {
        self.links.remove(&link).inspect(|link| poller.forget(link));
        let ranks = self.members.remove(&link).into_iter().flat_map(|member| member.ranks);
        ranks.for_each(|rank| heard(rank, News::Lost));
    }
}
