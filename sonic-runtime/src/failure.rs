//! One failure of one server, and the only place where gRPC statuses get their meaning.

use std::error::Error;
use std::fmt::Write;
use std::time::Duration;

use tonic::{Code, Status};

use crate::{Attempt, Cause};

/// Room for a Python traceback, but not for a server's whole log.
const LONGEST_MESSAGE: usize = 4000;

pub(crate) const BROKEN: &str = "the connection broke";

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) message: String,
    /// The request was turned away over a detail of its delivery, so this is not a try.
    pub(crate) misdelivered: bool,
    /// The request itself is wrong or too large, so any other server would fail too.
    pub(crate) blames_the_data: bool,
}

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl AsRef<str>) -> Self {
        Self {
            cause,
            message: printable(message.as_ref()),
            misdelivered: false,
            blames_the_data: false,
        }
    }

    pub(crate) fn timed_out(setting: &str, limit: Duration) -> Self {
        Self::new(
            Cause::TimedOut,
            format!("timed out after {limit:?} (`{setting}`)"),
        )
    }

    /// A failure below gRPC. The library's status code for it means nothing, so none is kept.
    pub(crate) fn transport(doing: &str, error: &(dyn Error + 'static)) -> Self {
        let mut failure = Self::new(Cause::Unreachable, format!("{doing}: {error}"));
        let mut io = error.downcast_ref::<std::io::Error>();
        if let Some(error) = error.downcast_ref::<h2::Error>() {
            io = error.get_io();
            failure.misdelivered = error.is_remote()
                && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM));
        }
        if io.is_some_and(crate::transport::is_tls_refusal) {
            failure.cause = Cause::Denied;
        }
        failure
    }

    pub(crate) fn from_status(status: &Status) -> Self {
        // A status that a server sent has no source.
        if let Some(source) = status.source() {
            return Self::transport(BROKEN, source);
        }
        let cause = classify(status.code(), status.message());
        Self {
            blames_the_data: status.code() == Code::InvalidArgument,
            ..Self::new(
                cause,
                format!("{}: {}", code_name(status.code()), status.message()),
            )
        }
    }

    pub(crate) fn at(&self, server: &str, queued: Duration, on_wire: Duration) -> Attempt {
        Attempt {
            server: server.to_owned(),
            cause: self.cause,
            message: self.message.clone(),
            queued,
            on_wire,
        }
    }
}

/// Triton uses one code for passing and lasting faults alike, and prefixes its messages, so
/// some rules look for a phrase.
fn classify(code: Code, message: &str) -> Cause {
    let says = |phrase| message.contains(phrase);
    match code {
        Code::Unavailable if says("protocol is restricted") => Cause::Denied,
        Code::Unavailable if says("maximum queue size") || says("timeout expired") => {
            Cause::Overloaded
        }
        Code::NotFound if says("has no available versions") => Cause::Unavailable,
        Code::Internal if says("is not healthy") => Cause::Unavailable,
        Code::InvalidArgument if says("byte size limit") || says("version should be") => {
            Cause::Unsupported
        }
        Code::ResourceExhausted if says("larger than max") => Cause::Unsupported,
        Code::Unavailable => Cause::Unavailable,
        Code::NotFound => Cause::ModelNotFound,
        Code::DeadlineExceeded => Cause::TimedOut,
        Code::Cancelled | Code::ResourceExhausted | Code::Aborted => Cause::Overloaded,
        Code::Unauthenticated | Code::PermissionDenied => Cause::Denied,
        Code::Unimplemented => Cause::Unsupported,
        Code::Ok | Code::Unknown | Code::DataLoss => Cause::BadReply,
        Code::InvalidArgument
        | Code::Internal
        | Code::OutOfRange
        | Code::FailedPrecondition
        | Code::AlreadyExists => Cause::Rejected,
    }
}

/// The spelling that other gRPC tools print, such as `NOT_FOUND`.
fn code_name(code: Code) -> String {
    let mut name = String::new();
    for letter in format!("{code:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}

/// Keeps a server's text from steering the terminal that shows it.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        if shown.len() >= LONGEST_MESSAGE {
            shown.push('…');
            break;
        }
        if letter.is_control() && letter != '\n' {
            _ = write!(shown, "{}", letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tritons_messages_are_told_apart_within_one_code() {
        for (code, message, cause) in [
            (
                Code::NotFound,
                "Request for unknown model: 'm' is not found",
                Cause::ModelNotFound,
            ),
            (
                Code::NotFound,
                "[request id: 7] 'm' has no available versions",
                Cause::Unavailable,
            ),
            (
                Code::Unavailable,
                "Exceeds maximum queue size",
                Cause::Overloaded,
            ),
            (
                Code::Unavailable,
                "Request timeout expired",
                Cause::Overloaded,
            ),
            (
                Code::Unavailable,
                "GRPC server is shutting down",
                Cause::Unavailable,
            ),
            (
                Code::Unavailable,
                "This protocol is restricted, expecting header",
                Cause::Denied,
            ),
            (
                Code::Internal,
                "Stub process 'm_0_0' is not healthy.",
                Cause::Unavailable,
            ),
            (
                Code::Internal,
                "Failed to process the request(s)",
                Cause::Rejected,
            ),
        ] {
            assert_eq!(classify(code, message), cause, "{message}");
        }
    }

    #[test]
    fn a_servers_text_cannot_hold_terminal_codes() {
        let failure = Failure::from_status(&Status::invalid_argument("\x1b[2Jgone\r"));
        assert_eq!(failure.message, r"INVALID_ARGUMENT: \u{1b}[2Jgone\r");
    }
}
