//! Which entries travel together.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::CallContext;
use super::options::Extras;
use crate::Result;
use crate::buffer::BufferPool;
use crate::check::{Plan, WireTensor};
use crate::tensor::{Column, InputBatch, Lengths, MAX_MESSAGE_BYTES, Signature};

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
    /// The bytes of one input, uncopied.
    fn bytes(&self, input: usize) -> Bytes {
        let column = &self.columns[input];
        column.data.slice(column.span(&self.entries))
    }

    fn wire_size(&self, tensor: &WireTensor) -> usize {
        tensor.wire_size(self.columns[tensor.index].span(&self.entries).len())
    }

    fn only(&self, entry: usize) -> Self {
        let mut one = self.clone();
        one.entries = entry..entry + 1;
        one
    }
}

/// Entries of one shape, which can share a request. There is at least one.
#[derive(Clone)]
pub(crate) struct Part {
    pub(super) members: Vec<CallEntries>,
    pub(super) entries: usize,
    pub(super) context: CallContext,
}

impl Part {
    /// A part that has yet to get its first entry.
    pub(super) fn empty(context: CallContext) -> Self {
        Self {
            members: Vec::new(),
            entries: 0,
            context,
        }
    }

    /// Groups a batch, each of whose entries must pass [`check_entry`].
    pub(super) fn by_shape(batch: InputBatch, context: &CallContext) -> Result<Vec<Self>> {
        let len = batch.len();
        let columns: Arc<[_]> = batch.0.columns.into_iter().map(Column::freeze).collect();
        let empty = || Self::empty(context.clone());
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
            let shape: Vec<_> = columns.iter().map(|own| own.recorded_dims(entry)).collect();
            let index = *part_of_shape.entry(shape).or_insert(parts.len());
            if index == parts.len() {
                check_entry(&columns, entry)?;
                parts.push(empty());
            }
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

    pub(super) fn extras(&self) -> Option<&Extras> {
        self.context.extras.as_deref()
    }

    /// Whether the part has all the entries of one call, and no others.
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
        let first = self.members[0].entries.start;
        self.column(input).recorded_dims(first)
    }

    /// The named lengths that every entry here has.
    pub(super) fn lengths(&self) -> Lengths {
        let first = &self.members[0];
        lengths(&first.columns, first.entries.start).unwrap_or_default()
    }

    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        (0..self.members[0].columns.len())
            .all(|input| self.recorded_dims(input) == other.recorded_dims(input))
    }

    /// One input's bytes in the producer's type, uncopied.
    pub(super) fn bytes(&self, input: usize) -> impl Iterator<Item = Bytes> {
        self.members.iter().map(move |member| member.bytes(input))
    }

    /// The bytes of all inputs, in the producer's types.
    pub(super) fn size(&self) -> usize {
        let spans = (self.members.iter())
            .flat_map(|member| member.columns.iter().map(|own| own.span(&member.entries)));
        spans.map(|span| span.len()).sum()
    }

    pub(super) fn wire_size(&self, tensor: &WireTensor) -> usize {
        self.members.iter().map(|own| own.wire_size(tensor)).sum()
    }

    /// Two parts of about equal size. There must be at least two entries.
    pub(super) fn halves(&self) -> Vec<Self> {
        let mut halves = vec![Self::empty(self.context.clone()); 2];
        for (position, (member, entry)) in self.each_entry().enumerate() {
            halves[usize::from(position >= self.entries / 2)].push(member.only(entry));
        }
        halves
    }

    /// A copy that holds on to no event's buffers, of as many entries as fit in `max_bytes`, or of
    /// one. If `blank`, its values are zeros and its strings empty. It has a probe's context.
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
        Self::of(columns, entries, self.context.of_probe())
    }

    /// A part of columns whose entries all have one shape.
    pub(super) fn of(
        columns: impl Iterator<Item = Column>,
        entries: usize,
        context: CallContext,
    ) -> Self {
        let mut part = Self::empty(context);
        part.push(CallEntries {
            owner: 0,
            columns: columns.map(Column::freeze).collect(),
            entries: 0..entries,
        });
        part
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
        let most_replied = MAX_MESSAGE_BYTES.saturating_sub(overhead) / reply_stride.max(1);
        let max_entries = plan.max_entries.min(most_replied).max(1);
        let total: usize = plan.inputs.iter().map(|own| self.wire_size(own)).sum();
        if self.entries <= max_entries && total <= room {
            return Ok(None);
        }

        let mut parts = Vec::new();
        let empty = || Self::empty(self.context.clone());
        let (mut part, mut filled) = (empty(), 0);
        for (member, entry) in self.each_entry() {
            let one = member.only(entry);
            let bytes: usize = plan.inputs.iter().map(|own| one.wire_size(own)).sum();
            if bytes > room {
                let largest = plan.inputs.iter().max_by_key(|own| one.wire_size(own));
                let column = self.column(largest.map_or(0, |tensor| tensor.index));
                return Err(column.error(format!(
                    "entry {entry} has {bytes} bytes over all inputs, which with {overhead} for \
                     the header is more than `max_request_bytes`, {max_bytes}"
                )));
            }
            if part.entries == max_entries || filled + bytes > room {
                parts.push(std::mem::replace(&mut part, empty()));
                filled = 0;
            }
            part.push(one);
            filled += bytes;
        }
        parts.push(part);
        Ok(Some(parts))
    }
}

/// Refuses an entry that lacks a required input, or whose linked dimensions disagree. Only the
/// entry's shapes count.
pub(super) fn check_entry(columns: &[Column<impl AsRef<[u8]>>], entry: usize) -> Result<()> {
    let left_out = columns.iter().filter(|column| !column.has(entry));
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
    lengths(columns, entry).map(drop)
}

fn lengths(columns: &[Column<impl AsRef<[u8]>>], entry: usize) -> Result<Lengths> {
    let mut lengths = Lengths::default();
    for column in columns {
        let added = lengths.add(column.spec, column.recorded_dims(entry).unwrap_or_default());
        added.map_err(|problem| column.error(format!("entry {entry} {problem}")))?;
    }
    Ok(lengths)
}
