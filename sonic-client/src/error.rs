//! What can go wrong, grouped by what a caller would do about it.

use std::fmt;
use std::time::Duration;

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The producer refused an event. See [`Error::event`].
    #[error(transparent)]
    Event(#[from] BoxError),

    /// The inputs cannot be sent as they were filled.
    #[error("input `{tensor}` of model `{model}`: {problem}")]
    #[non_exhaustive]
    Input {
        /// The model's name.
        model: String,
        /// The input's name.
        tensor: String,
        /// What is wrong with the input.
        problem: String,
    },

    /// The client cannot work as it is set up. The text names the setting or the cause.
    #[error("{0}")]
    #[non_exhaustive]
    Settings(String),

    /// No server gave an answer that could be used.
    #[error(transparent)]
    Call(#[from] CallError),

    /// A [sequence](crate::Sequence) cannot go on, since its state on the server is gone or unknown.
    #[error("sequence {id} is lost: {reason}")]
    #[non_exhaustive]
    SequenceLost {
        /// The sequence's correlation id.
        id: u64,
        /// The failure of the step at which the sequence was lost.
        reason: CallError,
    },

    /// A server has not done what its [`Control`](crate::Control) asked.
    #[error("{request} failed on {attempt}")]
    #[non_exhaustive]
    Control {
        /// What was asked, in words.
        request: String,
        /// How the request failed. Such requests are not retried.
        attempt: Attempt,
    },
}

impl Error {
    /// An error with which a producer refuses an event, from a message or another error.
    pub fn event(reason: impl Into<BoxError>) -> Self {
        Self::Event(reason.into())
    }

    /// The error for a mistake in the settings that one of our other crates finds.
    #[doc(hidden)]
    pub fn settings(problem: impl Into<String>) -> Self {
        Self::Settings(problem.into())
    }

    /// Whether there is evidence that this event's data is the cause, so that other events may
    /// well succeed. A failure of a server, a proxy or a limit on the way never is.
    #[must_use]
    pub fn is_event_specific(&self) -> bool {
        match self {
            Self::Event(_) | Self::Input { .. } => true,
            Self::Settings(_) | Self::Control { .. } => false,
            Self::Call(reason) | Self::SequenceLost { reason, .. } => {
                reason.cause() == Cause::Rejected
            }
        }
    }
}

/// A call that failed for good, with every attempt that was made.
#[derive(Clone, Debug, thiserror::Error)]
pub struct CallError {
    pub(crate) model: String,
    /// There is at least one attempt.
    pub(crate) attempts: Vec<Attempt>,
    /// What the attempts show together, or why they show nothing.
    pub(crate) remark: Option<String>,
}

impl CallError {
    pub(crate) fn new(model: &str, attempts: impl Into<Vec<Attempt>>) -> Self {
        Self {
            model: model.to_owned(),
            attempts: attempts.into(),
            remark: None,
        }
    }

    pub(crate) fn remarking(mut self, remark: &str) -> Self {
        self.remark = Some(remark.to_owned());
        self
    }

    /// The model that was called.
    #[must_use]
    pub fn model(&self) -> &str {
        &self.model
    }

    /// Every attempt, the earliest first.
    #[must_use]
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Why the last attempt failed.
    #[must_use]
    pub fn cause(&self) -> Cause {
        let last = self.attempts.last();
        last.map_or(Cause::Unreachable, |last| last.cause)
    }

    /// An experiment gets the same refusal many times over, so a long run of them takes one line.
    fn list_attempts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alike = |a: &Attempt, b: &Attempt| (&a.server, &a.message) == (&b.server, &b.message);
        let mut first = 1;
        for run in self.attempts.chunk_by(alike) {
            let shown = if run.len() > 3 { 1 } else { run.len() };
            for (number, attempt) in (first..).zip(&run[..shown]) {
                write!(f, "\n  {number}. {attempt}")?;
            }
            if shown < run.len() {
                let (second, last) = (first + 1, first + run.len() - 1);
                write!(f, "\n  {second} to {last}. the same")?;
            }
            first += run.len();
        }
        Ok(())
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = &self.model;
        if let [only] = self.attempts.as_slice() {
            write!(f, "model `{model}` failed on {only}")?;
        } else {
            let count = self.attempts.len();
            write!(f, "model `{model}` failed after {count} attempts:")?;
            self.list_attempts(f)?;
        }
        match &self.remark {
            Some(remark) => write!(f, "\n  {remark}"),
            None => Ok(()),
        }
    }
}

/// One failed try at one server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// The server's name and address.
    pub server: String,
    /// The kind of failure.
    pub cause: Cause,
    /// The details, with the gRPC status if there was one.
    pub message: String,
    /// The time spent in the client, waiting for a server to have room.
    pub queued: Duration,
    /// The time from then until the failure.
    pub on_wire: Duration,
}

impl Attempt {
    /// A failure in which no server has a part.
    pub(crate) fn in_the_client(cause: Cause, message: String, queued: Duration) -> Self {
        Self {
            server: "the client".to_owned(),
            cause,
            message,
            queued,
            on_wire: Duration::ZERO,
        }
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({:.1?} queued, {:.1?} on the wire): {}",
            self.server, self.queued, self.on_wire, self.message
        )
    }
}

/// The kind of failure, which decides whether and where a call is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The connection could not be made, or broke.
    Unreachable,
    /// The deadline passed.
    TimedOut,
    /// The server's queue is full, or it sheds load.
    Overloaded,
    /// The server or its model is starting, stopping or unhealthy.
    Unavailable,
    /// The reply does not fit the request.
    BadReply,
    /// The server does not have the model, or not that version.
    ModelNotFound,
    /// The server's model is not the one that was compiled in, or that the job started with.
    Mismatch,
    /// A certificate, token or header was refused.
    Denied,
    /// An experiment has shown that the servers refuse this request's data, and answer good data.
    Rejected,
    /// The call cannot work as it is set up: a limit is too low, or a feature is missing.
    Unsupported,
    /// The server or its model refused the request, and nothing shows that its data is to blame.
    ModelFailed,
}

/// An error's text, followed by that of each of its sources.
#[must_use]
pub fn with_sources(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let texts: Vec<_> = chain.map(ToString::to_string).collect();
    texts.join(": ")
}
