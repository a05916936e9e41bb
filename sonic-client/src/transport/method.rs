//! The protocol's methods other than inference.

use prost::Message;
use sonic_proto::inference as wire;

#[cfg(feature = "http")]
use super::http1::Route;

/// Without the feature, a method needs no route in the HTTP API.
#[cfg(not(feature = "http"))]
pub(crate) trait Route<Reply> {}

#[cfg(not(feature = "http"))]
impl<Request, Reply> Route<Reply> for Request {}

/// A request, which determines the method that is called and the type of its reply.
pub(crate) trait Method: Message + Route<Self::Reply> + 'static {
    type Reply: Message + Default + 'static;

    /// The method's name in the gRPC service, which messages use for either protocol.
    const NAME: &str;
}

macro_rules! methods {
    ($($name:ident($request:ident) -> $reply:ident;)*) => {$(
        impl Method for wire::$request {
            type Reply = wire::$reply;
            const NAME: &str = stringify!($name);
        }
    )*};
}

methods! {
    ServerLive(ServerLiveRequest) -> ServerLiveResponse;
    ServerReady(ServerReadyRequest) -> ServerReadyResponse;
    ServerMetadata(ServerMetadataRequest) -> ServerMetadataResponse;
    ModelMetadata(ModelMetadataRequest) -> ModelMetadataResponse;
    ModelConfig(ModelConfigRequest) -> ModelConfigResponse;
    ModelStatistics(ModelStatisticsRequest) -> ModelStatisticsResponse;
    RepositoryIndex(RepositoryIndexRequest) -> RepositoryIndexResponse;
    RepositoryModelLoad(RepositoryModelLoadRequest) -> RepositoryModelLoadResponse;
    RepositoryModelUnload(RepositoryModelUnloadRequest) -> RepositoryModelUnloadResponse;
    SystemSharedMemoryStatus(SystemSharedMemoryStatusRequest) -> SystemSharedMemoryStatusResponse;
    SystemSharedMemoryRegister(SystemSharedMemoryRegisterRequest) -> SystemSharedMemoryRegisterResponse;
    SystemSharedMemoryUnregister(SystemSharedMemoryUnregisterRequest) -> SystemSharedMemoryUnregisterResponse;
}
