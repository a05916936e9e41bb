//! tonic's generated stubs over its own channel, with one copy of the values into the request.

use std::hint::black_box;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use sonic_proto::inference::ModelInferRequest;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::model_infer_request::InferInputTensor;
use sonic_runtime::BoxError;
use tonic::transport::Endpoint;

use super::keep_in_flight;
use crate::workload::{Tensor, Workload};

pub(super) async fn run(workload: Workload, server: SocketAddr) -> Result<(), BoxError> {
    let channel = Endpoint::from_shared(format!("http://{server}"))?
        .connect()
        .await?;
    let inputs = Arc::new(workload.inputs());
    keep_in_flight(|| {
        let (mut client, inputs) = (
            GrpcInferenceServiceClient::new(channel.clone()),
            Arc::clone(&inputs),
        );
        async move {
            loop {
                let reply = client
                    .model_infer(request(workload, &inputs))
                    .await?
                    .into_inner();
                let values = reply.raw_output_contents[0].as_chunks().0.iter();
                black_box(values.map(|&bytes| f32::from_le_bytes(bytes)).sum::<f32>());
            }
        }
    })
    .await
}

fn request(workload: Workload, inputs: &[Tensor]) -> ModelInferRequest {
    let header = |input: &Tensor| InferInputTensor {
        name: input.name.to_owned(),
        datatype: "FP32".to_owned(),
        shape: input.shape.clone(),
        ..InferInputTensor::default()
    };
    let contents = |input: &Tensor| Bytes::copy_from_slice(bytemuck::cast_slice(&input.values));
    ModelInferRequest {
        model_name: workload.model().to_owned(),
        inputs: inputs.iter().map(header).collect(),
        raw_input_contents: inputs.iter().map(contents).collect(),
        ..ModelInferRequest::default()
    }
}
