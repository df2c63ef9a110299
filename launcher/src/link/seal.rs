//! Keeps others from reading or forging what the launcher and a relay tell each other.

use std::cell::Cell;

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use serde::{Deserialize, Serialize};

pub type Key = [u8; 32];

/// One end of one connection. Both ends add a random salt, so no message counts on any other.
pub struct Seal {
    cipher: XChaCha20Poly1305,
    own_salt: u64,
    /// The launcher learns it from the first message that is genuine.
    peer_salt: Option<u64>,
    /// The numbers of the next messages. The launcher's are even, and the relay's odd.
    sent: Cell<u64>,
    received: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Sealed {
    salt: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Seal {
    /// Only a relay knows its peer's salt.
    pub fn new(key: &Key, own_salt: u64, peer_salt: Option<u64>) -> Self {
        let is_relay = u64::from(peer_salt.is_some());
        let cipher = XChaCha20Poly1305::new(key.into());
        Self { cipher, own_salt, peer_salt, sent: Cell::new(is_relay), received: 1 - is_relay }
    }

    pub fn close(&self, message: &[u8]) -> Sealed {
        let peer_salt = self.peer_salt.expect("the relay speaks first");
        let nonce = nonce(self.own_salt, peer_salt, self.sent.replace(self.sent.get() + 2));
        Sealed { salt: self.own_salt, bytes: self.cipher.encrypt(&nonce, message).expect("messages are short") }
    }

    /// `None` unless it is the peer's next message.
    pub fn open(&mut self, sealed: Sealed) -> Option<Vec<u8>> {
        let salt = self.peer_salt.unwrap_or(sealed.salt);
        let message = self.cipher.decrypt(&nonce(salt, self.own_salt, self.received), &sealed.bytes[..]).ok()?;
        (self.peer_salt, self.received) = (Some(salt), self.received + 2);
        Some(message)
    }
}

fn nonce(sender: u64, receiver: u64, number: u64) -> XNonce {
    [sender, receiver, number].into_iter().flat_map(u64::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_counts_only_once_and_only_on_its_own_connection_and_with_the_key() {
        let launcher = |key, salt| Seal::new(&[key; 32], salt, None);
        let hello = || Seal::new(&[1; 32], 7, Some(5)).close(b"hello");
        assert!(!hello().bytes.starts_with(b"hello"));
        assert_eq!([launcher(2, 5).open(hello()), launcher(1, 6).open(hello())], [None, None]);
        let (mut launcher, mut relay) = (launcher(1, 5), Seal::new(&[1; 32], 7, Some(5)));
        assert_eq!([launcher.open(hello()), launcher.open(hello())], [Some(b"hello".into()), None]);
        assert_eq!([relay.open(hello()), relay.open(launcher.close(b"start"))], [None, Some(b"start".into())]);
    }
}
