//! The mock's gRPC methods.

use std::convert::Infallible;
use std::fs::File;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Full};
use parking_lot::Mutex;
use sonic_proto::Datatype;
use sonic_proto::inference::grpc_inference_service_server::{
    GrpcInferenceService, GrpcInferenceServiceServer,
};
use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::inference::{self as proto, ModelInferResponse};
use tokio::time::{Instant, sleep_until};
use tonic::body::Body;
use tonic::codec::CompressionEncoding::{Deflate, Gzip};
use tonic::codegen::{BoxFuture, Service};
use tonic::{Request, Response, Status};

use super::echo::{echo, with_shared_inputs};
use super::{Act, MockState, Page};

type Reply<T> = Result<Response<T>, Status>;

/// Records calls, refuses them, and swaps in raw replies, all below the level of messages.
#[derive(Clone)]
pub(super) struct Front {
    pub(super) state: Arc<Mutex<MockState>>,
    methods: GrpcInferenceServiceServer<Methods>,
}

impl Front {
    pub(super) fn new(state: Arc<Mutex<MockState>>) -> Self {
        let mut methods = GrpcInferenceServiceServer::new(Methods(Arc::clone(&state)))
            .max_decoding_message_size(usize::MAX);
        for encoding in [Gzip, Deflate] {
            methods = methods
                .accept_compressed(encoding)
                .send_compressed(encoding);
        }
        Self { state, methods }
    }

    pub(super) fn intercept<B>(
        &self,
        method: &str,
        request: &http::Request<B>,
    ) -> Option<Interception> {
        let mut state = self.state.lock();
        *state.calls.entry(method.to_owned()).or_default() += 1;
        state.headers.clone_from(request.headers());
        state.uri.clone_from(request.uri());
        if let Some(backend) = state.backends.first().cloned() {
            state.backends.rotate_left(1);
            return Some(Interception::Forward(backend));
        }
        if state.ignored.contains(method) {
            return Some(Interception::Ignore);
        }
        if let Some(page) = state.pages.get(method) {
            return Some(Interception::Page(page.clone()));
        }
        let sent = request
            .headers()
            .get("authorization")
            .map(|value| value.to_str().unwrap());
        if state.authorization.is_some() && state.authorization.as_deref() != sent {
            let message = format!("bad token: {}", sent.unwrap_or("none"));
            return Some(Interception::Refuse(Status::unauthenticated(message)));
        }
        state
            .refusals
            .get(method)
            .cloned()
            .map(Interception::Refuse)
    }
}

pub(super) enum Interception {
    Page(Page),
    Refuse(Status),
    Forward(Front),
    Ignore,
}

fn refusal(status: Status) -> http::Response<Body> {
    let mut response = status.into_http();
    // Clients must survive this, although tonic's own does not.
    response.headers_mut().insert(
        "grpc-status-details-bin",
        http::HeaderValue::from_static("not base64!"),
    );
    response
}

impl Page {
    pub(super) fn response(&self) -> http::Response<Body> {
        let mut response = http::Response::builder().status(self.0);
        for &(name, value) in &self.1 {
            response = response.header(name, value);
        }
        response.body(Body::empty()).unwrap()
    }
}

/// Carries out the acts that go below the level of messages.
fn rewrite(mut response: http::Response<Body>) -> http::Response<Body> {
    match response.extensions_mut().remove() {
        Some(Act::Raw(status, body)) => {
            let mut trailers = http::HeaderMap::new();
            Status::ok("").add_header(&mut trailers).unwrap();
            let trailers = std::future::ready((status == 200).then_some(Ok(trailers)));
            *response.status_mut() = status.try_into().unwrap();
            *response.body_mut() = Body::new(Full::new(Bytes::from(body)).with_trailers(trailers));
        }
        Some(Act::Page(page)) => return page.response(),
        Some(Act::Reset(code)) => {
            // hyper resets a stream whose body fails, with the reason that it finds in the error.
            let mut error = Status::unknown("");
            error.set_source(Arc::new(h2::Error::from(h2::Reason::from(code))));
            let body = Empty::<Bytes>::new().map_err(|never| -> Status { match never {} });
            *response.body_mut() = Body::new(body.with_trailers(async { Some(Err(error)) }));
        }
        _ => {}
    }
    response
}

impl Service<http::Request<Body>> for Front {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let method = request.uri().path().rsplit('/').next().unwrap();
        match self.intercept(method, &request) {
            Some(Interception::Page(page)) => Box::pin(async move { Ok(page.response()) }),
            Some(Interception::Refuse(status)) => Box::pin(async { Ok(refusal(status)) }),
            Some(Interception::Forward(mut backend)) => backend.call(request),
            Some(Interception::Ignore) => Box::pin(std::future::pending()),
            None => {
                let response = self.methods.call(request);
                Box::pin(async { response.await.map(rewrite) })
            }
        }
    }
}

pub(super) struct Methods(pub(super) Arc<Mutex<MockState>>);

/// Counts a request as in flight until it is answered or cancelled.
struct InFlight<'a>(&'a Mutex<MockState>);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.lock().in_flight -= 1;
    }
}

impl MockState {
    fn find(&self, name: &str, version: &str) -> Result<(), Status> {
        if name != self.config.name {
            return Err(Status::not_found(format!(
                "Request for unknown model: '{name}' is not found"
            )));
        }
        if !version.is_empty() && !self.versions.iter().any(|known| known == version) {
            return Err(Status::not_found(format!(
                "Request for unknown model: '{name}' version {version} is not found"
            )));
        }
        Ok(())
    }

    /// The config of `version`, or of the last version if none is named.
    fn config_of(&self, version: &str) -> &proto::ModelConfig {
        let last = self.versions.last().filter(|_| version.is_empty());
        (self.configs.get(last.map_or(version, String::as_str))).unwrap_or(&self.config)
    }

    /// When work that takes `time` will be done. Like Triton, it does that of cancelled requests too.
    fn queue(&mut self, time: Duration) -> Instant {
        let now = Instant::now();
        *self
            .busy_until
            .insert(self.busy_until.unwrap_or(now).max(now) + time)
    }

    fn tensor(&self, name: &str, data_type: i32, dims: &[i64]) -> TensorMetadata {
        let batch = (self.config.max_batch_size > 0).then_some(-1);
        TensorMetadata {
            name: name.to_owned(),
            datatype: Datatype::ALL[usize::try_from(data_type - 1).unwrap()].to_string(),
            shape: batch.into_iter().chain(dims.iter().copied()).collect(),
        }
    }
}

#[tonic::async_trait]
impl GrpcInferenceService for Methods {
    async fn repository_index(
        &self,
        _: Request<proto::RepositoryIndexRequest>,
    ) -> Reply<proto::RepositoryIndexResponse> {
        let state = self.0.lock();
        let own = proto::repository_index_response::ModelIndex {
            name: state.config.name.clone(),
            state: "READY".to_owned(),
            ..Default::default()
        };
        let models = state.index.clone().unwrap_or_else(|| vec![own]);
        Ok(Response::new(proto::RepositoryIndexResponse { models }))
    }

    async fn model_metadata(
        &self,
        request: Request<proto::ModelMetadataRequest>,
    ) -> Reply<proto::ModelMetadataResponse> {
        let (state, request) = (self.0.lock(), request.into_inner());
        state.find(&request.name, &request.version)?;
        let asked = |version: &&String| request.version.is_empty() || **version == request.version;
        let config = state.config_of(&request.version);
        let (inputs, outputs) = (config.input.iter(), config.output.iter());
        Ok(Response::new(proto::ModelMetadataResponse {
            name: state.config.name.clone(),
            versions: state.versions.iter().filter(asked).cloned().collect(),
            platform: "mock".to_owned(),
            inputs: inputs
                .map(|input| state.tensor(&input.name, input.data_type, &input.dims))
                .collect(),
            outputs: outputs
                .map(|output| state.tensor(&output.name, output.data_type, &output.dims))
                .collect(),
        }))
    }

    async fn model_config(
        &self,
        request: Request<proto::ModelConfigRequest>,
    ) -> Reply<proto::ModelConfigResponse> {
        let (state, request) = (self.0.lock(), request.into_inner());
        state.find(&request.name, &request.version)?;
        let config = Some(state.config_of(&request.version).clone());
        Ok(Response::new(proto::ModelConfigResponse { config }))
    }

    async fn model_infer(
        &self,
        request: Request<proto::ModelInferRequest>,
    ) -> Reply<ModelInferResponse> {
        let request = request.into_inner();
        let (mut act, _in_flight) = {
            let mut state = self.0.lock();
            state.find(&request.model_name, &request.model_version)?;
            if !state.forgetful {
                state.requests.push(request.clone());
            }
            state.in_flight += 1;
            state.most_in_flight = state.most_in_flight.max(state.in_flight);
            let whole = (state.shows_shared_inputs).then(|| with_shared_inputs(&state, &request));
            (
                state.script.as_mut().map_or(Act::Echo, |script| {
                    script(whole.as_ref().unwrap_or(&request))
                }),
                InFlight(&self.0),
            )
        };
        while let Act::Held(gate, then) = act {
            gate.0.acquire().await.unwrap().forget();
            act = *then;
        }
        match &act {
            Act::Delay(pause) => tokio::time::sleep(*pause).await,
            Act::Work(time) => {
                let done_at = self.0.lock().queue(*time);
                sleep_until(done_at).await;
            }
            Act::Stall => std::future::pending().await,
            Act::Fail(status) => return Err(status.clone()),
            _ => {}
        }
        let echoed = echo(&self.0.lock(), &request, matches!(act, Act::Zeros));
        let mut response = Response::new(echoed?);
        match act {
            Act::Tamper(change) => change(response.get_mut()),
            Act::Raw(..) | Act::Page(_) | Act::Reset(_) => {
                _ = response.extensions_mut().insert(act);
            }
            _ => {}
        }
        Ok(response)
    }

    async fn system_shared_memory_register(
        &self,
        request: Request<proto::SystemSharedMemoryRegisterRequest>,
    ) -> Reply<proto::SystemSharedMemoryRegisterResponse> {
        let request = request.into_inner();
        let file = File::options()
            .read(true)
            .write(true)
            .open(format!("/dev/shm{}", request.key))?;
        assert_eq!(
            (request.offset, request.byte_size),
            (0, file.metadata()?.len())
        );
        match self.0.lock().regions.insert(request.name, Arc::new(file)) {
            None => Ok(Response::new(proto::SystemSharedMemoryRegisterResponse {})),
            Some(_) => Err(Status::already_exists("already in manager")),
        }
    }

    async fn system_shared_memory_unregister(
        &self,
        request: Request<proto::SystemSharedMemoryUnregisterRequest>,
    ) -> Reply<proto::SystemSharedMemoryUnregisterResponse> {
        let name = request.into_inner().name;
        assert_ne!(name, "", "this would remove every client's regions");
        self.0.lock().regions.remove(&name);
        Ok(Response::new(
            proto::SystemSharedMemoryUnregisterResponse {},
        ))
    }

    async fn system_shared_memory_status(
        &self,
        _: Request<proto::SystemSharedMemoryStatusRequest>,
    ) -> Reply<proto::SystemSharedMemoryStatusResponse> {
        let state = self.0.lock();
        let status = proto::system_shared_memory_status_response::RegionStatus::default;
        let regions = state
            .regions
            .keys()
            .map(|name| (name.clone(), status()))
            .collect();
        Ok(Response::new(proto::SystemSharedMemoryStatusResponse {
            regions,
        }))
    }
}
