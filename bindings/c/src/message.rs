//! The arguments and replies of the program's handlers: bytes, which small calls move without allocating.

use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::array::Shape;
use crate::status::{Result, misuse};

pub type Small = SmallVec<[u8; 104]>;

/// The sender lends its bytes, and the receiver owns them.
pub enum Bytes {
    Lent(&'static [u8]),
    Own(Small),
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

impl Bytes {
    #[inline(always)]
    pub fn get(&self) -> &[u8] {
        match self {
            Self::Lent(bytes) => bytes,
            Self::Own(bytes) => bytes,
        }
    }

    /// Copies them to `room`, which must fit exactly unless `may_be_shorter`. Returns how many they are.
    #[inline(always)]
    pub fn copy_to(&self, room: &mut [u8], may_be_shorter: bool, what: &str) -> Result<usize> {
        let (bytes, size) = (self.get(), room.len());
        match room.get_mut(..bytes.len()) {
            Some(place) if may_be_shorter || bytes.len() == size => place.copy_from_slice(bytes),
            _ => return Err(misuse(format!("{what} {} bytes, but the room given has {size}", bytes.len()))),
        }
        Ok(bytes.len())
    }
}

impl Serialize for Bytes {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.get())
    }
}

impl<'de> Deserialize<'de> for Bytes {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_bytes(Copier)
    }
}

struct Copier;

impl Visitor<'_> for Copier {
    type Value = Bytes;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("bytes")
    }

    #[inline(always)]
    fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<Bytes, E> {
        Ok(Bytes::Own(Small::from_slice(bytes)))
    }
}
