//! What can go wrong, in words that say where and what to do.

use std::io;

use fatnode_node::settings::BadSetting;
use fatnode_node::size;

/// The result of the engine's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;
/// Whatever the program's own code fails with. `?` converts any error, and so does `"text".into()`.
pub type AnyError = Box<dyn std::error::Error + Send + Sync>;
/// What handlers and hooks return.
pub type AnyResult<T> = std::result::Result<T, AnyError>;

/// An error of the offload engine. Ranks count in the communicator that was split.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A handler returned an error or panicked.
    #[error("handler `{handler}` failed on server rank {server}: {message}")]
    Handler {
        /// The handler's name.
        handler: String,
        /// The server's rank.
        server: usize,
        /// The handler's error with its causes, or the message of its panic.
        message: String,
    },
    /// A server's process ended before it answered.
    #[error("server rank {server} is gone, so a call of `{handler}` is incomplete")]
    ServerLost {
        /// The handler's name.
        handler: String,
        /// The server's rank.
        server: usize,
    },
    /// Several calls failed.
    #[error("{count} calls failed; the first: {first}")]
    Several {
        /// How many.
        count: usize,
        /// The first of them.
        first: Box<Error>,
    },
    /// The buffers that the program holds leave no room for another.
    #[error(
        "no room for a buffer of {} beside the {} that this rank holds: raise --buffer (FATNODE_BUFFER) from {} to {}M{}",
        size::show(*requested), size::show(*held), size::show(*budget), needed.div_ceil(1 << 20),
        if needed_by_all > needed {
            format!(", or to {}M if all ranks of the node hold as much", needed_by_all.div_ceil(1 << 20))
        } else {
            String::new()
        }
    )]
    PoolFull {
        /// The size asked for.
        requested: u64,
        /// What this client's buffers already take.
        held: u64,
        /// The node's budget.
        budget: u64,
        /// A budget with room for this buffer.
        needed: u64,
        /// A budget with room for every client of the node to hold as much.
        needed_by_all: u64,
    },
    /// The program asked for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// A `FATNODE_*` variable makes no sense.
    #[error(transparent)]
    Setting(#[from] BadSetting),
    /// The operating system refused.
    #[error("cannot {action}: {reason}")]
    System {
        /// What was tried.
        action: String,
        /// What the system said.
        reason: String,
    },
    /// Setting up failed on one rank, and so on all.
    #[error("offload set-up failed on rank {rank}: {message}")]
    Setup {
        /// The lowest rank that failed.
        rank: usize,
        /// Its error.
        message: String,
    },
    /// A server has lost work, or knows that a client has.
    #[error("server rank {server}: {message}")]
    Server {
        /// The server's rank.
        server: usize,
        /// What happened.
        message: String,
    },
    /// A peer wrote something that is not a message.
    #[error("a message is damaged ({0}); the program may have overwritten fatnode's memory")]
    Damaged(&'static str),
}

impl Error {
    /// For `map_err`: the system refused to do `action`.
    #[doc(hidden)]
    pub fn system<E: Into<io::Error>>(action: &str) -> impl Fn(E) -> Self {
        move |error| Self::System { action: action.to_owned(), reason: error.into().to_string() }
    }

    /// One error that stands for `count`, of which this is the first.
    pub(crate) fn first_of(self, count: usize) -> Self {
        if count == 1 { self } else { Self::Several { count, first: Box::new(self) } }
    }
}

/// An error followed by its causes, on one line.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
