//! A request whose large tensors are in shared memory.
//!
//! The server can write to any region, and a part may be sent again: by a retry, a hedge, a split or
//! a probe. So an input is copied into a region for each request, and the part's own bytes stay out
//! of the server's reach. Finding a change afterwards would cost a checksum, and could not undo it.
//!
//! Only a model that is known to leave its inputs alone is spared that copy. Its regions join the
//! buffers that `acquire` fills, and an input that lies in one is named where it is.

use std::sync::Arc;

use super::Caller;
use super::reply::Reply;
use super::request::Request;
use crate::buffer::{Buffer, BufferPool};
use crate::check::{Plan, WireTensor};
use crate::failure::{Code, Failure, Fault, Reach, RegionTrouble};
use crate::pool::Session;
use crate::region::{Loan, Region};

/// Below this, the parameters that point into a region cost more than the bytes that they save.
const SMALLEST_SHARED: usize = 16 << 10;

/// The tensors of one request that are in regions, in the order of the plan's.
pub(super) struct Placement {
    pub(super) inputs: Vec<Option<Placed>>,
    pub(super) outputs: Vec<Option<Placed>>,
}

pub(super) struct Placed {
    pub(super) loan: Loan,
    /// `None` for an input that its part holds. It comes last, so as to outlive the loan.
    buffer: Option<Buffer>,
}

impl Placed {
    /// Whether this copy of an input is as it was made.
    fn still_holds(&self, request: &Request<'_>, tensor: &WireTensor) -> bool {
        let copy = self.buffer.as_ref().map(Buffer::as_ref);
        let mut pieces = request.pieces(tensor);
        (copy.and_then(|copy| pieces.try_fold(copy, |rest, piece| rest.strip_prefix(&*piece))))
            .is_some()
    }
}

impl Placement {
    fn loans(&self) -> impl Iterator<Item = &Loan> + Clone {
        let placed = self.inputs.iter().chain(&self.outputs).flatten();
        placed.map(|placed| &placed.loan)
    }

    fn update(&mut self, change: impl Fn(&mut Loan)) {
        let placed = self.inputs.iter_mut().chain(&mut self.outputs).flatten();
        placed.for_each(|placed| change(&mut placed.loan));
    }
}

impl Request<'_> {
    pub(super) fn has_a_tensor_to_share(&self, plan: &Plan) -> bool {
        (plan.inputs.iter()).any(|tensor| self.wire_size(tensor) >= SMALLEST_SHARED)
            || (plan.outputs.iter()).any(|tensor| self.output_size(tensor) >= SMALLEST_SHARED)
    }

    /// Zero if it is not known beforehand.
    fn output_size(&self, tensor: &WireTensor) -> usize {
        tensor.stride().unwrap_or(0) * self.part.entries
    }
}

impl Caller {
    /// Gives `None` if every tensor has to go inline after all.
    pub(super) async fn exchange_shared(
        &self,
        session: &Arc<Session>,
        request: &mut Request<'_>,
    ) -> Result<Option<Reply>, Failure> {
        let mut placement = self.place(session, request).await?;
        if placement.loans().next().is_none() {
            return Ok(None);
        }
        let (plan, compression) = (&session.plan, self.router.pool.settings.compression);
        let body = request.shared_body(plan, &placement, compression, &self.pools.requests);
        let shared = placement.inputs.iter().flatten();
        let shared_bytes = shared.map(|placed| placed.loan.place.len()).sum();

        placement.update(|loan| loan.is_out = true);
        let message = match self.transmit(session, request, body, shared_bytes).await {
            Ok(message) => message,
            Err(failure) if failure.region.is_some() => {
                request.may_share = false;
                return Err(self.blame_regions(session, &placement, failure));
            }
            Err(failure) => {
                placement.update(|loan| loan.is_out = failure.reach == Reach::MayHaveRun);
                return Err(failure);
            }
        };
        let outputs = placement.outputs.iter_mut();
        let outputs = outputs.map(|placed| placed.as_mut()?.buffer.take());
        // A reply that makes no sense does not show that the server has finished.
        let reply = Reply::check(session, message, request.part.entries, outputs.collect())?;
        placement.update(|loan| (loan.is_out, loan.has_served) = (false, true));

        let mut shared = (plan.inputs.iter().zip(&placement.inputs))
            .filter_map(|(tensor, placed)| Some((tensor, placed.as_ref()?)))
            .peekable();
        // The backend's name is only the server's word, so the first answer has to bear it out.
        if shared.peek().is_some()
            && *session.spares_inputs.get_or_init(|| {
                plan.spares_inputs
                    && (shared.clone()).all(|(tensor, placed)| placed.still_holds(request, tensor))
            })
        {
            for (tensor, _) in shared {
                (self.source_of(request, tensor)).draw_on(session.peer.regions.shelf());
            }
        }
        drop(placement);
        Ok(Some(reply))
    }

    async fn place(&self, session: &Session, request: &Request<'_>) -> Result<Placement, Failure> {
        let (plan, regions) = (&session.plan, &session.peer.regions);
        let lend = |bytes: &[u8]| regions.lend(&session.connection, bytes);
        let placed = |buffer: Buffer| {
            let loan = lend(buffer.as_ref())?;
            let buffer = Some(buffer);
            Some(Placed { loan, buffer })
        };
        let may_lend_own = session.spares_inputs.get() == Some(&true);
        let mut placement = Placement {
            inputs: Vec::with_capacity(plan.inputs.len()),
            outputs: Vec::with_capacity(plan.outputs.len()),
        };
        for tensor in &plan.inputs {
            let size = request.wire_size(tensor);
            let first = request.pieces(tensor).next().filter(|_| may_lend_own);
            let whole = first.filter(|first| first.len() == size && size >= SMALLEST_SHARED);
            if let Some(loan) = whole.and_then(|whole| lend(&whole)) {
                placement.inputs.push(Some(Placed { loan, buffer: None }));
                continue;
            }
            let pool = self.source_of(request, tensor);
            let copy = self.region(session, pool, size).await?.map(|region| {
                let mut copy = pool.buffer_in(region, 0);
                (request.pieces(tensor)).for_each(|piece| copy.extend_from_slice(&piece));
                copy
            });
            placement.inputs.push(copy.and_then(placed));
        }
        for tensor in &plan.outputs {
            let (pool, size) = (
                &self.pools.outputs[tensor.index],
                request.output_size(tensor),
            );
            let region = self.region(session, pool, size).await?;
            let room = region.map(|region| pool.buffer_in(region, size));
            placement.outputs.push(room.and_then(placed));
        }
        Ok(placement)
    }

    /// The pool whose buffers have the size of this input on the wire.
    fn source_of(&self, request: &Request<'_>, tensor: &WireTensor) -> &BufferPool {
        if tensor.codec.converter().is_none() && request.part.is_a_whole_call() {
            &self.pools.inputs[tensor.index]
        } else {
            &self.pools.converted[tensor.index]
        }
    }

    /// Gives `None` if the tensor is too small for one, or the server will not have one.
    async fn region(
        &self,
        session: &Session,
        buffers: &BufferPool,
        size: usize,
    ) -> Result<Option<Region>, Failure> {
        let (regions, connection) = (&session.peer.regions, &session.connection);
        if size < SMALLEST_SHARED {
            return Ok(None);
        }
        if let Some(idle) = regions.take(connection, buffers.purpose(), size) {
            return Ok(Some(idle));
        }
        let (pool, server) = (&self.router.pool, &session.peer.label);
        let limit = pool.settings.connect_timeout;
        let registering = Box::pin(regions.register(connection, buffers.purpose(), size));
        let registered = pool.executor.within(limit, registering).await;
        match registered.unwrap_or_else(|| Err(Failure::timed_out("connect_timeout", limit))) {
            Err(failure) if !failure.is_the_connections() => {
                let was_usable = regions.are_usable_on(connection);
                if regions.refuse(connection) {
                    let reason = match failure.code {
                        Some(Code::Unimplemented) => "the server does not offer it",
                        _ => &failure.message,
                    };
                    tracing::warn!(
                        "no shared memory with {server}, so tensors go inline: {reason}"
                    );
                }
                // If `/dev/shm` is full, the server needs the room that our idle regions take.
                if was_usable {
                    Arc::clone(&session.peer).free_regions(&pool.executor);
                }
                Ok(None)
            }
            registered => registered,
        }
    }

    fn blame_regions(
        &self,
        session: &Session,
        placement: &Placement,
        mut failure: Failure,
    ) -> Failure {
        let peer = &session.peer;
        failure.fault = Fault::Region;
        if failure.region == Some(RegionTrouble::Unknown) {
            failure.reach = Reach::Undelivered;
            if peer.regions.lost(placement.loans()) {
                tracing::warn!(
                    "no shared memory with {}, so tensors go inline: it loses the regions that it \
                     is given, as a balancer in front of several servers would",
                    peer.label
                );
                Arc::clone(peer).stop_sharing_memory(&self.router.pool.executor);
            }
        }
        failure
    }
}
