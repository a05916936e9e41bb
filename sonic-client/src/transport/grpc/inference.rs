//! The messages of `ModelInfer` and `ModelStreamInfer`.

use std::sync::Arc;

use bytes::Bytes;
use h2::client::ResponseFuture;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};
use sonic_proto::inference::{ModelInferResponse, ModelStreamInferResponse};

use super::Channel;
use super::call::Body;
use super::contents::make_raw;
use super::framing::frame;
use crate::Compression;
use crate::buffer::BufferPool;
use crate::failure::Failure;
use crate::transport::{Outgoing, Payload};

/// The field number of `ModelInferRequest::raw_input_contents`.
const RAW_INPUT_CONTENTS: u32 = 7;

/// Protobuf allows fields in any order, so the tensors' bytes follow the `head` as they lie in their
/// buffers. An input in a region has no raw entry, not even an empty one.
pub(crate) fn encode(
    head: &Bytes,
    request: &impl Outgoing,
    compression: Compression,
    scratch: &BufferPool,
) -> Payload {
    let prefix_len = |size: usize| key_len(RAW_INPUT_CONTENTS) + encoded_len_varint(size as u64);
    let raw_lens = request.inline().map(|(_, size)| prefix_len(size) + size);
    let len = head.len() + raw_lens.sum::<usize>();
    let body = frame(len, compression, scratch, |message| {
        message.push(head);
        for (input, size) in request.inline() {
            let mut prefix = message.grow(prefix_len(size));
            encode_key(RAW_INPUT_CONTENTS, WireType::LengthDelimited, &mut prefix);
            encode_varint(size as u64, &mut prefix);
            request.pieces(input).for_each(|piece| message.push(&piece));
        }
    });
    Payload {
        body,
        json_length: None,
    }
}

pub(crate) fn decode(message: Bytes) -> Result<ModelInferResponse, Failure> {
    let mut response = ModelInferResponse::decode(message).map_err(Failure::malformed)?;
    make_raw(&mut response)?;
    Ok(response)
}

/// The responses to one request. Dropping it before their end cancels the call.
pub(crate) struct Responses {
    channel: Arc<Channel>,
    body: Body,
    max_bytes: usize,
}

impl Responses {
    pub(in crate::transport) async fn start(
        channel: &Arc<Channel>,
        response: ResponseFuture,
        max_bytes: usize,
    ) -> Result<Self, Failure> {
        Ok(Self {
            body: channel.receive(response).await?,
            channel: Arc::clone(channel),
            max_bytes,
        })
    }

    /// The next response with its size on the wire, or `None` after a status of OK.
    pub(crate) async fn next(
        &mut self,
        buffers: &BufferPool,
    ) -> Result<Option<(ModelInferResponse, usize)>, Failure> {
        let next = self.body.message(&self.channel, self.max_bytes, buffers);
        let Some((message, size)) = next.await? else {
            return Ok(None);
        };
        let message = ModelStreamInferResponse::decode(message).map_err(Failure::malformed)?;
        if !message.error_message.is_empty() {
            let text = self.channel.credentials.hide_in(message.error_message);
            return Err(Failure::from_stream_error(&text));
        }
        let mut response = message.infer_response.unwrap_or_default();
        make_raw(&mut response)?;
        Ok(Some((response, size)))
    }
}
