//! Checks a reply by name, type and size. Triton does not always check its own.

use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;
use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use sonic_proto::split_converter;

use super::responses::LaterResponses;
use crate::buffer::Buffer;
use crate::check::{Plan, WireTensor};
use crate::failure::Failure;
use crate::pool::{KnownReply, Session};
use crate::tensor::{Lengths, split_string};
use crate::transport::{Answer, Stencil};

/// A reply that fits its request, still in the server's types.
pub(super) struct Reply {
    pub(super) session: Arc<Session>,
    pub(super) entries: usize,
    /// The version that the reply names, if the request named none.
    pub(super) named_version: Option<Arc<str>>,
    /// The outputs, in the plan's order. `None` is one that was omitted.
    pub(super) tensors: Vec<Option<ReplyTensor>>,
    /// The bytes that came, inline or through shared memory.
    pub(super) size: usize,
    /// The responses that follow this one, from a decoupled model.
    pub(super) rest: Option<Box<LaterResponses>>,
}

pub(super) struct ReplyTensor {
    /// The dimensions of one entry. They may be left out if the signature fixes them.
    pub(super) dims: Vec<usize>,
    pub(super) data: Data,
    bounds: Bounds,
}

pub(super) enum Data {
    Inline(Bytes),
    /// The bytes are in the region that the server wrote them to.
    Shared(Buffer),
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(bytes) => bytes,
            Self::Shared(buffer) => buffer.as_ref(),
        }
    }
}

enum Bounds {
    Strided(usize),
    /// Where each entry starts, and where the last ends.
    Listed(Vec<usize>),
}

impl ReplyTensor {
    /// Where the given entries lie in `data`.
    pub(super) fn span(&self, entries: Range<usize>) -> Range<usize> {
        match &self.bounds {
            Bounds::Strided(stride) => entries.start * stride..entries.end * stride,
            Bounds::Listed(bounds) => bounds[entries.start]..bounds[entries.end],
        }
    }
}

impl Reply {
    /// `shared` has the data of those outputs that came through shared memory.
    pub(super) fn check(
        session: &Arc<Session>,
        answer: &Answer,
        entries: usize,
        shared: Vec<Option<Buffer>>,
    ) -> Result<Self, Failure> {
        let is_wanted = |name: &str| session.plan.outputs.iter().any(|own| is_called(name, own));
        let response = session.stub.decode(answer, is_wanted)?;
        Self::of(session, &response, answer.size, entries, shared)
    }

    /// Like [`check`](Self::check). With outputs of fixed size, most replies repeat the last but for
    /// their values, and those are not parsed again.
    pub(super) fn check_inline(
        session: &Arc<Session>,
        answer: &Answer,
        entries: usize,
    ) -> Result<Self, Failure> {
        let (message, size) = (&answer.message, answer.size);
        if let Some(known) = &*session.last_reply.lock()
            && known.entries == entries
            && known.stencil.fits(message)
        {
            let tensor = |hole: &Range<usize>| ReplyTensor {
                dims: Vec::new(),
                data: Data::Inline(message.slice(hole.clone())),
                bounds: Bounds::Strided(hole.len() / entries),
            };
            return Ok(Self {
                entries,
                named_version: known.named_version.clone(),
                tensors: known.stencil.holes.iter().map(tensor).map(Some).collect(),
                size,
                ..Self::empty(session)
            });
        }
        let reply = Self::check(session, answer, entries, Vec::new())?;
        if (session.plan.outputs.iter()).all(|tensor| tensor.stride().is_some()) {
            let contents = reply.tensors.iter().flatten().map(|tensor| &*tensor.data);
            let stencil = Stencil::cut(message, contents);
            *session.last_reply.lock() = stencil.map(|stencil| KnownReply {
                entries,
                named_version: reply.named_version.clone(),
                stencil,
            });
        }
        Ok(reply)
    }

    /// One of a decoupled model's responses, whose entries need not be those of the request.
    pub(super) fn streamed(
        session: &Arc<Session>,
        response: &ModelInferResponse,
        wire_size: usize,
    ) -> Result<Self, Failure> {
        let plan = &session.plan;
        let batch_size = plan.outputs.iter().find_map(|tensor| {
            let output = response
                .outputs
                .iter()
                .find(|own| is_called(&own.name, tensor))?;
            let dims = tensor.spec.dims;
            let has_batch_axis = plan.batches && (output.shape.len() > dims.len() || dims == [1]);
            output.shape.first().filter(|_| has_batch_axis)
        });
        let entries = batch_size.map_or(Some(1), |&size| usize::try_from(size).ok());
        let most = plan.max_entries;
        let Some(entries) = entries.filter(|&entries| entries <= most) else {
            let problem = format!("a response's batch is not of 0 to {most} entries");
            return Err(Failure::bad_reply(problem));
        };
        Self::of(session, response, wire_size, entries, Vec::new())
    }

    /// The reply, unless a linked dimension differs from another output's, or from what was `sent`.
    pub(super) fn linked_to(self, sent: impl FnOnce() -> Lengths) -> Result<Self, Failure> {
        let outputs = &self.session.plan.outputs;
        if outputs.iter().all(|own| own.spec.dim_names.is_empty()) {
            return Ok(self);
        }
        let mut lengths = sent();
        for (WireTensor { spec, .. }, answer) in outputs.iter().zip(&self.tensors) {
            let added = lengths.add(spec, answer.as_ref().map_or(&[], |own| &own.dims));
            added.map_err(|why| Failure::bad_output(spec.name, &why))?;
        }
        Ok(self)
    }

    /// The version that has answered, unless the server knows no versions.
    pub(super) fn version(&self) -> Option<&str> {
        self.session.version().or(self.named_version.as_deref())
    }

    /// A reply of no entries, which stands for the first response of a request that gets none.
    pub(super) fn empty(session: &Arc<Session>) -> Self {
        Self {
            session: Arc::clone(session),
            entries: 0,
            named_version: None,
            tensors: Vec::new(),
            size: 0,
            rest: None,
        }
    }

    fn of(
        session: &Arc<Session>,
        response: &ModelInferResponse,
        wire_size: usize,
        entries: usize,
        shared: Vec<Option<Buffer>>,
    ) -> Result<Self, Failure> {
        let plan = &session.plan;
        for (what, asked, answered) in [
            ("model", &plan.model, &response.model_name),
            ("version", &plan.version, &response.model_version),
        ] {
            if !asked.is_empty() && !answered.is_empty() && asked != answered {
                let problem = format!("{what} `{answered}` answered, but `{asked}` was asked");
                return Err(Failure::bad_reply(problem));
            }
        }

        let size = wire_size + shared.iter().flatten().map(Buffer::len).sum::<usize>();
        let mut shared = shared.into_iter();
        let tensors = plan.outputs.iter().map(|tensor| {
            let bad = |why: String| Failure::bad_output(tensor.spec.name, &why);
            read(response, plan, tensor, entries, shared.next().flatten()).map_err(bad)
        });
        let named = Some(&*response.model_version).filter(|named| !named.is_empty());
        Ok(Self {
            named_version: named.filter(|_| plan.version.is_empty()).map(Arc::from),
            tensors: tensors.collect::<Result<_, _>>()?,
            size,
            entries,
            ..Self::empty(session)
        })
    }
}

/// FaaST leaves the converter out of its outputs' names.
fn is_called(name: &str, tensor: &WireTensor) -> bool {
    name == tensor.name || split_converter(name).0 == tensor.spec.name
}

fn read(
    response: &ModelInferResponse,
    plan: &Plan,
    tensor: &WireTensor,
    entries: usize,
    shared: Option<Buffer>,
) -> Result<Option<ReplyTensor>, String> {
    // Outputs come in any order.
    let outputs = response.outputs.iter().enumerate();
    let mut named = outputs.filter(|(_, output)| is_called(&output.name, tensor));
    let (position, output) = match named.next() {
        Some(found) => found,
        None if tensor.spec.optional => return Ok(None),
        None => return Err("is missing, and is not marked `optional`".to_owned()),
    };
    if named.next().is_some() {
        return Err("is repeated".to_owned());
    }
    let (found, expected) = (&output.datatype, tensor.datatype.wire_name());
    if !found.is_empty() && found != expected {
        return Err(format!("is {found}, but {expected} was expected"));
    }
    // A decoupled model often gives each response as one entry with no batch axis.
    let is_bare = plan.decoupled && entries == 1 && output.shape.len() == tensor.spec.dims.len();
    let batch = (plan.batches && !is_bare).then_some(entries);
    let dims = entry_dims(output, tensor.spec.dims, batch)?;

    let inline = response.raw_output_contents.get(position);
    // A server may ignore the region and answer inline. The region then holds an earlier output.
    let data = match shared.filter(|_| inline.is_none_or(Bytes::is_empty)) {
        Some(buffer) => Data::Shared(buffer),
        None => Data::Inline(inline.ok_or("has no data")?.clone()),
    };

    // Zeros are skipped, so that they cannot hide a dimension that no view could have.
    let mut factors = dims.iter().copied().filter(|&dim| dim > 0).chain([entries]);
    let most_bytes = factors.try_fold(size_of::<u64>(), usize::checked_mul);
    if most_bytes.is_none_or(|size| isize::try_from(size).is_err()) {
        return Err(format!("has the impossible shape {:?}", output.shape));
    }
    let elements: usize = dims.iter().product();
    let bounds = match tensor.datatype.size() {
        None => Bounds::Listed(string_bounds(&data, entries, elements)?),
        Some(size) if data.len() == entries * elements * size => Bounds::Strided(elements * size),
        Some(size) => {
            let (found, expected) = (data.len(), entries * elements * size);
            return Err(format!("has {found} bytes, but {expected} were expected"));
        }
    };
    Ok(Some(ReplyTensor { dims, data, bounds }))
}

fn entry_dims(
    output: &InferOutputTensor,
    declared: &[i64],
    batch: Option<usize>,
) -> Result<Vec<usize>, String> {
    let sizes = |dims: &[i64]| -> Option<Vec<_>> {
        dims.iter().map(|&dim| usize::try_from(dim).ok()).collect()
    };
    // FaaST sends neither a datatype nor a shape.
    if output.shape.is_empty() && output.datatype.is_empty() {
        return sizes(declared).ok_or_else(|| "has no shape".to_owned());
    }
    let fitting = sizes(&output.shape).and_then(|mut dims| {
        if batch.is_some() && (dims.is_empty() || Some(dims.remove(0)) != batch) {
            return None;
        }
        // Python models often give one value for each entry as `[batch]`.
        if batch.is_some() && dims.is_empty() && declared == [1] {
            dims.push(1);
        }
        let fits = |(&dim, &declared): (&usize, &i64)| {
            declared == -1 || usize::try_from(declared) == Ok(dim)
        };
        (dims.len() == declared.len() && dims.iter().zip(declared).all(fits)).then_some(dims)
    });
    fitting.ok_or_else(|| {
        let batch = batch.and_then(|entries| i64::try_from(entries).ok());
        let expected: Vec<_> = batch.iter().chain(declared).collect();
        let found = &output.shape;
        format!("has the shape {found:?}, but {expected:?} was expected")
    })
}

fn string_bounds(data: &[u8], entries: usize, elements: usize) -> Result<Vec<usize>, String> {
    let mut bounds = vec![0];
    let mut rest = data;
    for entry in 0..entries {
        for element in 0..elements {
            let cut_short = || format!("is cut short in string {element} of entry {entry}");
            rest = split_string(rest).ok_or_else(cut_short)?.1;
        }
        bounds.push(data.len() - rest.len());
    }
    if !rest.is_empty() {
        return Err(format!("has {} bytes after its last string", rest.len()));
    }
    Ok(bounds)
}
