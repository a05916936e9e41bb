//! The mock's methods behind Triton's HTTP API, with binary tensors.

use std::collections::BTreeMap;
use std::io;

use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prost::Message;
use prost::encoding::{decode_key, decode_varint};
use serde_json::{Value, json};
use sonic_proto::inference::grpc_inference_service_server::GrpcInferenceService;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::{self as proto, InferParameter, model_infer_request};
use sonic_proto::schema::{self, Kind};
use tokio::net::TcpStream;
use tokio_stream::{Stream, StreamExt};
use tonic::body::Body;
use tonic::{Code, Request, Status};

use super::Act;
use super::service::{Front, Interception, Methods};

const JSON_LENGTH: &str = "inference-header-content-length";

type Response = http::Response<Body>;

pub(super) async fn serve(
    front: Front,
    mut incoming: impl Stream<Item = io::Result<TcpStream>> + Unpin,
) {
    while let Some(Ok(socket)) = incoming.next().await {
        let front = front.clone();
        // A task of its own runs on when the client hangs up, as a real server's request does.
        let service = service_fn(move |request| {
            let answering = tokio::spawn(answer(front.clone(), request));
            async { answering.await? }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

/// An error closes the socket.
async fn answer(mut front: Front, request: http::Request<Incoming>) -> io::Result<Response> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let request = http::Request::from_parts(head, body);
    let path: Vec<_> = request.uri().path().split('/').skip(2).collect();
    let (method, name, version) = match path[..] {
        [] => ("ServerMetadata", "", ""),
        ["repository", "index"] => ("RepositoryIndex", "", ""),
        ["systemsharedmemory", "status"] => ("SystemSharedMemoryStatus", "", ""),
        ["systemsharedmemory", "region", name, "register"] => {
            ("SystemSharedMemoryRegister", name, "")
        }
        ["systemsharedmemory", "region", name, "unregister"] => {
            ("SystemSharedMemoryUnregister", name, "")
        }
        ["models", name, "versions", version, ref rest @ ..] => (model_method(rest), name, version),
        ["models", name, ref rest @ ..] => (model_method(rest), name, ""),
        _ => return Ok(refusal(&Status::unimplemented(""))),
    };
    while let Some(interception) = front.intercept(method, &request) {
        match interception {
            Interception::Page(page) => return Ok(page.response()),
            Interception::Refuse(status) => return Ok(refusal(&status)),
            Interception::Forward(backend) => front = backend,
            Interception::Ignore => std::future::pending().await,
        }
    }
    let (methods, name, version) = (Methods(front.state), name.to_owned(), version.to_owned());
    if method != "ModelInfer" {
        let described = describe(&methods, method, name, version, request.body()).await;
        return Ok(described.map_or_else(|why| refusal(&why), |json| page(200, json.to_string())));
    }
    let request = Request::new(infer_request(name, version, &request));
    match methods.model_infer(request).await {
        Err(status) => Ok(refusal(&status)),
        Ok(mut reply) => match reply.extensions_mut().remove() {
            Some(Act::Raw(status, body)) => Ok(page(status, body)),
            Some(Act::Page(page)) => Ok(page.response()),
            Some(_reset) => Err(io::ErrorKind::ConnectionReset.into()),
            None => Ok(infer_reply(reply.get_ref())),
        },
    }
}

fn model_method(rest: &[&str]) -> &'static str {
    match rest {
        ["infer"] => "ModelInfer",
        ["config"] => "ModelConfig",
        ["stats"] => "ModelStatistics",
        _ => "ModelMetadata",
    }
}

fn page(status: u16, body: impl Into<Bytes>) -> Response {
    let body = Body::new(Full::new(body.into()));
    http::Response::builder().status(status).body(body).unwrap()
}

/// Triton's statuses, and for what it never says, those of a proxy.
fn refusal(status: &Status) -> Response {
    let message = status.message();
    let (number, text) = match status.code() {
        Code::ResourceExhausted | Code::OutOfRange if message.contains("large") => (413, message),
        Code::Unimplemented if message.is_empty() => (404, "Not Found"),
        Code::InvalidArgument | Code::AlreadyExists => (400, message),
        Code::Unauthenticated => (401, message),
        Code::PermissionDenied => (403, message),
        Code::NotFound => (404, message),
        Code::ResourceExhausted | Code::Cancelled => (429, message),
        Code::Unimplemented => (501, message),
        Code::Unavailable => (503, message),
        Code::DeadlineExceeded => (504, message),
        _ => (500, message),
    };
    page(number, json!({"error": text}).to_string())
}

async fn describe(
    methods: &Methods,
    method: &str,
    name: String,
    version: String,
    body: &[u8],
) -> Result<Value, Status> {
    Ok(match method {
        "ServerMetadata" => {
            json!({"name": "mock", "extensions": ["binary_tensor_data", "system_shared_memory"]})
        }
        "RepositoryIndex" => {
            let request = Request::new(proto::RepositoryIndexRequest::default());
            let entries = methods.repository_index(request).await?.into_inner().models;
            let entry = |own: &proto::repository_index_response::ModelIndex| json!({"name": own.name, "version": own.version, "state": own.state, "reason": own.reason});
            entries.iter().map(entry).collect()
        }
        "ModelMetadata" => {
            let request = Request::new(proto::ModelMetadataRequest { name, version });
            let model = methods.model_metadata(request).await?.into_inner();
            let [inputs, outputs] = [model.inputs, model.outputs].map(|tensors| {
                let tensor = |own: &proto::model_metadata_response::TensorMetadata| {
                    json!({"name": own.name, "datatype": own.datatype, "shape": own.shape})
                };
                tensors.iter().map(tensor).collect::<Value>()
            });
            json!({"name": model.name, "versions": model.versions, "inputs": inputs, "outputs": outputs})
        }
        "ModelConfig" => {
            let request = Request::new(proto::ModelConfigRequest { name, version });
            let config = methods.model_config(request).await?.into_inner().config;
            to_json(&schema::MODEL_CONFIG, &config.unwrap().encode_to_vec())
        }
        "SystemSharedMemoryRegister" => {
            let region: Value = serde_json::from_slice(body).unwrap();
            let request = Request::new(proto::SystemSharedMemoryRegisterRequest {
                name,
                key: text(&region["key"]),
                offset: region["offset"].as_u64().unwrap(),
                byte_size: region["byte_size"].as_u64().unwrap(),
            });
            methods.system_shared_memory_register(request).await?;
            json!({})
        }
        "SystemSharedMemoryUnregister" => {
            let request = Request::new(proto::SystemSharedMemoryUnregisterRequest { name });
            methods.system_shared_memory_unregister(request).await?;
            json!({})
        }
        "SystemSharedMemoryStatus" => {
            let state = methods.0.lock();
            state
                .regions
                .keys()
                .map(|name| json!({"name": name}))
                .collect()
        }
        _ => return Err(Status::unimplemented("")),
    })
}

/// Protobuf's JSON mapping, for the kinds of field that the tests' configs have.
fn to_json(message: &schema::Message, mut wire: &[u8]) -> Value {
    let mut json = json!({});
    while wire.has_remaining() {
        let (number, wire_type) = decode_key(&mut wire).unwrap();
        let field = message
            .fields
            .iter()
            .find(|own| own.number == number)
            .unwrap();
        let mut values = Vec::new();
        let scalar = |wire: &mut &[u8]| match (field.kind, decode_varint(wire).unwrap()) {
            (Kind::Bool, value) => json!(value != 0),
            (Kind::Enum(names), value) => json!(names.name_of(value.try_into().unwrap())),
            (Kind::Int64 | Kind::Uint64, value) => json!(value.cast_signed().to_string()),
            (_, value) => json!(value.cast_signed()),
        };
        if wire_type == prost::encoding::WireType::Varint {
            values.push(scalar(&mut wire));
        } else {
            let length = decode_varint(&mut wire).unwrap();
            let mut bytes = wire.split_off(..usize::try_from(length).unwrap()).unwrap();
            match field.kind {
                Kind::Message(inner) => values.push(to_json(inner, bytes)),
                Kind::String => values.push(json!(str::from_utf8(bytes).unwrap())),
                _ => {
                    while bytes.has_remaining() {
                        values.push(scalar(&mut bytes));
                    }
                }
            }
        }
        for value in values {
            match (&mut json[field.name], value.get("key")) {
                (map, Some(key)) => map[text(key)] = value["value"].clone(),
                (Value::Array(list), _) => list.push(value),
                (slot, _) if field.repeated => *slot = json!([value]),
                (slot, _) => *slot = value,
            }
        }
    }
    json
}

fn text(json: &Value) -> String {
    json.as_str().unwrap_or_default().to_owned()
}

fn infer_request(
    model_name: String,
    model_version: String,
    request: &http::Request<Bytes>,
) -> proto::ModelInferRequest {
    let mut body = request.body().clone();
    let length = request.headers()[JSON_LENGTH].to_str().unwrap();
    let json: Value = serde_json::from_slice(&body.split_to(length.parse().unwrap())).unwrap();
    let each = |side: &str| json[side].as_array().unwrap().iter();
    let sizes = each("inputs").filter_map(|input| input["parameters"]["binary_data_size"].as_u64());
    let raw_input_contents = sizes
        .map(|size| body.split_to(size.try_into().unwrap()))
        .collect();
    assert!(body.is_empty());
    let input = |input: &Value| model_infer_request::InferInputTensor {
        name: text(&input["name"]),
        datatype: text(&input["datatype"]),
        shape: serde_json::from_value(input["shape"].clone()).unwrap(),
        parameters: parameters(input),
        contents: None,
    };
    let output = |output: &Value| model_infer_request::InferRequestedOutputTensor {
        name: text(&output["name"]),
        parameters: parameters(output),
    };
    proto::ModelInferRequest {
        model_name,
        model_version,
        id: text(&json["id"]),
        parameters: parameters(&json),
        inputs: each("inputs").map(input).collect(),
        outputs: each("outputs").map(output).collect(),
        raw_input_contents,
    }
}

/// Those of a request or a tensor, but for the ones that only HTTP has.
fn parameters(of: &Value) -> BTreeMap<String, InferParameter> {
    let all = of["parameters"].as_object().into_iter().flatten();
    let typed = all
        .filter(|(name, _)| !name.starts_with("binary_data"))
        .map(|(name, value)| {
            let parameter_choice = (value.as_bool().map(ParameterChoice::BoolParam))
                .or(value.as_i64().map(ParameterChoice::Int64Param))
                .or(value.as_f64().map(ParameterChoice::DoubleParam))
                .or(Some(ParameterChoice::StringParam(text(value))));
            (name.clone(), InferParameter { parameter_choice })
        });
    typed.collect()
}

fn infer_reply(reply: &proto::ModelInferResponse) -> Response {
    let outputs = reply.outputs.iter().zip(&reply.raw_output_contents);
    let outputs = outputs.map(|(own, raw)| {
        let parameters = json!({"binary_data_size": raw.len()});
        json!({"name": own.name, "datatype": own.datatype, "shape": own.shape, "parameters": parameters})
    });
    let outputs: Value = outputs.collect();
    let (name, version) = (&reply.model_name, &reply.model_version);
    let json =
        json!({"model_name": name, "model_version": version, "id": reply.id, "outputs": outputs});
    let json = json.to_string().into_bytes();
    let length = json.len().into();
    let mut response = page(200, [json, reply.raw_output_contents.concat()].concat());
    response.headers_mut().insert(JSON_LENGTH, length);
    response
}
