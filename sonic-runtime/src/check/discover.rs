//! Asks a server what it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use sonic_proto::STAND_IN_PARAMETER;
use sonic_proto::inference::{
    ModelConfig, ModelConfigRequest, ModelMetadataRequest, ModelMetadataResponse,
    RepositoryIndexRequest,
};
use tonic::{Code, Status};

use crate::Cause;
use crate::failure::Failure;
use crate::transport::Connection;

/// A model as one server describes it.
#[derive(Debug)]
pub(crate) struct Offer {
    /// `None` from a server that knows no versions, as FaaST does not.
    pub(crate) version: Option<String>,
    pub(crate) metadata: ModelMetadataResponse,
    /// Metadata cannot tell a batch dimension from a variable one, and has no batch limit.
    pub(crate) config: Option<ModelConfig>,
}

impl Offer {
    pub(crate) fn is_stand_in(&self) -> bool {
        let parameter = self
            .config
            .as_ref()
            .and_then(|config| config.parameters.get(STAND_IN_PARAMETER));
        parameter.is_some_and(|parameter| parameter.string_value == "true")
    }

    pub(super) fn checksums(&self) -> BTreeMap<&str, &str> {
        let agents = self
            .config
            .iter()
            .filter_map(|config| config.model_repository_agents.as_ref());
        agents
            .flat_map(|agents| &agents.agents)
            .filter(|agent| agent.name == "checksum")
            .flat_map(|agent| &agent.parameters)
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect()
    }
}

/// With no `version`, the offer is of the one that the server would choose.
pub(crate) async fn discover(
    connection: &Arc<Connection>,
    name: &str,
    version: Option<&str>,
) -> Result<Offer, Failure> {
    let mut stubs = connection.stubs();

    // SuperSONIC's admission control acts on this call, so it is made even for a known model.
    let index = match stubs
        .repository_index(RepositoryIndexRequest::default())
        .await
    {
        Ok(index) => Some(index.into_inner().models),
        Err(status) => match connection.failure(&status) {
            // A server may lack or restrict the index and still infer.
            failure if matches!(failure.cause, Cause::Unsupported | Cause::Rejected) => None,
            failure
                if failure.cause == Cause::Denied
                    && status.code() != Code::Unauthenticated
                    && std::error::Error::source(&status).is_none() =>
            {
                None
            }
            failure => return Err(failure),
        },
    };
    let failure = |status: Status| {
        let mut failure = connection.failure(&status);
        match &index {
            // This is how FaaST, which has no index, says that it lacks the model.
            None if status.code() == Code::Cancelled => failure.cause = Cause::ModelNotFound,
            Some(index) if failure.cause == Cause::ModelNotFound => {
                let entries = index
                    .iter()
                    .map(|model| format!("{} {}", model.name, model.version));
                let entries: Vec<_> = entries.map(|entry| entry.trim().to_owned()).collect();
                let message = format!(
                    "{}; the server has [{}]",
                    failure.message,
                    entries.join(", ")
                );
                failure = Failure::new(Cause::ModelNotFound, message);
            }
            // These calls carry no event's data, so it is the server that is at fault.
            _ if failure.cause == Cause::Rejected => failure.cause = Cause::BadReply,
            _ => {}
        }
        failure
    };

    let request = ModelMetadataRequest {
        name: name.to_owned(),
        version: version.unwrap_or_default().to_owned(),
    };
    let metadata = stubs
        .model_metadata(request)
        .await
        .map_err(failure)?
        .into_inner();
    let offered = &metadata.versions;
    let version = match version {
        Some(wanted) if !offered.is_empty() && !offered.iter().any(|version| version == wanted) => {
            let message = format!("it has versions [{}], but not {wanted}", offered.join(", "));
            return Err(Failure::new(Cause::ModelNotFound, message));
        }
        Some(wanted) => Some(wanted.to_owned()),
        None => offered
            .iter()
            .max_by_key(|version| version.parse::<u64>().ok())
            .cloned(),
    };

    let request = ModelConfigRequest {
        name: name.to_owned(),
        version: version.clone().unwrap_or_default(),
    };
    let config = match stubs.model_config(request).await {
        Ok(reply) => reply.into_inner().config,
        Err(status) if status.code() == Code::Unimplemented => None,
        Err(status) => return Err(failure(status)),
    };
    Ok(Offer {
        version,
        metadata,
        config,
    })
}
