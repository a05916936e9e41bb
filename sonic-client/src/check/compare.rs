//! Compares what a server offers with what was compiled in, and plans the requests to it.

use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::{DESIGN_PARAMETER, ENGINE_PARAMETER, SERVER_CONVERTER_PREFIX, split_converter};

use super::codec::{check_reading, choose_conversion, expected};
use super::remote::Remote;
use super::{Codec, ServedModel, Target};
use crate::Datatype;
use crate::convert::{Conversion, Registry};
use crate::failure::{Failure, Fault, printable};
use crate::settled::Converters;
use crate::tensor::TensorSpec;

/// How to call one model on one server.
pub(crate) struct Plan {
    /// What runs the network, if the server says so.
    pub(crate) engine: Option<String>,
    pub(crate) model: String,
    /// The version is empty if the server knows no versions.
    pub(crate) version: String,
    /// Whether tensors have a batch dimension.
    pub(crate) batches: bool,
    pub(crate) max_entries: usize,
    /// Whether a request gets any number of responses.
    pub(crate) decoupled: bool,
    /// The tensors are in the server's order, because FaaST reads them by position.
    pub(crate) inputs: Vec<WireTensor>,
    pub(crate) outputs: Vec<WireTensor>,
    pub(crate) converters: Converters,
    /// Whether the backend is one that never writes to an input in shared memory.
    pub(crate) spares_inputs: bool,
    /// What could not be checked, or looks wrong but may be meant.
    pub(crate) warnings: Vec<String>,
    /// Why the server gave no index, if it was asked for one.
    pub(crate) no_index: Option<String>,
}

/// One tensor as one server has it.
pub(crate) struct WireTensor {
    /// The tensor's place in the signature.
    pub(crate) index: usize,
    pub(crate) spec: &'static TensorSpec,
    /// The name with any converter suffix, which Triton wants back.
    pub(crate) name: String,
    pub(crate) datatype: Datatype,
    pub(crate) codec: Codec,
    /// The converter that the server applies itself.
    pub(crate) remote: Option<Remote>,
}

impl WireTensor {
    /// The size on the wire of what takes `bytes` in the producer.
    pub(crate) fn wire_size(&self, bytes: usize) -> usize {
        rescale(bytes, self.spec.datatype, self.datatype)
    }

    /// The size in the producer of what takes `bytes` on the wire.
    pub(crate) fn host_size(&self, bytes: usize) -> usize {
        rescale(bytes, self.datatype, self.spec.datatype)
    }

    /// The size on the wire that every entry has, if there is one.
    pub(crate) fn stride(&self) -> Option<usize> {
        self.spec.stride().map(|bytes| self.wire_size(bytes))
    }
}

fn rescale(bytes: usize, from: Datatype, to: Datatype) -> usize {
    bytes / from.size().unwrap_or(1) * to.size().unwrap_or(1)
}

/// Fails with every difference, one a line.
pub(crate) fn compare(
    target: &Target,
    served: &ServedModel,
    registry: &Registry,
) -> Result<Plan, Failure> {
    let signature = target.signature;
    let mut comparison = Comparison {
        target,
        served,
        registry,
        differences: Vec::new(),
        warnings: Vec::new(),
        converters: Converters::new(served.parameter(DESIGN_PARAMETER)),
    };
    let max_entries = comparison.batch_limit();
    let (metadata, all) = (&served.metadata, 0..signature.inputs.len());
    let inputs = comparison.tensors("input", signature.inputs, all, &metadata.inputs);
    comparison.required_inputs();
    let wanted = target.outputs.iter().copied();
    let outputs = comparison.tensors("output", signature.outputs, wanted, &metadata.outputs);
    comparison.kind();
    comparison.checksums();

    if !comparison.differences.is_empty() {
        let list = comparison.differences.join("\n    ");
        let message = format!("the server's model differs from the config:\n    {list}");
        return Err(Failure::new(Fault::Mismatch, message));
    }
    Ok(Plan {
        engine: served.parameter(ENGINE_PARAMETER).map(printable),
        model: target.name.clone(),
        version: served.version.clone().unwrap_or_default(),
        batches: signature.batches(),
        max_entries,
        decoupled: signature.decoupled,
        inputs,
        outputs,
        converters: comparison.converters,
        spares_inputs: served.spares_inputs(),
        warnings: comparison.warnings,
        no_index: served.no_index.clone(),
    })
}

struct Comparison<'a> {
    target: &'a Target,
    served: &'a ServedModel,
    registry: &'a Registry,
    differences: Vec<String>,
    warnings: Vec<String>,
    converters: Converters,
}

impl Comparison<'_> {
    fn differ(&mut self, subject: &str, problem: &str) {
        self.differences.push(format!("{subject}: {problem}"));
    }

    /// A lower limit on the server only means smaller requests.
    fn batch_limit(&mut self) -> usize {
        let ours = self.target.signature.max_batch_size;
        let config = self.served.config.as_ref().ok();
        let theirs = config.map_or(ours, |config| {
            usize::try_from(config.max_batch_size).unwrap_or(0)
        });
        if (ours == 0) != (theirs == 0) {
            self.differ("max_batch_size", &expected(ours, theirs));
        }
        ours.min(theirs).max(1)
    }

    fn tensors(
        &mut self,
        kind: &str,
        specs: &'static [TensorSpec],
        wanted: impl Iterator<Item = usize>,
        offered: &[TensorMetadata],
    ) -> Vec<WireTensor> {
        let mut planned = Vec::new();
        for index in wanted {
            let spec = &specs[index];
            let subject = format!("{kind} `{}`", spec.name);
            let is_ours = |theirs: &TensorMetadata| split_converter(&theirs.name).0 == spec.name;
            let Some(position) = offered.iter().position(is_ours) else {
                let names: Vec<_> = offered.iter().map(|tensor| tensor.name.as_str()).collect();
                let names = names.join("`, `");
                self.differ(&subject, &format!("the server has only `{names}`"));
                continue;
            };
            let theirs = &offered[position];
            let batch = self.target.signature.batches().then_some(-1);
            let shape: Vec<_> = batch.into_iter().chain(spec.dims.iter().copied()).collect();
            if shape != theirs.shape {
                let (ours, found) = (format!("the shape {shape:?}"), &theirs.shape);
                self.differ(&subject, &expected(ours, format!("{found:?}")));
            }
            match self.wire_tensor(index, spec, theirs) {
                Ok(tensor) => planned.push((position, tensor)),
                Err(problem) => self.differ(&subject, &problem),
            }
        }
        planned.sort_by_key(|&(position, _)| position);
        planned.into_iter().map(|(_, tensor)| tensor).collect()
    }

    fn wire_tensor(
        &mut self,
        index: usize,
        spec: &'static TensorSpec,
        theirs: &TensorMetadata,
    ) -> Result<WireTensor, String> {
        let datatype = Datatype::from_wire_name(&theirs.datatype)
            .ok_or_else(|| expected(spec.datatype, format!("{:?}", theirs.datatype)))?;
        let announced = split_converter(&theirs.name).1;
        let setting = self.target.converters.get(spec.name);
        let conversion = choose_conversion(spec, datatype, announced, setting, self.registry)?;
        check_reading(&conversion, announced, self.registry)?;
        match (&conversion, spec.fixed_point) {
            (Conversion::Converted(used), _) => self.converters.add(spec.name, used.name()),
            (_, Some(format)) if datatype == spec.datatype => {
                self.converters.add(spec.name, &format.name());
            }
            _ => {}
        }
        Ok(WireTensor {
            index,
            spec,
            name: theirs.name.clone(),
            datatype,
            codec: Codec::new(spec, datatype, conversion, self.registry)?,
            remote: self.remote(spec.name, datatype),
        })
    }

    /// Notes the converter that the server says it applies to a tensor on its own side.
    fn remote(&mut self, tensor: &str, datatype: Datatype) -> Option<Remote> {
        if datatype != Datatype::Fp32 {
            return None;
        }
        let name = (self.served).parameter(&format!("{SERVER_CONVERTER_PREFIX}{tensor}"))?;
        let known = self.registry.find(name);
        (self.converters).add(tensor, known.as_ref().map_or(name, Conversion::name));
        let remote = Remote::named(name, self.registry);
        if remote.is_none() {
            self.warnings.push(format!(
                "tensor `{tensor}`: the server passes it through `{name}`, whose range is unknown \
                 here, so overflows go unnoticed"
            ));
        }
        remote
    }

    /// Triton only counts inputs, so it would not notice that the wrong one was left out.
    fn required_inputs(&mut self) {
        let Ok(config) = &self.served.config else {
            return;
        };
        let specs = self.target.signature.inputs;
        for theirs in &self.served.metadata.inputs {
            let name = split_converter(&theirs.name).0;
            let declared = config.input.iter().find(|input| input.name == theirs.name);
            let ours = specs.iter().find(|spec| spec.name == name);
            let problem = match (ours, declared.map(|input| input.optional)) {
                (None, None | Some(false)) => "the server requires it, but the config lacks it",
                (Some(spec), Some(false)) if spec.optional => {
                    "the server requires it, but it is optional in the config"
                }
                _ => continue,
            };
            self.differ(&format!("input `{name}`"), problem);
        }
    }

    /// A stream suits any model, and an ensemble's config does not show its steps' sequences.
    fn kind(&mut self) {
        let (Ok(config), ours) = (&self.served.config, self.target.signature) else {
            return;
        };
        let policy = config.model_transaction_policy.as_ref();
        if policy.is_some_and(|policy| policy.decoupled) && !ours.decoupled {
            let problem = "the server's model is decoupled, but the config does not say so; \
                           `#[sonic(decoupled)]` does";
            self.differences.push(problem.to_owned());
        }
        let takes_sequences = match &config.scheduling_choice {
            Some(SchedulingChoice::EnsembleScheduling(_)) => return,
            Some(SchedulingChoice::SequenceBatching(batching)) if batching.iterative_sequence => {
                return;
            }
            choice => matches!(choice, Some(SchedulingChoice::SequenceBatching(_))),
        };
        let problem = match (ours.sequence.is_some(), takes_sequences) {
            (true, false) => "the config is of a sequence model, but the server's keeps no state",
            (false, true) => "the server's model takes sequences, but the config does not say so",
            _ => return,
        };
        self.differences.push(problem.to_owned());
    }

    /// Compares the keys that both sides list, and warns of those that only we do.
    fn checksums(&mut self) {
        let own = self.target.signature.checksums;
        if let Err(reason) = &self.served.config {
            let weights = if own.is_empty() { "" } else { ", its weights" };
            self.warnings.push(format!(
                "its config cannot be read, so its batch limit{weights} and which inputs are \
                 optional are unverified: {reason}"
            ));
            return;
        }
        let listed = self.served.checksums();
        let mut unverified = Vec::new();
        for &(key, ours) in own {
            match listed.get(key) {
                None => unverified.push(key),
                Some(theirs) if theirs.eq_ignore_ascii_case(ours) => {}
                Some(theirs) => self.differ(&format!("checksum `{key}`"), &expected(ours, theirs)),
            }
        }
        if !unverified.is_empty() {
            let keys = unverified.join("`, `");
            let warning = format!("its weights are unverified: it lists no checksum `{keys}`");
            self.warnings.push(warning);
        }
    }
}
