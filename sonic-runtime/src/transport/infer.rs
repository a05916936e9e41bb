//! The `ModelInfer` call, at the level of gRPC frames.

use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use tonic::{Code, Status};

use super::{Chunks, ChunksBuilder, Connection};
use crate::buffer::{Buffer, BufferPool};
use crate::failure::{BROKEN, Failure};
use crate::{Cause, Compression, Settings};

/// A flag for compression, and the message's length.
const PREFIX: usize = 5;

const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");

/// The body of a call whose message of `len` bytes `write` appends.
pub(crate) fn frame(
    len: usize,
    compression: Compression,
    scratch: &BufferPool,
    write: impl FnOnce(&mut ChunksBuilder),
) -> Chunks {
    let prefix = |compressed: bool, len: usize| {
        let [a, b, c, d] = u32::try_from(len)
            .expect("requests are split at 2 GiB")
            .to_be_bytes();
        [u8::from(compressed), a, b, c, d]
    };
    let mut message = ChunksBuilder::new(scratch.buffer());
    if compression == Compression::None {
        message.grow(PREFIX).copy_from_slice(&prefix(false, len));
        write(&mut message);
        return message.finish();
    }
    write(&mut message);
    let mut body = scratch.buffer();
    body.grow(PREFIX);
    compression
        .compress(&message.finish(), &mut body)
        .expect("writing to memory cannot fail");
    let prefix = prefix(true, body.len() - PREFIX);
    body.as_mut()[..PREFIX].copy_from_slice(&prefix);
    body.freeze().into()
}

/// The headers of every inference request.
pub(crate) fn infer_headers(settings: &Settings) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    headers.insert(TE, HeaderValue::from_static("trailers"));
    if let Some(timeout) = timeout_header(settings.timeout) {
        headers.insert(TIMEOUT, timeout);
    }
    if let Some(encoding) = settings.compression.encoding() {
        headers.insert(ENCODING, HeaderValue::from_static(encoding));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(encoding));
    }
    headers
}

impl Connection {
    /// Sends a [`frame`], and returns the reply's message with its size on the wire.
    pub(crate) async fn infer(
        &self,
        headers: &HeaderMap,
        body: Chunks,
        max_reply_bytes: usize,
        replies: &BufferPool,
    ) -> Result<(Bytes, usize), Failure> {
        let mut request = http::Request::new(());
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = self.infer_uri.clone();
        *request.headers_mut() = headers.clone();

        let broken = |error: h2::Error| Failure::transport(BROKEN, &error);
        let response = self.send(request, body).await.map_err(|error| Failure {
            misdelivered: true,
            ..broken(error)
        })?;
        let response = response.await.map_err(broken)?;
        check_http_status(&response).map_err(|status| self.failure(&status))?;
        let (head, mut stream) = response.into_parts();
        let complete = self.check_grpc_status(&head.headers)?;
        let encoding = head
            .headers
            .get(ENCODING)
            .and_then(|name| Compression::from_encoding(name.as_bytes()));
        drop(head);

        let mut received = Received::Whole(Bytes::new());
        while let Some(data) = stream.data().await {
            let data = data.map_err(broken)?;
            _ = stream.flow_control().release_capacity(data.len());
            received.append(data, replies);
            received.check_length(max_reply_bytes)?;
        }
        let trailers = stream.trailers().await.map_err(broken)?;
        if !self.check_grpc_status(&trailers.unwrap_or_default())? && !complete {
            return Err(Failure::new(
                Cause::BadReply,
                "the reply ended without a gRPC status",
            ));
        }
        let framed = received.into_bytes();
        let size = framed.len();
        Ok((unframe(framed, encoding, max_reply_bytes, replies)?, size))
    }

    /// Fails on any status but OK, and otherwise tells whether `headers` had one.
    fn check_grpc_status(&self, headers: &HeaderMap) -> Result<bool, Failure> {
        match headers.get(STATUS) {
            None => Ok(false),
            Some(code) if code == "0" => Ok(true),
            Some(code) => {
                let headers = without_details(headers.clone());
                let bare = || Status::new(Code::from_bytes(code.as_bytes()), "");
                Err(self.failure(&Status::from_header_map(&headers).unwrap_or_else(bare)))
            }
        }
    }
}

/// tonic panics on a status whose details are not base64, and we have no use for them.
pub(super) fn without_details(mut headers: HeaderMap) -> HeaderMap {
    headers.remove("grpc-status-details-bin");
    headers
}

/// Tells the server when to stop working on the request. The value may have 8 digits at most.
fn timeout_header(timeout: Duration) -> Option<HeaderValue> {
    let text = match timeout.as_micros().div_ceil(1000) {
        0 | 100_000_000.. => return None,
        milliseconds => format!("{milliseconds}m"),
    };
    HeaderValue::try_from(text).ok()
}

/// What a proxy answers when it cannot speak for the server. A wrong route often lasts only
/// while the server behind it restarts.
pub(super) fn check_http_status<B>(response: &http::Response<B>) -> Result<(), Status> {
    let code = match response.status() {
        StatusCode::OK => return Ok(()),
        _ if response.headers().contains_key(STATUS) => return Ok(()),
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::TOO_MANY_REQUESTS => Code::ResourceExhausted,
        StatusCode::PAYLOAD_TOO_LARGE => Code::OutOfRange,
        _ => Code::Unavailable,
    };
    Err(Status::new(code, format!("HTTP {}", response.status())))
}

/// A reply so far. One that arrives in a single frame is not copied.
enum Received {
    Whole(Bytes),
    Gathered(Buffer),
}

impl Received {
    fn append(&mut self, data: Bytes, pool: &BufferPool) {
        match self {
            _ if data.is_empty() => {}
            Self::Whole(first) if first.is_empty() => *first = data,
            Self::Whole(first) => {
                let mut buffer = pool.buffer();
                buffer.extend_from_slice(first);
                buffer.extend_from_slice(&data);
                *self = Self::Gathered(buffer);
            }
            Self::Gathered(buffer) => buffer.extend_from_slice(&data),
        }
    }

    /// Gives up as soon as the reply is known to be too long.
    fn check_length(&self, limit: usize) -> Result<(), Failure> {
        let bytes = match self {
            Self::Whole(bytes) => bytes.as_ref(),
            Self::Gathered(buffer) => buffer.as_ref(),
        };
        let Some((&[flag, a, b, c, d], message)) = bytes.split_first_chunk() else {
            return Ok(());
        };
        let declared = u32::from_be_bytes([a, b, c, d]);
        if flag > 1 || i32::try_from(declared).is_err() || message.len() > declared as usize {
            return Err(Failure::new(
                Cause::BadReply,
                "the reply is not one gRPC message",
            ));
        }
        if declared as usize > limit {
            return Err(too_large(&declared.to_string(), limit));
        }
        Ok(())
    }

    fn into_bytes(self) -> Bytes {
        match self {
            Self::Whole(bytes) => bytes,
            Self::Gathered(buffer) => buffer.freeze(),
        }
    }
}

fn too_large(size: &str, limit: usize) -> Failure {
    let message = format!("the reply has {size} bytes, but `max_reply_bytes` is {limit}");
    Failure {
        blames_the_data: true,
        ..Failure::new(Cause::Unsupported, message)
    }
}

fn unframe(
    mut framed: Bytes,
    encoding: Option<Compression>,
    limit: usize,
    pool: &BufferPool,
) -> Result<Bytes, Failure> {
    let bad = |problem: String| Failure::new(Cause::BadReply, problem);
    let (flag, declared) = (framed.try_get_u8(), framed.try_get_u32());
    if declared.ok().and_then(|len| usize::try_from(len).ok()) != Some(framed.len()) {
        return Err(bad("the reply is cut short".to_owned()));
    }
    if flag == Ok(0) {
        return Ok(framed);
    }
    let compression = encoding
        .ok_or_else(|| bad("the reply is compressed, but not with gzip or deflate".to_owned()))?;
    let mut message = pool.buffer();
    compression
        .decompress(&framed, (limit as u64).saturating_add(1), &mut message)
        .map_err(|error| bad(format!("the reply cannot be decompressed: {error}")))?;
    if message.len() > limit {
        return Err(too_large(&format!("more than {limit}"), limit));
    }
    Ok(message.freeze())
}
