//! `sonic run` on CMS's own networks, against values from ONNX Runtime.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, Ran, lines, parse};

/// A folder with the reference data as `cms`, unless the test has to skip.
fn with_cms() -> Option<Folder> {
    let folder = Folder::with_python()?;
    std::os::unix::fs::symlink(sonic_tests::shared("cms")?, folder.path("cms")).unwrap();
    Some(folder)
}

#[track_caller]
fn assert_near(found: &Value, expected: &Value, tolerance: f64) {
    let error = (found.as_f64().unwrap() - expected.as_f64().unwrap()).abs();
    assert!(error <= tolerance, "{found} is not {expected}");
}

#[test]
fn particlenet_scores_by_label_from_jets_or_from_a_column_for_each_feature() {
    let Some(folder) = with_cms() else { return };
    let mut events = parse(&folder.read("cms/events/particlenet.jsonl"));
    let expected = parse(&folder.read("cms/events/particlenet.expected.jsonl"));
    // Some events are enough, and then come one with no jets and one with an empty jet.
    events.truncate(3);
    let features = events[0]["jets"][0].as_object().unwrap().keys();
    let empty: Value = features.map(|name| (name.clone(), json!([]))).collect();
    events.extend([json!({"jets": []}), json!({"jets": [empty]})]);
    folder.write("jets.jsonl", lines(events));
    folder.python(
        "import json
events = [json.loads(line.replace('null', 'NaN'))['jets'] for line in open('jets.jsonl')]
pq.write_table(pa.table({'jets': events}), 'jets.parquet')
columns = {name: [[jet[name] for jet in jets] for jets in events] for name in events[0][0]}
pq.write_table(pa.table(columns), 'columns.parquet')",
    );
    let run = |input| folder.run(&format!("run cms/models/particlenet_AK4 {input}"));

    let results = run("jets.jsonl").ok();
    for (result, expected) in results.iter().zip(&expected[..3]) {
        let jets = expected["jets"].as_array().unwrap();
        assert_eq!(
            result["softmax_scores"].as_array().unwrap().len(),
            jets.len()
        );
        for (index, jet) in jets.iter().enumerate() {
            assert_near(&result["softmax"][index][0], &jet["b"], 1e-4);
            for (label, score) in jet.as_object().unwrap() {
                assert_near(&result["softmax_scores"][index][label], score, 1e-4);
            }
        }
    }
    assert_eq!(results[3], json!({"softmax": [], "softmax_scores": []}));
    assert_eq!(results[4]["softmax"], json!([vec![0.0; 8]]));
    assert_eq!(run("jets.parquet").ok(), results);
    assert_eq!(run("columns.parquet").ok(), results);
    run("cms/events/deepmet.parquet").fails(&["the columns do not fit 33 features"]);
}

#[test]
fn deepmet_equals_onnx_runtime_and_gives_the_same_bits_after_a_bad_event_stops_it() {
    let (Some(folder), Some(python)) = (with_cms(), sonic_tests::python()) else {
        return;
    };
    let code = "import json, numpy as np, onnxruntime
random = np.random.default_rng(1)
inputs = {f'input_cat{n}': random.integers(0, 3, (5, 4500, 1)).astype('f4') for n in range(3)}
inputs['input'] = random.normal(0, 0.1, (5, 4500, 8)).astype('f4')
np.savez('inputs', **inputs)
for met in onnxruntime.InferenceSession('cms/models/deepmet/2/model.onnx').run(None, inputs)[0]:
    print(json.dumps(met.tolist()))";
    let mut python = Command::new(python);
    python.current_dir(folder.path("")).args(["-c", code]);
    let expected = Ran::from(python.output().unwrap()).ok();
    folder.python(
        "import numpy as np
columns = {name: values.tolist() for name, values in np.load('inputs.npz').items()}
columns['input'][1].pop()
pq.write_table(pa.table(columns), 'in.parquet')",
    );
    let run = |args| {
        folder.run(&format!(
            "run cms/models/deepmet in.parquet --model-version 2 {args}"
        ))
    };

    run("--out whole --on-error skip --aligned").ok();
    let results = parse(&folder.read("whole"));
    assert_eq!((results.len(), &results[1]), (5, &Value::Null));
    for event in [0, 2, 3, 4] {
        for axis in 0..2 {
            assert_near(
                &results[event]["output/BiasAdd"][axis],
                &expected[event][axis],
                0.01,
            );
        }
    }
    run("--out parts --aligned").fails(&["row 2: field `input`", "a list of 4499"]);
    run("--out parts --aligned --resume --on-error skip").ok();
    assert_eq!(folder.read("parts"), folder.read("whole"));
}
