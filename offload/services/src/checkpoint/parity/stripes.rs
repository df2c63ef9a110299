//! How a set's parts are cut into stripes, and who must send what to whom to complete those.
//!
//! A set of n that survives m losses has n stripes. Each has parity on m members, and one of the
//! n − m chunks of each other member's part. So a lost member costs every stripe one shard.

use std::collections::HashMap;

use crate::checkpoint::format::{Fragment, Manifest};

/// The code gives the same bytes in all its versions for multiples of this.
const ALIGNMENT: usize = 64;

#[derive(Debug, Clone, Copy)]
pub struct Shard {
    pub fragment: Fragment,
    /// The server that made it.
    pub server: usize,
    pub offset: usize,
    /// From here to the stripe's length, it counts as zeros.
    pub len: usize,
}

#[derive(Debug, Clone)]
pub struct Stripe {
    pub len: usize,
    /// Data, then parity.
    pub shards: Vec<Shard>,
    pub data: usize,
}

/// The stripes of each set.
pub fn stripes(manifest: &Manifest) -> impl Iterator<Item = Vec<Stripe>> {
    manifest.sets.iter().enumerate().map(|(number, set)| {
        let (members, data) = (set.members.len(), set.members.len() - set.losses);
        let stripe = |stripe: usize| {
            let chunk = |chunk: usize| {
                let member = set.members[(stripe + set.losses + chunk) % members];
                let bytes = if member.is_protected { manifest.parts[member.server].bytes } else { 0 };
                let size = bytes.div_ceil(data).next_multiple_of(ALIGNMENT);
                let (offset, server) = (chunk * size, member.server);
                Shard { fragment: Fragment::Part(server), server, offset, len: size.min(bytes.saturating_sub(offset)) }
            };
            let mut shards: Vec<_> = (0..data).map(chunk).collect();
            let len = shards.iter().map(|shard| shard.len.next_multiple_of(ALIGNMENT)).max().unwrap_or(0);
            shards.extend((0..set.losses).map(|row| Shard {
                fragment: Fragment::Parity { set: number, stripe, row },
                server: set.members[(stripe + row) % members].server,
                offset: 0,
                len,
            }));
            Stripe { len, shards, data }
        };
        (0..members).map(stripe).filter(|stripe| stripe.len > 0).collect()
    })
}

/// One stripe to complete. Shards are named by their place in it, and come with a server.
pub struct Task {
    pub stripe: Stripe,
    /// The server that does the arithmetic.
    pub worker: usize,
    /// Just enough to work from.
    pub sources: Vec<(usize, usize)>,
    pub targets: Vec<(usize, usize)>,
}

/// One server's tasks, set by set.
pub struct Plan(pub(super) Vec<Vec<Task>>);

impl Plan {
    /// Makes the `wanted` files on the servers given, out of those `at_hand`. Fails, on all servers
    /// alike, with a file that cannot be made.
    pub fn new(
        manifest: &Manifest,
        at_hand: &HashMap<Fragment, usize>,
        wanted: &HashMap<Fragment, usize>,
        server: usize,
    ) -> Result<Self, Fragment> {
        if let Some(unprotected) = wanted.keys().min().filter(|_| manifest.sets.is_empty()) {
            return Err(*unprotected);
        }
        let mut plan = Vec::new();
        for set in stripes(manifest) {
            let mut tasks = Vec::new();
            for stripe in set {
                let shards = || stripe.shards.iter().enumerate();
                let target = |(place, shard): (usize, &Shard)| Some((place, *wanted.get(&shard.fragment)?));
                let targets: Vec<_> = shards().filter(|(_, shard)| shard.len > 0).filter_map(target).collect();
                let Some(&(first, worker)) = targets.first() else { continue };
                let holder =
                    |shard: &Shard| if shard.len == 0 { Some(worker) } else { at_hand.get(&shard.fragment).copied() };
                let sources = shards().filter_map(|(place, shard)| Some((place, holder(shard)?)));
                let sources: Vec<_> = sources.take(stripe.data).collect();
                if sources.len() < stripe.data {
                    return Err(stripe.shards[first].fragment);
                } else if sources.iter().chain(&targets).any(|&(_, involved)| involved == server) {
                    tasks.push(Task { stripe, worker, sources, targets });
                }
            }
            plan.push(tasks);
        }
        Ok(Self(plan))
    }
}
