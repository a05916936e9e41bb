//! The gRPC calls. A call that is not here answers UNIMPLEMENTED.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use prost::Message;
use sonic_client::Cores;
use sonic_client::untyped::Shortcut;
use sonic_proto::inference::grpc_inference_service_server::GrpcInferenceService;
use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::inference::{
    ModelConfigRequest, ModelConfigResponse, ModelInferRequest, ModelInferResponse,
    ModelMetadataRequest, ModelMetadataResponse, ModelReadyRequest, ModelReadyResponse,
    ModelStatisticsRequest, ModelStatisticsResponse, RepositoryIndexRequest,
    RepositoryIndexResponse, ServerLiveRequest, ServerLiveResponse, ServerMetadataRequest,
    ServerMetadataResponse, ServerReadyRequest, ServerReadyResponse,
};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};

use crate::catalogue::Catalogue;
use crate::infer::infer;
use crate::request;
use crate::tensor::Tensor;
use crate::threads::Threads;

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(crate) struct Service {
    catalogue: Arc<Catalogue>,
    threads: Arc<Threads>,
    cores: Cores,
    /// One for each thread. A request that is abandoned while it waits here never runs.
    turns: Arc<Semaphore>,
}

impl Service {
    pub(crate) fn new(catalogue: Arc<Catalogue>, threads: NonZeroUsize, cores: Cores) -> Self {
        // On cores that are shared, each request computes on the one that it holds.
        let spread = if cores.is_limited() {
            Threads::One
        } else {
            Threads::Shared(threads, OnceLock::new())
        };
        Self {
            catalogue,
            threads: Arc::new(spread),
            cores,
            turns: Arc::new(Semaphore::new(threads.get())),
        }
    }

    /// What [`Self::infer`] gives a client in this process.
    pub(crate) fn shortcut(self, runtime: Handle) -> Shortcut {
        Arc::new(move |message| {
            let (request, service) = (ModelInferRequest::decode(message), self.clone());
            let runtime = runtime.clone();
            Box::pin(async move {
                let answered = match request {
                    Ok(request) => service.infer(request, &runtime).await,
                    Err(error) => Err(Status::internal(error.to_string())),
                };
                let refusal = |status: Status| (status.code().into(), status.message().to_owned());
                answered
                    .map(|own| own.encode_to_vec().into())
                    .map_err(refusal)
            })
        })
    }

    /// Computes on a thread of `runtime`.
    async fn infer(
        &self,
        request: ModelInferRequest,
        runtime: &Handle,
    ) -> Result<ModelInferResponse, Status> {
        let arrived = Instant::now();
        let (model, version) = (&request.model_name, &request.model_version);
        let version = self.catalogue.version(model, version)?;
        let request = request::check(&version, request)?;

        let turn = Arc::clone(&self.turns).acquire_owned().await;
        let turn = turn.expect("the semaphore is never closed");
        let (threads, cores) = (Arc::clone(&self.threads), self.cores.clone());
        let running = runtime.spawn_blocking(move || {
            let (_turn, _core) = (turn, cores.take());
            infer(&version, request, arrived, &threads)
        });
        let failed = |panic| Status::internal(format!("the inference engine failed: {panic}"));
        running.await.map_err(failed)?
    }
}

#[tonic::async_trait]
impl GrpcInferenceService for Service {
    async fn server_live(&self, _: Request<ServerLiveRequest>) -> Reply<ServerLiveResponse> {
        Ok(Response::new(ServerLiveResponse { live: true }))
    }

    async fn server_ready(&self, _: Request<ServerReadyRequest>) -> Reply<ServerReadyResponse> {
        Ok(Response::new(ServerReadyResponse { ready: true }))
    }

    async fn server_metadata(
        &self,
        _: Request<ServerMetadataRequest>,
    ) -> Reply<ServerMetadataResponse> {
        Ok(Response::new(ServerMetadataResponse {
            name: env!("CARGO_PKG_NAME").into(),
            version: env!("CARGO_PKG_VERSION").into(),
            extensions: vec!["model_configuration".into(), "statistics".into()],
        }))
    }

    async fn model_ready(&self, request: Request<ModelReadyRequest>) -> Reply<ModelReadyResponse> {
        let ModelReadyRequest { name, version } = request.into_inner();
        let ready = self.catalogue.version(&name, &version).is_ok();
        Ok(Response::new(ModelReadyResponse { ready }))
    }

    async fn model_metadata(
        &self,
        request: Request<ModelMetadataRequest>,
    ) -> Reply<ModelMetadataResponse> {
        let ModelMetadataRequest { name, version } = request.into_inner();
        let versions = self.catalogue.versions(&name, &version)?;
        let version = self.catalogue.version(&name, &version)?;
        let describe = |tensor: &Tensor| TensorMetadata {
            name: tensor.name.clone(),
            datatype: tensor.datatype.to_string(),
            shape: tensor.shape.clone(),
        };
        let platform = match version.config.platform.as_str() {
            "" => &version.config.backend,
            platform => platform,
        };
        Ok(Response::new(ModelMetadataResponse {
            name,
            versions: versions.iter().map(|v| v.number.to_string()).collect(),
            platform: platform.to_owned(),
            inputs: version.tensors.inputs.iter().map(describe).collect(),
            outputs: version.tensors.outputs.iter().map(describe).collect(),
        }))
    }

    async fn model_config(
        &self,
        request: Request<ModelConfigRequest>,
    ) -> Reply<ModelConfigResponse> {
        let ModelConfigRequest { name, version } = request.into_inner();
        let config = Some(self.catalogue.version(&name, &version)?.config.clone());
        Ok(Response::new(ModelConfigResponse { config }))
    }

    async fn model_statistics(
        &self,
        request: Request<ModelStatisticsRequest>,
    ) -> Reply<ModelStatisticsResponse> {
        let ModelStatisticsRequest { name, version } = request.into_inner();
        let versions = if name.is_empty() {
            self.catalogue.all_versions()
        } else {
            self.catalogue.versions(&name, &version).map_err(|_| {
                Status::invalid_argument(format!("requested model '{name}' is not available"))
            })?
        };
        let model_stats = versions.iter().map(|own| own.statistics.report()).collect();
        Ok(Response::new(ModelStatisticsResponse { model_stats }))
    }

    async fn repository_index(
        &self,
        request: Request<RepositoryIndexRequest>,
    ) -> Reply<RepositoryIndexResponse> {
        let models = self.catalogue.index(request.into_inner().ready);
        Ok(Response::new(RepositoryIndexResponse { models }))
    }

    async fn model_infer(&self, request: Request<ModelInferRequest>) -> Reply<ModelInferResponse> {
        let answered = self.infer(request.into_inner(), &Handle::current()).await;
        answered.map(Response::new)
    }
}
