//! Asks a server what it has. Only metadata is needed: the index and the config may be refused,
//! restricted or not routed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use sonic_proto::inference::model_metadata_response::TensorMetadata;
use sonic_proto::inference::repository_index_response::ModelIndex;
use sonic_proto::inference::{
    ModelConfig, ModelConfigRequest, ModelConfigResponse, ModelMetadataRequest,
    ModelMetadataResponse, RepositoryIndexRequest, ServerMetadataRequest, ServerMetadataResponse,
};
use sonic_proto::{Datatype, STAND_IN_PARAMETER, numbered_datatype};

use super::version_order;
use crate::executor::Executor;
use crate::failure::{Code, Failure, Fault};
use crate::transport::{Connection, Method};

/// The least time that a call which is not needed gets. Three fit in the default `connect_timeout`.
const LEAST_PATIENCE: Duration = Duration::from_millis(2500);

/// A model as one server describes it.
#[derive(Debug)]
pub struct ServedModel {
    /// `None` from a server that knows no versions, as FaaST does not.
    pub(crate) version: Option<String>,
    /// The tensors, which some servers do not list.
    pub metadata: ModelMetadataResponse,
    /// Metadata cannot tell a batch dimension from a variable one, and has no batch limit.
    /// The error is why there is none.
    pub config: Result<ModelConfig, String>,
    /// What the server says of itself, which is empty if it was not asked. The error is why it did not say.
    pub(crate) server: Result<ServerMetadataResponse, String>,
    /// Why the server gave no index, if it was asked for one.
    pub(super) no_index: Option<String>,
}

impl ServedModel {
    /// What Triton would say of a model with this whole config.
    pub(super) fn of(config: ModelConfig) -> Self {
        let batch = (config.max_batch_size > 0).then_some(-1);
        let tensor = |name: &String, datatype: i32, dims: &[i64]| {
            let datatype = numbered_datatype(datatype);
            TensorMetadata {
                name: name.clone(),
                datatype: datatype.map_or("INVALID", Datatype::wire_name).to_owned(),
                shape: batch.into_iter().chain(dims.iter().copied()).collect(),
            }
        };
        let inputs = (config.input.iter()).map(|own| tensor(&own.name, own.data_type, &own.dims));
        let outputs = (config.output.iter()).map(|own| tensor(&own.name, own.data_type, &own.dims));
        Self {
            version: None,
            metadata: ModelMetadataResponse {
                inputs: inputs.collect(),
                outputs: outputs.collect(),
                ..ModelMetadataResponse::default()
            },
            config: Ok(config),
            server: Ok(ServerMetadataResponse::default()),
            no_index: None,
        }
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.parameter(STAND_IN_PARAMETER) == Some("true")
    }

    pub(super) fn parameter(&self, key: &str) -> Option<&str> {
        let parameter = self.config.as_ref().ok()?.parameters.get(key)?;
        Some(&parameter.string_value)
    }

    /// Triton maps every region for writing, and hands some backends, such as `pytorch`, that very
    /// memory. Its Python backend gives a model a copy, and ONNX Runtime never writes to an input.
    pub(super) fn spares_inputs(&self) -> bool {
        (self.config.as_ref()).is_ok_and(|own| matches!(&*own.backend, "python" | "onnxruntime"))
    }

    /// The checksums that the config lists, less those of files in other versions' folders.
    pub(crate) fn weights(&self) -> BTreeMap<String, String> {
        let is_of_another_version = |key: &str| {
            let file = key.split_once(':').map_or(key, |(_, file)| file);
            let number = |text: &str| text.parse::<u64>().ok();
            let folder = file.split_once('/').and_then(|(own, _)| number(own));
            let version = self.version.as_deref().and_then(number);
            folder.zip(version).is_some_and(|(own, used)| own != used)
        };
        (self.checksums().into_iter())
            .filter(|(key, _)| !is_of_another_version(key))
            .map(|(key, sum)| (key.to_owned(), sum.to_ascii_lowercase()))
            .collect()
    }

    /// The server's other versions, if it was asked for none in particular. The highest is first.
    pub(crate) fn earlier_versions(&self) -> Vec<&str> {
        let mut versions = highest_first(&self.metadata.versions);
        versions.retain(|&own| Some(own) != self.version.as_deref());
        versions
    }

    pub(super) fn checksums(&self) -> BTreeMap<&str, &str> {
        (self.config.iter())
            .flat_map(|config| &config.model_repository_agents)
            .flat_map(|agents| &agents.agents)
            .filter(|agent| agent.name == "checksum")
            .flat_map(|agent| &agent.parameters)
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect()
    }
}

/// The questions to one server about one model.
pub(crate) struct Inquiry<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) executor: &'a Executor,
    pub(crate) model: &'a str,
    /// The deadline that the caller sets for all the questions.
    pub(crate) limit: Duration,
}

type Index = Result<Vec<ModelIndex>, Failure>;

impl Inquiry<'_> {
    /// With no `version`, the model is the one that the server would choose.
    pub(crate) async fn served_model(
        &self,
        version: Option<&str>,
        joined: bool,
    ) -> Result<ServedModel, Failure> {
        // SuperSONIC's admission control acts on this call, and is meant for new clients only.
        let index = if joined {
            None
        } else {
            Some(self.index().await?)
        };
        if let Some(Err(refusal)) = &index
            && refusal.fault == Fault::Overloaded
        {
            let hint = " (RepositoryIndex: it admits no new client now)";
            return Err(refusal.clone().and(hint));
        }

        let metadata = match self.metadata(version).await {
            Ok(metadata) => metadata,
            Err(failure) => return Err(self.explain(failure, version, index).await),
        };
        let offered = &metadata.versions;
        let version = match version {
            Some(wanted) if !offered.is_empty() && !offered.iter().any(|own| own == wanted) => {
                let problem = pin_is_not_offered(wanted, offered);
                return Err(Failure::new(Fault::ModelNotFound, problem));
            }
            Some(wanted) => Some(wanted.to_owned()),
            None => highest_first(offered).first().map(|&own| own.to_owned()),
        };

        let mut config = self.config(version.as_deref()).await?;
        if config.is_err() {
            // A server that is going down, or one passing error, must not waive the config's checks.
            self.metadata(version.as_deref()).await?;
            config = self.config(version.as_deref()).await?;
        }
        Ok(ServedModel {
            version,
            metadata,
            server: self.server(config.is_ok()).await?,
            config,
            no_index: index.and_then(Result::err).map(|failure| failure.message),
        })
    }

    async fn metadata(&self, version: Option<&str>) -> Result<ModelMetadataResponse, Failure> {
        let request = ModelMetadataRequest {
            name: self.model.to_owned(),
            version: version.unwrap_or_default().to_owned(),
        };
        let reply = self.connection.call(&request).await;
        // The call carries no event's data, so it is the server that is at fault.
        reply.map_err(|failure| failure.excusing_the_event(Fault::BadReply))
    }

    async fn server(
        &self,
        has_config: bool,
    ) -> Result<Result<ServerMetadataResponse, String>, Failure> {
        if !self.connection.has_dialects() {
            return Ok(Ok(ServerMetadataResponse::default()));
        }
        let mut server = self.optional(&ServerMetadataRequest {}).await?;
        // One passing error must not cost the session its binary tensors.
        if server
            .as_ref()
            .is_err_and(|why| why.fault != Fault::TimedOut)
        {
            server = self.optional(&ServerMetadataRequest {}).await?;
        }
        Ok(match server {
            // A proxy that passes only `/v2/` hides the server's name, but a config is Triton's extension.
            Err(_) if has_config => Ok(ServerMetadataResponse {
                name: "triton".to_owned(),
                extensions: vec!["binary_tensor_data".to_owned()],
                ..ServerMetadataResponse::default()
            }),
            server => server.map_err(|failure| failure.message),
        })
    }

    async fn index(&self) -> Result<Index, Failure> {
        let request = RepositoryIndexRequest::default();
        let reply = self.optional(&request).await?;
        Ok(reply.map(|index| index.models))
    }

    async fn config(&self, version: Option<&str>) -> Result<Result<ModelConfig, String>, Failure> {
        let request = ModelConfigRequest {
            name: self.model.to_owned(),
            version: version.unwrap_or_default().to_owned(),
        };
        Ok(match self.optional(&request).await? {
            Ok(ModelConfigResponse { config }) => config.ok_or_else(|| "it is empty".to_owned()),
            Err(failure) => Err(failure.message),
        })
    }

    /// A call that the server may refuse. The outer error is a failure of the connection itself.
    async fn optional<M: Method>(&self, request: &M) -> Result<Result<M::Reply, Failure>, Failure> {
        let call = self.connection.call(request);
        let patience = LEAST_PATIENCE.max(self.limit / 4);
        match self.executor.within(patience, call).await {
            Some(Err(failure)) if failure.is_the_connections() => Err(failure),
            Some(reply) => Ok(reply),
            None => {
                let problem = format!("no answer to {} in {patience:?}", M::NAME);
                Ok(Err(Failure::new(Fault::TimedOut, problem)))
            }
        }
    }

    /// Adds to a failure of metadata which versions there are, and what the index says.
    async fn explain(
        &self,
        mut failure: Failure,
        version: Option<&str>,
        index: Option<Index>,
    ) -> Failure {
        // This is how FaaST, which has no index, says that it lacks the model.
        let has_no_index =
            matches!(&index, Some(Err(why)) if why.code == Some(Code::Unimplemented));
        if has_no_index && failure.code == Some(Code::Cancelled) {
            failure.fault = Fault::ModelNotFound;
        }
        if !failure.is_about_the_model() {
            return failure;
        }
        if let Some(pin) = version
            && let Ok(ModelMetadataResponse { versions, .. }) = self.metadata(None).await
            && versions.iter().any(|own| own != pin)
        {
            failure = failure.and("; ").and(&pin_is_not_offered(pin, &versions));
        }
        let index = match index {
            Some(index) => index,
            None => self.index().await.unwrap_or_else(Err),
        };
        match index {
            Ok(index) => {
                let found = describe(&index, self.model, version, failure.fault);
                failure.and(&found)
            }
            Err(_) => failure,
        }
    }
}

fn highest_first(versions: &[String]) -> Vec<&str> {
    let mut versions: Vec<_> = versions.iter().map(String::as_str).collect();
    versions.sort_by_key(|version| Reverse(version_order(version)));
    versions
}

fn pin_is_not_offered(pin: &str, offered: &[String]) -> String {
    format!(
        "it has versions [{}], but not {pin}, to which this client is pinned; set `model_version` \
         to one of them, or in a service to \"latest\", which follows rollouts",
        offered.join(", ")
    )
}

/// MLServer on Python 3.11 prints a state with the name of its enum, as in `State.READY`.
pub(crate) fn index_state(entry: &ModelIndex) -> &str {
    entry.state.trim_start_matches("State.")
}

/// Why `model` is not ready, and if it is not found, which models are.
fn describe(index: &[ModelIndex], model: &str, version: Option<&str>, fault: Fault) -> String {
    let named = |entry: &ModelIndex| {
        let name = format!("{} {}", entry.name, entry.version);
        name.trim().to_owned()
    };
    let (ready, unready): (Vec<_>, Vec<_>) =
        index.iter().partition(|own| index_state(own) == "READY");
    let mut remarks = Vec::new();
    for entry in unready.into_iter().filter(|entry| entry.name == model) {
        let (name, state, reason) = (named(entry), index_state(entry), &entry.reason);
        if version.is_none_or(|wanted| entry.version.is_empty() || entry.version == wanted) {
            remarks.push(match (state.is_empty(), reason.is_empty()) {
                (true, _) => format!("; `{name}` is in its repository, but not loaded"),
                (false, true) => format!("; `{name}` is {state}"),
                (false, false) => format!("; `{name}` is {state}: {reason}"),
            });
        }
    }
    if fault == Fault::ModelNotFound {
        let ready: Vec<_> = ready.into_iter().map(named).collect();
        remarks.push(format!("; the server has [{}]", ready.join(", ")));
    }
    remarks.concat()
}
