//! A request to a server in this process, which ends as it would over the socket.

use bytes::Buf;

use super::framing::PREFIX;
use crate::failure::{Code, Failure};
use crate::fallback::Shortcut;
use crate::transport::{Answer, Chunks};

/// The `body` is one message, which is not compressed.
pub(crate) async fn infer_by(
    shortcut: &Shortcut,
    mut body: Chunks,
    max_reply_bytes: usize,
) -> Result<Answer, Failure> {
    body.advance(PREFIX);
    let message = shortcut(&mut body).await.map_err(|(code, message)| {
        Failure::from_status(Code::try_from(code).unwrap_or(Code::Unknown), &message)
    })?;
    if message.len() > max_reply_bytes {
        return Err(Failure::reply_too_large(message.len(), max_reply_bytes));
    }
    Ok(Answer {
        size: PREFIX + message.len(),
        message,
        json_length: None,
    })
}
