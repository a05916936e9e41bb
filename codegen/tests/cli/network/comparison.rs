//! `check` of a whole config against its network. The Triton that the tests have lacks the ONNX
//! backend, so each verdict is the one that the backend's source gives.

use std::fs;

use sonic_tests::Edit;

use super::{exported, with_network};
use crate::support::{Ran, assert_has};

const X: &str = "input { name: 'x' data_type: TYPE_FP32 dims: 3 }";
const Y: &str = "output { name: 'y' data_type: TYPE_FP32 dims: 3 }";

/// A config with these `dims` and other fields for `x` and for `y`.
fn config(max_batch_size: u32, x: &str, y: &str) -> String {
    let [x, y] =
        [(X, x), (Y, y)].map(|(tensor, dims)| tensor.edited("dims: 3", &format!("dims: {dims}")));
    format!("max_batch_size: {max_batch_size} {x} {y}")
}

fn plain() -> String {
    config(4, "3", "3")
}

fn with_w(max_batch_size: u32, optional: bool) -> String {
    let dims = if max_batch_size == 0 { "[-1, 3]" } else { "3" };
    let w = format!("input {{ name: 'w' data_type: TYPE_FP32 dims: 3 optional: {optional} }}");
    config(max_batch_size, dims, dims) + &w
}

fn stateful() -> String {
    plain()
        + "sequence_batching {
            control_input { name: 'start' control { kind: CONTROL_SEQUENCE_START int32_false_true: [0, 1] } }
            state { input_name: 'before' output_name: 'after' data_type: TYPE_FP32 dims: 3 }
        }"
}

fn ragged() -> String {
    config(4, "-1 allow_ragged_batch: true", "-1")
        + "batch_input { kind: BATCH_ELEMENT_COUNT target_name: 'lengths' data_type: TYPE_FP32 source_input: 'x' }
        batch_output { kind: BATCH_SCATTER_WITH_INPUT_SHAPE target_name: 'y' source_input: 'x' }"
}

fn check(network: &str, config: &str) -> Option<Ran> {
    let sandbox = with_network(network, "m/1/model.onnx")?;
    sandbox.write("m/config.pbtxt", format!("backend: 'onnxruntime' {config}"));
    Some(sandbox.codegen(&["check", "m"]))
}

#[test]
fn what_the_backend_accepts_passes_in_silence() {
    let reshaped = "[1, 3] reshape { shape: 3 }";
    let single = "1 reshape { shape: [] }";
    for (network, config) in [
        ("good/named", plain()),
        ("good/named", config(0, "[-1, 3]", "[-1, 3]")),
        ("good/named", config(4, reshaped, reshaped)),
        ("good/unnamed", config(4, "5", "-1")),
        ("good/vector", config(4, single, single)),
        ("good/ir3", plain()),
        ("good/default", plain()),
        ("good/default", with_w(0, true)),
        (
            "good/scalars",
            config(0, "3", "3") + "input { name: 'by' data_type: TYPE_FP32 dims: 1 }",
        ),
        ("stateful", stateful()),
        ("ragged", ragged()),
    ] {
        let Some(ran) = check(network, &config) else {
            return;
        };
        assert_eq!(ran.success().stderr, "", "{network}: {config}");
    }
}

#[test]
fn what_the_backend_refuses_is_shown() {
    let by = "input { name: 'by' data_type: TYPE_FP32 dims: 2 }";
    let z = "input { name: 'z' data_type: TYPE_FP32 dims: 3 }";
    for (network, config, difference) in [
        (
            "good/named",
            plain().edited("'x'", "'in'"),
            "input `in` is not in m/1/model.onnx",
        ),
        (
            "good/named",
            plain().edited("'x'", "'in'"),
            "has an input `x`, which the config lacks",
        ),
        (
            "good/named",
            plain().edited("'y'", "'Y'"),
            "did you mean `y`?",
        ),
        (
            "good/named",
            plain().edited("FP32", "INT32"),
            "`y` is INT32 in the config, but FP32",
        ),
        (
            "good/named",
            config(4, "4", "3"),
            "[-1, 4] in the config, with the batch axis, but [-1, 3]",
        ),
        (
            "good/named",
            config(4, "-1", "3"),
            "input `x` has the shape [-1, -1]",
        ),
        (
            "good/named",
            config(4, "3", "-1"),
            "output `y` has the shape [-1, -1]",
        ),
        (
            "good/named",
            config(0, "3", "[-1, 3]"),
            "[3] in the config, but [-1, 3]",
        ),
        (
            "good/named",
            config(4, "3 reshape { shape: [3, 1] }", "3"),
            "after its `reshape`",
        ),
        (
            "good/named",
            config(0, "[-1, 3] optional: true", "[-1, 3]"),
            "no value of its own",
        ),
        (
            "good/named",
            config(4, "3 allow_ragged_batch: true", "3"),
            "is ragged",
        ),
        ("good/fixed", plain(), "`max_batch_size` has to be 0"),
        ("good/ir3", with_w(0, true), "input `w` is not in"),
        ("good/default", with_w(0, false), "has to be `optional`"),
        ("good/default", with_w(4, true), "only without batching"),
        (
            "good/scalars",
            config(0, "3", "3") + by,
            "a scalar has `dims: [ 1 ]`",
        ),
        ("no_rank", plain(), "takes it for a scalar"),
        (
            "sequence",
            plain() + z,
            "output `list` of m/1/model.onnx is a sequence",
        ),
        ("stateful", plain(), "has an input `start`"),
        (
            "stateful",
            stateful().edited("int32_", "fp32_"),
            "control `start` is FP32",
        ),
        (
            "stateful",
            stateful().edited("'after'", "'next'"),
            "state's output `next` is not in",
        ),
        (
            "ragged",
            ragged().edited("'lengths'", "'sizes'"),
            "batch input `sizes` is not in",
        ),
    ] {
        let Some(ran) = check(network, &config) else {
            return;
        };
        ran.failure(&[difference]);
    }
}

#[test]
fn what_the_file_cannot_settle_is_a_warning() {
    let converted = "'x_DataConverter:FloatApFixed16F6Converter' data_type: TYPE_UINT16";
    for (network, config, doubt) in [
        (
            "good/unnamed",
            config(4, "5", "5"),
            "unless ONNX Runtime can work out",
        ),
        ("no_output_rank", plain(), "its shape is not compared"),
        (
            "good/named",
            plain().edited("'x' data_type: TYPE_FP32", converted),
            "converter's suffix",
        ),
    ] {
        let Some(ran) = check(network, &config) else {
            return;
        };
        assert_has(&ran.success().stderr, &["warning", doubt]);
    }
}

#[test]
fn each_served_version_is_compared_and_no_other_backends_network() {
    let Some(sandbox) = with_network("good/named", "m/10/model.onnx") else {
        return;
    };
    let other = fs::read(exported().unwrap().join("good/fixed.onnx")).unwrap();
    sandbox.write("m/9/model.onnx", other);
    let check = |more: &str| {
        sandbox
            .write("m/config.pbtxt", plain() + more)
            .codegen(&["check", "m"])
    };
    check("").success();
    check("version_policy { all {} }").failure(&["m/9/model.onnx"]);

    let agent = "model_repository_agents { agents { name: 'decrypt' } }";
    check(&format!("version_policy {{ all {{}} }} {agent}")).success();

    sandbox
        .write("m/9/model.graphdef", "")
        .write("m/10/model.graphdef", "");
    check("version_policy { all {} } platform: 'tensorflow_graphdef'").success();
}
