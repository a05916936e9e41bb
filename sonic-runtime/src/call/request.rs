//! Turns a part into the bytes of a `ModelInferRequest`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use sonic_proto::inference::{InferParameter, ModelInferRequest};

use super::options::Extras;
use super::part::Part;
use crate::buffer::BufferPool;
use crate::check::{Codec, Plan, WireTensor};
use crate::convert::Losses;
use crate::pool::Session;
use crate::shm::Region;
use crate::stats::describe_losses;
use crate::transport::{Chunks, frame};
use crate::{Compression, Result, Stats};

/// The field number of `ModelInferRequest::raw_input_contents`.
const RAW_INPUT_CONTENTS: u32 = 7;

/// Has Triton mark the last response to a request, even if that takes an empty one.
const MARK_THE_END: &str = "triton_enable_empty_final_response";

/// Where each tensor starts in a region.
const ALIGNMENT: usize = 64;

/// A part on its way, with the work that a retry need not repeat.
pub(super) struct Request<'a> {
    pub(super) part: &'a Part,
    /// Cleared if the server has had trouble with this request's region.
    pub(super) may_share: bool,
    /// How many tries came before the current one.
    pub(super) earlier_tries: u32,
    /// By the input's place in the signature.
    converted: BTreeMap<usize, Converted>,
    inline: Option<(Weak<Session>, Chunks)>,
}

struct Converted {
    codec: Codec,
    data: Bytes,
    losses: Losses,
}

/// Where the tensors of one request lie in a region, in the order of the plan's.
pub(super) struct Placement {
    inputs: Vec<Option<Range<usize>>>,
    pub(super) outputs: Vec<Option<Range<usize>>>,
    pub(super) input_bytes: usize,
    pub(super) size: usize,
}

impl<'a> Request<'a> {
    pub(super) fn new(part: &'a Part) -> Self {
        Self {
            part,
            // A region that fails does so after the model has run, and a step cannot run again.
            may_share: part.step().is_none(),
            earlier_tries: 0,
            converted: BTreeMap::new(),
            inline: None,
        }
    }

    /// Converts the inputs that this server wants in another type, unless an earlier try did.
    pub(super) fn convert(
        &mut self,
        plan: &Plan,
        pools: &[BufferPool],
        strict: bool,
    ) -> Result<()> {
        for tensor in &plan.inputs {
            let Some(converter) = tensor.codec.converter() else {
                self.converted.remove(&tensor.index);
                continue;
            };
            if self
                .converted
                .get(&tensor.index)
                .is_some_and(|done| done.codec.same_as(&tensor.codec))
            {
                continue;
            }
            let mut data = pools[tensor.index].buffer();
            let mut losses = Losses::default();
            for run in &self.part.runs {
                let host = run.bytes(tensor.index);
                losses += tensor
                    .codec
                    .encode(&host, data.grow(tensor.wire_size(host.len())));
            }
            if strict && losses.total() > 0 {
                let problem = describe_losses(converter.name(), losses);
                return Err(self
                    .part
                    .column(tensor.index)
                    .error(format!("{problem} (`strict_conversion`)")));
            }
            let (codec, data) = (tensor.codec.clone(), data.freeze());
            self.converted.insert(
                tensor.index,
                Converted {
                    codec,
                    data,
                    losses,
                },
            );
        }
        Ok(())
    }

    /// Only the conversion that was answered counts, so that no retry counts a value twice.
    pub(super) fn record_losses(&self, plan: &Plan, stats: &Mutex<Stats>) {
        for (&index, Converted { codec, losses, .. }) in &self.converted {
            if let Some(converter) = codec.converter().filter(|_| losses.total() > 0) {
                let tensor = self.part.column(index).spec.name;
                stats
                    .lock()
                    .record_losses(&plan.model, tensor, converter.name(), *losses);
            }
        }
    }

    /// The wire bytes of one input.
    fn pieces(&self, tensor: &WireTensor) -> impl Iterator<Item = Bytes> {
        let converted = self
            .converted
            .get(&tensor.index)
            .map(|converted| converted.data.clone());
        let runs = if converted.is_some() {
            &[]
        } else {
            self.part.runs.as_slice()
        };
        converted
            .into_iter()
            .chain(runs.iter().map(|run| run.bytes(tensor.index)))
    }

    fn wire_size(&self, tensor: &WireTensor) -> usize {
        self.part
            .runs
            .iter()
            .map(|run| run.wire_size(tensor, &run.entries))
            .sum()
    }

    /// The size of the inputs, and of the outputs whose size is known beforehand.
    pub(super) fn known_size(&self, plan: &Plan) -> usize {
        let inputs = plan.inputs.iter().map(|tensor| self.wire_size(tensor));
        let outputs = plan.outputs.iter().filter_map(WireTensor::stride);
        inputs.sum::<usize>() + outputs.sum::<usize>() * self.part.entries
    }

    /// Triton takes no empty tensor from a region, and outputs of unknown size come back inline.
    pub(super) fn place(&self, plan: &Plan) -> Placement {
        let mut size = 0;
        let mut place = |bytes: usize| {
            let start = size;
            size = (start + bytes).next_multiple_of(ALIGNMENT);
            (bytes > 0).then_some(start..start + bytes)
        };
        let inputs: Vec<_> = plan
            .inputs
            .iter()
            .map(|tensor| place(self.wire_size(tensor)))
            .collect();
        let outputs = plan
            .outputs
            .iter()
            .map(|tensor| place(tensor.stride()? * self.part.entries));
        Placement {
            outputs: outputs.collect(),
            input_bytes: inputs.iter().flatten().map(Range::len).sum(),
            inputs,
            size,
        }
    }

    /// The body with every tensor in it. A retry in the same session shares it.
    pub(super) fn inline_body(
        &mut self,
        session: &Arc<Session>,
        compression: Compression,
        pool: &BufferPool,
    ) -> Chunks {
        match &self.inline {
            Some((built_for, body)) if built_for.as_ptr() == Arc::as_ptr(session) => body.clone(),
            _ => {
                let header = self.inline_header(session);
                let body = self.body(&session.plan, &header, None, compression, pool);
                self.inline
                    .insert((Arc::downgrade(session), body))
                    .1
                    .clone()
            }
        }
    }

    /// Copies the inputs into `region`, and returns the body that points to them.
    pub(super) fn shared_body(
        &self,
        plan: &Plan,
        region: &mut Region,
        placement: &Placement,
        compression: Compression,
        pool: &BufferPool,
    ) -> Chunks {
        for (tensor, place) in plan.inputs.iter().zip(&placement.inputs) {
            let mut start = place.as_ref().map_or(0, |place| place.start);
            for piece in self.pieces(tensor) {
                region.bytes()[start..][..piece.len()].copy_from_slice(&piece);
                start += piece.len();
            }
        }
        let header = self.header(plan, Some((region.name(), placement)));
        self.body(plan, &header, Some(placement), compression, pool)
    }

    /// Protobuf allows fields in any order, so the tensors' bytes follow the header as they lie in
    /// their buffers. An input in a region has no raw entry, not even an empty one.
    fn body(
        &self,
        plan: &Plan,
        header: &Bytes,
        placement: Option<&Placement>,
        compression: Compression,
        pool: &BufferPool,
    ) -> Chunks {
        let inline = plan
            .inputs
            .iter()
            .enumerate()
            .filter(|&(position, tensor)| {
                self.part.recorded_dims(tensor.index).is_some()
                    && placement.is_none_or(|placement| placement.inputs[position].is_none())
            });
        let inline = inline.map(|(_, tensor)| (tensor, self.wire_size(tensor)));
        let prefix_len =
            |size: usize| key_len(RAW_INPUT_CONTENTS) + encoded_len_varint(size as u64);
        let raw_len: usize = inline
            .clone()
            .map(|(_, size)| prefix_len(size) + size)
            .sum();
        frame(header.len() + raw_len, compression, pool, |message| {
            message.push(header);
            for (tensor, size) in inline {
                let mut prefix = message.grow(prefix_len(size));
                encode_key(RAW_INPUT_CONTENTS, WireType::LengthDelimited, &mut prefix);
                encode_varint(size as u64, &mut prefix);
                self.pieces(tensor).for_each(|piece| message.push(&piece));
            }
        })
    }

    /// With fixed shapes, the header depends only on the number of entries, which seldom changes.
    fn inline_header(&self, session: &Session) -> Bytes {
        let plan = &session.plan;
        let varies = |tensor: &WireTensor| self.part.column(tensor.index).stride().is_none();
        let adds = |extras: &Extras| !(extras.id.is_empty() && extras.parameters.is_empty());
        if plan.inputs.iter().any(varies) || self.part.extras().is_some_and(adds) {
            return self.header(plan, None);
        }
        let mut last = session.last_header.lock();
        if last.0 != self.part.entries {
            *last = (self.part.entries, self.header(plan, None));
        }
        last.1.clone()
    }

    /// All of the request but the tensors' bytes.
    fn header(&self, plan: &Plan, shared: Option<(&str, &Placement)>) -> Bytes {
        let parameters = |place: Option<&Range<usize>>| {
            let region = shared.map(|(region, _)| region);
            region.zip(place).map(pointer).unwrap_or_default()
        };
        let inputs = plan
            .inputs
            .iter()
            .enumerate()
            .filter_map(|(position, tensor)| {
                Some(InferInputTensor {
                    name: tensor.name.clone(),
                    datatype: tensor.datatype.wire_name().to_owned(),
                    shape: self.shape(plan, tensor)?,
                    parameters: parameters(
                        shared.and_then(|(_, places)| places.inputs[position].as_ref()),
                    ),
                    contents: None,
                })
            });
        let outputs =
            plan.outputs
                .iter()
                .enumerate()
                .map(|(position, tensor)| InferRequestedOutputTensor {
                    name: tensor.name.clone(),
                    parameters: parameters(
                        shared.and_then(|(_, places)| places.outputs[position].as_ref()),
                    ),
                });
        let mut header = ModelInferRequest {
            model_name: plan.model.clone(),
            model_version: plan.version.clone(),
            inputs: inputs.collect(),
            outputs: outputs.collect(),
            ..ModelInferRequest::default()
        };
        if let Some(extras) = self.part.extras() {
            header.id.clone_from(&extras.id);
            header.parameters = wire_parameters(extras.parameters.clone());
        }
        if plan.decoupled {
            let marks_the_end = [(MARK_THE_END, ParameterChoice::BoolParam(true))];
            header.parameters.extend(wire_parameters(marks_the_end));
        }
        header.encode_to_vec().into()
    }

    /// The shape on the wire, or `None` for an optional input that was left out.
    fn shape(&self, plan: &Plan, tensor: &WireTensor) -> Option<Vec<i64>> {
        let recorded = self.part.recorded_dims(tensor.index)?;
        let mut shape = Vec::with_capacity(tensor.spec.dims.len() + 1);
        shape.extend(plan.batches.then(|| signed(self.part.entries)));
        if recorded.is_empty() {
            shape.extend_from_slice(tensor.spec.dims);
        } else {
            shape.extend(recorded.iter().copied().map(signed));
        }
        Some(shape)
    }
}

/// The parameters that put a tensor in a region.
fn pointer((region, place): (&str, &Range<usize>)) -> BTreeMap<String, InferParameter> {
    let parameters = [
        (
            "shared_memory_region",
            ParameterChoice::StringParam(region.to_owned()),
        ),
        (
            "shared_memory_offset",
            ParameterChoice::Int64Param(signed(place.start)),
        ),
        (
            "shared_memory_byte_size",
            ParameterChoice::Int64Param(signed(place.len())),
        ),
    ];
    wire_parameters(parameters)
}

fn wire_parameters(
    parameters: impl IntoIterator<Item = (impl Into<String>, ParameterChoice)>,
) -> BTreeMap<String, InferParameter> {
    let parameter = |choice| InferParameter {
        parameter_choice: Some(choice),
    };
    (parameters.into_iter())
        .map(|(key, choice)| (key.into(), parameter(choice)))
        .collect()
}

fn signed(size: usize) -> i64 {
    i64::try_from(size).expect("sizes are those of buffers in memory")
}
