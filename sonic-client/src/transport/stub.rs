//! One model's inference on one connection.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::future::{BoxFuture, Either, ready};
use http::{HeaderMap, Uri};
use parking_lot::Mutex;
use prost::Message;
use sonic_proto::inference::{ModelInferRequest, ModelInferResponse, ServerMetadataResponse};

use super::connection::{Wire, no_streams};
#[cfg(feature = "http")]
use super::http1;
use super::{Chunks, Connection, Responses, grpc};
use crate::buffer::BufferPool;
use crate::failure::Failure;
use crate::{Compression, Datatype};

/// What all of a stub's requests have in common.
#[derive(Clone, Copy)]
pub(crate) struct Purpose<'a> {
    pub(crate) model: &'a str,
    /// Empty for the server's choice.
    pub(crate) version: &'a str,
    /// Empty if the server has not said what it is.
    pub(crate) server: &'a ServerMetadataResponse,
    pub(crate) is_decoupled: bool,
    /// The deadline of each request. Zero is none.
    pub(crate) timeout: Duration,
    pub(crate) compression: Compression,
    pub(crate) max_request_bytes: usize,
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
    /// Over HTTP, where the binary tensors begin if there are any.
    pub(super) json_length: Option<usize>,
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
    /// Over HTTP, where the binary tensors begin if there are any.
    pub(super) json_length: Option<usize>,
}

pub(crate) struct Stub {
    carrier: Carrier,
    uri: Uri,
    /// The headers of a request that has no deadline of its own.
    headers: HeaderMap,
    /// The deadline that a gRPC server is told of.
    timeout: Duration,
    compression: Compression,
    max_request_bytes: usize,
    max_reply_bytes: usize,
    /// The last description that had a key, encoded.
    last_head: Mutex<Option<(usize, Bytes)>>,
}

enum Carrier {
    Grpc(Arc<grpc::Channel>),
    #[cfg(feature = "http")]
    Http(Arc<http1::Client>, http1::Dialect),
}

impl Stub {
    pub(crate) fn new(connection: &Connection, purpose: Purpose) -> Result<Self, Failure> {
        // For a stream the timeout is between responses, which gRPC cannot say.
        let timeout = Some(purpose.timeout).filter(|_| !purpose.is_decoupled);
        let timeout = timeout.unwrap_or_default();
        let mut compression = purpose.compression;
        let (carrier, (uri, headers)) = match &connection.wire {
            Wire::Grpc(channel) => {
                if channel.shortcut().is_some() {
                    compression = Compression::None;
                }
                let uri = channel.infer_uri(purpose.is_decoupled);
                let headers = grpc::request_headers(timeout, compression);
                (Carrier::Grpc(Arc::clone(channel)), (uri, headers))
            }
            #[cfg(feature = "http")]
            Wire::Http(client) => {
                let dialect = http1::Dialect::of(purpose.server, compression);
                let target = client.infer_target(purpose.model, purpose.version, dialect)?;
                (Carrier::Http(Arc::clone(client), dialect), target)
            }
        };
        Ok(Self {
            carrier,
            uri,
            headers,
            timeout,
            compression,
            max_request_bytes: purpose.max_request_bytes,
            max_reply_bytes: purpose.max_reply_bytes,
            last_head: Mutex::default(),
        })
    }

    /// Whether values of this type arrive as they are.
    pub(crate) fn carries(&self, datatype: Datatype, is_input: bool) -> bool {
        match &self.carrier {
            Carrier::Grpc(_) => true,
            #[cfg(feature = "http")]
            Carrier::Http(_, dialect) => dialect.carries(datatype, is_input),
        }
    }

    /// Whether the server may have shared memory, which over gRPC only trying shows.
    pub(crate) fn may_share_memory(&self) -> bool {
        match &self.carrier {
            Carrier::Grpc(_) => true,
            #[cfg(feature = "http")]
            Carrier::Http(_, dialect) => dialect.has_shared_memory,
        }
    }

    /// Large tensors stay in their buffers, unless the request is compressed or all JSON.
    pub(crate) fn encode(
        &self,
        request: &impl Outgoing,
        scratch: &BufferPool,
    ) -> Result<Payload, Failure> {
        match &self.carrier {
            Carrier::Grpc(_) => {
                let head = self.head(request, || Ok(request.describe().encode_to_vec()))?;
                Ok(grpc::encode(&head, request, self.compression, scratch))
            }
            #[cfg(feature = "http")]
            Carrier::Http(_, dialect) if dialect.has_binary_tensors => {
                let head = self.head(request, || http1::binary_head(request))?;
                Ok(http1::encode_binary(
                    &head,
                    request,
                    dialect.compression,
                    scratch,
                ))
            }
            #[cfg(feature = "http")]
            Carrier::Http(_, dialect) => http1::encode_json(
                request,
                self.max_request_bytes,
                dialect.compression,
                scratch,
            ),
        }
    }

    /// Sends a request, and waits for all of its reply.
    ///
    /// Dropping this cancels the request if the protocol can. Otherwise `on_abandon` gets a future
    /// that ends when the server is done with it.
    pub(crate) fn infer<'a, F: FnOnce(BoxFuture<'static, ()>) + Send + 'a>(
        &'a self,
        payload: Payload,
        terms: Terms,
        replies: &'a BufferPool,
        on_abandon: F,
    ) -> impl Future<Output = Result<Answer, Failure>> + use<'a, F> {
        // This is not an `async fn`, whose future would keep room for the arguments in every call.
        let limit = self.max_reply_bytes;
        let other: BoxFuture<'a, _> = match &self.carrier {
            Carrier::Grpc(channel) => {
                if let Some(shortcut) = channel.shortcut() {
                    let direct = grpc::infer_by(shortcut, payload.body, limit);
                    return Either::Right(Box::pin(direct) as BoxFuture<'a, _>);
                }
                match channel.send(self.uri.clone(), self.grpc_headers(terms), payload.body) {
                    Ok(response) => {
                        return Either::Left(channel.only_message(response, limit, replies));
                    }
                    Err(unsent) => Box::pin(ready(Err(unsent))),
                }
            }
            #[cfg(feature = "http")]
            Carrier::Http(client, _) => {
                let target = (&self.uri, terms.added_to(self.headers.clone()));
                Box::pin(client.infer(target, payload, limit, replies, on_abandon))
            }
        };
        Either::Right(other)
    }

    /// Sends a request to a decoupled model, and waits for the start of its reply.
    pub(crate) async fn stream(
        &self,
        payload: Payload,
        terms: Terms<'_>,
    ) -> Result<Responses, Failure> {
        match &self.carrier {
            Carrier::Grpc(channel) => {
                let response =
                    channel.send(self.uri.clone(), self.grpc_headers(terms), payload.body)?;
                Responses::start(channel, response, self.max_reply_bytes).await
            }
            #[cfg(feature = "http")]
            Carrier::Http(..) => Err(no_streams()),
        }
    }

    /// The values of each output that `is_wanted` are in the raw contents. Those that came raw are
    /// slices of the answer's message.
    pub(crate) fn decode(
        &self,
        answer: &Answer,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<ModelInferResponse, Failure> {
        match &self.carrier {
            Carrier::Grpc(_) => grpc::decode(answer.message.clone()),
            #[cfg(feature = "http")]
            Carrier::Http(..) => http1::decode(answer, is_wanted),
        }
    }

    /// What comes before the tensors' bytes.
    fn head(
        &self,
        request: &impl Outgoing,
        encode: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<Bytes, Failure> {
        let Some(key) = request.description_key() else {
            return Ok(encode()?.into());
        };
        Ok(match &mut *self.last_head.lock() {
            Some((last, head)) if *last == key => head.clone(),
            other => other.insert((key, encode()?.into())).1.clone(),
        })
    }

    fn grpc_headers(&self, terms: Terms) -> HeaderMap {
        let mut headers = terms.added_to(match terms.time_left {
            None => self.headers.clone(),
            Some(left) if self.timeout.is_zero() => grpc::request_headers(left, self.compression),
            Some(left) => grpc::request_headers(left.min(self.timeout), self.compression),
        });
        if terms.earlier_tries > 0 {
            grpc::mark_as_retry(&mut headers, terms.earlier_tries);
        }
        headers
    }
}

impl Terms<'_> {
    fn added_to(self, mut headers: HeaderMap) -> HeaderMap {
        if let Some(own) = self.headers {
            headers.extend(own.clone());
        }
        headers
    }
}

impl Payload {
    pub(crate) fn size(&self) -> usize {
        self.body.remaining()
    }
}
