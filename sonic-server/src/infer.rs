//! Runs a checked request.

use std::sync::Arc;
use std::time::Instant;

use rten::ThreadPool;
use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use tonic::Status;

use crate::engine::Fault;
use crate::model::Version;
use crate::request::Checked;
use crate::statistics::Timeline;
use crate::tensor::Tensor;

/// Blocks while `pool` computes, and counts the outcome in the version's statistics.
pub(crate) fn infer(
    version: &Version,
    request: Checked,
    arrived: Instant,
    pool: Arc<ThreadPool>,
) -> Result<ModelInferResponse, Status> {
    run(version, request, arrived, pool).map_err(|fault| {
        version.statistics.record_failure(arrived);
        let model = &version.config.name;
        match fault {
            Fault::Input(position, reason) => {
                let name = &version.inputs[position].name;
                Status::invalid_argument(format!("input '{name}' for model '{model}': {reason}"))
            }
            Fault::Network(reason) => Status::internal(format!("model '{model}' failed: {reason}")),
            Fault::Output(position, reason) => {
                let name = &version.outputs[position].name;
                Status::internal(format!("output '{name}' of model '{model}': {reason}"))
            }
        }
    })
}

fn run(
    version: &Version,
    request: Checked,
    arrived: Instant,
    pool: Arc<ThreadPool>,
) -> Result<ModelInferResponse, Fault> {
    let (model, statistics) = (&version.config.name, &version.statistics);
    let started = Instant::now();
    let computed = version
        .engine
        .run(&request.inputs, &request.outputs, pool)?;
    for (input, losses) in request.inputs.iter().zip(computed.input_losses) {
        statistics.warn_of(losses, model, &version.inputs[input.position]);
    }

    let mut response = ModelInferResponse {
        model_name: model.clone(),
        model_version: version.number.to_string(),
        id: request.id,
        ..Default::default()
    };
    for (&position, output) in request.outputs.iter().zip(computed.outputs) {
        let tensor = &version.outputs[position];
        let described = describe(version, tensor, &output.shape, request.batch);
        response
            .outputs
            .push(described.map_err(|reason| Fault::Output(position, reason))?);
        response.raw_output_contents.push(output.data.into());
        statistics.warn_of(output.losses, model, tensor);
    }
    let timeline = Timeline {
        arrived,
        started,
        decoded: computed.began,
        computed: computed.ended,
    };
    statistics.record_success(request.batch, &timeline);
    Ok(response)
}

fn describe(
    version: &Version,
    tensor: &Tensor,
    made: &[usize],
    batch: usize,
) -> Result<InferOutputTensor, String> {
    let Some(shape) =
        (tensor.outer_shape(made)).filter(|shape| !version.is_batching() || shape[0] == batch)
    else {
        let expected = tensor.network_shape();
        return Err(format!(
            "the network made the shape {made:?} from a batch of {batch}, but the config says {expected:?}"
        ));
    };
    Ok(InferOutputTensor {
        name: tensor.name.clone(),
        datatype: tensor.datatype.to_string(),
        shape: shape
            .iter()
            .map(|&size| i64::try_from(size).unwrap_or(i64::MAX))
            .collect(),
        ..Default::default()
    })
}
