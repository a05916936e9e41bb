//! Turns a part into a request in one server's types.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use sonic_proto::inference::{InferParameter, ModelInferRequest};

use super::Caller;
use super::options::Extras;
use super::part::Part;
use super::shared::{Placed, Placement, beside};
use crate::check::{Codec, Plan, WireTensor, objection};
use crate::convert::Losses;
use crate::failure::Failure;
use crate::pool::Session;
use crate::transport::{Outgoing, Payload};
use crate::{Compression, Result};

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
    /// A payload is kept for a retry only if it was compressed, as others are cheap to build.
    compressed: Option<(Weak<Session>, Payload)>,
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
                (converter, losses) =
                    (&*remote.converter, remote.losses(self.pieces(tensor.index)));
                problem = objection(settings, converter, losses, self.pieces(tensor.index));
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
    pub(super) fn pieces(&self, input: usize) -> impl Iterator<Item = Bytes> {
        let converted = self.converted.get(&input);
        let plain = converted.is_none().then(|| self.part.bytes(input));
        (converted.map(|own| own.data.clone()).into_iter()).chain(plain.into_iter().flatten())
    }

    /// The payload with every tensor in it.
    pub(super) fn inline_payload(&mut self, session: &Arc<Session>) -> Result<Payload, Failure> {
        if let Some((built_for, payload)) = &self.compressed
            && built_for.as_ptr() == Arc::as_ptr(session)
        {
            return Ok(payload.clone());
        }
        let payload = self.payload(session, &Placement::default())?;
        if self.caller.pool.settings.compression != Compression::None {
            self.compressed = Some((Arc::downgrade(session), payload.clone()));
        }
        Ok(payload)
    }

    pub(super) fn payload(
        &self,
        session: &Session,
        placement: &Placement,
    ) -> Result<Payload, Failure> {
        let planned = Planned {
            request: self,
            plan: &session.plan,
            placement,
        };
        session.stub.encode(&planned, &self.caller.buffers.requests)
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

/// A request as one server gets it.
struct Planned<'a> {
    request: &'a Request<'a>,
    plan: &'a Plan,
    placement: &'a Placement,
}

impl Outgoing for Planned<'_> {
    fn describe(&self) -> ModelInferRequest {
        let (request, plan, placement) = (self.request, self.plan, self.placement);
        let input = |(tensor, placed): (&WireTensor, _)| {
            Some(InferInputTensor {
                name: tensor.name.clone(),
                datatype: tensor.datatype.wire_name().to_owned(),
                shape: request.shape(plan, tensor)?,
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
        if let Some(extras) = request.part.extras() {
            header.id.clone_from(&extras.id);
            header.parameters = wire_parameters(extras.parameters.clone());
        }
        if plan.decoupled {
            let marks_the_end = [(MARK_THE_END, ParameterChoice::BoolParam(true))];
            header.parameters.extend(wire_parameters(marks_the_end));
        }
        header
    }

    /// With fixed shapes, the description depends only on the number of entries, which seldom changes.
    fn description_key(&self) -> Option<usize> {
        let part = self.request.part;
        let varies = |tensor: &WireTensor| part.column(tensor.index).stride().is_none();
        let adds = |extras: &Extras| !(extras.id.is_empty() && extras.parameters.is_empty());
        let is_unique = self.plan.inputs.iter().any(varies)
            || part.extras().is_some_and(adds)
            || !self.placement.inputs.is_empty();
        (!is_unique).then_some(part.entries)
    }

    fn inline(&self) -> impl Iterator<Item = (usize, usize)> {
        let part = self.request.part;
        beside(&self.plan.inputs, &self.placement.inputs).filter_map(|(tensor, placed)| {
            let is_inline = placed.is_none() && part.recorded_dims(tensor.index).is_some();
            is_inline.then(|| (tensor.index, part.wire_size(tensor)))
        })
    }

    fn pieces(&self, input: usize) -> impl Iterator<Item = Bytes> {
        self.request.pieces(input)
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
