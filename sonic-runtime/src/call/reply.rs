//! Checks a reply by name, type and size. Triton does not always check its own.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use sonic_proto::split_converter;

use crate::check::WireTensor;
use crate::failure::{Failure, Fault};
use crate::pool::Session;
use crate::tensor::split_string;

/// A reply that fits its request, still in the server's types.
pub(super) struct Reply {
    pub(super) session: Arc<Session>,
    /// In the order of the plan's outputs.
    pub(super) tensors: Vec<ReplyTensor>,
    /// The bytes that came, inline or through shared memory.
    pub(super) size: usize,
}

pub(super) struct ReplyTensor {
    /// Those of one entry.
    pub(super) dims: Vec<usize>,
    pub(super) data: Bytes,
    bounds: Bounds,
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
    /// `message` comes with its size on the wire. `shared` has the data of those outputs that came
    /// through shared memory.
    pub(super) fn check(
        session: &Arc<Session>,
        (message, wire_size): (Bytes, usize),
        entries: usize,
        shared: &[Option<Bytes>],
    ) -> Result<Self, Failure> {
        let bad = |problem: String| Failure::new(Fault::BadReply, problem);
        let plan = &session.plan;
        let response = ModelInferResponse::decode(message)
            .map_err(|error| bad(format!("the reply is malformed: {error}")))?;
        for (what, asked, answered) in [
            ("model", &plan.model, &response.model_name),
            ("version", &plan.version, &response.model_version),
        ] {
            if !asked.is_empty() && !answered.is_empty() && asked != answered {
                return Err(bad(format!(
                    "{what} `{answered}` answered, but `{asked}` was asked"
                )));
            }
        }

        let batch = plan.batches.then_some(entries);
        let tensors = plan.outputs.iter().enumerate().map(|(position, tensor)| {
            let shared = shared.get(position).and_then(Option::as_ref);
            read(&response, tensor, batch, shared).map_err(|problem| {
                bad(format!(
                    "output `{}` of the reply {problem}",
                    tensor.spec.name
                ))
            })
        });
        Ok(Self {
            tensors: tensors.collect::<Result<_, _>>()?,
            session: Arc::clone(session),
            size: wire_size + shared.iter().flatten().map(Bytes::len).sum::<usize>(),
        })
    }
}

fn read(
    response: &ModelInferResponse,
    tensor: &WireTensor,
    batch: Option<usize>,
    shared: Option<&Bytes>,
) -> Result<ReplyTensor, String> {
    // Outputs come in any order, and FaaST leaves the converter out of their names.
    let outputs = response.outputs.iter().enumerate();
    let mut named = outputs.filter(|(_, output)| {
        output.name == tensor.name || split_converter(&output.name).0 == tensor.spec.name
    });
    let (position, output) = named.next().ok_or("is missing")?;
    if named.next().is_some() {
        return Err("is repeated".to_owned());
    }
    if !output.datatype.is_empty() && output.datatype != tensor.datatype.wire_name() {
        return Err(format!(
            "is {}, but {} was expected",
            output.datatype, tensor.datatype
        ));
    }
    let dims = entry_dims(output, tensor, batch)?;

    let inline = response.raw_output_contents.get(position);
    // A server may ignore the region and answer inline.
    let data = inline.filter(|data| !data.is_empty()).or(shared).or(inline);
    let data = data.ok_or("has no raw data")?.clone();

    let entries = batch.unwrap_or(1);
    // Zeros are skipped, so that they cannot hide a dimension that no view could have.
    let mut factors = dims.iter().copied().filter(|&dim| dim > 0).chain([entries]);
    if factors
        .try_fold(size_of::<u64>(), usize::checked_mul)
        .is_none_or(|size| isize::try_from(size).is_err())
    {
        return Err(format!("has the impossible shape {:?}", output.shape));
    }
    let elements: usize = dims.iter().product();
    let bounds = match tensor.datatype.size() {
        None => Bounds::Listed(string_bounds(&data, entries, elements)?),
        Some(size) if data.len() == entries * elements * size => Bounds::Strided(elements * size),
        Some(size) => {
            return Err(format!(
                "has {} bytes, but {} were expected",
                data.len(),
                entries * elements * size
            ));
        }
    };
    Ok(ReplyTensor { dims, data, bounds })
}

fn entry_dims(
    output: &InferOutputTensor,
    tensor: &WireTensor,
    batch: Option<usize>,
) -> Result<Vec<usize>, String> {
    let declared = tensor.spec.dims;
    let sizes = |dims: &[i64]| {
        dims.iter()
            .map(|&dim| usize::try_from(dim).ok())
            .collect::<Option<Vec<_>>>()
    };
    // FaaST sends neither a datatype nor a shape.
    if output.shape.is_empty() && output.datatype.is_empty() {
        return sizes(declared).ok_or_else(|| "has no shape".to_owned());
    }
    let fitting = sizes(&output.shape).and_then(|mut dims| {
        if batch.is_some() && (dims.is_empty() || Some(dims.remove(0)) != batch) {
            return None;
        }
        let fits = |(&dim, &declared): (&usize, &i64)| {
            declared == -1 || usize::try_from(declared) == Ok(dim)
        };
        (dims.len() == declared.len() && dims.iter().zip(declared).all(fits)).then_some(dims)
    });
    fitting.ok_or_else(|| {
        let expected = batch
            .iter()
            .map(usize::to_string)
            .chain(declared.iter().map(i64::to_string));
        let expected: Vec<_> = expected.collect();
        format!(
            "has the shape {:?}, but [{}] was expected",
            output.shape,
            expected.join(", ")
        )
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
