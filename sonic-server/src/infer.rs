//! Runs a checked request.

use std::sync::Arc;
use std::time::Instant;

use rten::{NodeId, ThreadPool, Value};
use rten_tensor::Layout;
use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use sonic_runtime::convert::Losses;
use tonic::Status;

use crate::model::Version;
use crate::request::{Checked, Input};
use crate::statistics::Timeline;
use crate::tensor::Tensor;

/// Blocks while `pool` computes, and counts the outcome in the version's statistics.
pub(crate) fn infer(
    version: &Version,
    request: Checked,
    arrived: Instant,
    pool: Arc<ThreadPool>,
) -> Result<ModelInferResponse, Status> {
    let outcome = run(version, request, arrived, pool);
    if outcome.is_err() {
        version.statistics.record_failure(arrived);
    }
    outcome
}

fn run(
    version: &Version,
    request: Checked,
    arrived: Instant,
    pool: Arc<ThreadPool>,
) -> Result<ModelInferResponse, Status> {
    let model = &version.config.name;
    let started = Instant::now();
    let inputs = request.inputs.iter().map(|input| decode(version, input));
    let inputs = inputs.collect::<Result<_, _>>()?;
    let outputs = request.outputs.iter().map(|&i| &version.outputs[i]);
    let nodes: Vec<_> = outputs.clone().filter_map(|output| output.node).collect();

    let decoded = Instant::now();
    let values = version.network.run(inputs, &nodes, pool).map_err(|error| {
        let file = version.network.path.display();
        Status::internal(format!("model '{model}' failed: {file}: {error}"))
    })?;

    let computed = Instant::now();
    let mut response = ModelInferResponse {
        model_name: model.clone(),
        model_version: version.number.to_string(),
        id: request.id,
        ..Default::default()
    };
    for (tensor, value) in outputs.zip(values) {
        let (output, data) = encode(version, tensor, value, request.batch).map_err(|reason| {
            Status::internal(format!(
                "output '{}' of model '{model}': {reason}",
                tensor.name
            ))
        })?;
        response.outputs.push(output);
        response.raw_output_contents.push(data.into());
    }
    let timeline = Timeline {
        arrived,
        started,
        decoded,
        computed,
    };
    version.statistics.record_success(request.batch, &timeline);
    Ok(response)
}

fn decode(version: &Version, input: &Input) -> Result<(NodeId, Value), Status> {
    let tensor = &version.inputs[input.position];
    let refuse = |reason: &str| {
        let (name, model) = (&tensor.name, &version.config.name);
        Status::invalid_argument(format!("input '{name}' for model '{model}': {reason}"))
    };
    let node = tensor
        .node
        .ok_or_else(|| refuse("rten cannot set this input, so leave it out"))?;
    let mut losses = Losses::default();
    let value = tensor.codec.decode(&input.data, &input.shape, &mut losses);
    version
        .statistics
        .warn_of(losses, &version.config.name, tensor);
    Ok((node, value.map_err(|reason| refuse(&reason))?))
}

fn encode(
    version: &Version,
    tensor: &Tensor,
    value: Value,
    batch: usize,
) -> Result<(InferOutputTensor, Vec<u8>), String> {
    let made = value.shape().to_vec();
    let Some(shape) =
        (tensor.outer_shape(&made)).filter(|shape| !version.is_batching() || shape[0] == batch)
    else {
        let expected = tensor.reshape.as_ref().unwrap_or(&tensor.shape);
        return Err(format!(
            "the network made the shape {made:?} from a batch of {batch}, but the config says {expected:?}"
        ));
    };
    let mut losses = Losses::default();
    let data = tensor.codec.encode(value, &mut losses)?;
    version
        .statistics
        .warn_of(losses, &version.config.name, tensor);
    let output = InferOutputTensor {
        name: tensor.name.clone(),
        datatype: tensor.datatype.to_string(),
        shape: shape
            .iter()
            .map(|&size| i64::try_from(size).unwrap_or(i64::MAX))
            .collect(),
        ..Default::default()
    };
    Ok((output, data))
}
