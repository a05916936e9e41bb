//! Puts the replies to a call back in the order of its entries, in the producer's types.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::Caller;
use super::part::Part;
use super::reply::{Data, Reply};
use crate::check::objection;
use crate::shm::Region;
use crate::tensor::{Column, OutputBatch};
use crate::{Datatype, Error, Result};

/// The rows of a reply that answer consecutive entries of one call.
pub(super) struct ReplyRows {
    pub(super) owner: usize,
    /// Where the entries start in their call.
    first_entry: usize,
    pub(super) reply: Arc<Reply>,
    rows: Range<usize>,
}

impl ReplyRows {
    pub(super) fn cut(part: &Part, reply: Reply) -> Vec<Self> {
        let reply = Arc::new(reply);
        let mut end = 0;
        let answers = part.members.iter().map(|member| {
            end += member.entries.len();
            Self {
                owner: member.owner,
                first_entry: member.entries.start,
                reply: Arc::clone(&reply),
                rows: end - member.entries.len()..end,
            }
        });
        answers.collect()
    }

    /// If the rows are their whole reply, moves the outputs that are ready as they lie in shared
    /// memory out of it and into `columns`.
    fn hand_over(&mut self, columns: &mut [Column]) {
        let Some(reply) =
            Arc::get_mut(&mut self.reply).filter(|own| own.entries == self.rows.len())
        else {
            return;
        };
        for (tensor, answer) in reply.session.plan.outputs.iter().zip(&mut reply.tensors) {
            let is_ready = tensor.codec.converter().is_none() && tensor.datatype != Datatype::Bool;
            if let Some(Data::Shared(buffer)) = answer.as_mut().map(|answer| &mut answer.data)
                && is_ready
                && buffer.region().is_some_and(Region::can_be_spared)
            {
                mem::swap(&mut columns[tensor.index].data, buffer);
                *answer = None;
            }
        }
    }
}

impl Caller {
    /// The outputs of a reply that answers one call alone.
    pub(super) fn assemble_whole(&self, reply: Reply) -> Result<OutputBatch> {
        let entries = reply.entries;
        let all = ReplyRows {
            owner: 0,
            first_entry: 0,
            reply: Arc::new(reply),
            rows: 0..entries,
        };
        self.assemble(vec![all], entries)
    }

    pub(super) fn assemble(&self, mut answers: Vec<ReplyRows>, len: usize) -> Result<OutputBatch> {
        let (model, signature) = (&self.router.target.name, self.router.target.signature);
        let mut columns =
            OutputBatch::new(signature, signature.outputs, &self.buffers.outputs).columns;

        if let [only] = &mut answers[..] {
            only.hand_over(&mut columns);
        }
        answers.sort_unstable_by_key(|answer| answer.first_entry);
        for ReplyRows { reply, rows, .. } in answers {
            for (tensor, answer) in reply.session.plan.outputs.iter().zip(&reply.tensors) {
                let Some(answer) = answer else {
                    continue;
                };
                let column = &mut columns[tensor.index];
                let start = column.data.len();
                let wire = &answer.data[answer.span(rows.clone())];
                let host = column.data.grow(tensor.host_size(wire.len()));
                let losses = tensor.codec.decode(wire, host);
                if tensor.datatype == Datatype::Bool {
                    // Servers pass any byte through, but a `bool` must be 0 or 1.
                    for byte in host {
                        *byte = u8::from(*byte != 0);
                    }
                }
                if column.stride().is_none() {
                    for row in rows.clone() {
                        let so_far = answer.span(rows.start..row + 1).len();
                        column.record(&answer.dims, start + tensor.host_size(so_far));
                    }
                }
                if let Some(converter) = tensor.codec.converter().filter(|_| losses.total() > 0) {
                    let (pool, name) = (&self.pool, tensor.spec.name);
                    if let Some(problem) = objection(&pool.settings, converter, losses, [wire]) {
                        return Err(Error::event(format!(
                            "output `{name}` of model `{model}`: {problem}"
                        )));
                    }
                    (pool.stats.lock()).record_losses(model, name, converter.name(), losses);
                }
            }
        }
        let is_partial =
            |column: &&Column| column.spec.optional && ![0, len].contains(&column.len());
        if let Some(column) = columns.iter().find(is_partial) {
            return Err(Error::event(format!(
                "output `{}` of model `{model}` came for only {} of the {len} entries, which took \
                 several requests; make a call for each entry",
                column.spec.name,
                column.len()
            )));
        }
        Ok(OutputBatch { columns, len })
    }
}
