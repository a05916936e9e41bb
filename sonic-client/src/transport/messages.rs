//! A call whose one request gets any number of replies.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use http::HeaderMap;

use super::call::Body;
use super::framing::{framed_length, unframe};
use super::{Chunks, Connection};
use crate::buffer::BufferPool;
use crate::failure::{Failure, Fault};

/// The replies still to come. Nothing is read ahead but the connection's window.
pub(crate) struct Messages {
    connection: Arc<Connection>,
    body: Body,
    /// What has come of the next messages.
    received: BytesMut,
}

impl Messages {
    /// Sends one [`frame`](super::frame) to `ModelStreamInfer`.
    pub(crate) async fn open(
        connection: &Arc<Connection>,
        headers: HeaderMap,
        request: Chunks,
    ) -> Result<Self, Failure> {
        let uri = connection.endpoint.uri("ModelStreamInfer");
        let response = connection.send(uri, headers, request)?;
        Ok(Self {
            body: connection.receive(response).await?,
            connection: Arc::clone(connection),
            received: BytesMut::new(),
        })
    }

    /// The next message with its size on the wire, or `None` after a status of OK.
    pub(crate) async fn next(
        &mut self,
        max_bytes: usize,
        pool: &BufferPool,
    ) -> Result<Option<(Bytes, usize)>, Failure> {
        loop {
            let length = framed_length(&self.received, max_bytes)?;
            if let Some(length) = length.filter(|&length| length <= self.received.len()) {
                let framed = self.received.split_to(length).freeze();
                let message = unframe(framed, self.body.encoding, max_bytes, pool)?;
                return Ok(Some((message, length)));
            }
            match self.body.data(&self.connection).await? {
                Some(data) => self.received.extend_from_slice(&data),
                None if self.received.is_empty() => return Ok(None),
                None => return Err(Failure::new(Fault::BadReply, "the reply is cut short")),
            }
        }
    }
}
