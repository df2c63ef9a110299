//! The names of checkpoints and of their files.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A checkpoint. Later ones are greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id {
    /// Never used twice in a directory, whereas a step can be.
    pub serial: u64,
    pub step: u64,
    /// Whether it is kept for good.
    pub kept: bool,
}

impl Id {
    /// The checkpoint whose directory has this name.
    pub fn parse(name: &str) -> Option<Self> {
        let mut words = name.strip_prefix("step-")?.split('-');
        let (step, serial) = (words.next()?.parse().ok()?, u64::from_str_radix(words.next()?, 16).ok()?);
        Some(Self { serial, step, kept: words.next().is_some() }).filter(|id| id.to_string() == name)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step-{:08}-{:x}{}", self.step, self.serial, if self.kept { "-kept" } else { "" })
    }
}

/// A file with data of a checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fragment {
    /// The regions of this server's clients.
    Part(usize),
    Parity {
        set: usize,
        stripe: usize,
        row: usize,
    },
}

impl Fragment {
    pub fn parse(name: &str) -> Option<Self> {
        let (kind, numbers) = name.split_once('-')?;
        let numbers: Vec<_> = numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let fragment = match (kind, &numbers[..]) {
            ("part", &[part]) => Self::Part(part),
            ("parity", &[set, stripe, row]) => Self::Parity { set, stripe, row },
            _ => return None,
        };
        (fragment.to_string() == name).then_some(fragment)
    }
}

impl fmt::Display for Fragment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Part(part) => write!(f, "part-{part:05}"),
            Self::Parity { set, stripe, row } => write!(f, "parity-{set:05}-{stripe}-{row}"),
        }
    }
}

/// Where a file is, and what it is meant to be.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub path: PathBuf,
    /// Its path below the store. That seeds its checksum, so that no other file can pass for it.
    pub name: String,
}

impl Location {
    /// The same file before it is durable.
    pub fn partial(&self) -> Self {
        Self { path: crate::durable::partial(&self.path), name: self.name.clone() }
    }
}
