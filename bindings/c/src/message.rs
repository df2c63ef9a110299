//! The arguments and replies of the program's handlers: bytes, which small calls move without allocating.

use std::borrow::Cow;

use fatnode::foreign::Encoded;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::array::Shape;
use crate::status::{Failure, Result, misuse};

/// They are encoded as a `&[u8]` is decoded.
#[derive(Default)]
pub struct Bytes(pub Cow<'static, [u8]>);

impl Serialize for Bytes {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self(ByteBuf::deserialize(deserializer)?.into_vec().into()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Arguments {
    pub bytes: Bytes,
    pub shapes: Option<Box<Shapes>>,
}

/// Of the segments that the client has described.
#[derive(Default, Serialize, Deserialize)]
pub struct Shapes {
    pub inputs: Vec<Option<Shape>>,
    pub outputs: Vec<Option<Shape>>,
}

impl Arguments {
    /// # Safety
    /// They must not outlive `encoded`.
    #[inline(always)]
    pub unsafe fn within(encoded: Encoded) -> fatnode::Result<Self> {
        let (bytes, shapes): (&[u8], _) = encoded.decode()?;
        // SAFETY: the caller's promise.
        Ok(Self { bytes: Bytes(Cow::Borrowed(unsafe { &*std::ptr::from_ref(bytes) })), shapes })
    }
}

/// Copies `bytes` to `room`, which must fit exactly unless they `may_be_shorter`. Returns how many they are.
#[inline(always)]
pub fn copy_out(bytes: &[u8], room: &mut [u8], may_be_shorter: bool, what: &str) -> Result<usize> {
    let size = room.len();
    match room.get_mut(..bytes.len()) {
        Some(place) if may_be_shorter || bytes.len() == size => place.copy_from_slice(bytes),
        _ => return Err(misfit(what, bytes.len(), size)),
    }
    Ok(bytes.len())
}

#[cold]
fn misfit(what: &str, bytes: usize, room: usize) -> Failure {
    misuse(format!("{what} {bytes} bytes, but the room given has {room}"))
}
