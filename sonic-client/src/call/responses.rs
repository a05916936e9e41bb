//! The responses of a decoupled model.
//!
//! Up to its first response, a request is like any other: that is its reply, and it is retried until
//! it has one. A later failure ends the call, since the caller has seen part of the answer.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use tokio::time::Instant;

use super::Caller;
use super::attempt::{earliest, failure_since};
use super::context::Deadline;
use super::reply::Reply;
use super::request::Request;
use crate::Result;
use crate::failure::{Failure, Fault};
use crate::meters::count_failed_request;
use crate::pool::{Lease, Session};
use crate::retry::Occasion;
use crate::tensor::{Lengths, OutputBatch};
use crate::transport::Responses;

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
pub(super) struct LaterResponses {
    session: Arc<Session>,
    responses: Responses,
    /// The named lengths of the request.
    lengths: Lengths,
    /// Whether the server has yet to send its first message, or has said that another follows.
    expects_more: bool,
    /// A stream keeps its place among the server's requests in flight.
    pub(super) lease: Option<Lease>,
}

impl Request<'_> {
    /// Sends the request, and waits for its first response.
    pub(super) async fn exchange_streamed(
        &mut self,
        session: &Arc<Session>,
    ) -> Result<Reply, Failure> {
        let payload = self.inline_payload(session)?;
        let terms = self.depart(session, payload.size());
        let mut rest = Box::new(LaterResponses {
            session: Arc::clone(session),
            responses: session.stub.stream(payload, terms).await?,
            lengths: self.part.lengths(),
            expects_more: true,
            lease: None,
        });
        let Some(mut first) = self.caller.read(&mut rest).await? else {
            return Ok(Reply::empty(session));
        };
        first.rest = Some(rest);
        Ok(first)
    }
}

impl Caller {
    /// The outputs of `first`, and of the responses that follow it.
    pub(super) fn flow(
        self: &Arc<Self>,
        mut first: Reply,
        deadline: Option<Deadline>,
    ) -> Flow<'static> {
        let version = first.version().map(str::to_owned);
        let state = (first.rest.take()).map(|rest| (Arc::clone(self), rest, Some(first)));
        let outputs = stream::try_unfold(state, move |state| async move {
            let Some((caller, mut rest, first)) = state else {
                return Ok(None);
            };
            let next = match first {
                None => caller.next(&mut rest, deadline).await?,
                first => first,
            };
            let Some(reply) = next else {
                return Ok(None);
            };
            let outputs = caller.assemble_whole(reply)?;
            Ok(Some((outputs, Some((caller, rest, None)))))
        });
        let outputs = outputs.boxed();
        Flow { outputs, version }
    }

    /// Waits for a later response, for as long as `timeout` and the deadline allow.
    async fn next(
        &self,
        rest: &mut LaterResponses,
        deadline: Option<Deadline>,
    ) -> Result<Option<Reply>> {
        let (limit, started) = (self.router.target.timeout, Instant::now());
        let wake_at = earliest(started, limit, deadline);
        let failure = match self.pool.executor.until(wake_at, self.read(rest)).await {
            Some(Ok(next)) => {
                let size = next.as_ref().map_or(0, |reply| reply.size);
                self.pool.stats.lock().bytes_received += size as u64;
                return Ok(next);
            }
            ended => failure_since(started, limit, deadline, ended.and_then(Result::err)),
        };
        let session = &rest.session;
        count_failed_request(&session.plan.model, &session.peer.label, &failure);
        self.meters.failures.increment(1);
        let attempt = (self.router).fail(session, &failure, Occasion::Request, started);
        Err(self.error(attempt).into())
    }

    /// Reads on to the status even after the last response, as leaving sooner would cancel.
    async fn read(&self, rest: &mut LaterResponses) -> Result<Option<Reply>, Failure> {
        while let Some((response, size)) = rest.responses.next(&self.buffers.replies).await? {
            rest.expects_more = says_more_follow(&response);
            if !response.outputs.is_empty() {
                let reply = Reply::streamed(&rest.session, &response, size)?;
                return reply.linked_to(|| rest.lengths.clone()).map(Some);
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
