//! One try of one request on one server.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use tokio::time::Instant;
use tracing::Instrument;

use super::Caller;
use super::reply::Reply;
use super::request::Request;
use crate::Cause;
use crate::failure::Failure;
use crate::pool::Session;
use crate::transport::Chunks;

/// Below this, the parameters that point into a region cost more than the bytes that they save.
const SMALLEST_SHARED: usize = 16 << 10;

impl Caller {
    /// The deadline covers everything up to the reply's last byte.
    pub(super) async fn attempt(
        &self,
        session: &Arc<Session>,
        request: &mut Request,
    ) -> Result<Reply, Failure> {
        let shared = &self.router.shared;
        let limit = shared.settings.timeout;
        let started = Instant::now();
        let span = tracing::debug_span!(
            "attempt",
            server = session.peer.label(),
            entries = request.part.entries
        );
        let exchange = self.exchange(session, request).instrument(span);
        match shared.executor.within(limit, exchange).await {
            Some(Ok(reply)) => Ok(reply),
            // The server enforces the deadline too, and may get there first, under any code.
            Some(Err(failure)) if limit.is_zero() || started.elapsed() < limit => Err(failure),
            _ => Err(Failure::timed_out("timeout", limit)),
        }
    }

    async fn exchange(
        &self,
        session: &Arc<Session>,
        request: &mut Request,
    ) -> Result<Reply, Failure> {
        let settings = &self.router.shared.settings;
        if settings.use_shared_memory
            && request.may_share
            && session.connection.same_host
            && !session.peer.is_fallback
            && request.known_size(&session.plan) >= SMALLEST_SHARED
            && let Some(reply) = Box::pin(self.exchange_shared(session, request)).await?
        {
            return Ok(reply);
        }
        let body = request.inline_body(session, settings.compression, &self.pools.requests);
        let (message, size) = self.transmit(session, body, 0).await?;
        let reply = Reply::check(session, message, request.part.entries, &[])?;
        self.router
            .shared
            .stats
            .lock()
            .record_reply(session.peer.label(), size);
        Ok(reply)
    }

    /// Gives `None` if the tensors have to go inline after all.
    async fn exchange_shared(
        &self,
        session: &Arc<Session>,
        request: &mut Request,
    ) -> Result<Option<Reply>, Failure> {
        let Session {
            peer,
            connection,
            plan,
            ..
        } = &**session;
        let placement = request.place(plan);
        let Some(mut region) = peer
            .regions
            .take(connection, placement.size, peer.label())
            .await?
        else {
            return Ok(None);
        };
        let compression = self.router.shared.settings.compression;
        let body = request.shared_body(
            plan,
            &mut region,
            &placement,
            compression,
            &self.pools.requests,
        );

        // Every way out but two drops the region, since the server may not be done with it.
        let (message, size) = match self.transmit(session, body, placement.input_bytes).await {
            Ok(received) => received,
            Err(failure) if failure.message.contains("shared memory") => {
                // Someone else may have unregistered all regions.
                peer.regions.clear();
                request.may_share = false;
                return Ok(None);
            }
            Err(failure) => {
                if failure.cause == Cause::Overloaded && failure.message.contains("queue size") {
                    peer.regions.give_back(region);
                }
                return Err(failure);
            }
        };
        let outputs = placement.outputs.iter().map(|place| {
            let mut output = self.pools.replies.buffer();
            output.extend_from_slice(&region.bytes()[place.clone()?]);
            Some(output.freeze())
        });
        let outputs: Vec<_> = outputs.collect();
        let reply = Reply::check(session, message, request.part.entries, &outputs)?;
        peer.regions.give_back(region);
        let size = size + outputs.iter().flatten().map(Bytes::len).sum::<usize>();
        self.router
            .shared
            .stats
            .lock()
            .record_reply(peer.label(), size);
        Ok(Some(reply))
    }

    async fn transmit(
        &self,
        session: &Session,
        body: Chunks,
        shared_bytes: usize,
    ) -> Result<(Bytes, usize), Failure> {
        let shared = &self.router.shared;
        {
            let mut stats = shared.stats.lock();
            stats.requests += 1;
            stats.bytes_sent += (body.remaining() + shared_bytes) as u64;
        }
        session
            .connection
            .infer(
                &shared.headers,
                body,
                shared.settings.max_reply_bytes,
                &self.pools.replies,
            )
            .await
    }
}
