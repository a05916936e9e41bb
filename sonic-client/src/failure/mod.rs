//! What went wrong on one server, in terms that say nothing yet of what to do about it.

mod status;

use std::fmt::{Display, Write};
use std::time::Duration;

pub(crate) use self::status::{Code, Speaker};
use crate::{Attempt, Cause};

/// Room for a Python traceback, but not for a server's whole log.
const LONGEST_MESSAGE: usize = 4000;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) fault: Fault,
    pub(crate) reach: Reach,
    /// The gRPC status that was sent, or that stands for an HTTP status or a stream's reset.
    pub(crate) code: Option<Code>,
    /// Whether the fault and the reach go by a phrase, which a model could have passed on.
    pub(crate) by_phrase: bool,
    pub(crate) pushback: Option<Pushback>,
    /// What the server said about shared memory, which matters only to a call that used some.
    pub(crate) region: Option<RegionTrouble>,
    pub(crate) message: String,
}

/// A [`Cause`], with the finer distinctions that deciding needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The connection could not be made, or broke.
    Disconnected,
    /// The connection's token was refused, and has been renewed since.
    StaleSecret,
    /// The version that was the latest has been unloaded.
    StaleVersion,
    TimedOut,
    /// The call's own deadline has passed, which may have been too short for any server.
    PastDeadline,
    Overloaded,
    Unavailable,
    /// The server could not use the request's shared memory.
    Region,
    /// A sequence's first step has waited too long for other sequences to end.
    NoSlot,
    /// The request was refused, and only an experiment can tell whether its data is to blame.
    ModelFailed,
    BadReply,
    /// The request is past a limit of the server's, or of a proxy's.
    RequestTooLarge,
    /// The reply is past `max_reply_bytes`, or gRPC's own limit.
    ReplyTooLarge,
    /// A value cannot travel as JSON, which is all that this server takes or gives.
    Inexpressible,
    ModelNotFound,
    Mismatch,
    Denied,
    /// A call with headers of its own was denied, which says nothing of other calls.
    CallDenied,
    /// The server does not know the sequence that a step belongs to.
    UnknownSequence,
    Unsupported,
    /// An `UNIMPLEMENTED` with no text, which is also how Envoy says that it lacks a route, or a
    /// path of the HTTP API that is unknown or redirected.
    NoRoute,
    /// A check of every server found none to send the request to.
    NoServer,
}

/// How far a request got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The server never considered the request.
    Undelivered,
    /// The server turned the request down, and the model never saw it.
    Refused,
    MayHaveRun,
}

/// A server's word on when it may be asked again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pushback {
    After(Duration),
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegionTrouble {
    Unknown,
    InUse,
    Other,
}

impl Fault {
    pub(crate) fn cause(self) -> Cause {
        match self {
            Self::Disconnected | Self::NoServer => Cause::Unreachable,
            Self::TimedOut | Self::PastDeadline => Cause::TimedOut,
            Self::Overloaded | Self::NoSlot => Cause::Overloaded,
            Self::Unavailable | Self::StaleSecret | Self::Region | Self::UnknownSequence => {
                Cause::Unavailable
            }
            Self::ModelFailed => Cause::ModelFailed,
            Self::BadReply => Cause::BadReply,
            Self::ModelNotFound | Self::StaleVersion => Cause::ModelNotFound,
            Self::Mismatch => Cause::Mismatch,
            Self::Denied | Self::CallDenied => Cause::Denied,
            Self::RequestTooLarge
            | Self::ReplyTooLarge
            | Self::Inexpressible
            | Self::Unsupported
            | Self::NoRoute => Cause::Unsupported,
        }
    }
}

impl Failure {
    /// A failure after which the request may have run, unless [`reached`](Self::reached) says less.
    pub(crate) fn new(fault: Fault, message: impl AsRef<str>) -> Self {
        Self {
            fault,
            reach: Reach::MayHaveRun,
            code: None,
            by_phrase: false,
            pushback: None,
            region: None,
            message: printable(message.as_ref()),
        }
    }

    pub(crate) fn reached(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// Takes a refusal for `fault`, where no event can have been its cause.
    pub(crate) fn excusing_the_event(mut self, fault: Fault) -> Self {
        if self.fault == Fault::ModelFailed {
            self.fault = fault;
        }
        self
    }

    pub(crate) fn bad_reply(problem: impl AsRef<str>) -> Self {
        Self::new(Fault::BadReply, problem)
    }

    pub(crate) fn malformed(problem: impl Display) -> Self {
        Self::bad_reply(format!("the reply is malformed: {problem}"))
    }

    pub(crate) fn reply_too_large(size: impl Display, limit: usize) -> Self {
        let message = format!("the reply has {size} bytes, but `max_reply_bytes` is {limit}");
        Self::new(Fault::ReplyTooLarge, message)
    }

    pub(crate) fn bad_output(name: &str, problem: &str) -> Self {
        Self::bad_reply(format!("output `{name}` of the reply {problem}"))
    }

    pub(crate) fn timed_out(setting: &str, limit: Duration) -> Self {
        let problem = format!("timed out after {limit:?} (`{setting}`)");
        Self::new(Fault::TimedOut, problem)
    }

    /// Whether any other call on the same connection would fail too.
    pub(crate) fn is_the_connections(&self) -> bool {
        match self.fault {
            Fault::Disconnected | Fault::StaleSecret => true,
            // With no status, it is TLS that refused.
            Fault::Denied => self.code.is_none(),
            _ => false,
        }
    }

    /// Whether what answered knows no such call, as a proxy in front of the other protocol would not.
    pub(crate) fn lacks_a_route(&self) -> bool {
        self.code == Some(Code::Unimplemented) && self.fault != Fault::Unsupported
    }

    /// Whether the server does not want the request again at once.
    pub(crate) fn asks_for_a_wait(&self) -> bool {
        (self.pushback).is_some_and(|pushback| pushback != Pushback::After(Duration::ZERO))
    }

    /// Whether the server may have lacked room for this request, and have it for a smaller one.
    pub(crate) fn may_be_about_size(&self) -> bool {
        self.fault == Fault::RequestTooLarge
            || (self.fault == Fault::Overloaded && self.code == Some(Code::ResourceExhausted))
    }

    /// Whether the server says that the model is missing or not ready.
    pub(crate) fn is_about_the_model(&self) -> bool {
        self.fault == Fault::ModelNotFound
            || (self.fault == Fault::Unavailable && self.reach == Reach::Refused)
    }

    /// Whether Triton says that it has no such version of this very `model` to run.
    pub(crate) fn says_that_it_lacks(&self, model: &str) -> bool {
        self.by_phrase && self.is_about_the_model() && self.message.contains(&format!("'{model}'"))
    }

    /// Adds to the message.
    pub(crate) fn and(mut self, more: &str) -> Self {
        self.message.push_str(&printable(more));
        self
    }

    /// The failure as an attempt on `server` that spent no time queued.
    pub(crate) fn at(&self, server: &str, on_wire: Duration) -> Attempt {
        Attempt {
            server: server.to_owned(),
            cause: self.fault.cause(),
            message: self.message.clone(),
            queued: Duration::ZERO,
            on_wire,
        }
    }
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
