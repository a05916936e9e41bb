//! tonic's generated stubs over its own channel, with one copy of the values into the request.

use std::hint::black_box;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::{BoxFuture, TryFutureExt};
use hyper_util::rt::TokioIo;
use sonic_proto::inference::ModelInferRequest;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::model_infer_request::InferInputTensor;
use sonic_runtime::BoxError;
use tokio::net::TcpStream;
use tonic::codegen::Service;
use tonic::transport::Endpoint;

use super::tcp::unpaced;
use super::{Kind, Run, keep_in_flight};
use crate::workload::{Tensor, Workload};

/// Opens the socket that costs least, which tonic has no setting for.
struct Unpaced(SocketAddr);

impl Service<http::Uri> for Unpaced {
    type Response = TokioIo<TcpStream>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        Box::pin(unpaced(self.0).map_ok(TokioIo::new))
    }
}

pub(super) async fn run(run: &Run) -> Result<(), BoxError> {
    let (workload, server) = (run.workload, run.server);
    let endpoint = Endpoint::from_shared(format!("http://{server}"))?;
    let channel = match run.kind {
        Kind::TonicTuned => endpoint.connect_with_connector(Unpaced(server)).await?,
        _ => endpoint.connect().await?,
    };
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
