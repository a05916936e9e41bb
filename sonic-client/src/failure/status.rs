//! The only place where gRPC statuses, HTTP statuses and stream resets get their meaning.

use std::fmt;
use std::time::Duration;

use h2::Reason;
use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};

use super::{Failure, Fault, Pushback, Reach, RegionTrouble, printable};

/// A gRPC status code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(crate) enum Code {
    Ok = 0,
    Cancelled = 1,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
    Unauthenticated = 16,
}

impl Code {
    /// Reads a `grpc-status`. One that is no known number is `UNKNOWN`.
    pub(crate) fn parse(value: &[u8]) -> Self {
        let number: Option<u8> = str::from_utf8(value).ok().and_then(|n| n.parse().ok());
        let code = number.and_then(|number| Self::try_from(i32::from(number)).ok());
        code.unwrap_or(Self::Unknown)
    }
}

/// Spells a code as other gRPC tools print it, such as `NOT_FOUND`.
impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, letter) in format!("{self:?}").char_indices() {
            if position > 0 && letter.is_ascii_uppercase() {
                f.write_str("_")?;
            }
            write!(f, "{}", letter.to_ascii_uppercase())?;
        }
        Ok(())
    }
}

/// Who has refused a request to the HTTP API, as far as the reply's body shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    Server,
    /// It may be a proxy, whose word is no evidence against an event.
    Unknown,
}

/// Triton uses one code for passing and lasting faults alike, and gRPC libraries each have their
/// own for a size limit, so these go by a phrase of the server's message. The first match wins.
/// None of them blames an event.
#[rustfmt::skip]
const PHRASES: &[(Code, &str, Fault, Reach)] = &[
    (Code::Unavailable, "protocol is restricted", Fault::Denied, Reach::Refused),
    (Code::Unavailable, "maximum queue size", Fault::Overloaded, Reach::Refused),
    (Code::Unavailable, "timeout expired", Fault::Overloaded, Reach::Refused),
    (Code::Unavailable, "timeout of the corresponding sequence", Fault::NoSlot, Reach::Refused),
    (Code::Unavailable, "is not at ready state", Fault::Unavailable, Reach::Refused),
    (Code::Unavailable, "stopped accepting new", Fault::Unavailable, Reach::Refused),
    (Code::Unavailable, "server is shutting down", Fault::Unavailable, Reach::Refused),
    (Code::NotFound, "has no available versions", Fault::Unavailable, Reach::Refused),
    (Code::NotFound, "unknown model", Fault::ModelNotFound, Reach::Refused),
    (Code::InvalidArgument, "is not ready yet", Fault::Unavailable, Reach::Refused),
    (Code::InvalidArgument, "byte size limit", Fault::ReplyTooLarge, Reach::MayHaveRun),
    (Code::InvalidArgument, "batch-size must be <=", Fault::RequestTooLarge, Reach::Refused),
    (Code::InvalidArgument, "--http-max-input-size", Fault::RequestTooLarge, Reach::Refused),
    (Code::InvalidArgument, "version should be", Fault::Unsupported, Reach::Refused),
    (Code::InvalidArgument, "specify the start flag", Fault::UnknownSequence, Reach::Refused),
    (Code::ResourceExhausted, "larger than max", Fault::RequestTooLarge, Reach::MayHaveRun),
    (Code::ResourceExhausted, "exceeds maximum size", Fault::RequestTooLarge, Reach::MayHaveRun),
    (Code::ResourceExhausted, "too large", Fault::RequestTooLarge, Reach::MayHaveRun),
    (Code::OutOfRange, "message length too large", Fault::RequestTooLarge, Reach::MayHaveRun),
    (Code::Unknown, "payload too large", Fault::RequestTooLarge, Reach::MayHaveRun),
];

/// The codes of the [`PHRASES`] that are an inference server's own, and not a gRPC library's.
const SERVERS_CODES: [Code; 3] = [Code::Unavailable, Code::NotFound, Code::InvalidArgument];

/// The whole message of Envoy's own rate limit.
const RATE_LIMITED: &str = "local_rate_limited";

impl Failure {
    /// A gRPC status other than OK.
    pub(crate) fn from_status(code: Code, message: &str) -> Self {
        if message == RATE_LIMITED {
            return Self::rate_limited(code, message);
        }
        if code == Code::Unimplemented && message.is_empty() {
            return Self::with_code(code, Fault::NoRoute, Reach::Refused, message);
        }
        let lowercase = message.to_ascii_lowercase();
        let says = |phrase: &str| lowercase.contains(phrase);
        let known = PHRASES
            .iter()
            .find(|&&(own, phrase, ..)| own == code && says(phrase));
        let (fault, reach) =
            known.map_or_else(|| by_code(code), |&(.., fault, reach)| (fault, reach));
        let region = says("shared memory").then(|| match code {
            Code::NotFound => RegionTrouble::Unknown,
            _ if says("in use") => RegionTrouble::InUse,
            _ => RegionTrouble::Other,
        });
        Self {
            region,
            by_phrase: known.is_some(),
            ..Self::with_code(code, fault, reach, message)
        }
    }

    /// A proxy's refusal to pass a request on, which gRPC clients get in place of HTTP 429.
    pub(crate) fn rate_limited(code: Code, message: &str) -> Self {
        Self::with_code(code, Fault::Overloaded, Reach::Refused, message)
    }

    /// An error within `ModelStreamInfer`, which has no code. It is taken for the status that Triton
    /// gives that message in a unary call.
    pub(crate) fn from_stream_error(message: &str) -> Self {
        let lowercase = message.to_ascii_lowercase();
        let code = (PHRASES.iter())
            .find(|(code, phrase, ..)| SERVERS_CODES.contains(code) && lowercase.contains(phrase))
            .map_or(Code::Internal, |&(code, ..)| code);
        Self {
            code: None,
            message: printable(message),
            ..Self::from_status(code, message)
        }
    }

    /// A reply that is not gRPC, from a proxy that could not speak for the server. The codes are
    /// those of gRPC's `http-grpc-status-mapping.md`.
    pub(crate) fn from_http(status: StatusCode, detail: &str) -> Self {
        let (code, fault, reach) = match status.as_u16() {
            400 => (Code::Internal, Fault::Unavailable, Reach::Refused),
            401 => (Code::Unauthenticated, Fault::Denied, Reach::Refused),
            403 => (Code::PermissionDenied, Fault::Denied, Reach::Refused),
            // A route is often missing only while the server behind it restarts.
            404 => (Code::Unimplemented, Fault::Unavailable, Reach::Refused),
            413 => (Code::Unknown, Fault::RequestTooLarge, Reach::Refused),
            429 => (Code::Unavailable, Fault::Overloaded, Reach::Refused),
            502..=504 => (Code::Unavailable, Fault::Unavailable, Reach::MayHaveRun),
            _ => (Code::Unknown, Fault::Unavailable, Reach::MayHaveRun),
        };
        Self::with_code(code, fault, reach, &format!("HTTP {status}{detail}"))
    }

    /// A refusal by the HTTP API. A server's own means what the same words do over gRPC, under the
    /// code that Triton gives that status for.
    pub(crate) fn from_http_api(status: StatusCode, speaker: Speaker, words: &str) -> Self {
        let meaning = match (status.as_u16(), speaker) {
            (400, Speaker::Server) | (422, _) => Self::from_status(Code::InvalidArgument, words),
            (404, Speaker::Server) => Self::from_status(Code::NotFound, words),
            (500, Speaker::Server) => Self::from_status(Code::Internal, words),
            (503, Speaker::Server) => Self::from_status(Code::Unavailable, words),
            (501, _) => Self::from_status(Code::Unimplemented, words),
            (300..=399 | 404 | 405 | 415, _) => Self::from_status(Code::Unimplemented, ""),
            _ => Self::from_http(status, ""),
        };
        let colon = if words.is_empty() { "" } else { ": " };
        Self {
            message: printable(&format!("HTTP {status}{colon}{words}")),
            ..meaning
        }
    }

    /// A stream that was reset on a connection that lives on. The codes are those of gRPC's
    /// `PROTOCOL-HTTP2.md`.
    pub(crate) fn from_reset(reason: Reason) -> Self {
        let (code, fault) = match reason {
            Reason::REFUSED_STREAM => (Code::Unavailable, Fault::Overloaded),
            Reason::CANCEL => (Code::Cancelled, Fault::Overloaded),
            Reason::ENHANCE_YOUR_CALM => (Code::ResourceExhausted, Fault::Overloaded),
            Reason::INADEQUATE_SECURITY => (Code::PermissionDenied, Fault::Denied),
            _ => (Code::Internal, Fault::Unavailable),
        };
        let reach = match reason {
            Reason::REFUSED_STREAM => Reach::Undelivered,
            _ => Reach::MayHaveRun,
        };
        let message = format!("the stream was reset: {reason}");
        Self::with_code(code, fault, reach, &message)
    }

    fn with_code(code: Code, fault: Fault, reach: Reach, message: &str) -> Self {
        Self {
            reach,
            code: Some(code),
            ..Self::new(fault, format!("{code}: {message}"))
        }
    }
}

impl Pushback {
    /// Only a number of seconds is read, and not a date.
    pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Self> {
        let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
        Some(Self::After(Duration::from_secs(seconds)))
    }
}

/// A model can return any code, so a code alone does not show that the model never ran.
fn by_code(code: Code) -> (Fault, Reach) {
    let fault = match code {
        Code::Unavailable => Fault::Unavailable,
        Code::NotFound => Fault::ModelNotFound,
        Code::DeadlineExceeded => Fault::TimedOut,
        Code::Cancelled | Code::ResourceExhausted | Code::Aborted => Fault::Overloaded,
        Code::Unauthenticated | Code::PermissionDenied => Fault::Denied,
        Code::Unimplemented => Fault::Unsupported,
        Code::Ok | Code::DataLoss => Fault::BadReply,
        Code::Internal
        | Code::InvalidArgument
        | Code::Unknown
        | Code::OutOfRange
        | Code::FailedPrecondition
        | Code::AlreadyExists => Fault::ModelFailed,
    };
    (fault, Reach::MayHaveRun)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_have_the_numbers_and_names_that_grpc_gives_them() {
        let expected = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND \
            ALREADY_EXISTS PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED \
            OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED UNKNOWN";
        for (number, name) in expected.split(' ').enumerate() {
            assert_eq!(Code::parse(number.to_string().as_bytes()).to_string(), name);
        }
    }

    #[test]
    fn servers_messages_are_told_apart_within_one_code() {
        #[rustfmt::skip]
        let cases = [
            (5, "Request for unknown model: 'm' is not found", Fault::ModelNotFound, false),
            (5, "[request id: 7] 'm' has no available versions", Fault::Unavailable, false),
            (14, "Exceeds maximum queue size", Fault::Overloaded, false),
            (3, "request for sequence 7 to model 'm' must specify the START flag", Fault::UnknownSequence, false),
            (14, "Request timeout expired", Fault::Overloaded, false),
            (14, "GRPC server is shutting down", Fault::Unavailable, false),
            (14, "local_rate_limited", Fault::Overloaded, false),
            (14, "the model says local_rate_limited", Fault::Unavailable, true),
            (14, "timeout of the corresponding sequence has been expired", Fault::NoSlot, false),
            (12, "", Fault::NoRoute, false),
            (12, "no decoupled models", Fault::Unsupported, true),
            (14, "This protocol is restricted, expecting header", Fault::Denied, false),
            (13, "Failed to process the request(s)", Fault::ModelFailed, true),
            (3, "unexpected shape for input 'x' for model 'm'", Fault::ModelFailed, true),
            (3, "inference request batch-size must be <= 8 for 'm'", Fault::RequestTooLarge, false),
            (8, "Received message larger than max (9 vs. 4)", Fault::RequestTooLarge, true),
            (3, "Model m is not ready yet.", Fault::Unavailable, false),
            (8, "quota", Fault::Overloaded, true),
            (99, "", Fault::ModelFailed, true),
        ];
        for (number, message, fault, may_have_run) in cases {
            let failure = Failure::from_status(Code::parse(number.to_string().as_bytes()), message);
            assert_eq!(
                (failure.fault, failure.reach == Reach::MayHaveRun),
                (fault, may_have_run),
                "{message}"
            );
        }
    }

    #[test]
    fn an_error_in_a_stream_goes_by_its_text_alone() {
        for (message, fault) in [
            ("Exceeds maximum queue size", Fault::Overloaded),
            ("ValueError: the prompt is too large", Fault::ModelFailed),
        ] {
            let failure = Failure::from_stream_error(message);
            assert_eq!((failure.fault, failure.message.as_str()), (fault, message));
        }
    }

    #[test]
    fn a_servers_text_cannot_hold_terminal_codes() {
        let failure = Failure::from_status(Code::InvalidArgument, "\x1b[2Jgone\r");
        assert_eq!(failure.message, r"INVALID_ARGUMENT: \u{1b}[2Jgone\r");
    }
}
