//! What the launcher and the checkpoint service say to each other.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How node-local checkpoints outlive their nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Redundancy {
    /// They do not.
    None,
    /// Nodes form pairs, and either one may be lost.
    Partner,
    /// Nodes form groups, of which any so many may be lost.
    Parity(usize),
}

impl Redundancy {
    /// The most losses that a group can be made to survive.
    pub const MAX_LOSSES: usize = 16;

    /// How many members of a group may be lost.
    pub fn losses(self) -> usize {
        match self {
            Self::None => 0,
            Self::Partner => 1,
            Self::Parity(losses) => losses,
        }
    }
}

impl FromStr for Redundancy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        match (&*text, text.strip_prefix("parity:").and_then(|losses| losses.trim().parse().ok())) {
            ("none", _) => Ok(Self::None),
            ("partner", _) => Ok(Self::Partner),
            ("parity", _) => Ok(Self::Parity(1)),
            (_, Some(losses @ 1..=Self::MAX_LOSSES)) => Ok(Self::Parity(losses)),
            _ => Err(format!("expected none, partner or parity:M, with M from 1 to {}", Self::MAX_LOSSES)),
        }
    }
}

impl fmt::Display for Redundancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Partner => f.write_str("partner"),
            Self::Parity(losses) => write!(f, "parity:{losses}"),
        }
    }
}

/// A checkpoint of another run: `DIR` for its newest, or `DIR:STEP`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// That run's checkpoint directory.
    pub directory: PathBuf,
    /// The step, if one is chosen.
    pub step: Option<u64>,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let with_step = text.rsplit_once(':').and_then(|(directory, step)| Some((directory, step.parse().ok()?)));
        let (directory, step) = match with_step {
            Some((directory, step)) if !Path::new(text).is_dir() => (directory, Some(step)),
            _ => (text, None),
        };
        if directory.is_empty() {
            return Err("expected DIR or DIR:STEP".into());
        }
        Ok(Self { directory: directory.into(), step })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.directory.display())?;
        self.step.map_or(Ok(()), |step| write!(f, ":{step}"))
    }
}

/// What the service tells the launcher.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// This shared directory has checkpoints on node-local disks.
    Local(OsString),
    /// The program has resumed at this step.
    Restored(u64),
    /// The checkpoint of this step counts.
    Committed(u64),
    /// The job cannot start, for a reason that a relaunch would meet again.
    Refused,
    /// The program has been told to stop early.
    Stopping,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_type_them() {
        assert_eq!(" Parity: 2\r".parse(), Ok(Redundancy::Parity(2)));
        assert_eq!("PARTNER".parse(), Ok(Redundancy::Partner));
        assert!(["parity:0", "parity:17", "raid"].iter().all(|text| text.parse::<Redundancy>().is_err()));
        assert_eq!("a:b/c:40".parse(), Ok(Origin { directory: "a:b/c".into(), step: Some(40) }));
        assert_eq!("a:b".parse(), Ok(Origin { directory: "a:b".into(), step: None }));
    }
}
