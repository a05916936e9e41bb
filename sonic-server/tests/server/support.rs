//! Starts the program, and builds repositories and requests.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::model_infer_request::InferInputTensor;
use sonic_proto::inference::{ModelInferRequest, ModelMetadataRequest};
use sonic_tests::{Edit, copy_folder, root};
use tempfile::TempDir;
use tonic::transport::{Channel, Endpoint};

pub(crate) const FACILE: &str = "facile_all_v2";

pub(crate) type Client = GrpcInferenceServiceClient<Channel>;

pub(crate) async fn connect(address: SocketAddr) -> Client {
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    Client::new(endpoint.connect().await.unwrap())
}

/// The name and datatype of each input of a model, and then of each output.
pub(crate) async fn announced(program: &Program, model: &str) -> Vec<String> {
    let question = ModelMetadataRequest {
        name: model.into(),
        version: String::new(),
    };
    let reply = connect(program.address)
        .await
        .model_metadata(question)
        .await;
    let metadata = reply.unwrap().into_inner();
    let tensors = metadata.inputs.iter().chain(&metadata.outputs);
    tensors
        .map(|t| format!("{} {}", t.name, t.datatype))
        .collect()
}

/// The project's own model repository.
pub(crate) fn models() -> PathBuf {
    root().join("models")
}

/// A copy of the project's repository, with one text of FACILE's config replaced.
pub(crate) fn edited_models(from: &str, to: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    copy_folder(&models(), copy.path());
    let path = copy.path().join(FACILE).join("config.pbtxt");
    let config = fs::read_to_string(&path).unwrap();
    fs::write(path, config.edited(from, to)).unwrap();
    copy
}

/// A request for `FP32` inputs whose every value is `fill`.
pub(crate) fn request(model: &str, inputs: &[(&str, &[i64])], fill: f32) -> ModelInferRequest {
    let mut request = ModelInferRequest {
        model_name: model.to_owned(),
        ..Default::default()
    };
    for &(name, shape) in inputs {
        request.inputs.push(InferInputTensor {
            name: name.to_owned(),
            datatype: "FP32".to_owned(),
            shape: shape.to_vec(),
            ..Default::default()
        });
        let count = shape.iter().product::<i64>().try_into().unwrap();
        request
            .raw_input_contents
            .push(fill.to_le_bytes().repeat(count).into());
    }
    request
}

/// A running `sonic-server`.
#[derive(Debug)]
pub(crate) struct Program {
    pub address: SocketAddr,
    child: Child,
}

impl Program {
    /// Returns what the program wrote to stderr if it fails to start.
    pub(crate) fn start(models: &Path, flags: &[&str]) -> Result<Self, String> {
        Self::start_on(Path::new(""), models, flags)
    }

    /// Runs networks on the ONNX Runtime in `library`, or on rten if that is empty.
    pub(crate) fn start_on(library: &Path, models: &Path, flags: &[&str]) -> Result<Self, String> {
        let mut child = Command::new(env!("CARGO_BIN_EXE_sonic-server"))
            .env("ORT_DYLIB_PATH", library)
            .arg("--models")
            .arg(models)
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        if line.is_empty() {
            let output = child.wait_with_output().unwrap();
            assert!(!output.status.success());
            return Err(String::from_utf8(output.stderr).unwrap());
        }
        let address = line.trim_end().parse().unwrap();
        Ok(Self { address, child })
    }

    /// Stops it, and returns what it wrote to stderr.
    pub(crate) fn stop(mut self) -> String {
        self.child.kill().unwrap();
        let mut log = String::new();
        self.child
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut log)
            .unwrap();
        log
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}
