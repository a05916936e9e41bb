use serde_json::{Value, json};
use sonic_tests::{Mock, Triton};

use crate::support::{Folder, assert_near, jet, lines, model, parse};

fn assert_scores(found: &Value, expected: &Value) {
    let (found, expected) = (found.as_object().unwrap(), expected.as_object().unwrap());
    assert!(found.keys().eq(expected.keys()));
    for (label, score) in found {
        assert_near(score, expected[label].clone(), 1e-4);
    }
}

fn empty_jet() -> Value {
    let features = jet().as_object().unwrap().clone();
    features
        .into_iter()
        .map(|(name, _)| (name, json!([])))
        .collect()
}

/// The reference events, and three that are made from the one with the shortest jets.
fn assert_reference_scores(folder: &Folder, source: &str) {
    let mut events = parse(&folder.read("cms/events/particlenet.jsonl"));
    let mut expected = parse(&folder.read("cms/events/particlenet.expected.jsonl"));
    let shortest = (0..expected.len()).min_by_key(|&index| expected[index]["pf_length"].as_u64());
    let zeros = json!({"b": 0, "bb": 0, "c": 0, "cc": 0, "uds": 0, "g": 0, "undef": 0, "pu": 0});
    for (list, empty) in [(&mut events, empty_jet()), (&mut expected, zeros)] {
        let jets = list[shortest.unwrap()]["jets"].as_array().unwrap().clone();
        let many: Vec<_> = jets.iter().cycle().take(1200).collect();
        list.push(json!({"event": 1, "jets": []}));
        list.push(json!({"event": 2, "jets": ([&[empty][..], &jets].concat())}));
        list.push(json!({"event": 3, "jets": many}));
    }
    folder.write("in", lines(events));

    let found = folder
        .run(&format!("particlenet in {source} --set timeout=0"))
        .ok();
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found["event"], expected["event"]);
        let [found, expected] = [found, expected].map(|event| event["jets"].as_array().unwrap());
        assert_eq!(found.len(), expected.len());
        found
            .iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_scores(found, expected));
    }
}

#[test]
fn the_real_model_gives_onnx_runtimes_scores_on_the_fallback() {
    let Some(folder) = Folder::with_cms() else {
        return;
    };
    assert_reference_scores(&folder, "--models cms/models");
}

#[test]
fn the_real_model_gives_onnx_runtimes_scores_on_triton() {
    let Some(folder) = Folder::with_cms() else {
        return;
    };
    let Some(triton) = Triton::builder()
        .onnx(folder.path("cms/models/particlenet_AK4"))
        .start()
    else {
        return;
    };
    assert_reference_scores(&folder, &format!("--server {}", triton.address()));
}

#[test]
fn the_sample_gives_a_probability_for_each_label() {
    let run = Folder::new().run("particlenet");
    assert!(
        run.stdout.starts_with(r#"{"event":1,"jets":[{"b":0."#),
        "{run:?}"
    );
    for jet in run
        .ok()
        .iter()
        .flat_map(|event| event["jets"].as_array().unwrap())
    {
        let scores = jet
            .as_object()
            .unwrap()
            .values()
            .map(|score| score.as_f64().unwrap());
        assert_eq!(scores.len(), 8);
        assert_near(&scores.sum::<f64>().into(), 1.0, 1e-5);
    }
}

#[test]
fn only_a_jet_with_neither_particles_nor_vertices_scores_zero() {
    let only = |collection: &str| {
        let mut kept = empty_jet();
        for (name, values) in kept.as_object_mut().unwrap() {
            if name.starts_with(collection) {
                *values = json!([1.0]);
            }
        }
        kept
    };
    let event = json!({"event": 1, "jets": [only("sv_"), only("pfcand_"), empty_jet()]});
    let run = Folder::new()
        .write("in", lines([event]))
        .run("particlenet in");
    for (jet, total) in [(0, 1.0), (1, 1.0), (2, 0.0)] {
        let scores = run.ok()[0]["jets"][jet].as_object().unwrap().clone();
        let sum: f64 = scores.values().map(|own| own.as_f64().unwrap()).sum();
        assert_near(&sum.into(), total, 1e-5);
    }
}

#[test]
fn an_event_with_no_jets_makes_no_request() {
    let mock = Mock::serve(model("particlenet_AK4"));
    let run = Folder::new()
        .write("in", r#"{"event":5,"jets":[]}"#)
        .run(&format!("particlenet in --server {}", mock.address()));
    assert_eq!(run.ok(), [json!({"event": 5, "jets": []})]);
    assert_eq!(mock.calls("ModelInfer"), 0);
}

#[test]
fn a_missing_or_short_feature_is_named() {
    let (mut missing, mut short) = (jet(), jet());
    missing.as_object_mut().unwrap().remove("pfcand_dz");
    short["pfcand_dz"] = json!([0.0]);
    for bad in [missing, short] {
        let event = json!({"event": 1, "jets": [jet(), bad]});
        Folder::new()
            .write("in", lines([event]))
            .run("particlenet in")
            .fails(&["in:1: ", "`pfcand_dz`"]);
    }
}
