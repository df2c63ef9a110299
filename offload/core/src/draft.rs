//! A message being put together, in room that is reused for the next.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use serde::Serialize;

use crate::wire::{self, MAX_MESSAGE};
use crate::{Error, Result};

/// Values that fit are encoded in place, which is much quicker than appending to a vector.
const ROOM: usize = 1024;

pub struct Draft {
    /// Never shorter than [`ROOM`]. Only the first `len` belong to the message.
    bytes: Vec<u8>,
    len: usize,
}

impl Draft {
    pub fn new() -> Self {
        Self { bytes: vec![0; ROOM], len: 0 }
    }

    /// Starts over, with `len` bytes that the caller fills in later.
    #[inline(always)]
    pub fn begin(&mut self, len: usize) {
        if len > ROOM || self.bytes.len() > wire::SCRATCH {
            self.bytes = vec![0; len.max(ROOM)];
        }
        self.len = len;
    }

    #[inline(always)]
    pub fn encode<T: Serialize>(&mut self, value: &T) -> Result<()> {
        match postcard::to_slice(value, &mut self.bytes[self.len..]) {
            Ok(encoded) => self.len += encoded.len(),
            Err(_) => self.encode_long(value)?,
        }
        Ok(())
    }

    #[cold]
    fn encode_long<T: Serialize>(&mut self, value: &T) -> Result<()> {
        self.extend(&encode(value)?);
        check_len(self.len)
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        self.bytes.resize(end.max(self.bytes.len()), 0);
        self.bytes[self.len..end].copy_from_slice(bytes);
        self.len = end;
    }

    /// Fills in the first 16 bytes.
    #[inline(always)]
    pub fn set_header<H: Pod>(&mut self, header: H) {
        #[repr(C, packed)]
        struct Word(u64);
        for (place, word) in
            self.bytes.as_chunks_mut::<8>().0[..2].iter_mut().zip(bytemuck::cast::<H, [u64; 2]>(header))
        {
            // SAFETY: `place` has room for the word. Volatile keeps the store in one piece, as the
            // ring will read it; reading what several stores wrote would stall.
            unsafe { std::ptr::from_mut(place).cast::<Word>().write_volatile(Word(word)) };
        }
    }
}

impl Deref for Draft {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

/// A reply, where it will be sent from.
pub struct Reply<'a>(pub(crate) &'a mut Draft);

impl Reply<'_> {
    /// Makes `value` the reply, in place of any other.
    #[inline(always)]
    pub fn set<T: Serialize>(&mut self, value: &T) -> Result<()> {
        self.0.len = size_of::<wire::ReplyHeader>();
        self.0.encode(value)
    }
}

/// `value` by itself.
pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    let bytes = postcard::to_stdvec(value)
        .map_err(|error| Error::Usage(format!("cannot encode a `{}`: {error}", std::any::type_name::<T>())))?;
    check_len(bytes.len()).map(|()| bytes)
}

pub fn check_len(len: usize) -> Result<()> {
    if len > MAX_MESSAGE {
        return Err(Error::Usage("arguments and replies are limited to 256 MiB: pass bulk data as a segment".into()));
    }
    Ok(())
}
