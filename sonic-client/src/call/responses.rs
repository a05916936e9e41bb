//! The responses of a decoupled model.
//!
//! Up to the first, a request is like any other: that response is its reply, and it is retried until
//! it has one. A later failure ends the call, since the caller has seen part of the answer.

use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::{ModelInferResponse, ModelStreamInferResponse};
use tokio::time::Instant;

use super::Caller;
use super::assemble::ReplyRows;
use super::attempt::earliest;
use super::reply::{Reply, malformed};
use super::request::Request;
use super::terms::Deadline;
use crate::failure::{Failure, Fault};
use crate::pool::{Lease, Session};
use crate::retry::{Occasion, verdict};
use crate::tensor::OutputBatch;
use crate::transport::Messages;
use crate::{CallError, Result};

/// The parameter by which Triton says of each response whether it is the last.
const IS_LAST: &str = "triton_final_response";

/// The responses to one request.
pub struct Flow<'a> {
    /// Each response. An error is the last item.
    pub outputs: BoxStream<'a, Result<OutputBatch>>,
    /// The version of the model that answers, unless the server knows no versions.
    pub version: Option<String>,
}

/// The responses that are still to come.
pub(super) struct Rest {
    messages: Messages,
    /// Whether the server has yet to send its first message, or has said that another follows.
    expects_more: bool,
    /// A stream keeps its place among the server's requests in flight.
    pub(super) lease: Option<Lease>,
}

impl Caller {
    /// Sends a request, and waits for its first response.
    pub(super) async fn exchange_streamed(
        &self,
        session: &Arc<Session>,
        request: &mut Request<'_>,
    ) -> Result<Reply, Failure> {
        let compression = self.router.pool.settings.compression;
        let body = request.inline_body(session, compression, &self.pools.requests);
        let headers = self.depart(session, request, body.remaining());
        let mut rest = Box::new(Rest {
            messages: Messages::open(&session.connection, headers, body).await?,
            expects_more: true,
            lease: None,
        });
        Ok(match self.read(session, &mut rest).await? {
            Some(first) => Reply {
                rest: Some(rest),
                ..first
            },
            None => Reply::none(session),
        })
    }

    /// The outputs of `first`, and of the responses that follow it.
    pub(super) fn flow(
        self: &Arc<Self>,
        mut first: Reply,
        deadline: Option<Deadline>,
    ) -> Flow<'static> {
        let (caller, session) = (Arc::clone(self), Arc::clone(&first.session));
        let version = session.version().map(str::to_owned);
        let state = (first.rest.take()).map(|rest| (caller, session, rest, Some(first)));
        let outputs = stream::try_unfold(state, move |state| async move {
            let Some((caller, session, mut rest, first)) = state else {
                return Ok(None);
            };
            let next = match first {
                None => caller.next(&session, &mut rest, deadline).await?,
                first => first,
            };
            let Some(reply) = next else {
                return Ok(None);
            };
            let entries = reply.entries;
            let outputs = caller.assemble(vec![ReplyRows::whole(reply)], entries)?;
            Ok(Some((outputs, Some((caller, session, rest, None)))))
        });
        let outputs = outputs.boxed();
        Flow { outputs, version }
    }

    /// Waits for a later response, for as long as `timeout` and the deadline allow.
    async fn next(
        &self,
        session: &Arc<Session>,
        rest: &mut Rest,
        deadline: Option<Deadline>,
    ) -> Result<Option<Reply>> {
        let (router, started) = (&self.router, Instant::now());
        let wake_at = earliest(started, router.target.timeout, deadline);
        let reading = self.read(session, rest);
        let failure = match router.pool.executor.until(wake_at, reading).await {
            Some(Ok(next)) => {
                let size = next.as_ref().map_or(0, |reply| reply.size);
                router.pool.stats.lock().bytes_received += size as u64;
                return Ok(next);
            }
            ended => self.failure_since(started, deadline, ended.and_then(Result::err)),
        };
        session.meters.failed(&failure);
        self.meters.failed();
        let attempt = failure.at(&session.peer.label, Duration::ZERO, started.elapsed());
        let verdict = verdict(&failure, Occasion::Request);
        router.carry_out(verdict, session, &failure, attempt.clone());
        Err(CallError::new(&router.target.name, attempt).into())
    }

    /// Reads on to the status even after the last response, as leaving sooner would cancel.
    async fn read(
        &self,
        session: &Arc<Session>,
        rest: &mut Rest,
    ) -> Result<Option<Reply>, Failure> {
        let limit = self.router.pool.settings.max_reply_bytes;
        while let Some((message, size)) = rest.messages.next(limit, &self.pools.replies).await? {
            let message = ModelStreamInferResponse::decode(message).map_err(malformed)?;
            if !message.error_message.is_empty() {
                let text = session.connection.without_secrets(message.error_message);
                return Err(Failure::from_stream_error(&text));
            }
            let response = message.infer_response.unwrap_or_default();
            rest.expects_more = says_more_follow(&response);
            if !response.outputs.is_empty() {
                return Reply::streamed(session, &response, size).map(Some);
            }
        }
        if rest.expects_more {
            let problem = "the responses ended before the last one";
            return Err(Failure::new(Fault::Unavailable, problem));
        }
        Ok(None)
    }
}

fn says_more_follow(response: &ModelInferResponse) -> bool {
    let is_last = response.parameters.get(IS_LAST);
    is_last.is_some_and(|own| own.parameter_choice == Some(ParameterChoice::BoolParam(false)))
}
