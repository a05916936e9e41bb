//! One model's inference on one connection.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::{HeaderMap, Uri};
use parking_lot::Mutex;
use prost::Message;
use sonic_proto::inference::{ModelInferRequest, ModelInferResponse};

use super::connection::Wire;
use super::{Chunks, Connection, Responses, grpc};
use crate::Compression;
use crate::buffer::BufferPool;
use crate::failure::Failure;

/// What all of a stub's requests have in common.
#[derive(Clone, Copy)]
pub(crate) struct Purpose {
    pub(crate) is_decoupled: bool,
    /// The deadline of each request. Zero is none.
    pub(crate) timeout: Duration,
    pub(crate) compression: Compression,
    pub(crate) max_reply_bytes: usize,
}

/// A request whose tensors lie in buffers of their own.
pub(crate) trait Outgoing {
    /// All of the request but the tensors' bytes.
    fn describe(&self) -> ModelInferRequest;

    /// A number that only requests with the same description share, if it is likely to recur.
    fn description_key(&self) -> Option<usize>;

    /// The id and the size of each input that is not in shared memory, in the description's order.
    fn inline(&self) -> impl Iterator<Item = (usize, usize)>;

    /// The bytes of the input with this id.
    fn pieces(&self, input: usize) -> impl Iterator<Item = Bytes>;
}

/// An encoded request. A clone shares its bytes.
#[derive(Clone)]
pub(crate) struct Payload {
    pub(super) body: Chunks,
}

/// What sets one sending of a request apart.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    /// What is left of the call's own deadline.
    pub(crate) time_left: Option<Duration>,
    /// The call's own headers.
    pub(crate) headers: Option<&'a HeaderMap>,
    pub(crate) earlier_tries: u32,
}

/// A reply that has yet to be parsed.
pub(crate) struct Answer {
    pub(crate) message: Bytes,
    /// The size on the wire.
    pub(crate) size: usize,
}

pub(crate) struct Stub {
    connection: Arc<Connection>,
    uri: Uri,
    /// The headers of a request that has no deadline of its own.
    headers: HeaderMap,
    /// The deadline that the server is told of.
    timeout: Duration,
    compression: Compression,
    max_reply_bytes: usize,
    /// The last description that had a key, encoded.
    last_head: Mutex<Option<(usize, Bytes)>>,
}

impl Stub {
    pub(crate) fn new(connection: &Arc<Connection>, purpose: Purpose) -> Self {
        // For a stream the timeout is between responses, which gRPC cannot say.
        let timeout = Some(purpose.timeout).filter(|_| !purpose.is_decoupled);
        let (timeout, compression) = (timeout.unwrap_or_default(), purpose.compression);
        let (uri, headers) = match &connection.wire {
            Wire::Grpc(channel) => (
                channel.infer_uri(purpose.is_decoupled),
                grpc::request_headers(timeout, compression),
            ),
        };
        Self {
            connection: Arc::clone(connection),
            uri,
            headers,
            timeout,
            compression,
            max_reply_bytes: purpose.max_reply_bytes,
            last_head: Mutex::default(),
        }
    }

    /// Large tensors stay in their buffers, unless the request is compressed.
    pub(crate) fn encode(&self, request: &impl Outgoing, scratch: &BufferPool) -> Payload {
        match &self.connection.wire {
            Wire::Grpc(_) => {
                let head = self.head(request, Message::encode_to_vec);
                grpc::encode(&head, request, self.compression, scratch)
            }
        }
    }

    /// Sends a request, and waits for all of its reply.
    pub(crate) async fn infer(
        &self,
        payload: Payload,
        terms: Terms<'_>,
        replies: &BufferPool,
    ) -> Result<Answer, Failure> {
        let (uri, limit) = (self.uri.clone(), self.max_reply_bytes);
        match &self.connection.wire {
            Wire::Grpc(channel) => {
                let response = channel.send(uri, self.grpc_headers(terms), payload.body)?;
                channel.only_message(response, limit, replies).await
            }
        }
    }

    /// Sends a request to a decoupled model, and waits for the start of its reply.
    pub(crate) async fn stream(
        &self,
        payload: Payload,
        terms: Terms<'_>,
    ) -> Result<Responses, Failure> {
        match &self.connection.wire {
            Wire::Grpc(channel) => {
                let headers = self.grpc_headers(terms);
                let response = channel.send(self.uri.clone(), headers, payload.body)?;
                Responses::start(channel, response, self.max_reply_bytes).await
            }
        }
    }

    /// Every output's values are in the raw contents. Those that came raw are slices of the message.
    pub(crate) fn decode(&self, answer: &Answer) -> Result<ModelInferResponse, Failure> {
        match &self.connection.wire {
            Wire::Grpc(_) => grpc::decode(answer.message.clone()),
        }
    }

    fn head(
        &self,
        request: &impl Outgoing,
        encode: impl FnOnce(&ModelInferRequest) -> Vec<u8>,
    ) -> Bytes {
        let encoded = || Bytes::from(encode(&request.describe()));
        let Some(key) = request.description_key() else {
            return encoded();
        };
        match &mut *self.last_head.lock() {
            Some((last, head)) if *last == key => head.clone(),
            other => other.insert((key, encoded())).1.clone(),
        }
    }

    fn grpc_headers(&self, terms: Terms) -> HeaderMap {
        let mut headers = match terms.time_left {
            None => self.headers.clone(),
            Some(left) if self.timeout.is_zero() => grpc::request_headers(left, self.compression),
            Some(left) => grpc::request_headers(left.min(self.timeout), self.compression),
        };
        if let Some(own) = terms.headers {
            headers.extend(own.clone());
        }
        if terms.earlier_tries > 0 {
            grpc::mark_as_retry(&mut headers, terms.earlier_tries);
        }
        headers
    }
}

impl Payload {
    pub(crate) fn size(&self) -> usize {
        self.body.remaining()
    }
}
