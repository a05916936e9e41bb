//! Turns a part into the bytes of a `ModelInferRequest`.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use sonic_proto::inference::{InferParameter, ModelInferRequest};

use super::Caller;
use super::options::Extras;
use super::part::Part;
use super::shared::{Placed, Placement, beside};
use crate::check::{Codec, Plan, WireTensor, objection};
use crate::convert::Losses;
use crate::pool::Session;
use crate::transport::{Chunks, frame};
use crate::{Compression, Result};

/// The field number of `ModelInferRequest::raw_input_contents`.
const RAW_INPUT_CONTENTS: u32 = 7;

/// Has Triton mark the last response to a request, even if that takes an empty one.
const MARK_THE_END: &str = "triton_enable_empty_final_response";

/// A part on its way, with the work that a retry need not repeat.
pub(super) struct Request<'a> {
    pub(super) caller: &'a Caller,
    pub(super) part: &'a Part,
    /// Sharing is given up if the server has had trouble with this request's region.
    pub(super) may_share: bool,
    /// How many tries came before the current one.
    pub(super) earlier_tries: u32,
    /// The inputs that have been converted, by their place in the signature.
    converted: BTreeMap<usize, Converted>,
    /// The inputs that lose values on their way to the current server, by name and converter.
    lossy: Vec<(&'static str, String, Losses)>,
    /// A body is kept for a retry only if it was compressed, as others are cheap to build.
    compressed: Option<(Weak<Session>, Chunks)>,
}

struct Converted {
    codec: Codec,
    data: Bytes,
    losses: Losses,
}

impl<'a> Request<'a> {
    pub(super) fn new(caller: &'a Caller, part: &'a Part) -> Self {
        Self {
            caller,
            part,
            // Shared memory can fail after the model has run, and a sequence's step cannot be
            // sent again.
            may_share: part.context.step.is_none(),
            earlier_tries: 0,
            converted: BTreeMap::new(),
            lossy: Vec::new(),
            compressed: None,
        }
    }

    /// [Converts](Self::convert) an event's inputs, and refuses those that would reach this
    /// server's model as other values than the settings allow.
    pub(super) fn prepare(&mut self, plan: &Plan) -> Result<()> {
        self.convert(plan);
        self.lossy.clear();
        let settings = &self.caller.pool.settings;
        for tensor in &plan.inputs {
            let (converter, losses, problem);
            if let Some(remote) = &tensor.remote {
                (converter, losses) = (&*remote.converter, remote.losses(self.pieces(tensor)));
                problem = objection(settings, converter, losses, self.pieces(tensor));
            } else if let Some(own) = tensor.codec.converter() {
                (converter, losses) = (own, self.converted[&tensor.index].losses);
                problem = objection(settings, converter, losses, self.part.bytes(tensor.index));
            } else {
                continue;
            }
            if let Some(problem) = problem {
                return Err(self.part.column(tensor.index).error(problem));
            }
            if losses.total() > 0 {
                (self.lossy).push((tensor.spec.name, converter.name().to_owned(), losses));
            }
        }
        Ok(())
    }

    /// Converts the inputs that this server wants in another type, unless an earlier try did. No
    /// value is refused or counted.
    pub(super) fn convert(&mut self, plan: &Plan) {
        for tensor in &plan.inputs {
            let (input, codec) = (tensor.index, &tensor.codec);
            if codec.converter().is_none() {
                self.converted.remove(&input);
            } else if !(self.converted.get(&input)).is_some_and(|done| done.codec.same_as(codec)) {
                let mut data = self.caller.buffers.converted[input].buffer();
                let mut losses = Losses::default();
                for host in self.part.bytes(input) {
                    losses += codec.encode(&host, data.grow(tensor.wire_size(host.len())));
                }
                let converted = Converted {
                    codec: codec.clone(),
                    data: data.freeze(),
                    losses,
                };
                self.converted.insert(input, converted);
            }
        }
    }

    /// Only the conversion that was answered counts, so that no retry counts a value twice.
    pub(super) fn record_losses(&self, plan: &Plan) {
        for (tensor, converter, losses) in &self.lossy {
            (self.caller.pool.stats.lock()).record_losses(&plan.model, tensor, converter, *losses);
        }
    }

    /// The wire bytes of one input.
    pub(super) fn pieces(&self, tensor: &WireTensor) -> impl Iterator<Item = Bytes> {
        let converted = self.converted.get(&tensor.index);
        let plain = converted.is_none().then(|| self.part.bytes(tensor.index));
        (converted.map(|own| own.data.clone()).into_iter()).chain(plain.into_iter().flatten())
    }

    /// The body with every tensor in it.
    pub(super) fn inline_body(&mut self, session: &Arc<Session>) -> Chunks {
        if let Some((built_for, body)) = &self.compressed
            && built_for.as_ptr() == Arc::as_ptr(session)
        {
            return body.clone();
        }
        let header = self.inline_header(session);
        let body = self.body(&session.plan, &header, &Placement::default());
        if self.caller.pool.settings.compression != Compression::None {
            self.compressed = Some((Arc::downgrade(session), body.clone()));
        }
        body
    }

    /// Protobuf allows fields in any order, so the tensors' bytes follow the header as they lie in
    /// their buffers. An input in a region has no raw entry, not even an empty one.
    pub(super) fn body(&self, plan: &Plan, header: &Bytes, placement: &Placement) -> Chunks {
        let inline = beside(&plan.inputs, &placement.inputs).filter_map(|(tensor, placed)| {
            let is_inline = placed.is_none() && self.part.recorded_dims(tensor.index).is_some();
            is_inline.then(|| (tensor, self.part.wire_size(tensor)))
        });
        let prefix_len =
            |size: usize| key_len(RAW_INPUT_CONTENTS) + encoded_len_varint(size as u64);
        let raw_lens = inline.clone().map(|(_, size)| prefix_len(size) + size);
        let len = header.len() + raw_lens.sum::<usize>();
        let compression = self.caller.pool.settings.compression;
        frame(len, compression, &self.caller.buffers.requests, |message| {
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
            return self.header(plan, &Placement::default());
        }
        let mut last = session.last_header.lock();
        if last.0 != self.part.entries {
            *last = (self.part.entries, self.header(plan, &Placement::default()));
        }
        last.1.clone()
    }

    /// All of the request but the tensors' bytes.
    pub(super) fn header(&self, plan: &Plan, placement: &Placement) -> Bytes {
        let input = |(tensor, placed): (&WireTensor, _)| {
            Some(InferInputTensor {
                name: tensor.name.clone(),
                datatype: tensor.datatype.wire_name().to_owned(),
                shape: self.shape(plan, tensor)?,
                parameters: pointer(placed),
                contents: None,
            })
        };
        let output = |(tensor, placed): (&WireTensor, _)| InferRequestedOutputTensor {
            name: tensor.name.clone(),
            parameters: pointer(placed),
        };
        let inputs = beside(&plan.inputs, &placement.inputs);
        let outputs = beside(&plan.outputs, &placement.outputs);
        let mut header = ModelInferRequest {
            model_name: plan.model.clone(),
            model_version: plan.version.clone(),
            inputs: inputs.filter_map(input).collect(),
            outputs: outputs.map(output).collect(),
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

/// The parameters that put a tensor in its region, if it is in one.
fn pointer(placed: Option<&Placed>) -> BTreeMap<String, InferParameter> {
    let Some(Placed { loan, .. }) = placed else {
        return BTreeMap::new();
    };
    let number = |value| ParameterChoice::Int64Param(signed(value));
    let region = ParameterChoice::StringParam(loan.name.to_string());
    let offset = (loan.span.start > 0).then(|| ("shared_memory_offset", number(loan.span.start)));
    let parameters = [
        ("shared_memory_region", region),
        ("shared_memory_byte_size", number(loan.span.len())),
    ];
    wire_parameters(parameters.into_iter().chain(offset))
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
