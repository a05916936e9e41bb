//! Scaffolds of very different configs, unedited, against real Triton, which checks each tensor's
//! name, type and shape.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use sonic_tests::{Triton, shared};

use crate::support::{Sandbox, assert_has, build, cargo, run, shell};

/// A scaffold, and the server that it calls.
pub(crate) struct Trip {
    sandbox: Sandbox,
    triton: Triton,
}

impl Trip {
    /// A model whose every output is the input at the same position.
    fn echo(name: &str, config: &str, flags: &[&str]) -> Option<Self> {
        Some(Self::from_config(
            Triton::builder().echo(name, config).start()?,
            name,
            flags,
        ))
    }

    pub(crate) fn from_config(triton: Triton, name: &str, flags: &[&str]) -> Self {
        let model = triton.repository().join(name);
        Self::new(triton, &[&[model.to_str().unwrap()], flags].concat())
    }

    fn new(triton: Triton, arguments: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        sandbox
            .codegen(&[arguments, &["--out", "producer"]].concat())
            .success();
        Self { sandbox, triton }
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.sandbox.path("producer")
    }

    /// Asserts that the sample gives a product, and that each event gives the one beside it.
    #[track_caller]
    pub(crate) fn assert_products(&self, cases: &[(Value, Value)]) -> Value {
        let program = build(&self.folder());
        let address = self.triton.address().to_string();
        let products = |events: &[&str]| -> Vec<Value> {
            let mut job = Command::new(&program);
            job.args(events)
                .args(["--server", &address])
                .current_dir(self.sandbox.path(""));
            let printed = run(&mut job).success().stdout;
            printed
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect()
        };
        let (events, expected): (Vec<_>, Vec<_>) = cases
            .iter()
            .map(|(event, product)| (event.to_string(), product.clone()))
            .unzip();
        self.sandbox.write("events.jsonl", events.join("\n"));
        // Not `assert_eq`, which would print megabytes.
        let found = products(&["events.jsonl"]);
        assert!(
            found == expected,
            "found {:.2000}",
            json!(found).to_string()
        );
        let [sample] = products(&["--sample"]).try_into().unwrap();
        sample
    }

    #[track_caller]
    pub(crate) fn assert_lint_free(&self) {
        let lints = [
            "clippy",
            "--all-targets",
            "--",
            "-Dwarnings",
            "-Wclippy::pedantic",
        ];
        run(&mut cargo(&self.folder(), &lints)).success();
    }
}

/// Inputs `x0`, `x1`, … and outputs `y0`, `y1`, … of these types and dims.
fn config(max_batch_size: usize, tensors: &[(&str, &str)]) -> String {
    let declare = |(index, (datatype, dims)): (usize, &(&str, &str))| {
        format!(
            "input {{ name: 'x{index}' data_type: TYPE_{datatype} dims: {dims} }}\n\
             output {{ name: 'y{index}' data_type: TYPE_{datatype} dims: {dims} }}"
        )
    };
    let tensors: Vec<_> = tensors.iter().enumerate().map(declare).collect();
    format!("max_batch_size: {max_batch_size}\n{}", tensors.join("\n"))
}

/// The event and the product that hold these values, for a [`config`].
fn echoed(values: &Value) -> (Value, Value) {
    let named = |letter| {
        let values = values.as_array().unwrap().iter().enumerate();
        values
            .map(|(index, value)| (format!("{letter}{index}"), value.clone()))
            .collect()
    };
    (named('x'), named('y'))
}

#[test]
fn every_datatype() {
    let values = [
        ("BOOL", json!([true, false])),
        ("UINT8", json!([0, u8::MAX])),
        ("UINT16", json!([1, u16::MAX])),
        ("UINT32", json!([2, u32::MAX])),
        ("UINT64", json!([3, u64::MAX])),
        ("INT8", json!([i8::MIN, 4])),
        ("INT16", json!([i16::MIN, 5])),
        ("INT32", json!([i32::MIN, 6])),
        ("INT64", json!([i64::MIN, 7])),
        ("FP16", json!([0.5, -65504.0])),
        ("BF16", json!([0.25, -384.0])),
        ("FP32", json!([0.1, -1e30])),
        ("FP64", json!([0.1, -1e300])),
        ("STRING", json!(["größe\n", ""])),
    ];
    let tensors = values.each_ref().map(|(datatype, _)| (*datatype, "2"));
    if let Some(trip) = Trip::echo("datatypes", &config(4, &tensors), &[]) {
        trip.assert_products(&[echoed(&json!(values.map(|(_, value)| value)))]);
        trip.assert_lint_free();
    }
}

#[test]
fn variable_dimensions_in_every_position_and_batches_past_the_limit() {
    let tensors = [
        ("FP32", "-1"),
        ("INT32", "[2, -1]"),
        ("FP16", "[-1, 1, -1, 1, 2]"),
        ("STRING", "[-1, 2]"),
    ];
    let small = json!([[1.5], [[1], [2]], [[[[[1.0, 2.0]]]]], [["a", "b"]]]);
    let large = json!([
        [2.5, 3.5],
        [[3, 4], [5, 6]],
        [[[[[3.0, 4.0]], [[5.0, 6.0]]]]],
        [["c", "d"], ["e", "f"]]
    ]);
    let five: Vec<_> = (0..4)
        .map(|i| [&small, &large, &small, &small, &large].map(|entry| &entry[i]))
        .collect();
    if let Some(trip) = Trip::echo("variable", &config(2, &tensors), &[]) {
        trip.assert_products(&[echoed(&small), echoed(&large), echoed(&json!(five))]);
        trip.assert_lint_free();
    }
}

#[test]
fn no_batch_axis_optional_inputs_and_no_derive() {
    let config = config(0, &[("INT64", "[2, 2]")])
        + "input { name: 'gain' data_type: TYPE_FP32 dims: 1 optional: true }
           input { name: 'notes' data_type: TYPE_STRING dims: -1 optional: true }
           output { name: 'sent' data_type: TYPE_INT32 dims: 1 }";
    let script = "
import numpy, triton_python_backend_utils as pb
class TritonPythonModel:
    def execute(self, requests):
        return [pb.InferenceResponse([
            pb.Tensor('y0', pb.get_input_tensor_by_name(request, 'x0').as_numpy()),
            pb.Tensor('sent', numpy.array([len(request.inputs())], numpy.int32)),
        ]) for request in requests]";
    let Some(triton) = Triton::builder()
        .model("unbatched", &config, script)
        .start()
    else {
        return;
    };
    let trip = Trip::from_config(
        triton,
        "unbatched",
        &["--no-derive", "--rename", "gain=scale"],
    );
    let (first, second) = (json!([[1, 2], [3, 4]]), json!([[5, 6], [7, 8]]));
    let sample = trip.assert_products(&[
        (json!({"x0": first}), json!({"y0": first, "sent": [1]})),
        (
            json!({"x0": first, "scale": [2]}),
            json!({"y0": first, "sent": [2]}),
        ),
        (
            json!({"x0": [first, second]}),
            json!({"y0": [first, second], "sent": [[1], [1]]}),
        ),
    ]);
    assert_eq!(sample["sent"], json!([3]));
    trip.assert_lint_free();

    assert!(
        !trip
            .sandbox
            .read("producer/src/lib.rs")
            .contains("SonicModel")
    );
    let readme = trip.sandbox.read("producer/README.md");
    let command = readme
        .lines()
        .find(|line| line.contains("sonic-codegen bindings"))
        .unwrap();
    let before = trip.sandbox.read("producer/src/bindings.rs");
    let mut shell = shell(command);
    run(shell.current_dir(trip.sandbox.path("producer"))).success();
    assert_eq!(trip.sandbox.read("producer/src/bindings.rs"), before);
}

#[test]
fn awkward_names_labels_and_selected_outputs() {
    let config = r#"
        max_batch_size: 2
        input { name: "event" data_type: TYPE_FP32 dims: 3 }
        input { name: "type" data_type: TYPE_INT32 dims: 1 }
        input { name: "*/ \"a\"\\{b}:0" data_type: TYPE_INT32 dims: 1 }
        input { name: "index" data_type: TYPE_INT32 dims: 1 }
        input { name: "Index" data_type: TYPE_INT32 dims: 1 }
        output { name: "len" data_type: TYPE_FP32 dims: 3 label_filename: "all.txt" }
        output { name: "1 ü" data_type: TYPE_INT32 dims: 1 }
        output { name: "type" data_type: TYPE_INT32 dims: 1 }
        output { name: "unwanted" data_type: TYPE_INT32 dims: 1 }"#;
    let server = Triton::builder()
        .echo("9-sonic", config)
        .file("9-sonic/all.txt", "self\n\"b\"\nc\n");
    let Some(triton) = server.start() else {
        return;
    };
    let flags = ["--rename", "Index=given", "--outputs", "len,1 ü,type"];
    let trip = Trip::from_config(triton, "9-sonic", &flags);
    let event = json!({"event": [0.5, 1.5, 2.5], "type": [1], "*/ \"a\"\\{b}:0": [2], "index": [3], "Index": [4]});
    let scores = json!([{"self": 0.5, "\"b\"": 1.5, "c": 2.5}]);
    let product = json!({"len": [0.5, 1.5, 2.5], "len_scores": scores, "1 ü": [1], "type": [2]});
    trip.assert_products(&[(event, product)]);
    trip.assert_lint_free();
}

#[test]
fn suffixed_names_are_filled_as_f32() {
    let config = "
        max_batch_size: 8
        input { name: 'x0_DataConverter:FloatApFixed16F6Converter' data_type: TYPE_UINT16 dims: 2 }
        output { name: 'y0_DataConverter:FloatApFixed16F6Converter' data_type: TYPE_UINT16 dims: 2 }";
    if let Some(trip) = Trip::echo("fpga", config, &[]) {
        // 0.2505 lies between 256 and 257 steps of 1/1024, and is truncated.
        trip.assert_products(&[(json!({"x0": [-1.5, 0.2505]}), json!({"y0": [-1.5, 0.25]}))]);
    }
}

#[test]
fn an_entry_of_8_mb_stays_off_the_stack_and_out_of_the_source_tree() {
    let Some(trip) = Trip::echo("large", &config(1, &[("INT64", "[1024, 1024]")]), &[]) else {
        return;
    };
    let files = trip.sandbox.files("producer");
    let size = |file: &String| {
        fs::metadata(trip.sandbox.path("producer").join(file))
            .unwrap()
            .len()
    };
    assert!(files.iter().map(size).sum::<u64>() < 30_000, "{files:?}");
    let rows: Vec<Vec<_>> = (0..1024)
        .map(|row| (0..1024).map(|i| (row + 3 * i) % 10).collect())
        .collect();
    let sample = trip.assert_products(&[echoed(&json!([rows]))]);
    assert_eq!(sample["y0"][1023][1023], 1);
    run(&mut cargo(
        &trip.sandbox.path("producer"),
        &["test", "--test", "sample"],
    ))
    .success();
}

#[test]
fn an_ensemble() {
    let step = |from, to| {
        format!(
            "{{ model_name: 'step' model_version: -1
                input_map {{ key: 'x0' value: '{from}' }} output_map {{ key: 'y0' value: '{to}' }} }}"
        )
    };
    let signature = config(4, &[("FP64", "[-1, 2]")]);
    let (first, second) = (step("x0", "between"), step("between", "y0"));
    let ensemble = format!(
        "platform: 'ensemble' {signature} ensemble_scheduling {{ step [{first}, {second}] }}"
    );
    let server = Triton::builder()
        .echo("step", &signature)
        .file("pipeline/config.pbtxt", ensemble);
    if let Some(triton) = server.file("pipeline/1/empty", "").start() {
        let trip = Trip::from_config(triton, "pipeline", &[]);
        trip.assert_products(&[echoed(&json!([[[1.0, 2.0], [3.0, 4.0]]]))]);
    }
}

#[test]
fn a_model_that_triton_completed() {
    let script = "
import triton_python_backend_utils as pb
class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config):
        config.add_input({'name': 'x', 'data_type': 'TYPE_INT16', 'dims': [-1, 2]})
        config.add_output({'name': 'negated', 'data_type': 'TYPE_INT16', 'dims': [-1, 2]})
        config.set_max_batch_size(4)
        return config
    def execute(self, requests):
        return [pb.InferenceResponse([pb.Tensor('negated', -r.inputs()[0].as_numpy())]) for r in requests]";
    let Some(triton) = Triton::builder()
        .model("completed", r#"backend: "python""#, script)
        .start()
    else {
        return;
    };
    let (address, on_disk) = (
        triton.address().to_string(),
        triton.repository().join("completed"),
    );
    let trip = Trip::new(triton, &["--from-server", &address, "completed"]);
    let codegen = |arguments: &[&str]| trip.sandbox.codegen(arguments);
    codegen(&[on_disk.to_str().unwrap()]).failure(&["--from-server"]);
    trip.assert_products(&[(json!({"x": [[1, -2]]}), json!({"negated": [[-1, 2]]}))]);
    let ran = run(&mut cargo(
        &trip.sandbox.path("producer"),
        &["run", "--quiet"],
    ));
    assert_has(&ran.success().stdout, &["[-1,-1]"]);

    let written = "producer/models/completed";
    let fetched =
        codegen(&["inspect", "--pbtxt", "--from-server", &address, "completed"]).success();
    assert_eq!(
        codegen(&["inspect", "--pbtxt", written]).success().stdout,
        fetched.stdout
    );
    codegen(&["check", written, "--server", &address]).success();
    codegen(&["bindings", "--from-server", &address, "absent"]).failure(&["absent", "completed 1"]);
}

#[test]
fn the_seven_inputs_of_deeptau() {
    let Some(path) = shared("configs/cms-tau/deeptau_2018v2p5/config.pbtxt") else {
        return;
    };
    let script = "
import json, numpy, triton_python_backend_utils as pb
class TritonPythonModel:
    def initialize(self, args):
        [self.output] = json.loads(args['model_config'])['output']
    def total(self, request):
        total = sum(tensor.as_numpy().sum() for tensor in request.inputs())
        return pb.Tensor(self.output['name'], numpy.full([1, *self.output['dims']], total, numpy.float32))
    def execute(self, requests):
        return [pb.InferenceResponse([self.total(request)]) for request in requests]";
    let config = fs::read_to_string(path).unwrap();
    if let Some(triton) = Triton::builder()
        .model("deeptau_2018v2p5", &config, script)
        .start()
    {
        let sample = Trip::from_config(triton, "deeptau_2018v2p5", &[]).assert_products(&[]);
        let scores = sample.as_object().unwrap().values().next().unwrap();
        assert_eq!(
            scores[0],
            43.0 + (11.0 * 11.0 + 21.0 * 21.0) * (86.0 + 64.0 + 38.0)
        );
    }
}
