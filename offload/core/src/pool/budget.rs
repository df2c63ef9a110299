//! One memory budget for all pools of a node, kept in shared memory so that nobody has to be asked.
//!
//! A quarter is divided into guaranteed shares. The rest is common, and goes to whoever needs it.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::shm::handshake;
use crate::shm::mapping::{Shareable, Shared};
use crate::{Error, Result};

#[repr(C)]
struct Ledger {
    total: AtomicU64,
    members: AtomicU64,
    /// How much of the common part is taken, by [`Measure`].
    taken: [AtomicU64; 2],
}
// SAFETY: it holds atomic integers only.
unsafe impl Shareable for Ledger {}

/// The two things that must each fit the budget.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    /// Pages in pools, used or not. When they run out, clients wait or give some back.
    Resident,
    /// Buffers in the program's hands. When they run out, waiting cannot help.
    Held,
}

/// A node's budget.
#[derive(Clone)]
pub struct Budget {
    ledger: Arc<(Shared<Ledger>, OwnedFd)>,
}

impl Budget {
    /// A budget of `total` bytes, in which `members` pools have a guaranteed share.
    pub fn new(total: u64, members: usize) -> Result<Self> {
        let (ledger, fd) = Shared::<Ledger>::new("fatnode-budget", 1).map_err(Error::system("share memory"))?;
        ledger[0].total.store(total, Relaxed);
        ledger[0].members.store(members as u64, Relaxed);
        Ok(Self { ledger: Arc::new((ledger, fd)) })
    }

    /// Lets the process at the other side of `socket` [`join`](Self::join).
    pub fn offer(&self, socket: &UnixStream) -> Result<()> {
        handshake::send(socket, 0u8, [self.ledger.1.as_fd()]).map_err(Error::system("share the node's budget"))
    }

    /// Takes part in the budget that is on [`offer`](Self::offer).
    pub fn join(socket: &UnixStream) -> Result<Self> {
        let ledger = handshake::receive::<u8, 1>(socket).and_then(|(_, [fd])| Ok((Shared::open(fd.try_clone()?)?, fd)));
        Ok(Self { ledger: Arc::new(ledger.map_err(Error::system("join the node's budget"))?) })
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger.0[0]
    }
}

/// One pool's part of one measure.
pub(super) struct Account {
    budget: Budget,
    measure: Measure,
    guaranteed: u64,
    /// An equal part of the whole budget. A pool within it is never asked to give pages back.
    fair: u64,
    common: u64,
    own: u64,
}

impl Account {
    pub fn new(budget: &Budget, measure: Measure, is_member: bool) -> Self {
        let (total, members) = (budget.ledger().total.load(Relaxed), budget.ledger().members.load(Relaxed).max(1));
        let fair = if is_member { total / members } else { 0 };
        let common = total - total / members / 4 * members;
        Self { budget: budget.clone(), measure, guaranteed: fair / 4, fair, common, own: 0 }
    }

    fn taken(&self) -> &AtomicU64 {
        &self.budget.ledger().taken[self.measure as usize]
    }

    fn beyond_share(&self, own: u64) -> u64 {
        own.saturating_sub(self.guaranteed)
    }

    /// How much [`try_charge`](Self::try_charge) would grant now.
    pub fn room(&self) -> u64 {
        self.guaranteed.saturating_sub(self.own) + self.common.saturating_sub(self.taken().load(Relaxed))
    }

    pub fn try_charge(&mut self, bytes: u64) -> bool {
        let more = self.beyond_share(self.own.saturating_add(bytes)) - self.beyond_share(self.own);
        let add = |taken: u64| taken.checked_add(more).filter(|&taken| taken <= self.common);
        let granted = more == 0 || self.taken().fetch_update(Relaxed, Relaxed, add).is_ok();
        if granted {
            self.own += bytes;
        }
        granted
    }

    /// Charges even if that puts the node in debt.
    pub fn charge(&mut self, bytes: u64) {
        self.taken().fetch_add(self.beyond_share(self.own + bytes) - self.beyond_share(self.own), Relaxed);
        self.own += bytes;
    }

    pub fn credit(&mut self, bytes: u64) {
        self.taken().fetch_sub(self.beyond_share(self.own) - self.beyond_share(self.own - bytes), Relaxed);
        self.own -= bytes;
    }

    /// How much of the node's debt this pool should pay off.
    pub fn owed(&self) -> u64 {
        match self.own.saturating_sub(self.fair) {
            0 => 0,
            excess => excess.min(self.taken().load(Relaxed).saturating_sub(self.common)),
        }
    }

    /// Says which budget would have granted `bytes`.
    pub fn refusal(&self, bytes: u64) -> Error {
        let (budget, members) = (self.budget.ledger().total.load(Relaxed), self.budget.ledger().members.load(Relaxed));
        let needed_by_all = self.own.saturating_add(bytes).saturating_mul(members);
        // A common part of this size takes what all pools hold, whatever their shares.
        let on_node = (self.taken().load(Relaxed) + budget - self.common).saturating_add(bytes);
        let needed = if members == 1 { needed_by_all } else { on_node.div_ceil(3).saturating_mul(4) };
        Error::PoolFull { requested: bytes, held: self.own, budget, needed, needed_by_all }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.credit(self.own);
    }
}
