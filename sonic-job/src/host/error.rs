//! Why a host's call gave no results.

use sonic_client::{BoxError, Error};

pub(super) type Result<T, E = HostError> = std::result::Result<T, E>;

/// Why a call failed. A host raises each variant as another kind of exception.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// A setting is wrong, or does not fit the columns or the model.
    #[error(transparent)]
    Settings(BoxError),
    /// The event at this index, from 0, is at fault for this reason.
    #[error("event {0}: {1}")]
    Event(u64, String),
    /// The host's [`Tick`](super::Tick) said to stop.
    #[error("the call was interrupted")]
    Interrupted,
    /// Anything else, such as servers that stay down or a producer that panics.
    #[error(transparent)]
    Other(#[from] BoxError),
}

impl HostError {
    pub(super) fn settings(error: impl Into<BoxError>) -> Self {
        Self::Settings(error.into())
    }

    pub(super) fn other(error: impl Into<BoxError>) -> Self {
        Self::Other(error.into())
    }
}

impl From<Error> for HostError {
    fn from(error: Error) -> Self {
        match error {
            Error::Settings { .. } => Self::settings(error),
            _ => Self::other(error),
        }
    }
}
