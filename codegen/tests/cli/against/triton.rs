//! Every ordered pair of some configs: the verdict on requests against what real Triton does with
//! them, and the verdict on our client against what that does.

use std::collections::BTreeMap;

use prost::Message;
use serde_json::Value;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_proto::inference::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use sonic_proto::inference::{InferParameter, ModelConfig, ModelInferRequest};
use sonic_proto::numbered_datatype;
use sonic_schema::{Config, Datatype, Kind, ParseOptions, Source};
use sonic_tests::{Edit, Triton};
use tonic::transport::{Channel, Endpoint};

use crate::support::Sandbox;

const BASE: &str = r#"
    backend: "python" instance_group { kind: KIND_CPU } max_batch_size: 8
    input { name: "x" data_type: TYPE_FP32 dims: [3] }
    output { name: "y" data_type: TYPE_FP32 dims: [2] } # more
"#;

/// What each config replaces in [`BASE`].
const EDITS: &[&[(&str, &str)]] = &[
    &[],
    &[("[3]", "[-1]")],
    &[("[3]", "[4]")],
    &[("[3]", "[3, 1]")],
    &[("FP32 dims: [3]", "INT32 dims: [3]")],
    &[(
        "\"x\" data_type: TYPE_FP32",
        "'x_DataConverter:fp16' data_type: TYPE_FP16",
    )],
    &[("# more", "input { name: 't' data_type: TYPE_FP32 dims: 1 }")],
    &[(
        "# more",
        "input { name: 't' data_type: TYPE_FP32 dims: 1 optional: true }",
    )],
    &[(
        "# more",
        "output { name: 'z' data_type: TYPE_FP32 dims: 1 }",
    )],
    &[("[2]", "[-1]")],
    &[("FP32 dims: [2]", "FP64 dims: [2]")],
    &[("size: 8", "size: 4")],
    &[("size: 8", "size: 16"), ("[3]", "[-1]")],
    &[
        ("size: 8", "size: 0"),
        ("[3]", "[-1, 3]"),
        ("[2]", "[-1, 2]"),
    ],
    &[("size: 8", "size: 0"), ("[3]", "[6, 3]"), ("[2]", "[6, 2]")],
    &[("# more", "model_transaction_policy { decoupled: true }")],
    &[("# more", "sequence_batching {}")],
    &[(
        "# more",
        "sequence_batching { control_input { name: 'id' control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_STRING } } }",
    )],
];

/// Answers with zeros, in the types and shapes of its own config.
const SCRIPT: &str = "
import json, numpy, triton_python_backend_utils as utils
class TritonPythonModel:
    def initialize(self, args):
        self.config = json.loads(args['model_config'])
    def answer(self, request):
        batch = request.inputs()[0].shape()[:1] if self.config['max_batch_size'] else []
        zeros = lambda own: numpy.zeros([*batch, *map(abs, own['dims'])], utils.triton_string_to_numpy(own['data_type']))
        return utils.InferenceResponse([utils.Tensor(own['name'], zeros(own)) for own in self.config['output']])
    def execute(self, requests):
        if not utils.using_decoupled_model_transaction_policy(self.config):
            return [self.answer(request) for request in requests]
        for request in requests:
            request.get_response_sender().send(self.answer(request), utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
";

/// The smallest request that a config allows, or the largest.
fn request(config: &Config, model: &str, is_largest: bool) -> ModelInferRequest {
    let kind = Kind::of(config);
    let config = ModelConfig::decode(config.to_wire().as_slice()).unwrap();
    let is_full = is_largest && kind.sequence.is_none();
    let batch = if is_full { config.max_batch_size } else { 1 };
    let batch = (config.max_batch_size > 0).then_some(i64::from(batch));
    let mut request = ModelInferRequest {
        model_name: model.to_owned(),
        ..ModelInferRequest::default()
    };
    for input in config
        .input
        .iter()
        .filter(|own| is_largest || !own.optional)
    {
        let size = |&dim: &i64| {
            if dim > 0 {
                dim
            } else {
                1 + 99 * i64::from(is_largest)
            }
        };
        let shape: Vec<_> = batch
            .into_iter()
            .chain(input.dims.iter().map(size))
            .collect();
        let datatype = numbered_datatype(input.data_type).unwrap();
        let elements = usize::try_from(shape.iter().product::<i64>()).unwrap();
        (request.raw_input_contents).push(vec![0; elements * datatype.size().unwrap()].into());
        request.inputs.push(InferInputTensor {
            name: input.name.clone(),
            datatype: datatype.wire_name().to_owned(),
            shape,
            ..InferInputTensor::default()
        });
    }
    for output in config.output {
        request.outputs.push(InferRequestedOutputTensor {
            name: output.name,
            ..InferRequestedOutputTensor::default()
        });
    }
    if let Some(id) = kind.sequence {
        let id = match id {
            // Triton 2.51 pads a shorter id to this length, and its Python backend refuses the padding.
            Datatype::Bytes => ParameterChoice::StringParam("1".repeat(128)),
            _ => ParameterChoice::Int64Param(1),
        };
        let yes = || ParameterChoice::BoolParam(true);
        for (name, choice) in [("id", id), ("start", yes()), ("end", yes())] {
            let parameter_choice = Some(choice);
            (request.parameters).insert(
                format!("sequence_{name}"),
                InferParameter { parameter_choice },
            );
        }
    }
    request
}

/// Why Triton refuses a request that a client of `old` may send to `model`, if it refuses any.
async fn refusal(channel: &Channel, old: &Config, model: &str) -> Option<String> {
    let mut client = GrpcInferenceServiceClient::new(channel.clone());
    for request in [false, true].map(|is_largest| request(old, model, is_largest)) {
        let error = if old.decoupled().is_some() {
            let requests = tonic::codegen::tokio_stream::once(request);
            let mut stream = client
                .model_stream_infer(requests)
                .await
                .unwrap()
                .into_inner();
            stream.message().await.unwrap().unwrap().error_message
        } else {
            let status = client.model_infer(request).await.err();
            status
                .map(|own| own.message().to_owned())
                .unwrap_or_default()
        };
        if !error.is_empty() {
            return Some(error);
        }
    }
    None
}

/// Each model's changes, by its name.
fn changes(sandbox: &Sandbox, new: &str, old: &str) -> BTreeMap<String, Vec<Value>> {
    let ran = sandbox.codegen(&["check", new, "--against", old, "--json"]);
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    let models = found["models"].as_array().unwrap().iter();
    let entry = |model: &Value| {
        assert!(model["error"].is_null(), "{model}");
        let changes = model["changes"].as_array().unwrap().clone();
        (model["name"].as_str().unwrap().to_owned(), changes)
    };
    models.map(entry).collect()
}

#[tokio::test]
async fn the_verdicts_are_tritons_and_our_clients() {
    let edit = |config: String, (from, to): &(&str, &str)| config.edited(from, to);
    let config = |edits: &&[_]| edits.iter().fold(BASE.to_owned(), edit);
    let configs: Vec<_> = EDITS.iter().map(config).collect();
    let names: Vec<_> = (0..configs.len())
        .map(|index| format!("m{index}"))
        .collect();
    let models = names.iter().zip(&configs);
    let builder = models.fold(Triton::builder(), |all, (name, config)| {
        all.model(name, config, SCRIPT)
    });
    let Some(triton) = builder.flag("--disable-auto-complete-config").start() else {
        return;
    };
    let (address, served) = (triton.address().to_string(), triton.repository());
    let served = served.to_str().unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    let channel = endpoint.connect().await.unwrap();

    let sandbox = Sandbox::new();
    let (mut refused, mut disagreements) = (0, Vec::new());
    for (old_name, text) in names.iter().zip(&configs) {
        // One config under every name, so that each command judges it against them all.
        for name in &names {
            sandbox.write(format!("one/{name}/config.pbtxt"), text);
        }
        let old =
            Config::parse(Source::new("config.pbtxt", text), ParseOptions::default()).unwrap();
        let connected = sandbox
            .codegen(&["check", "one", "--server", &address])
            .stdout;
        let verdicts = changes(&sandbox, served, "one");
        assert_eq!(verdicts.len(), names.len());
        assert!(verdicts[old_name].is_empty());
        for (name, changes) in verdicts {
            let refusal = refusal(&channel, &old, &name).await;
            refused += usize::from(refusal.is_some());
            let breaks_requests = changes.iter().any(|own| own["breaks"] == "requests");
            let stops_ours = changes
                .iter()
                .any(|own| own["refused_on_connecting"] == true);
            let connects = connected.contains(&format!("ok      one/{name} "));
            if breaks_requests != refusal.is_some() || stops_ours == connects {
                disagreements.push(format!(
                    "{old_name} to {name}: {refusal:?}, {connects}, {changes:?}"
                ));
            }
        }
        assert_eq!(
            changes(&sandbox, "one", &address),
            changes(&sandbox, "one", served)
        );
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    let pairs = names.len() * (names.len() - 1);
    println!("Triton refused the requests of {refused} of {pairs} pairs");
    assert!(refused >= 60 && pairs - refused >= 60);

    sandbox.write("few/new/config.pbtxt", BASE);
    let found = changes(&sandbox, "few", &address);
    let fates = ["new", "m0"].map(|name| found[name][0]["change"].as_str().unwrap());
    assert_eq!(fates, ["it is new", "it is gone"]);
}
