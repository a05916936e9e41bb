//! The part of the rule that is about tensors: their names, shapes, types and converters.

use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::{SERVER_CONVERTER_PREFIX, split_converter};

use super::codec::{check_reading, choose_conversion, expected};
use super::remote::Remote;
use super::{Breaks, Change, Codec, ServedModel, Target, WireTensor};
use crate::Datatype;
use crate::convert::{Conversion, Registry};
use crate::settled::Converters;
use crate::tensor::TensorSpec;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Input,
    Output,
}

impl Side {
    fn subject(self, name: &str) -> String {
        match self {
            Self::Input => format!("input `{name}`"),
            Self::Output => format!("output `{name}`"),
        }
    }

    /// What a tensor of another type or shape breaks.
    fn breaks(self) -> Breaks {
        match self {
            Self::Input => Breaks::Requests,
            Self::Output => Breaks::Replies,
        }
    }
}

pub(super) struct Tensors<'a> {
    pub(super) target: &'a Target,
    pub(super) served: &'a ServedModel,
    pub(super) registry: &'a Registry,
    pub(super) changes: Vec<Change>,
    pub(super) warnings: Vec<String>,
    pub(super) converters: Converters,
}

impl Tensors<'_> {
    /// The `wanted` tensors of one side, in the server's order.
    pub(super) fn plan(
        &mut self,
        side: Side,
        wanted: impl Iterator<Item = usize>,
    ) -> Vec<WireTensor> {
        let (signature, metadata) = (self.target.signature, &self.served.metadata);
        let (specs, offered) = match side {
            Side::Input => (signature.inputs, &metadata.inputs),
            Side::Output => (signature.outputs, &metadata.outputs),
        };
        let mut planned = Vec::new();
        for index in wanted {
            let spec = &specs[index];
            let subject = side.subject(spec.name);
            let is_ours = |theirs: &TensorMetadata| split_converter(&theirs.name).0 == spec.name;
            let Some(position) = offered.iter().position(is_ours) else {
                let names: Vec<_> = offered.iter().map(|tensor| tensor.name.as_str()).collect();
                let refusal = format!("the server has only `{}`", names.join("`, `"));
                let gone = Change::refused(&subject, "it is gone", Breaks::Requests, refusal);
                self.changes.push(gone);
                continue;
            };
            let theirs = &offered[position];
            self.changes.extend(self.shape(side, spec, &theirs.shape));
            let outcome = self.wire_tensor(index, spec, theirs);
            let refusal = outcome.as_ref().err().cloned();
            self.changes.extend(encoding(side, spec, theirs, refusal));
            planned.extend(outcome.ok().map(|tensor| (position, tensor)));
        }
        for theirs in offered {
            let name = split_converter(&theirs.name).0;
            let ours = specs.iter().find(|spec| spec.name == name);
            let added = || Change::new(&side.subject(name), "it is new", None);
            self.changes.extend(match side {
                Side::Input => self.presence(ours, &theirs.name),
                Side::Output => ours.is_none().then(added),
            });
        }
        planned.sort_by_key(|&(position, _)| position);
        planned.into_iter().map(|(_, tensor)| tensor).collect()
    }

    /// A server may take more shapes than we send, and may give fewer than we expect.
    fn shape(&self, side: Side, spec: &TensorSpec, theirs: &[i64]) -> Option<Change> {
        let batch = self.target.signature.batches().then_some(-1);
        let ours: Vec<_> = batch.into_iter().chain(spec.dims.iter().copied()).collect();
        if ours == theirs {
            return None;
        }
        let (wide, narrow) = match side {
            Side::Input => (theirs, &ours[..]),
            Side::Output => (&ours[..], theirs),
        };
        let fits = wide.len() == narrow.len()
            && (batch.is_none() || theirs.first().copied() == batch)
            && (wide.iter().zip(narrow)).all(|(&wide, &narrow)| wide == -1 || wide == narrow);
        let shapes = (format!("the shape {ours:?}"), format!("{theirs:?}"));
        let breaks = (!fits).then_some(side.breaks());
        Some(Change::of_value(&side.subject(spec.name), shapes, breaks))
    }

    /// Triton only counts inputs, so it would not notice that the wrong one was left out.
    fn presence(&self, ours: Option<&TensorSpec>, wire_name: &str) -> Option<Change> {
        let inputs = &self.served.config.as_ref().ok()?.input;
        let declared = inputs.iter().find(|input| input.name == wire_name);
        let subject = Side::Input.subject(split_converter(wire_name).0);
        let required = |summary, ours| {
            let refusal = format!("the server requires it, but {ours}");
            Change::refused(&subject, summary, Breaks::Requests, refusal)
        };
        let optional = (
            ours.map(|own| own.optional),
            declared.map(|own| own.optional),
        );
        Some(match optional {
            (None, None | Some(false)) => {
                required("it is new, and required", "the config lacks it")
            }
            (Some(true), Some(false)) => {
                required("it is now required", "it is optional in the config")
            }
            (None, Some(true)) => Change::new(&subject, "it is new, and optional", None),
            (Some(false), Some(true)) => Change::new(&subject, "it is now optional", None),
            _ => return None,
        })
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
}

/// A change of a tensor's type or converter. `refusal` is why no converter makes up for it.
fn encoding(
    side: Side,
    spec: &TensorSpec,
    theirs: &TensorMetadata,
    refusal: Option<String>,
) -> Option<Change> {
    let (was, now) = (spec.config_converter, split_converter(&theirs.name).1);
    let datatype = &theirs.datatype;
    let (summary, breaks) = if was != now {
        // The converter is part of the name, and Triton refuses a name that it does not have.
        let [was, now] = [was, now].map(|own| own.map_or("none".into(), |own| format!("`{own}`")));
        (
            format!("its converter was {was}, and is now {now}"),
            Breaks::Requests,
        )
    } else if was.is_some() {
        (
            format!("it is now {datatype}: {}", refusal.as_ref()?),
            side.breaks(),
        )
    } else {
        refusal.as_ref()?;
        (
            format!("{} is now {datatype}", spec.datatype),
            side.breaks(),
        )
    };
    Some(Change {
        refusal,
        ..Change::new(&side.subject(spec.name), summary, Some(breaks))
    })
}
