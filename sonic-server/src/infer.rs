//! Runs a checked request.

use std::time::Instant;

use sonic_proto::inference::ModelInferResponse;
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use tonic::Status;

use crate::engine::Fault;
use crate::model::Version;
use crate::request::Checked;
use crate::threads::Threads;

/// Blocks while the engine computes, and counts the outcome in the version's statistics.
pub(crate) fn infer(
    version: &Version,
    request: Checked,
    arrived: Instant,
    threads: &Threads,
) -> Result<ModelInferResponse, Status> {
    run(version, request, arrived, threads).map_err(|fault| {
        version.statistics.record_failure(arrived);
        let model = &version.config.name;
        match fault {
            Fault::Input(position, reason) => {
                let name = &version.tensors.inputs[position].name;
                Status::invalid_argument(format!("input '{name}' for model '{model}': {reason}"))
            }
            Fault::Network(reason) | Fault::Unsupported(reason) => {
                Status::internal(format!("model '{model}' failed: {reason}"))
            }
            Fault::Output(position, reason) => {
                let name = &version.tensors.outputs[position].name;
                Status::internal(format!("output '{name}' of model '{model}': {reason}"))
            }
        }
    })
}

fn run(
    version: &Version,
    mut request: Checked,
    arrived: Instant,
    threads: &Threads,
) -> Result<ModelInferResponse, Fault> {
    let (model, statistics) = (&version.config.name, &version.statistics);
    let (engine, tensors) = (&version.engine, &version.tensors);
    let waiting = arrived..Instant::now();
    let (outputs, computing) = engine.run(&mut request.inputs, &request.outputs, threads)?;
    for input in &request.inputs {
        statistics.warn_of(input.losses, model, &tensors.inputs[input.position]);
    }

    let mut response = ModelInferResponse {
        model_name: model.clone(),
        model_version: version.number.to_string(),
        id: request.id,
        ..Default::default()
    };
    for output in outputs {
        let tensor = &tensors.outputs[output.position];
        let (made, batch) = (output.shape, request.batch);
        let has_batch = |shape: &Vec<usize>| !version.is_batching() || shape[0] == batch;
        let Some(shape) = tensor.outer_shape(&made).filter(has_batch) else {
            let reason = format!(
                "the network made the shape {made:?} from a batch of {batch}, but the config says {:?}",
                tensor.network_shape()
            );
            return Err(Fault::Output(output.position, reason));
        };
        let signed = |size| i64::try_from(size).unwrap_or(i64::MAX);
        response.outputs.push(InferOutputTensor {
            name: tensor.name.clone(),
            datatype: tensor.datatype.to_string(),
            shape: shape.into_iter().map(signed).collect(),
            ..Default::default()
        });
        response.raw_output_contents.push(output.data);
        statistics.warn_of(output.losses, model, tensor);
    }
    statistics.record_success(request.batch, waiting, computing);
    Ok(response)
}
