//! A call with one request, and its reply or replies.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use h2::RecvStream;
use h2::client::ResponseFuture;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use prost::Message;

use super::channel::broken;
use super::framing::{frame, framed_length, not_a_message, unframe};
use super::{Channel, headers, request_headers};
use crate::Compression;
use crate::buffer::BufferPool;
use crate::failure::{Code, Failure};
use crate::transport::gather::Gathered;
use crate::transport::{Answer, Method};

/// How much of a proxy's error page is passed over in search of a gRPC status behind it.
const LONGEST_ERROR_PAGE: usize = 64 << 10;

impl Channel {
    pub(crate) async fn call<M: Method>(
        &self,
        request: &M,
        max_reply_bytes: usize,
    ) -> Result<M::Reply, Failure> {
        let (encoded, scratch) = (Bytes::from(request.encode_to_vec()), BufferPool::default());
        let body = frame(encoded.len(), Compression::None, &scratch, |message| {
            message.push(&encoded);
        });
        let headers = request_headers(Duration::ZERO, Compression::None);
        let response = self.send(self.uri(M::NAME), headers, body)?;
        let replied = self.only_message(response, max_reply_bytes, &scratch);
        M::Reply::decode(replied.await?.message).map_err(|error| {
            Failure::bad_reply(format!("the reply to {} is malformed: {error}", M::NAME))
        })
    }

    pub(crate) async fn only_message(
        &self,
        response: ResponseFuture,
        max_reply_bytes: usize,
        replies: &BufferPool,
    ) -> Result<Answer, Failure> {
        let mut reply = self.receive(response).await?;
        let mut gathered = Gathered::default();
        while let Some(data) = reply.data(self).await? {
            gathered.push(data, replies);
            // A reply is given up as soon as it is known to be too long.
            let so_far = gathered.so_far();
            if framed_length(so_far, max_reply_bytes)?.is_some_and(|all| so_far.len() > all) {
                return Err(not_a_message());
            }
        }
        let framed = gathered.finish();
        let size = framed.len();
        let message = unframe(framed, reply.encoding, max_reply_bytes, replies)?;
        Ok(Answer {
            message,
            size,
            json_length: None,
        })
    }

    /// Waits for the headers of a reply.
    pub(super) async fn receive(&self, response: ResponseFuture) -> Result<Body, Failure> {
        let (head, stream) = response.await.map_err(broken)?.into_parts();
        if head.status != StatusCode::OK || headers::foreign_content_type(&head.headers).is_some() {
            return Err(Box::pin(self.proxy_failure(head, stream)).await);
        }
        Ok(Body {
            has_status: self.check_status(&head.headers)?,
            encoding: headers::encoding(&head.headers),
            stream,
            unread: BytesMut::new(),
        })
    }

    /// Fails on any status but OK, and otherwise tells whether `headers` had one.
    fn check_status(&self, headers: &HeaderMap) -> Result<bool, Failure> {
        let code = match headers::code(headers) {
            None => return Ok(false),
            Some(Code::Ok) => return Ok(true),
            Some(code) => code,
        };
        let message = self.credentials.hide_in(headers::message(headers));
        let mut failure = if headers::says_rate_limited(headers) {
            Failure::rate_limited(code, &message)
        } else {
            Failure::from_status(code, &message)
        };
        failure.pushback = headers::pushback(headers);
        Err(self.credentials.excuse_if_stale(failure))
    }

    /// The failure in a reply that no gRPC server would send. A gRPC status in it is still used.
    async fn proxy_failure(&self, head: Parts, stream: RecvStream) -> Failure {
        let detail = headers::foreign_content_type(&head.headers)
            .filter(|_| head.status == StatusCode::OK)
            .map(|found| format!(" with {found}, which is not gRPC"));
        let mut by_http = Failure::from_http(head.status, &detail.unwrap_or_default());
        by_http.pushback = headers::pushback(&head.headers);
        let last_headers = match headers::code(&head.headers) {
            Some(_) => head.headers,
            None => trailers(stream).await.unwrap_or_default(),
        };
        match self.check_status(&last_headers) {
            Ok(_) => self.credentials.excuse_if_stale(by_http),
            // A proxy's word is no evidence against an event.
            Err(stated) => stated.excusing_the_event(by_http.fault),
        }
    }
}

/// What follows the headers of a reply. Dropping it before its end cancels the call.
pub(super) struct Body {
    stream: RecvStream,
    encoding: Option<Compression>,
    /// Whether the status came with the headers.
    has_status: bool,
    /// What has come of a stream's next messages.
    unread: BytesMut,
}

impl Body {
    /// A stream's next message with its size on the wire, or `None` after a status of OK. Nothing
    /// is read ahead but the connection's window.
    pub(super) async fn message(
        &mut self,
        channel: &Channel,
        max_bytes: usize,
        pool: &BufferPool,
    ) -> Result<Option<(Bytes, usize)>, Failure> {
        loop {
            let length = framed_length(&self.unread, max_bytes)?;
            if let Some(length) = length.filter(|&length| length <= self.unread.len()) {
                let framed = self.unread.split_to(length).freeze();
                let message = unframe(framed, self.encoding, max_bytes, pool)?;
                return Ok(Some((message, length)));
            }
            match self.data(channel).await? {
                Some(data) => self.unread.extend_from_slice(&data),
                None if self.unread.is_empty() => return Ok(None),
                None => return Err(Failure::bad_reply("the reply is cut short")),
            }
        }
    }

    /// The next bytes, which the server may then replace, or `None` after a status of OK.
    async fn data(&mut self, channel: &Channel) -> Result<Option<Bytes>, Failure> {
        if let Some(data) = self.stream.data().await {
            let data = data.map_err(broken)?;
            _ = self.stream.flow_control().release_capacity(data.len());
            return Ok(Some(data));
        }
        let trailers = self.stream.trailers().await.map_err(broken)?;
        if !channel.check_status(&trailers.unwrap_or_default())? && !self.has_status {
            return Err(Failure::bad_reply("the reply ended without a gRPC status"));
        }
        Ok(None)
    }
}

async fn trailers(mut stream: RecvStream) -> Option<HeaderMap> {
    let mut left = LONGEST_ERROR_PAGE;
    while let Some(data) = stream.data().await {
        let len = data.ok()?.len();
        _ = stream.flow_control().release_capacity(len);
        left = left.checked_sub(len)?;
    }
    stream.trailers().await.ok()?
}
