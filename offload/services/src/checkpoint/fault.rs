//! Why something stored cannot be used, and whether an older checkpoint may stand in.

use std::fmt::Display;
use std::io;
use std::path::Path;

use fatnode_offload_core::{AnyError, Error, explain};
use nix::libc;
use serde::{Deserialize, Serialize};

use crate::team::Team;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// Data is lost. Parity or an older checkpoint may make up for it.
    #[error("{0}")]
    Damage(String),
    /// The data may be fine, so passing it over would throw work away.
    #[error("{0}")]
    Fatal(String),
    /// A client is out of reach, which says nothing about the next launch.
    #[error("{0}")]
    Interrupted(String),
}

impl Fault {
    pub fn damaged(path: &Path, how: impl Display) -> Self {
        Self::Damage(format!("{} {how}", path.display()))
    }

    pub fn interrupted(error: Error) -> Self {
        Self::Interrupted(error.to_string())
    }

    /// For `map_err`.
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| match (error.kind(), error.raw_os_error()) {
            (io::ErrorKind::NotFound, _) => Self::damaged(path, "is missing"),
            (io::ErrorKind::UnexpectedEof, _) => Self::damaged(path, "is cut short"),
            (_, Some(libc::EIO | libc::EBADMSG | libc::EUCLEAN | libc::EISDIR | libc::ENOTDIR)) => {
                Self::damaged(path, format_args!("is unreadable: {error}"))
            }
            _ => Self::Fatal(format!("cannot read {}: {error}", path.display())),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<AnyError> for Fault {
    fn from(error: AnyError) -> Self {
        Self::Fatal(explain(&*error))
    }
}

/// Fails on all servers if `outcome` is a fault on any, with the gravest.
pub fn agree<T>(team: Team, outcome: Result<T>) -> Result<T> {
    let gravity = |fault: &Fault| match fault {
        Fault::Damage(_) => 1,
        Fault::Interrupted(_) => 2,
        Fault::Fatal(_) => 3,
    };
    let own = outcome.as_ref().err();
    match team.max([own.map_or(0, gravity)]) {
        [0] => outcome,
        [worst] => Err(team.first(own.filter(|fault| gravity(fault) == worst).cloned()).expect("one server has it")),
    }
}

/// Turns damage into a note.
pub fn tolerate<T>(outcome: Result<T>, notes: &mut Vec<String>) -> Result<Option<T>> {
    match outcome {
        Err(Fault::Damage(note)) => {
            notes.extend((!notes.contains(&note)).then_some(note));
            Ok(None)
        }
        other => other.map(Some),
    }
}
