//! The messages between clients and servers, the same on every transport.
//!
//! A call is a [`CallHeader`], its [`Extent`]s, and the arguments. A reply is a [`ReplyHeader`] and
//! the value or the failure. Values are in postcard's format.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The longest message. Bulk data travels beside messages and has no limit.
pub(crate) const MAX_MESSAGE: usize = 256 << 20;
/// The most calls that one client has in flight. Further ones wait.
pub(crate) const MAX_IN_FLIGHT: usize = 4096;
/// In place of a handler: the client has finished. The argument is its failure, if any.
pub(crate) const FINISH: u16 = u16::MAX;

/// The start of a call.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct CallHeader {
    /// The client's number for the call.
    pub id: u32,
    /// The handler's position among the registrations.
    pub handler: u16,
    pub(crate) collective: u8,
    /// Whether other calls were in flight, so that more are likely to follow.
    pub(crate) in_stream: u8,
    pub(crate) extents: u64,
}

impl CallHeader {
    /// Whether the call waits for those of the server's other clients.
    pub fn is_collective(&self) -> bool {
        self.collective != 0
    }

    /// Whether the server will answer.
    pub fn has_reply(&self) -> bool {
        self.handler != FINISH
    }
}

/// Where one segment of bulk data lies, and which way it goes.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    /// An offset in the client's pool or, if `BORROWED`, an address in the client.
    pub(crate) place: u64,
    /// The length in bytes.
    pub len: u64,
    pub(crate) element_size: u32,
    pub(crate) flags: u32,
}

impl Extent {
    pub(crate) const TO_SERVER: u32 = 1;
    pub(crate) const TO_CLIENT: u32 = 2;
    pub(crate) const BORROWED: u32 = 4;

    /// Whether the server needs the contents.
    pub fn to_server(&self) -> bool {
        self.flags & Self::TO_SERVER != 0
    }

    /// Whether the client needs the contents back.
    pub fn to_client(&self) -> bool {
        self.flags & Self::TO_CLIENT != 0
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.flags & Self::BORROWED != 0
    }
}

/// A call's message, taken apart.
pub struct CallMessage<'a> {
    /// Its header.
    pub header: CallHeader,
    extents: &'a [u8],
    pub(crate) arguments: &'a [u8],
}

impl<'a> CallMessage<'a> {
    /// Checks that `message` is long enough for what it announces.
    #[inline]
    pub fn parse(message: &'a [u8]) -> Result<Self> {
        let (header, rest) = split::<CallHeader>(message)?;
        match rest.split_at_checked((header.extents as usize).saturating_mul(size_of::<Extent>())) {
            Some((extents, arguments)) => Ok(Self { header, extents, arguments }),
            None => Err(Error::Damaged("segments are missing")),
        }
    }

    /// Its segments, in the client's order.
    #[inline]
    pub fn extents(&self) -> impl Iterator<Item = Extent> + use<'a> {
        self.extents.chunks_exact(size_of::<Extent>()).map(bytemuck::pod_read_unaligned)
    }
}

/// The start of a reply.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ReplyHeader {
    /// The call's [`CallHeader::id`].
    pub id: u32,
    pub(crate) failed: u32,
    pub(crate) busy_nanos: u64,
}

/// What follows the header of a failed call's reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub server: usize,
    pub message: String,
}

/// Takes a header off the front of `message`.
#[inline]
pub fn split<H: Pod>(message: &[u8]) -> Result<(H, &[u8])> {
    match message.split_at_checked(size_of::<H>()) {
        Some((header, rest)) => Ok((bytemuck::pod_read_unaligned(header), rest)),
        None => Err(Error::Damaged("it is too short")),
    }
}

/// The header and arguments of a call that is not collective and has no segments.
#[inline]
pub(crate) fn plain_call(message: &[u8]) -> Option<(CallHeader, &[u8])> {
    let (header, arguments) = message.split_first_chunk::<{ size_of::<CallHeader>() }>()?;
    let header: CallHeader = bytemuck::cast(*header);
    (header.extents == 0 && !header.is_collective()).then_some((header, arguments))
}

/// Arguments or a reply, where they have arrived.
#[derive(Clone, Copy)]
pub struct Encoded<'a>(pub(crate) &'a [u8]);

impl<'a> Encoded<'a> {
    /// The value, as its own type or as one that borrows and is encoded alike.
    #[inline(always)]
    pub fn decode<T: Deserialize<'a>>(self) -> Result<T> {
        postcard::from_bytes(self.0).map_err(undecodable::<T>)
    }
}

#[cold]
fn undecodable<T>(error: postcard::Error) -> Error {
    Error::Usage(format!("cannot decode a `{}`: {error}", std::any::type_name::<T>()))
}

/// Empties a buffer that is reused for every message, without keeping the room a rare long one took.
#[inline]
pub(crate) fn recycle(message: &mut Vec<u8>, keep: usize) {
    message.clear();
    if message.capacity() > keep {
        *message = Vec::new();
    }
}

/// How much room the one buffer of a client, link or server keeps between messages.
pub(crate) const SCRATCH: usize = 64 << 10;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_call_cut_short_of_its_segments_is_refused() {
        let header = CallHeader { id: 7, handler: 1, collective: 0, in_stream: 0, extents: 1 };
        let extent = Extent { place: 64, len: 8, element_size: 8, flags: Extent::TO_SERVER };
        let message = [bytemuck::bytes_of(&header), bytemuck::bytes_of(&extent), b"xy"].concat();
        let whole = CallMessage::parse(&message).unwrap();
        assert_eq!((whole.header, whole.extents().collect(), whole.arguments), (header, vec![extent], &b"xy"[..]));
        for len in 0..message.len() - 2 {
            assert!(CallMessage::parse(&message[..len]).is_err(), "{len}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_refused_or_taken_apart_without_a_gap(
            extents in prop_oneof![0..6u64, any::<u64>()],
            mut message in prop::collection::vec(any::<u8>(), 0..150),
        ) {
            message.iter_mut().skip(8).zip(extents.to_ne_bytes()).for_each(|(place, byte)| *place = byte);
            if let Ok(call) = CallMessage::parse(&message) {
                prop_assert_eq!(call.extents().count() as u64, extents);
                prop_assert_eq!(size_of::<CallHeader>() + call.extents.len() + call.arguments.len(), message.len());
                let _ = Encoded(call.arguments).decode::<(String, Vec<u64>)>();
            }
        }
    }
}
