//! The verdict of `check` on small repositories, against real Triton's.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::pin::pin;
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::{RepositoryModelLoadRequest, RepositoryModelUnloadRequest};
use sonic_tests::{Triton, copy_folder, root};
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint};

use crate::support::Sandbox;

const REFEREED: &str = include_str!("load_rules/refereed.toml");
const FROM_SOURCE: &str = include_str!("load_rules/from_source.toml");

/// Answers every request with no tensors, which is enough for a warm-up.
const SCRIPT: &str = "
import triton_python_backend_utils as utils
class TritonPythonModel:
    def execute(self, requests):
        return [utils.InferenceResponse([]) for _ in requests]
";

/// Makes [`SCRIPT`] add the tensors `x` and `y` to its config.
const COMPLETION: &str = "
    @staticmethod
    def auto_complete_config(config):
        config.add_input({'name': 'x', 'data_type': 'TYPE_FP32', 'dims': [1]})
        config.add_output({'name': 'y', 'data_type': 'TYPE_FP32', 'dims': [1]})
        return config
";

/// One model, as `refereed.toml` describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    config: Option<String>,
    files: Option<Vec<String>>,
    #[serde(default)]
    completes: bool,
    triton: Option<String>,
    error: Option<String>,
    untyped: Option<String>,
    network: Option<String>,
    warning: Option<String>,
}

type Cases = BTreeMap<String, Case>;

impl Case {
    /// The text of each `STEP(...)`.
    fn steps(&self) -> impl Iterator<Item = &str> {
        let starts = self
            .config
            .iter()
            .flat_map(|text| text.split("STEP(").skip(1));
        starts.map(|rest| rest.split_once(')').unwrap().0)
    }

    fn step_models(&self) -> impl Iterator<Item = &str> {
        self.steps()
            .map(|step| step.split([',', ' ']).next().unwrap())
    }

    fn spelt_out(&self) -> Option<String> {
        let mut text = self.config.clone()?;
        for step in self.steps() {
            text = text.replace(&format!("STEP({step})"), &spell_out_step(step));
        }
        let words = [
            ("ENSEMBLE", "platform: 'ensemble' BATCHED"),
            (
                "FACILE",
                "BATCHED input { name: 'input' data_type: TYPE_FP32 dims: 47 } output { name: 'output/BiasAdd' FLOAT }",
            ),
            ("PYTHON", "backend: 'python'"),
            ("BATCHED", "max_batch_size: 4"),
            (" IO", " input { X } output { Y }"),
            (" X ", " name: 'x' FLOAT "),
            (" Y ", " name: 'y' FLOAT "),
            (" Z ", " name: 'z' FLOAT "),
            ("FLOAT", "data_type: TYPE_FP32 dims: 1"),
        ];
        Some(
            words
                .iter()
                .fold(text, |text, (short, long)| text.replace(short, long)),
        )
    }

    fn write(&self, sandbox: &Sandbox, name: &str) {
        let folder = format!("repo/{name}");
        let config = self.spelt_out();
        let default = match &config {
            Some(text) if text.contains("ensemble") => "1/",
            _ => "1/model.py",
        };
        if let Some(config) = config {
            sandbox.write(format!("{folder}/config.pbtxt"), config);
        }
        let script = [SCRIPT, if self.completes { COMPLETION } else { "" }].concat();
        for file in self.files.as_deref().unwrap_or(&[default.to_owned()]) {
            let (path, contents) = file.split_once('=').unwrap_or((file, &script));
            if path.ends_with('/') {
                fs::create_dir_all(sandbox.path(&folder).join(path)).unwrap();
            } else if file.ends_with("/model.onnx") {
                let network = fs::read(root().join("models/facile_all_v2/1/model.onnx"));
                sandbox.write(format!("{folder}/{path}"), network.unwrap());
            } else {
                sandbox.write(format!("{folder}/{path}"), contents);
            }
        }
    }

    /// What is wrong with the verdict of `check` on the repository in `sandbox`, if anything.
    fn fault_of_check(&self, sandbox: &Sandbox, name: &str) -> Option<String> {
        let ran = sandbox.codegen(&["check", "repo"]);
        let path = format!("repo/{name}");
        let is_own = |line: &&str| line.split_whitespace().nth(1) == Some(&path);
        let line = ran.stdout.lines().find(is_own).unwrap_or_default();
        let says = |level: &str, words: &str| {
            let mut lines = ran.stderr.lines();
            lines.any(|line| line.starts_with(level) && line.contains(words))
        };
        let failures = [
            ("(Triton would refuse it", &self.error),
            ("(it cannot be typed", &self.untyped),
            ("(its network does not match", &self.network),
        ];
        let failure = failures
            .iter()
            .find_map(|(note, words)| Some((note, words.as_ref()?)));
        let is_right = match (failure, &self.warning) {
            (Some((note, words)), _) => {
                !ran.succeeded && line.contains(note) && says("error", words)
            }
            (None, Some(words)) => line.starts_with("ok") && says("warning", words),
            // A step that cannot be typed fails the repository, but not its ensemble.
            (None, None) => line.starts_with("ok") && !says("warning", ""),
        };
        (!is_right).then(|| format!("{name}: `check` says\n{}{}", ran.stdout, ran.stderr))
    }
}

/// From `MODEL [VERSION], KEY=VALUE ..., KEY=VALUE ...`.
fn spell_out_step(step: &str) -> String {
    let [model, inputs, outputs] = step.split(',').collect::<Vec<_>>()[..] else {
        panic!("a step has three parts: {step}");
    };
    let (model, version) = model.split_once(' ').unwrap_or((model, "-1"));
    let mut text = format!("step {{ model_name: '{model}'");
    if version != "unset" {
        write!(text, " model_version: {version}").unwrap();
    }
    for (map, pairs) in [("input_map", inputs), ("output_map", outputs)] {
        for (key, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
            write!(text, "\n{map} {{ key: '{key}' value: '{value}' }}").unwrap();
        }
    }
    text + " }\n"
}

/// A repository with one case's model, and the models that its steps lead to.
fn repository(cases: &Cases, name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let (mut pending, mut written) = (vec![name], BTreeSet::new());
    while let Some(name) = pending.pop() {
        if let Some(case) = cases.get(name).filter(|_| written.insert(name)) {
            case.write(&sandbox, name);
            pending.extend(case.step_models());
        }
    }
    sandbox
}

fn assert_check_is_right(cases: &str, least_reasons: usize) {
    let cases: Cases = toml::from_str(cases).unwrap();
    let reasons: BTreeSet<_> = cases
        .values()
        .filter_map(|case| case.error.as_ref())
        .collect();
    assert!(reasons.len() >= least_reasons, "{}", reasons.len());
    let faults: Vec<_> = (cases.iter())
        .filter_map(|(name, case)| case.fault_of_check(&repository(&cases, name), name))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn check_gives_each_refereed_verdict_for_its_reason() {
    assert_check_is_right(REFEREED, 100);
}

#[test]
fn check_follows_the_source_of_the_backends_that_cannot_referee() {
    assert_check_is_right(FROM_SOURCE, 15);
}

/// Loads a model. If Triton refuses it, returns the status and the log, as either may have the cause.
async fn refusal(
    triton: &mut Triton,
    server: &mut GrpcInferenceServiceClient<Channel>,
    name: &str,
) -> Option<String> {
    // Now and then Triton crashes as it drops an instance that it has only just made.
    for _ in 0..10 {
        let logged = triton.log().len();
        let log = || triton.log().split_off(logged);
        let mut load = pin!(server.repository_model_load(RepositoryModelLoadRequest {
            model_name: name.to_owned(),
            ..Default::default()
        }));
        let started = Instant::now();
        let answer = loop {
            if let Ok(answer) = timeout(Duration::from_millis(50), &mut load).await {
                break answer;
            }
            // When a Python model's file is missing, Triton logs that and then never answers.
            if log().contains("Failed to preinitialize Python stub") {
                return Some(log());
            }
            assert!(
                started.elapsed() < Duration::from_mins(2),
                "Triton hangs on {name}"
            );
        };
        match answer {
            Ok(_) => return None,
            // Only a status that the client made up for a lost connection has a source.
            Err(status) if status.source().is_some() => triton.restart(),
            Err(status) => return Some(format!("{}\n{}", status.message(), log())),
        }
    }
    panic!("Triton keeps crashing on {name}");
}

/// Gives these cases to a Triton of their own, and returns where it disagrees with them.
#[tokio::main(flavor = "current_thread")]
async fn faults_of_triton(cases: &Cases, names: &[&str], steps: &BTreeSet<&str>) -> Vec<String> {
    let builder = Triton::builder()
        .flag("--model-control-mode=explicit")
        // A load that never ends keeps its thread.
        .flag("--model-load-thread-count=32");
    let Some(mut triton) = builder.start() else {
        return Vec::new();
    };
    let endpoint = Endpoint::from_shared(format!("http://{}", triton.address())).unwrap();
    let mut server = GrpcInferenceServiceClient::new(endpoint.connect().await.unwrap());
    for name in names {
        copy_folder(&repository(cases, name).path("repo"), &triton.repository());
    }

    let mut faults = Vec::new();
    for &name in names {
        let refusal = refusal(&mut triton, &mut server, name).await;
        match (&cases[name].triton, &refusal) {
            (Some(words), Some(refusal)) if refusal.contains(words) => {}
            (None, None) => {}
            _ => faults.push(format!(
                "{name}: {}",
                refusal.as_deref().unwrap_or("Triton loads it")
            )),
        }
        // A loaded model is a Python process, worth keeping only as a step. A refused step has to
        // be forgotten, or Triton does not give the cause again.
        if refusal.is_some() == steps.contains(name) {
            let unload = RepositoryModelUnloadRequest {
                model_name: name.to_owned(),
                ..Default::default()
            };
            // If Triton has crashed, the next load starts it again.
            _ = server.repository_model_unload(unload).await;
        }
    }
    faults
}

#[test]
fn real_triton_gives_each_refereed_verdict_for_its_reason() {
    let cases: Cases = toml::from_str(REFEREED).unwrap();
    let steps: BTreeSet<_> = cases.values().flat_map(Case::step_models).collect();
    // Loading a Python model is mostly waiting, so several servers share the work. The first has
    // the ensembles, so that each step is loaded once.
    let mut shares = [const { Vec::new() }; 4];
    for (index, (name, case)) in cases.iter().enumerate() {
        assert_eq!(
            case.triton.is_some(),
            case.error.is_some(),
            "{name} needs both reasons"
        );
        let is_linked = steps.contains(name.as_str()) || case.steps().next().is_some();
        shares[if is_linked { 0 } else { 1 + index % 3 }].push(name.as_str());
    }
    let faults = thread::scope(|scope| {
        let judges = (shares.each_ref())
            .map(|names| scope.spawn(|| faults_of_triton(&cases, names, &steps)));
        judges.map(|judge| judge.join().unwrap()).concat()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
