//! A request whose large tensors are in shared memory.
//!
//! The server can write to any region, and a part may be sent again: by a retry, a hedge, a split or
//! a probe. So an input is copied into a region for each request, and the part's own bytes stay out
//! of the server's reach. Finding a change afterwards would cost a checksum, and could not undo it.
//!
//! Only a model that is known to leave its inputs alone is spared that copy. Its regions join the
//! buffers that `acquire` fills, and an input that lies in one is named where it is.

use std::iter;
use std::sync::Arc;

use super::reply::Reply;
use super::request::Request;
use crate::buffer::{Buffer, BufferPool};
use crate::check::{Plan, WireTensor};
use crate::failure::{Failure, Fault, Reach, RegionTrouble};
use crate::pool::Session;
use crate::shm::{Loan, SMALLEST_SHARED};

/// The tensors of one request that are in regions, in the order of the plan's. The default has none.
#[derive(Default)]
pub(super) struct Placement {
    pub(super) inputs: Vec<Option<Placed>>,
    pub(super) outputs: Vec<Option<Placed>>,
}

pub(super) struct Placed {
    pub(super) loan: Loan,
    /// `None` for an input that its part holds. It comes last, so as to outlive the loan.
    buffer: Option<Buffer>,
}

/// Each of `tensors`, and its place in a region if it has one.
pub(super) fn beside<'a>(
    tensors: &'a [WireTensor],
    placed: &'a [Option<Placed>],
) -> impl Iterator<Item = (&'a WireTensor, Option<&'a Placed>)> + Clone {
    let placed = placed.iter().map(Option::as_ref).chain(iter::repeat(None));
    tensors.iter().zip(placed)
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
        (plan.inputs.iter()).any(|tensor| self.part.wire_size(tensor) >= SMALLEST_SHARED)
            || (plan.outputs.iter()).any(|tensor| self.output_size(tensor) >= SMALLEST_SHARED)
    }

    /// The size is zero if it is not known beforehand.
    fn output_size(&self, tensor: &WireTensor) -> usize {
        tensor.stride().unwrap_or(0) * self.part.entries
    }

    /// Gives `None` if every tensor has to go inline after all.
    pub(super) async fn exchange_shared(
        &mut self,
        session: &Arc<Session>,
    ) -> Result<Option<Reply>, Failure> {
        let mut placement = self.place(session).await?;
        if placement.loans().next().is_none() {
            return Ok(None);
        }
        let plan = &session.plan;
        let payload = self.payload(session, &placement)?;
        let shared = placement.inputs.iter().flatten();
        let shared_bytes = shared.map(|placed| placed.loan.span.len()).sum();

        placement.update(|loan| loan.is_out = true);
        let answer = match self.transmit(session, payload, shared_bytes).await {
            Ok(answer) => answer,
            Err(mut failure) if failure.region.is_some() => {
                (self.may_share, failure.fault) = (false, Fault::Region);
                if failure.region == Some(RegionTrouble::Unknown) {
                    failure.reach = Reach::Undelivered;
                    // A server that has restarted is no balancer.
                    if !session.connection.is_closed() {
                        (session.peer).lost_regions(placement.loans(), &self.caller.pool.executor);
                    }
                }
                return Err(failure);
            }
            Err(failure) => {
                placement.update(|loan| loan.is_out = failure.reach == Reach::MayHaveRun);
                return Err(failure);
            }
        };
        let outputs = placement.outputs.iter_mut();
        let outputs = outputs.map(|placed| placed.as_mut()?.buffer.take());
        // A reply that makes no sense does not show that the server has finished.
        let reply = Reply::check(session, &answer, self.part.entries, outputs.collect())?;
        placement.update(|loan| (loan.is_out, loan.has_served) = (false, true));

        let shared = beside(&plan.inputs, &placement.inputs);
        let shared = shared.filter_map(|(tensor, placed)| Some((tensor, placed?)));
        // The backend's name is only the server's word, so the first answer has to bear it out.
        let spares_inputs = || {
            plan.spares_inputs && (shared.clone()).all(|(own, placed)| self.is_intact(own, placed))
        };
        for (tensor, _) in shared.clone() {
            if *session.spares_inputs.get_or_init(spares_inputs) {
                self.buffers_of(tensor).draw_on(&session.peer.regions);
            }
        }
        Ok(Some(reply))
    }

    /// Whether the copy of an input is as it was made.
    fn is_intact(&self, tensor: &WireTensor, placed: &Placed) -> bool {
        let copy = placed.buffer.as_ref().map(Buffer::as_ref);
        let mut pieces = self.pieces(tensor.index);
        (copy.and_then(|copy| pieces.try_fold(copy, |rest, piece| rest.strip_prefix(&*piece))))
            .is_some()
    }

    async fn place(&self, session: &Session) -> Result<Placement, Failure> {
        let pool = &self.caller.pool;
        let lend = |bytes: &[u8]| session.peer.regions.lend(bytes, session.connection.id);
        let placed = |buffer: Buffer| {
            let loan = lend(buffer.as_ref())?;
            let buffer = Some(buffer);
            Some(Placed { loan, buffer })
        };
        let may_lend_own = session.spares_inputs.get() == Some(&true);
        let mut placement = Placement {
            inputs: Vec::with_capacity(session.plan.inputs.len()),
            outputs: Vec::with_capacity(session.plan.outputs.len()),
        };
        for tensor in &session.plan.inputs {
            let size = self.part.wire_size(tensor);
            let first = self.pieces(tensor.index).next().filter(|_| may_lend_own);
            let whole = first.filter(|first| first.len() == size && size >= SMALLEST_SHARED);
            if let Some(loan) = whole.and_then(|whole| lend(&whole)) {
                placement.inputs.push(Some(Placed { loan, buffer: None }));
                continue;
            }
            let buffers = self.buffers_of(tensor);
            let copy = session.region(pool, buffers, size).await?.map(|region| {
                let mut copy = buffers.buffer_in(region, 0);
                (self.pieces(tensor.index)).for_each(|piece| copy.extend_from_slice(&piece));
                copy
            });
            placement.inputs.push(copy.and_then(placed));
        }
        for tensor in &session.plan.outputs {
            let buffers = &self.caller.buffers.outputs[tensor.index];
            let size = self.output_size(tensor);
            let region = session.region(pool, buffers, size).await?;
            let room = region.map(|region| buffers.buffer_in(region, size));
            placement.outputs.push(room.and_then(placed));
        }
        Ok(placement)
    }

    /// The pool whose buffers have the size of this input on the wire.
    fn buffers_of(&self, tensor: &WireTensor) -> &BufferPool {
        if tensor.codec.converter().is_none() && self.part.is_a_whole_call() {
            &self.caller.buffers.inputs[tensor.index]
        } else {
            &self.caller.buffers.converted[tensor.index]
        }
    }
}
