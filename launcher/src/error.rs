//! Errors that decide the exit status.

/// An error with an exit status other than 1.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub status: u8,
    pub message: String,
}

/// The user asked for something that cannot be done.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Refusal { status: 2, message: message.into() }.into()
}

/// The status with which `error` ends the command.
pub fn status(error: &anyhow::Error) -> u8 {
    error.downcast_ref::<Refusal>().map_or(1, |refusal| refusal.status)
}
