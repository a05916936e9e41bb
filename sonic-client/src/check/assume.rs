//! Stands in for the tensors that a server does not list, as MLServer and KServe do not by default.

use sonic_proto::CONVERTER_MARKER;
use sonic_proto::inference::ModelMetadataResponse;
use sonic_proto::inference::model_metadata_response::TensorMetadata;

use super::Target;
use crate::convert::{Conversion, Registry};
use crate::tensor::TensorSpec;

/// Gives each side of `metadata` that is empty the tensors of our own config, and a warning if it did.
pub(super) fn assume_tensors(
    metadata: &mut ModelMetadataResponse,
    target: &Target,
    registry: &Registry,
) -> Option<String> {
    let signature = target.signature;
    let mut unlisted = Vec::new();
    for (side, listed, specs) in [
        ("inputs", &mut metadata.inputs, signature.inputs),
        ("outputs", &mut metadata.outputs, signature.outputs),
    ] {
        if listed.is_empty() {
            listed.extend(specs.iter().map(|spec| assumed(spec, target, registry)));
            unlisted.push(side);
        }
    }
    let sides = unlisted.join(" or ");
    (!unlisted.is_empty()).then(|| {
        format!(
            "it lists no {sides}, so they are taken from the config, and only replies are checked"
        )
    })
}

/// The tensor as the config declares it, in the wire type of any converter that the settings name.
fn assumed(spec: &TensorSpec, target: &Target, registry: &Registry) -> TensorMetadata {
    let of_config = || registry.find(spec.config_converter?).ok();
    let conversion = target.converters.get(spec.name).cloned().or_else(of_config);
    let datatype = (conversion.as_ref()).map_or(spec.datatype, Conversion::wire_type);
    let batch = target.signature.batches().then_some(-1);
    TensorMetadata {
        name: match spec.config_converter {
            Some(converter) => format!("{}{CONVERTER_MARKER}{converter}", spec.name),
            None => spec.name.to_owned(),
        },
        datatype: datatype.wire_name().to_owned(),
        shape: batch.into_iter().chain(spec.dims.iter().copied()).collect(),
    }
}
