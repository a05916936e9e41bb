//! A mock of FaaST, the FPGA server, which speaks just enough of Triton's protocol.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use sonic_proto::inference::grpc_inference_service_server::{
    GrpcInferenceService, GrpcInferenceServiceServer,
};
use sonic_proto::inference::model_infer_response::InferOutputTensor;
use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::inference::{
    ModelConfig, ModelConfigRequest, ModelConfigResponse, ModelInferRequest, ModelInferResponse,
    ModelMetadataRequest, ModelMetadataResponse,
};
use sonic_proto::{CONVERTER_MARKER, Datatype, split_converter};
use tokio::runtime::{self, Runtime};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

const MAX_BATCH_SIZE: i32 = 16_384;

/// Serves one model, whose `output/BiasAdd` is the first value of each row of its first input.
///
/// Like the real one, it has only `ModelConfig`, `ModelMetadata` and `ModelInfer`, cancels a call
/// for another model, reads inputs by position, and replies with no datatype or shape.
pub struct Faast {
    address: SocketAddr,
    model: Arc<Model>,
    _runtime: Runtime,
}

impl Faast {
    /// FACILE in `ap_fixed<16,6>`.
    pub fn facile() -> Self {
        let converter = Some("FloatApFixed16F6Converter");
        Self::start(
            "facile_all_v2",
            &[("input", 47)],
            Datatype::Uint16,
            converter,
        )
    }

    /// A model with these inputs and row lengths. All its tensors have one datatype and converter.
    pub fn start(
        name: &str,
        inputs: &[(&str, u16)],
        datatype: Datatype,
        converter: Option<&str>,
    ) -> Self {
        let tensor = |&(name, length): &(&str, u16)| TensorMetadata {
            name: converter.map_or(name.into(), |c| format!("{name}{CONVERTER_MARKER}{c}")),
            datatype: datatype.to_string(),
            shape: vec![-1, length.into()],
        };
        let element_size = datatype.size().unwrap();
        let model = Arc::new(Model {
            metadata: ModelMetadataResponse {
                name: name.into(),
                inputs: inputs.iter().map(tensor).collect(),
                outputs: vec![tensor(&("output/BiasAdd", 1))],
                ..Default::default()
            },
            element_size,
            row_size: usize::from(inputs[0].1) * element_size,
            received: Mutex::default(),
        });

        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let incoming = runtime
            .block_on(async { TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()) })
            .unwrap();
        let address = incoming.local_addr().unwrap();
        let service = GrpcInferenceServiceServer::from_arc(Arc::clone(&model));
        runtime.spawn(Server::builder().serve_with_incoming(service, incoming));
        Self {
            address,
            model,
            _runtime: runtime,
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The first input's bytes in each request so far.
    pub fn received(&self) -> Vec<Bytes> {
        self.model.received.lock().clone()
    }
}

struct Model {
    metadata: ModelMetadataResponse,
    element_size: usize,
    row_size: usize,
    received: Mutex<Vec<Bytes>>,
}

impl Model {
    fn check_name(&self, name: &str) -> Result<(), Status> {
        if name == self.metadata.name {
            Ok(())
        } else {
            Err(Status::cancelled(""))
        }
    }
}

#[tonic::async_trait]
impl GrpcInferenceService for Model {
    async fn model_config(
        &self,
        request: Request<ModelConfigRequest>,
    ) -> Result<Response<ModelConfigResponse>, Status> {
        let name = request.into_inner().name;
        self.check_name(&name)?;
        let config = Some(ModelConfig {
            name,
            max_batch_size: MAX_BATCH_SIZE,
            ..Default::default()
        });
        Ok(Response::new(ModelConfigResponse { config }))
    }

    async fn model_metadata(
        &self,
        request: Request<ModelMetadataRequest>,
    ) -> Result<Response<ModelMetadataResponse>, Status> {
        self.check_name(&request.into_inner().name)?;
        Ok(Response::new(self.metadata.clone()))
    }

    async fn model_infer(
        &self,
        request: Request<ModelInferRequest>,
    ) -> Result<Response<ModelInferResponse>, Status> {
        let request = request.into_inner();
        self.check_name(&request.model_name)?;
        let input = &request.raw_input_contents[0];
        let rows = input.chunks(self.row_size);
        if rows.len() > MAX_BATCH_SIZE as usize {
            return Err(Status::internal("the batch overran the device's buffer"));
        }
        self.received.lock().push(input.clone());
        let output = rows.flat_map(|row| &row[..self.element_size]).copied();
        Ok(Response::new(ModelInferResponse {
            outputs: vec![InferOutputTensor {
                name: split_converter(&self.metadata.outputs[0].name).0.into(),
                ..Default::default()
            }],
            raw_output_contents: vec![output.collect()],
            ..Default::default()
        }))
    }
}
