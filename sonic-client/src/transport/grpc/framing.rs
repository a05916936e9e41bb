//! gRPC's length-prefixed messages.

use bytes::{Buf, Bytes};

use crate::Compression;
use crate::buffer::BufferPool;
use crate::failure::Failure;
use crate::transport::{Chunks, ChunksBuilder};

/// A flag for compression, and the message's length.
pub(super) const PREFIX: usize = 5;

/// The body of a call whose message of `len` bytes `write` appends.
pub(super) fn frame(
    len: usize,
    compression: Compression,
    scratch: &BufferPool,
    write: impl FnOnce(&mut ChunksBuilder),
) -> Chunks {
    let prefix = |compressed: bool, len: usize| {
        let len = u32::try_from(len).expect("requests are split at 2 GiB");
        let [a, b, c, d] = len.to_be_bytes();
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
    compression.compress(message.finish(), &mut body);
    let prefix = prefix(true, body.len() - PREFIX);
    body.as_mut()[..PREFIX].copy_from_slice(&prefix);
    ChunksBuilder::new(body).finish()
}

/// The length of the message that `bytes` begin with, prefix and all, once the prefix is whole.
pub(super) fn framed_length(bytes: &[u8], limit: usize) -> Result<Option<usize>, Failure> {
    let Some(&[flag, a, b, c, d]) = bytes.first_chunk() else {
        return Ok(None);
    };
    let declared = u32::from_be_bytes([a, b, c, d]);
    if flag > 1 || i32::try_from(declared).is_err() {
        return Err(not_a_message());
    }
    if declared as usize > limit {
        return Err(Failure::reply_too_large(declared, limit));
    }
    Ok(Some(PREFIX + declared as usize))
}

pub(super) fn not_a_message() -> Failure {
    Failure::bad_reply("the reply is not one gRPC message")
}

pub(super) fn unframe(
    mut framed: Bytes,
    encoding: Option<Compression>,
    limit: usize,
    pool: &BufferPool,
) -> Result<Bytes, Failure> {
    let (flag, declared) = (framed.try_get_u8(), framed.try_get_u32());
    if declared.ok().and_then(|len| usize::try_from(len).ok()) != Some(framed.len()) {
        return Err(Failure::bad_reply("the reply is cut short"));
    }
    if flag == Ok(0) {
        return Ok(framed);
    }
    Compression::expand(encoding, &framed, limit, pool)
}
