//! Which entries travel together.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::options::Extras;
use super::terms::{Deadline, SequenceStep, Terms};
use crate::Result;
use crate::buffer::BufferPool;
use crate::check::{Plan, WireTensor};
use crate::tensor::{Column, InputBatch, MAX_MESSAGE_BYTES, Signature};

/// A generous bound on what a request spends on one tensor beside its name, shape and data.
const FIELD_OVERHEAD: usize = 32;

/// Consecutive entries of one call.
#[derive(Clone)]
pub(super) struct CallEntries {
    /// Tells the calls of a merged part apart.
    pub(super) owner: usize,
    columns: Arc<[Column<Bytes>]>,
    pub(super) entries: Range<usize>,
}

impl CallEntries {
    /// These entries of one input, uncopied.
    pub(super) fn bytes(&self, input: usize) -> Bytes {
        let column = &self.columns[input];
        column.data.slice(column.span(&self.entries))
    }

    pub(super) fn wire_size(&self, tensor: &WireTensor, entries: &Range<usize>) -> usize {
        tensor.wire_size(self.columns[tensor.index].span(entries).len())
    }
}

/// Entries of one shape, which can share a request. There is at least one.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) members: Vec<CallEntries>,
    pub(super) entries: usize,
    /// `None` for a call with no options.
    pub(super) terms: Option<Arc<Terms>>,
}

impl Part {
    /// A part that has yet to get its first entry.
    pub(super) fn under(terms: Option<Arc<Terms>>) -> Self {
        Self {
            members: Vec::new(),
            entries: 0,
            terms,
        }
    }

    /// Groups a batch, whose required inputs must all have been given.
    pub(super) fn by_shape(batch: InputBatch, terms: Option<&Arc<Terms>>) -> Result<Vec<Self>> {
        let len = batch.len();
        let columns: Arc<[_]> = batch.0.columns.into_iter().map(Column::freeze).collect();
        let empty = || Self::under(terms.cloned());
        let member = |entries| CallEntries {
            owner: 0,
            columns: Arc::clone(&columns),
            entries,
        };
        let mut parts = Vec::<Self>::new();
        if len > 0 && columns.iter().all(|column| column.stride().is_some()) {
            parts.push(empty());
            parts[0].push(member(0..len));
            return Ok(parts);
        }
        let mut part_of_shape = HashMap::new();
        for entry in 0..len {
            check_given(&columns, entry)?;
            let shape: Vec<_> = columns
                .iter()
                .map(|column| column.recorded_dims(entry))
                .collect();
            let index = *part_of_shape.entry(shape).or_insert(parts.len());
            parts.resize_with(parts.len().max(index + 1), empty);
            parts[index].push(member(entry..entry + 1));
        }
        Ok(parts)
    }

    pub(super) fn push(&mut self, member: CallEntries) {
        self.entries += member.entries.len();
        match self.members.last_mut() {
            Some(last)
                if last.owner == member.owner && last.entries.end == member.entries.start =>
            {
                last.entries.end = member.entries.end;
            }
            _ => self.members.push(member),
        }
    }

    pub(super) fn deadline(&self) -> Option<Deadline> {
        self.terms.as_ref()?.deadline
    }

    pub(super) fn extras(&self) -> Option<&Extras> {
        self.terms.as_ref().map(|terms| &terms.sent)
    }

    pub(super) fn step(&self) -> Option<&SequenceStep> {
        self.terms.as_ref()?.step.as_ref()
    }

    /// Whether it has all the entries of one call, and no others.
    pub(super) fn is_a_whole_call(&self) -> bool {
        matches!(&self.members[..], [only] if only.entries == (0..only.columns[0].len()))
    }

    pub(super) fn is_merged(&self) -> bool {
        (self.members.iter()).any(|member| member.owner != self.members[0].owner)
    }

    pub(super) fn column(&self, input: usize) -> &Column<Bytes> {
        &self.members[0].columns[input]
    }

    /// What [`Column::recorded_dims`] gives for every entry here.
    pub(super) fn recorded_dims(&self, input: usize) -> Option<&[usize]> {
        self.column(input)
            .recorded_dims(self.members[0].entries.start)
    }

    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        (0..self.members[0].columns.len())
            .all(|input| self.recorded_dims(input) == other.recorded_dims(input))
    }

    /// In the producer's types.
    pub(super) fn size(&self) -> usize {
        let of_member = |member: &CallEntries| -> usize {
            let spans = member
                .columns
                .iter()
                .map(|column| column.span(&member.entries));
            spans.map(|span| span.len()).sum()
        };
        self.members.iter().map(of_member).sum()
    }

    /// Two parts of about equal size. There must be at least two entries.
    pub(super) fn halves(&self) -> Vec<Self> {
        let mut halves = vec![Self::under(self.terms.clone()); 2];
        for (position, (member, entry)) in self.each_entry().enumerate() {
            halves[usize::from(position >= self.entries / 2)].push(CallEntries {
                entries: entry..entry + 1,
                ..member.clone()
            });
        }
        halves
    }

    /// A copy that holds on to no event's buffers, of as many entries as fit in `max_bytes`, or of
    /// one. If `blank`, its values are zeros and its strings empty. Its terms are those of a probe.
    pub(super) fn copy(
        &self,
        signature: &'static Signature,
        max_bytes: usize,
        blank: bool,
    ) -> Self {
        let entry_bytes = self.size().div_ceil(self.entries).max(1);
        let entries = (max_bytes / entry_bytes).clamp(1, self.entries);
        let columns = signature.inputs.iter().enumerate().map(|(input, spec)| {
            let mut column = Column::new(signature, spec, BufferPool::default().buffer());
            for (member, entry) in self.each_entry().take(entries) {
                if self.recorded_dims(input).is_none() {
                    column.push_blank();
                    continue;
                }
                match member.columns[input].entry(entry) {
                    (dims, _) if blank => column.push_zeros(dims),
                    entry => column.push_copy(entry),
                }
            }
            column
        });
        let terms = self.terms.as_ref().map(|terms| Arc::new(terms.of_probe()));
        Self::of(columns, entries, terms)
    }

    /// Columns whose entries all have one shape.
    pub(super) fn of(
        columns: impl Iterator<Item = Column>,
        entries: usize,
        terms: Option<Arc<Terms>>,
    ) -> Self {
        let member = CallEntries {
            owner: 0,
            columns: columns.map(Column::freeze).collect(),
            entries: 0..entries,
        };
        Self {
            members: vec![member],
            entries,
            terms,
        }
    }

    /// One input's bytes, entry by entry. The input must have been given.
    pub(super) fn values(&self, input: usize) -> impl Iterator<Item = &[u8]> {
        (self.each_entry()).map(move |(member, entry)| member.columns[input].entry(entry).1)
    }

    fn each_entry(&self) -> impl Iterator<Item = (&CallEntries, usize)> {
        (self.members.iter())
            .flat_map(|member| member.entries.clone().map(move |entry| (member, entry)))
    }

    /// Splits the part if one request to this server cannot carry it.
    pub(super) fn split(&self, plan: &Plan, max_bytes: usize) -> Result<Option<Vec<Self>>> {
        let tensors = plan.inputs.iter().chain(&plan.outputs);
        let fields =
            tensors.map(|tensor| tensor.name.len() + 10 * tensor.spec.dims.len() + FIELD_OVERHEAD);
        let extras = self.extras().map_or(0, |extras| {
            let parameters = extras.parameters.iter();
            let sizes = parameters.map(|(name, value)| name.len() + value.encoded_len());
            extras.id.len() + sizes.map(|size| size + FIELD_OVERHEAD).sum::<usize>()
        });
        let overhead = plan.model.len() + FIELD_OVERHEAD + fields.sum::<usize>() + extras;
        let room = max_bytes.min(MAX_MESSAGE_BYTES).saturating_sub(overhead);
        let reply_stride: usize = plan.outputs.iter().filter_map(WireTensor::stride).sum();
        let max_entries = plan
            .max_entries
            .min(MAX_MESSAGE_BYTES.saturating_sub(overhead) / reply_stride.max(1))
            .max(1);

        let size = |member: &CallEntries, entries: &Range<usize>| -> usize {
            plan.inputs
                .iter()
                .map(|tensor| member.wire_size(tensor, entries))
                .sum()
        };
        let total: usize = self
            .members
            .iter()
            .map(|member| size(member, &member.entries))
            .sum();
        if self.entries <= max_entries && total <= room {
            return Ok(None);
        }

        let mut parts = Vec::new();
        let empty = || Self::under(self.terms.clone());
        let (mut part, mut filled) = (empty(), 0);
        for member in &self.members {
            for entries in member.entries.clone().map(|entry| entry..entry + 1) {
                let bytes = size(member, &entries);
                if bytes > room {
                    let largest = plan
                        .inputs
                        .iter()
                        .max_by_key(|tensor| member.wire_size(tensor, &entries));
                    return Err(self.column(largest.map_or(0, |tensor| tensor.index)).error(format!(
                        "entry {} has {bytes} bytes over all inputs, which with {overhead} for the \
                         header is more than `max_request_bytes`, {max_bytes}",
                        entries.start
                    )));
                }
                if part.entries == max_entries || filled + bytes > room {
                    parts.push(std::mem::replace(&mut part, empty()));
                    filled = 0;
                }
                part.push(CallEntries {
                    entries,
                    ..member.clone()
                });
                filled += bytes;
            }
        }
        parts.push(part);
        Ok(Some(parts))
    }
}

/// Refuses an entry that lacks a required input.
pub(super) fn check_given(columns: &[Column<impl AsRef<[u8]>>], entry: usize) -> Result<()> {
    let left_out = columns
        .iter()
        .filter(|column| column.recorded_dims(entry).is_none());
    if let Some(column) = left_out.clone().find(|column| !column.spec.optional) {
        return Err(column.error(format!(
            "it is required, but entry {entry} never gave it a shape or a value"
        )));
    }
    if left_out.count() == columns.len() {
        return Err(columns[0].error(format!(
            "entry {entry} leaves out every input, but a request needs one"
        )));
    }
    Ok(())
}
