//! What a caller can choose for single calls.

use std::collections::BTreeMap;
use std::time::Duration;

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderName, HeaderValue};
use sonic_proto::inference::infer_parameter::ParameterChoice;

use crate::settings::plain_header;
use crate::settings::secret::is_credential;
use crate::{Error, Result, Server};

/// gRPC servers refuse larger headers with a status that reads as if they were overloaded.
const MOST_HEADER_BYTES: usize = 7 << 10;

/// What HTTP/2 adds to the size of each header.
const HEADER_OVERHEAD: usize = 32;

const QUEUE_TIMEOUT: &str = "timeout";

/// The parameters that Triton takes for its own, beside those that begin with `triton_`.
const RESERVED: [&str; 7] = [
    "binary_data_output",
    "headers",
    "priority",
    "sequence_end",
    "sequence_id",
    "sequence_start",
    QUEUE_TIMEOUT,
];

/// Options for the calls of a handle that [`Model::with`](crate::Model::with) gives.
///
/// A header or parameter that cannot be sent fails each such call, with [`Error::Settings`].
///
/// ```
/// use std::time::Duration;
/// use sonic_runtime::CallOptions;
///
/// let options = CallOptions::new()
///     .deadline(Duration::from_millis(200))
///     .priority(1)
///     .request_id("order-17")
///     .parameter("temperature", 0.7)
///     .header("x-tenant", "search");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CallOptions {
    pub(super) deadline: Option<Duration>,
    pub(super) extras: Extras,
    /// The first mistake in setting the options.
    problem: Option<String>,
}

/// What a request carries beside its tensors.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Extras {
    pub(super) id: String,
    pub(super) parameters: BTreeMap<String, ParameterChoice>,
    pub(super) headers: HeaderMap,
}

impl Extras {
    /// Has the server refuse the request once it has been queued for `limit`, if not sooner.
    pub(super) fn limit_queueing(&mut self, limit: Duration) {
        // Triton takes zero for no limit.
        let mut microseconds = i64::try_from(limit.as_micros().max(1)).unwrap_or(i64::MAX);
        if let Some(ParameterChoice::Int64Param(sooner)) = self.parameters.get(QUEUE_TIMEOUT) {
            microseconds = microseconds.min(*sooner);
        }
        let limit = ParameterChoice::Int64Param(microseconds);
        self.parameters.insert(QUEUE_TIMEOUT.to_owned(), limit);
    }

    pub(super) fn credentials(&self) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
        self.headers.iter().filter(|&header| is_credential(header))
    }
}

impl CallOptions {
    /// Options that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The longest that a call may take, with all its waiting and every attempt. With zero, it fails
    /// at once. Over gRPC, the server is told what is left.
    pub fn deadline(mut self, limit: Duration) -> Self {
        self.deadline = Some(limit);
        self
    }

    /// The level in the server's queue, of which 1 is the highest. The model's `dynamic_batching`
    /// needs `priority_levels`.
    pub fn priority(self, level: u32) -> Self {
        self.set("priority", level.into())
    }

    /// The id that the model and the server's log see. A call with one is never merged with others.
    pub fn request_id(mut self, id: impl Into<String>) -> Self {
        self.extras.id = id.into();
        self
    }

    /// How long a request may wait in the server's queue. After that it is retried like any other
    /// that a busy server turns down.
    ///
    /// Triton ignores it unless the queue's policy has `allow_timeout_override` and a longer
    /// `default_timeout_microseconds`.
    pub fn queue_timeout(mut self, limit: Duration) -> Self {
        self.extras.parameters.remove(QUEUE_TIMEOUT);
        self.extras.limit_queueing(limit);
        self
    }

    /// A request parameter for the model to read.
    pub fn parameter(self, name: &str, value: impl Into<Parameter>) -> Self {
        if RESERVED.contains(&name) || name.starts_with("triton_") {
            return self.refuse(format!("the parameter `{name}` is Triton's own"));
        }
        self.set(name, value.into())
    }

    /// A header, in place of any of that name in the server's settings. Neither `Debug`
    /// nor a server's refusal shows its value.
    ///
    /// A header that is named like a credential needs TLS, as a
    /// [server's secrets](Server::use_ssl) do.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        match plain_header(name, value) {
            Ok((name, _)) if name == USER_AGENT => {
                self.refuse(format!("the header `{name}` can be set only for a server"))
            }
            Ok((name, mut value)) => {
                value.set_sensitive(true);
                self.extras.headers.insert(name, value);
                self
            }
            Err(problem) => self.refuse(problem),
        }
    }

    /// Fills the gaps in these options from `earlier`.
    pub(crate) fn over(self, earlier: Option<&Self>) -> Self {
        let Some(mut all) = earlier.cloned() else {
            return self;
        };
        all.deadline = self.deadline.or(all.deadline);
        all.problem = all.problem.or(self.problem);
        all.extras.parameters.extend(self.extras.parameters);
        all.extras.headers.extend(self.extras.headers);
        if !self.extras.id.is_empty() {
            all.extras.id = self.extras.id;
        }
        all
    }

    /// Refuses a credential that one of `servers` would get in the clear.
    pub(crate) fn check_secrets(&self, servers: &[Server]) -> Result<()> {
        let Some((header, _)) = self.extras.credentials().next() else {
            return Ok(());
        };
        servers.iter().try_for_each(|server| {
            (server.admit_secret(header.as_str())).map_err(|problem| server.invalid(&problem))
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let headers = self.extras.headers.iter();
        let size: usize = headers
            .map(|(name, value)| name.as_str().len() + value.len() + HEADER_OVERHEAD)
            .sum();
        let too_large = (size > MOST_HEADER_BYTES).then(|| {
            format!("the headers take {size} bytes, past the limit of {MOST_HEADER_BYTES}")
        });
        match self.problem.as_ref().or(too_large.as_ref()) {
            Some(problem) => Err(Error::Settings(format!("a call's options: {problem}"))),
            None => Ok(()),
        }
    }

    fn set(mut self, name: &str, value: Parameter) -> Self {
        self.extras.parameters.insert(name.to_owned(), value.0);
        self
    }

    fn refuse(mut self, problem: String) -> Self {
        self.problem.get_or_insert(problem);
        self
    }
}

/// The value of a request parameter: a `bool`, an integer, a float or text.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter(ParameterChoice);

macro_rules! parameters {
    ($($choice:ident: $($from:ty),*;)*) => {$($(
        impl From<$from> for Parameter {
            fn from(value: $from) -> Self {
                Self(ParameterChoice::$choice(value.into()))
            }
        }
    )*)*};
}

parameters! {
    BoolParam: bool;
    Int64Param: i32, u32, i64;
    DoubleParam: f32, f64;
    StringParam: &str, String;
}
