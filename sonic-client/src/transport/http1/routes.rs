//! Each method's path and JSON.

use http::{StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::{DeserializeOwned, Error};
use serde_json::{Result, Value, from_slice, json};
use sonic_proto::inference as wire;

use super::config::model_config;
use crate::failure::{Failure, Fault, Reach};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// How a request is made over HTTP, and how its `Reply` is read.
pub(crate) trait Route<Reply> {
    fn route(&self) -> Call<'_>;

    fn read(json: &[u8]) -> Result<Reply>;

    /// Whether a reply that is no success is the answer no.
    fn says_no(_: StatusCode, _body: &[u8]) -> bool {
        false
    }
}

pub(crate) struct Call<'a> {
    /// The segments that follow `/v2`.
    pub(super) path: Vec<&'a str>,
    /// A call with a body is a POST.
    pub(super) body: Option<Value>,
}

fn get<'a>(path: impl Into<Vec<&'a str>>) -> Call<'a> {
    let (path, body) = (path.into(), None);
    Call { path, body }
}

fn post<'a>(path: impl Into<Vec<&'a str>>, body: Value) -> Call<'a> {
    let (path, body) = (path.into(), Some(body));
    Call { path, body }
}

fn of_model<'a>(model: &'a str, version: &'a str, last: Option<&'a str>) -> Vec<&'a str> {
    let mut path = vec!["models", model];
    if !version.is_empty() {
        path.extend(["versions", version]);
    }
    path.extend(last);
    path
}

pub(super) fn infer_path<'a>(model: &'a str, version: &'a str) -> Vec<&'a str> {
    of_model(model, version, Some("infer"))
}

/// Each of `path` stays one segment. Servers and proxies undo the escape of a slash and resolve
/// dots, so a name that they would take for a path is refused.
pub(super) fn uri(prefix: &str, path: &[&str]) -> std::result::Result<Uri, Failure> {
    let refused = |problem| Failure::new(Fault::Unsupported, problem).reached(Reach::Refused);
    let mut text = format!("{prefix}/v2");
    for &segment in path {
        if matches!(segment, "" | "." | "..") || segment.contains('/') {
            return Err(refused(format!("{segment:?} cannot be a name in a URL")));
        }
        text.push('/');
        text.extend(utf8_percent_encode(segment, ESCAPED));
    }
    Uri::try_from(text).map_err(|error| refused(format!("the URL cannot be used: {error}")))
}

/// KServe writes `null` for a field that it lacks.
fn field<T: DeserializeOwned + Default>(object: &Value, name: &str) -> Result<T> {
    match object.get(name) {
        None | Some(Value::Null) => Ok(T::default()),
        Some(value) => {
            T::deserialize(value).map_err(|why| Error::custom(format!("`{name}`: {why}")))
        }
    }
}

fn list<T>(object: &Value, name: &str, read: fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    field::<Vec<Value>>(object, name)?
        .iter()
        .map(read)
        .collect()
}

/// Every description has a name, so other JSON cannot pass for one that lists nothing.
fn name_of(object: &Value) -> Result<String> {
    field::<Option<_>>(object, "name")?.ok_or_else(|| Error::missing_field("name"))
}

/// Triton and MLServer say no by a bare 400.
fn is_unhealthy(status: StatusCode, body: &[u8]) -> bool {
    status == StatusCode::BAD_REQUEST && body.is_empty()
}

impl Route<wire::ServerLiveResponse> for wire::ServerLiveRequest {
    fn route(&self) -> Call<'_> {
        get(["health", "live"])
    }

    fn read(_: &[u8]) -> Result<wire::ServerLiveResponse> {
        Ok(wire::ServerLiveResponse { live: true })
    }

    fn says_no(status: StatusCode, body: &[u8]) -> bool {
        is_unhealthy(status, body)
    }
}

impl Route<wire::ServerReadyResponse> for wire::ServerReadyRequest {
    fn route(&self) -> Call<'_> {
        get(["health", "ready"])
    }

    fn read(_: &[u8]) -> Result<wire::ServerReadyResponse> {
        Ok(wire::ServerReadyResponse { ready: true })
    }

    fn says_no(status: StatusCode, body: &[u8]) -> bool {
        is_unhealthy(status, body)
    }
}

impl Route<wire::ServerMetadataResponse> for wire::ServerMetadataRequest {
    fn route(&self) -> Call<'_> {
        get([])
    }

    fn read(json: &[u8]) -> Result<wire::ServerMetadataResponse> {
        let server = &from_slice(json)?;
        Ok(wire::ServerMetadataResponse {
            name: name_of(server)?,
            version: field(server, "version")?,
            extensions: field(server, "extensions")?,
        })
    }
}

impl Route<wire::ModelMetadataResponse> for wire::ModelMetadataRequest {
    fn route(&self) -> Call<'_> {
        get(of_model(&self.name, &self.version, None))
    }

    fn read(json: &[u8]) -> Result<wire::ModelMetadataResponse> {
        let tensor = |tensor: &Value| {
            Ok(wire::model_metadata_response::TensorMetadata {
                name: name_of(tensor)?,
                datatype: field(tensor, "datatype")?,
                shape: field(tensor, "shape")?,
            })
        };
        let model = &from_slice(json)?;
        Ok(wire::ModelMetadataResponse {
            name: name_of(model)?,
            versions: field(model, "versions")?,
            platform: field(model, "platform")?,
            inputs: list(model, "inputs", tensor)?,
            outputs: list(model, "outputs", tensor)?,
        })
    }
}

impl Route<wire::ModelConfigResponse> for wire::ModelConfigRequest {
    fn route(&self) -> Call<'_> {
        get(of_model(&self.name, &self.version, Some("config")))
    }

    fn read(json: &[u8]) -> Result<wire::ModelConfigResponse> {
        let json = from_slice(json)?;
        name_of(&json)?;
        let config = Some(model_config(&json).map_err(Error::custom)?);
        Ok(wire::ModelConfigResponse { config })
    }
}

impl Route<wire::ModelStatisticsResponse> for wire::ModelStatisticsRequest {
    fn route(&self) -> Call<'_> {
        match &*self.name {
            "" => get(["models", "stats"]),
            name => get(of_model(name, &self.version, Some("stats"))),
        }
    }

    fn read(json: &[u8]) -> Result<wire::ModelStatisticsResponse> {
        let model_stats = list(&from_slice(json)?, "model_stats", statistics)?;
        Ok(wire::ModelStatisticsResponse { model_stats })
    }
}

/// Only the figures that the client reports.
fn statistics(model: &Value) -> Result<wire::ModelStatistics> {
    let duration = |name: &str| -> Result<_> {
        let tally = &model["inference_stats"][name];
        let (count, ns) = (field(tally, "count")?, field(tally, "ns")?);
        Ok(Some(wire::StatisticDuration { count, ns }))
    };
    Ok(wire::ModelStatistics {
        name: name_of(model)?,
        version: field(model, "version")?,
        last_inference: field(model, "last_inference")?,
        inference_count: field(model, "inference_count")?,
        execution_count: field(model, "execution_count")?,
        inference_stats: Some(wire::InferStatistics {
            success: duration("success")?,
            fail: duration("fail")?,
            queue: duration("queue")?,
            compute_infer: duration("compute_infer")?,
            ..Default::default()
        }),
        ..Default::default()
    })
}

impl Route<wire::RepositoryIndexResponse> for wire::RepositoryIndexRequest {
    fn route(&self) -> Call<'_> {
        post(["repository", "index"], json!({}))
    }

    fn read(json: &[u8]) -> Result<wire::RepositoryIndexResponse> {
        let entry = |entry: &Value| {
            Ok(wire::repository_index_response::ModelIndex {
                name: name_of(entry)?,
                version: field(entry, "version")?,
                state: field(entry, "state")?,
                reason: field(entry, "reason")?,
            })
        };
        let entries: Vec<Value> = from_slice(json)?;
        let models = entries.iter().map(entry).collect::<Result<_>>()?;
        Ok(wire::RepositoryIndexResponse { models })
    }
}

impl Route<wire::SystemSharedMemoryStatusResponse> for wire::SystemSharedMemoryStatusRequest {
    fn route(&self) -> Call<'_> {
        get(["systemsharedmemory", "status"])
    }

    /// Only the regions' names are read.
    fn read(json: &[u8]) -> Result<wire::SystemSharedMemoryStatusResponse> {
        let status = wire::system_shared_memory_status_response::RegionStatus::default;
        let listed: Vec<Value> = from_slice(json)?;
        let regions = listed.iter().map(|region| Ok((name_of(region)?, status())));
        let regions = regions.collect::<Result<_>>()?;
        Ok(wire::SystemSharedMemoryStatusResponse { regions })
    }
}

/// The methods whose replies say nothing beyond their status.
macro_rules! orders {
    ($($request:ident -> $reply:ident: |$own:ident| $call:expr;)*) => {$(
        impl Route<wire::$reply> for wire::$request {
            fn route(&self) -> Call<'_> {
                let $own = self;
                $call
            }

            fn read(_: &[u8]) -> Result<wire::$reply> {
                Ok(wire::$reply {})
            }
        }
    )*};
}

orders! {
    RepositoryModelLoadRequest -> RepositoryModelLoadResponse:
        |own| post(["repository", "models", &own.model_name, "load"], json!({}));
    RepositoryModelUnloadRequest -> RepositoryModelUnloadResponse:
        |own| post(["repository", "models", &own.model_name, "unload"], json!({}));
    SystemSharedMemoryRegisterRequest -> SystemSharedMemoryRegisterResponse:
        |own| post(
            ["systemsharedmemory", "region", &own.name, "register"],
            json!({"key": own.key, "offset": own.offset, "byte_size": own.byte_size}),
        );
    SystemSharedMemoryUnregisterRequest -> SystemSharedMemoryUnregisterResponse:
        |own| post(["systemsharedmemory", "region", &own.name, "unregister"], json!({}));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_or_is_refused() {
        let path = |model| uri("/team", &infer_path(model, "v1+a")).map(|uri| uri.to_string());
        assert_eq!(
            path("a b?c#é%2F").unwrap(),
            "/team/v2/models/a%20b%3Fc%23%C3%A9%252F/versions/v1%2Ba/infer"
        );
        for model in ["", ".", "..", "a/../b", &"long".repeat(20_000)] {
            assert_eq!(path(model).unwrap_err().fault, Fault::Unsupported);
        }
    }
}
