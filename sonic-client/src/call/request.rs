//! Turns a part into the bytes of a `ModelInferRequest`.

use std::collections::BTreeMap;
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
use super::shared::{Placed, Placement};
use crate::buffer::BufferPool;
use crate::check::{Codec, Plan, WireTensor};
use crate::convert::{Losses, objection};
use crate::pool::Session;
use crate::tensor::Element;
use crate::transport::{Chunks, frame};
use crate::{Compression, Result, Settings, Stats};

/// The field number of `ModelInferRequest::raw_input_contents`.
const RAW_INPUT_CONTENTS: u32 = 7;

/// Has Triton mark the last response to a request, even if that takes an empty one.
const MARK_THE_END: &str = "triton_enable_empty_final_response";

/// A part on its way, with the work that a retry need not repeat.
pub(super) struct Request<'a> {
    pub(super) part: &'a Part,
    /// Cleared if the server has had trouble with this request's region.
    pub(super) may_share: bool,
    /// How many tries came before the current one.
    pub(super) earlier_tries: u32,
    /// By the input's place in the signature.
    converted: BTreeMap<usize, Converted>,
    /// The inputs that lose values on their way to the current server, by name and converter.
    lossy: Vec<(&'static str, String, Losses)>,
    inline: Option<(Weak<Session>, Chunks)>,
}

struct Converted {
    codec: Codec,
    data: Bytes,
    losses: Losses,
}

impl<'a> Request<'a> {
    pub(super) fn new(part: &'a Part) -> Self {
        Self {
            part,
            // Shared memory can fail after the model has run, and a sequence's step cannot be
            // sent again.
            may_share: part.step().is_none(),
            earlier_tries: 0,
            converted: BTreeMap::new(),
            lossy: Vec::new(),
            inline: None,
        }
    }

    /// [Converts](Self::convert) an event's inputs, and refuses those that would reach this
    /// server's model as other values than the settings allow.
    pub(super) fn prepare(
        &mut self,
        plan: &Plan,
        pools: &[BufferPool],
        settings: &Settings,
    ) -> Result<()> {
        self.convert(plan, pools);
        self.lossy.clear();
        for tensor in &plan.inputs {
            let (converter, losses, objection) = if let Some(remote) = &tensor.remote {
                let (converter, mut losses) = (&*remote.converter, Losses::default());
                (self.pieces(tensor)).for_each(|piece| losses += remote.losses(f32::cast(&piece)));
                let values = self.pieces(tensor);
                (
                    converter,
                    losses,
                    objection(settings, converter, losses, values),
                )
            } else if let Some(converter) = tensor.codec.converter() {
                let losses = self.converted[&tensor.index].losses;
                let values = self.part.members.iter().map(|own| own.bytes(tensor.index));
                (
                    converter,
                    losses,
                    objection(settings, converter, losses, values),
                )
            } else {
                continue;
            };
            if let Some(problem) = objection {
                return Err(self.part.column(tensor.index).error(problem));
            }
            if losses.total() > 0 {
                (self.lossy).push((tensor.spec.name, converter.name().to_owned(), losses));
            }
        }
        Ok(())
    }

    /// Converts the inputs that this server wants in another type, unless an earlier try did. It
    /// neither refuses nor counts a value.
    pub(super) fn convert(&mut self, plan: &Plan, pools: &[BufferPool]) {
        for tensor in &plan.inputs {
            if tensor.codec.converter().is_none() {
                self.converted.remove(&tensor.index);
                continue;
            }
            if self
                .converted
                .get(&tensor.index)
                .is_some_and(|done| done.codec.same_as(&tensor.codec))
            {
                continue;
            }
            let mut data = pools[tensor.index].buffer();
            let mut losses = Losses::default();
            for member in &self.part.members {
                let host = member.bytes(tensor.index);
                losses += tensor
                    .codec
                    .encode(&host, data.grow(tensor.wire_size(host.len())));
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
    }

    /// Only the conversion that was answered counts, so that no retry counts a value twice.
    pub(super) fn record_losses(&self, plan: &Plan, stats: &Mutex<Stats>) {
        for (tensor, converter, losses) in &self.lossy {
            (stats.lock()).record_losses(&plan.model, tensor, converter, *losses);
        }
    }

    /// The wire bytes of one input.
    pub(super) fn pieces(&self, tensor: &WireTensor) -> impl Iterator<Item = Bytes> {
        let converted = self
            .converted
            .get(&tensor.index)
            .map(|converted| converted.data.clone());
        let members = if converted.is_some() {
            &[]
        } else {
            self.part.members.as_slice()
        };
        converted
            .into_iter()
            .chain(members.iter().map(|member| member.bytes(tensor.index)))
    }

    pub(super) fn wire_size(&self, tensor: &WireTensor) -> usize {
        self.part
            .members
            .iter()
            .map(|member| member.wire_size(tensor, &member.entries))
            .sum()
    }

    /// The body with every tensor in it. If it is compressed, a retry in the same session shares it.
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
                // A body is kept for a retry only if it was compressed, as others are cheap to build.
                if compression == Compression::None {
                    return body;
                }
                self.inline
                    .insert((Arc::downgrade(session), body))
                    .1
                    .clone()
            }
        }
    }

    /// The body that points to the tensors in regions, and has the others in it.
    pub(super) fn shared_body(
        &self,
        plan: &Plan,
        placement: &Placement,
        compression: Compression,
        pool: &BufferPool,
    ) -> Chunks {
        let header = self.header(plan, Some(placement));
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
    fn header(&self, plan: &Plan, placement: Option<&Placement>) -> Bytes {
        let inputs = plan
            .inputs
            .iter()
            .enumerate()
            .filter_map(|(position, tensor)| {
                Some(InferInputTensor {
                    name: tensor.name.clone(),
                    datatype: tensor.datatype.wire_name().to_owned(),
                    shape: self.shape(plan, tensor)?,
                    parameters: pointer(placement.and_then(|own| own.inputs[position].as_ref())),
                    contents: None,
                })
            });
        let outputs =
            plan.outputs
                .iter()
                .enumerate()
                .map(|(position, tensor)| InferRequestedOutputTensor {
                    name: tensor.name.clone(),
                    parameters: pointer(placement.and_then(|own| own.outputs[position].as_ref())),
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

/// The parameters that put a tensor in its region, if it is in one.
fn pointer(placed: Option<&Placed>) -> BTreeMap<String, InferParameter> {
    let Some(Placed { loan, .. }) = placed else {
        return BTreeMap::new();
    };
    let number = |value| ParameterChoice::Int64Param(signed(value));
    let region = ParameterChoice::StringParam(loan.name.to_string());
    let offset = (loan.place.start > 0).then(|| ("shared_memory_offset", number(loan.place.start)));
    let parameters = [
        ("shared_memory_region", region),
        ("shared_memory_byte_size", number(loan.place.len())),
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
