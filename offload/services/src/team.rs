//! What servers do together inside a collective handler. Waiting leaves the core to others.

use std::time::{Duration, Instant};

use fatnode_offload_core::{AnyResult, explain};
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::request::{Request, Scope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Programs' own handlers may use the same communicator.
const TAG: i32 = 32_749;
const SWAP_TAG: i32 = TAG + 1;
/// How long a waiting server only yields, before it takes naps.
const ALERT: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(50);
const HEAD_WORDS: usize = 6;

/// All servers, or one process by itself. Every method but `rank`, `size` and `swap` is collective.
#[derive(Clone, Copy)]
pub struct Team<'a>(Option<&'a SimpleCommunicator>);

impl<'a> Team<'a> {
    /// The servers of `comm`. One alone makes no use of MPI.
    pub fn new(comm: &'a SimpleCommunicator) -> Self {
        Self((comm.size() > 1).then_some(comm))
    }

    /// A team of one, which needs no MPI.
    pub fn solo() -> Self {
        Self(None)
    }

    /// This server's number.
    pub fn rank(self) -> usize {
        self.0.map_or(0, |comm| comm.rank() as usize)
    }

    /// How many there are.
    pub fn size(self) -> usize {
        self.0.map_or(1, |comm| comm.size() as usize)
    }

    /// The largest of the servers' values, element by element. They must be below 2^63.
    pub fn max<const N: usize>(self, values: [u64; N]) -> [u64; N] {
        self.reduce(values, SystemOperation::max())
    }

    /// The sum of the servers' values, element by element.
    pub fn sum<const N: usize>(self, values: [u64; N]) -> [u64; N] {
        self.reduce(values, SystemOperation::sum())
    }

    fn reduce<const N: usize>(self, values: [u64; N], operation: SystemOperation) -> [u64; N] {
        let Some(comm) = self.0 else { return values };
        let mut all = [0; N];
        scope(|scope| wait(comm.immediate_all_reduce_into(scope, &values[..], &mut all[..], operation)));
        all
    }

    /// For each of the flags, whether any server has it. All must have equally many.
    pub fn any(self, flags: impl Iterator<Item = bool>) -> Vec<bool> {
        let own: Vec<_> = flags.map(u8::from).collect();
        let mut all = own.clone();
        if let Some(comm) = self.0.filter(|_| !own.is_empty()) {
            scope(|scope| wait(comm.immediate_all_reduce_into(scope, &own[..], &mut all[..], SystemOperation::max())));
        }
        all.into_iter().map(|flag| flag != 0).collect()
    }

    /// The sum of the lower servers' values, and the sum of all.
    pub fn before_and_total(self, value: u64) -> (u64, u64) {
        let Some(comm) = self.0 else { return (0, value) };
        let mut up_to_here = 0u64;
        scope(|scope| wait(comm.immediate_scan_into(scope, &value, &mut up_to_here, SystemOperation::sum())));
        (up_to_here - value, self.sum([value])[0])
    }

    /// The value of the lowest server that has one.
    pub fn first<T: Serialize + DeserializeOwned>(self, value: Option<T>) -> Option<T> {
        let Some(comm) = self.0 else { return value };
        let mut bytes = value.as_ref().map(encode).unwrap_or_default();
        // Each word has a precedence above its contents, so a short value takes this one collective.
        let precedence = if value.is_some() { (self.size() - self.rank()) as u64 } else { 0 };
        let words = self.max(Head::of(&bytes).0.map(|word| precedence << 32 | u64::from(word)));
        let (from_end, head) = (words[0] >> 32, Head(words.map(|word| word as u32)));
        let root = (from_end > 0).then(|| comm.process_at_rank(comm.size() - from_end as i32))?;
        Some(decode(head.all().unwrap_or_else(|| {
            bytes.resize(head.len(), 0);
            scope(|scope| wait(root.immediate_broadcast_into(scope, &mut bytes[..])));
            &bytes
        })))
    }

    /// Fails on all servers, with the lowest one's error, if `outcome` is an error on any.
    pub fn agree<T>(self, outcome: AnyResult<T>) -> AnyResult<T> {
        match self.first(outcome.as_ref().err().map(|error| explain(&**error))) {
            Some(message) => Err(message.into()),
            None => outcome,
        }
    }

    /// Runs `work` on server 0, and gives all its outcome.
    pub fn once<T: Serialize + DeserializeOwned>(self, work: impl FnOnce() -> AnyResult<T>) -> AnyResult<T> {
        let outcome = (self.rank() == 0).then(|| work().map_err(|error| explain(&*error)));
        Ok(self.first(outcome).expect("server 0 has one")?)
    }

    /// Every server's value, in their order. Together they must stay under 2 GiB.
    pub fn gather<T: Serialize + DeserializeOwned>(self, value: T) -> Vec<T> {
        let Some(comm) = self.0 else { return vec![value] };
        // The 0 keeps it from being empty: Open MPI takes the address of an empty vector for MPI_IN_PLACE.
        let (own, mut words) = (encode(&(value, 0u8)), vec![[0; HEAD_WORDS]; self.size()]);
        let head = Head::of(&own);
        scope(|scope| wait(comm.immediate_all_gather_into(scope, &head.0[..], words.as_flattened_mut())));
        let heads: Vec<_> = words.into_iter().map(Head).collect();
        if heads.iter().all(|head| head.all().is_some()) {
            return heads.iter().flat_map(Head::all).map(decode).collect();
        }
        assert!(heads.iter().map(Head::len).sum::<usize>() <= i32::MAX as usize, "servers gather at most 2 GiB");
        let lens: Vec<_> = heads.iter().map(|head| head.len() as i32).collect();
        let starts: Vec<_> = lens.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len))).collect();
        let mut all = vec![0u8; lens.iter().sum::<i32>() as usize];
        let mut places = PartitionMut::new(&mut all[..], &lens[..], &starts[..]);
        scope(|scope| wait(comm.immediate_all_gather_varcount_into(scope, &own[..], &mut places)));
        starts.iter().map(|&start| decode(&all[start as usize..])).collect()
    }

    /// Sends and receives at once. It involves only the servers named, which must expect just these
    /// messages, in this order.
    pub fn swap(self, sends: Vec<(usize, &[u8])>, receives: Vec<(usize, &mut [u8])>) {
        let Some(comm) = self.0 else { return };
        scope(|scope| {
            let peer = |server: usize| comm.process_at_rank(server as i32);
            let receive = |(from, into)| peer(from).immediate_receive_into_with_tag(scope, into, SWAP_TAG);
            let send = |(to, bytes)| peer(to).immediate_send_with_tag(scope, bytes, SWAP_TAG);
            let requests: Vec<_> = receives.into_iter().map(receive).chain(sends.into_iter().map(send)).collect();
            requests.into_iter().for_each(wait);
        });
    }

    /// Delivers each message, of under 2 GiB, to its server. Returns those that came, with their
    /// senders, in the order of those. Nobody needs to know beforehand who will send to it.
    pub fn exchange(self, messages: Vec<(usize, Vec<u8>)>) -> Vec<(usize, Vec<u8>)> {
        let Some(comm) = self.0 else { return messages };
        let (mut received, outgoing): (Vec<_>, Vec<_>) = messages.into_iter().partition(|(to, _)| *to == self.rank());
        scope(|scope| {
            let mut sending = Vec::new();
            for (to, bytes) in &outgoing {
                sending.push(comm.process_at_rank(*to as i32).immediate_synchronous_send_with_tag(
                    scope,
                    &bytes[..],
                    TAG,
                ));
            }
            let mut receive = || {
                while let Some((message, status)) = comm.any_process().immediate_matched_probe_with_tag(TAG) {
                    let mut bytes = vec![0u8; status.count(u8::equivalent_datatype()) as usize];
                    mpi::request::scope(|scope| wait(message.immediate_matched_receive_into(scope, &mut bytes[..])));
                    received.push((status.source_rank() as usize, bytes));
                }
            };
            sending.into_iter().for_each(|request| wait_while(request, &mut receive));
            // Once all have been through this, all messages have been received.
            wait_while(comm.immediate_barrier(), &mut receive);
        });
        // Keeps the next exchange's messages out of this one.
        wait(comm.immediate_barrier());
        received.sort_by_key(|(from, _)| *from);
        received
    }

    /// Like [`exchange`](Self::exchange), for any values.
    pub fn send<T: Serialize + DeserializeOwned>(
        self,
        messages: impl IntoIterator<Item = (usize, T)>,
    ) -> Vec<(usize, T)> {
        let (mut received, outgoing): (Vec<_>, Vec<_>) = messages.into_iter().partition(|(to, _)| *to == self.rank());
        let others = self.exchange(outgoing.iter().map(|(to, value)| (*to, encode(value))).collect());
        received.extend(others.iter().map(|(from, bytes)| (*from, decode(bytes))));
        received.sort_by_key(|(from, _)| *from);
        received
    }
}

/// The length of an encoded value, and its first bytes.
struct Head([u32; HEAD_WORDS]);

impl Head {
    fn of(bytes: &[u8]) -> Self {
        let mut words = [0; HEAD_WORDS];
        words[0] = bytes.len() as u32;
        bytemuck::cast_slice_mut(&mut words[1..]).iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
        Self(words)
    }

    fn len(&self) -> usize {
        self.0[0] as usize
    }

    /// The value, if it is short.
    fn all(&self) -> Option<&[u8]> {
        bytemuck::cast_slice(&self.0[1..]).get(..self.len())
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("what a server has encoded")
}

fn wait<'a, D: ?Sized, S: Scope<'a>>(request: Request<'a, D, S>) {
    wait_while(request, || {});
}

fn wait_while<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>, mut meanwhile: impl FnMut()) {
    let start = Instant::now();
    while let Err(unfinished) = request.test() {
        request = unfinished;
        meanwhile();
        if start.elapsed() < ALERT { std::thread::yield_now() } else { std::thread::sleep(NAP) }
    }
}
