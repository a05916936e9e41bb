//! When a variable first axis is taken for a batch.

use super::with_network;
use crate::support::assert_has;

#[test]
fn only_a_flag_a_name_or_a_trial_makes_the_first_axis_a_batch() {
    const MIXED: &str = "depended on the other rows";
    const UNKNOWN: &str = "no trial could show";
    for (network, flags, size, reason) in [
        ("rows", &[][..], 4, "no entry affected another"),
        ("tokens", &[], 4, "no entry affected another"),
        ("sum", &[], 0, MIXED),
        ("faint", &[], 0, MIXED),
        ("maximum", &[], 0, MIXED),
        ("earlier", &[], 0, MIXED),
        ("later", &[], 0, MIXED),
        ("count", &[], 0, MIXED),
        ("threshold", &[], 0, MIXED),
        ("neighbours", &[], 0, MIXED),
        ("pooled", &[], 0, UNKNOWN),
        ("constant", &[], 0, UNKNOWN),
        ("foreign", &[], 0, UNKNOWN),
        ("foreign_named", &[], 4, "calls it that"),
        ("sum", &["--max-batch-size", "8"], 8, "up to 8 entries"),
    ] {
        let Some(sandbox) = with_network(&format!("axis/{network}"), "net.onnx") else {
            return;
        };
        let shown = sandbox.codegen(&[&["inspect", "net.onnx"], flags].concat());
        let shown = shown.success();
        let line = format!("max_batch_size {size}\n");
        assert!(shown.stdout.contains(&line), "{network}: {}", shown.stderr);
        assert_has(&shown.stderr, &[reason]);
    }
}

#[test]
fn check_fails_a_model_that_triton_would_complete_with_a_false_batch() {
    let Some(sandbox) = with_network("axis/sum", "m/1/model.onnx") else {
        return;
    };
    let refused = sandbox.codegen(&["check", "m"]);
    let refused = refused.failure(&["rows affect one another"]);
    assert_has(&refused.stdout, &["Triton would mix its events"]);

    let whole = sandbox.codegen(&["inspect", "--pbtxt", "m"]).success();
    sandbox.write("m/config.pbtxt", whole.stdout);
    sandbox.codegen(&["check", "m"]).success();
}
