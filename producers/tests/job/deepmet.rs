use serde_json::{Value, json};
use sonic_tests::{Act, Mock, Triton};

use crate::support::{Folder, Run, assert_near, candidate, lines, model, parse, wait_until};

fn real_model_on_triton(folder: &Folder) -> Option<Triton> {
    Triton::builder()
        .onnx(folder.path("cms/models/deepmet"))
        .start()
}

/// `None` if the test has to skip.
fn cms_and_triton() -> Option<(Folder, Triton)> {
    let folder = Folder::with_cms()?;
    let triton = real_model_on_triton(&folder)?;
    Some((folder, triton))
}

fn assert_expected(folder: &Folder, found: &[Value], column: &str) {
    let expected = parse(&folder.read("cms/events/deepmet.expected.jsonl"));
    assert_eq!(found.len() % expected.len(), 0);
    assert!(!found.is_empty());
    for (found, expected) in found.iter().zip(expected.iter().cycle()) {
        assert_eq!(found["event"], expected["event"]);
        assert_near(&found["px"], expected[column]["px"].clone(), 0.01);
        assert_near(&found["py"], expected[column]["py"].clone(), 0.01);
    }
}

fn assert_all_versions(folder: &Folder, source: &str) {
    for (flags, column) in [
        ("", "v1"),
        ("--model-version 2", "v2"),
        ("--model-version 3", "v3"),
        ("--model-version 1 --ignore-leptons", "v1_ignore_leptons"),
    ] {
        let run = folder.run(&format!(
            "deepmet cms/events/deepmet.jsonl {source} {flags}"
        ));
        assert_expected(folder, &run.ok(), column);
        assert!(!run.stderr.contains("stand-in"));
    }
}

#[test]
fn the_sample_runs_with_no_flags_and_says_that_it_is_the_stand_in() {
    let run = Folder::new().run("deepmet");
    let (found, events) = (run.ok(), parse(sonic_producers::deepmet::SAMPLE));
    run.says(&["stand-in", "the local fallback"]);
    assert_eq!(found.len(), events.len());
    for (met, event) in found.iter().zip(events) {
        let (mut px, mut py) = (0.0, 0.0);
        for pf in event["pf"].as_array().unwrap() {
            let [pt, phi, weight] =
                ["pt", "phi", "puppi_weight"].map(|key| pf[key].as_f64().unwrap());
            px -= weight * pt * phi.cos();
            py -= weight * pt * phi.sin();
        }
        for (key, expected) in [
            ("px", px),
            ("py", py),
            ("pt", px.hypot(py)),
            ("phi", py.atan2(px)),
        ] {
            assert_near(&met[key], expected, 1e-3);
        }
    }
}

#[test]
fn the_real_model_gives_tensorflows_values_on_the_fallback() {
    let Some(folder) = Folder::with_cms() else {
        return;
    };
    assert_all_versions(&folder, "--models cms/models");
}

#[test]
fn the_real_model_gives_tensorflows_values_on_triton() {
    let Some((folder, triton)) = cms_and_triton() else {
        return;
    };
    assert_all_versions(&folder, &format!("--server {}", triton.address()));
}

#[test]
fn parquet_gives_the_same_lines_as_json() {
    let Some(folder) = Folder::with_cms() else {
        return;
    };
    let [json, parquet] = ["jsonl", "parquet"].map(|ending| {
        folder
            .run(&format!(
                "deepmet cms/events/deepmet.{ending} --models cms/models"
            ))
            .ok()
    });
    assert_expected(&folder, &parquet, "v1");
    assert_eq!(parquet, json);
}

fn assert_pfnano(folder: &Folder, source: &str) {
    let expected = parse(&folder.read("cms/events/pfnano.expected.jsonl"));
    for version in ["1", "2"] {
        let flags = "--keep run,luminosityBlock,event --out met.parquet --overwrite";
        folder.run(&format!("deepmet-pfnano cms/events/pfnano.parquet {source} --model-version {version} {flags}")).ok();
        let found = folder.parquet("met.parquet");
        assert_eq!(
            found["types"],
            json!({
                "run": "uint32", "luminosityBlock": "uint32", "event": "uint64",
                "px": "float", "py": "float", "pt": "float", "phi": "float",
            })
        );
        assert_eq!(found["metadata"]["models"][0]["stand_in"], false);
        let rows = found["rows"].as_array().unwrap();
        assert_eq!(rows.len(), expected.len());
        for (row, expected) in rows.iter().zip(&expected) {
            for key in ["run", "luminosityBlock", "event"] {
                assert_eq!(row[key], expected[key]);
            }
            for key in ["px", "py"] {
                assert_near(
                    &row[key],
                    expected[format!("v{version}")][key].clone(),
                    0.01,
                );
            }
        }
    }
}

#[test]
fn pfnanos_columns_give_onnx_runtimes_values_on_the_fallback_and_on_triton() {
    let Some((folder, triton)) = cms_and_triton() else {
        return;
    };
    assert_pfnano(&folder, "--models cms/models");
    assert_pfnano(&folder, &format!("--server {}", triton.address()));
}

#[test]
fn the_benchmarks_peer_computes_the_same_values() {
    let Some((folder, triton)) = cms_and_triton() else {
        return;
    };
    folder.script(&format!(
        "bench_job.py cms/events/pfnano.parquet {} peer",
        triton.address()
    ));
    folder.python(
        "import json
expected = [json.loads(line)['v1'] for line in open('cms/events/pfnano.expected.jsonl')]
for found, met in zip(pq.read_table('peer').to_pylist(), expected, strict=True):
    assert abs(found['px'] - met['px']) < 0.01 > abs(found['py'] - met['py']), (found, met)",
    );
}

#[test]
fn a_bad_pfnano_event_is_told_by_its_column() {
    let folder = Folder::new();
    for (column, value, cause) in [
        ("PFCands_dz", json!([1]), "but `PFCands_dz` has 1"),
        (
            "PFCands_pdgId",
            json!([211, 5, 211, 211]),
            "`PFCands_pdgId[1]`: 5 is unknown",
        ),
    ] {
        let mut event = parse(sonic_producers::pfnano::SAMPLE).remove(1);
        event[column] = value;
        folder
            .write("in", lines([event]))
            .run("deepmet-pfnano in")
            .fails(&[cause]);
    }
}

#[test]
fn any_value_that_is_nan_or_absurd_reaches_the_network_as_zero() {
    let mock = Mock::serve(model("deepmet"));
    mock.always(Act::Zeros);
    let fields = ["dxy", "dz", "eta", "mass", "pt", "puppi_weight"];
    let odd = |value: f64| {
        let mut pf = candidate(1.0, 211);
        for field in fields {
            pf[field] = json!(value);
        }
        pf
    };
    let event = json!({"event": 1, "pf": [odd(f64::NAN), odd(-6e7), odd(50.0)]});
    let flags = format!("--server {} --set use_shared_memory=false", mock.address());
    Folder::new()
        .write("in", lines([event]))
        .run(&format!("deepmet in {flags}"))
        .ok();
    let sent = mock.state().requests[0].raw_input_contents[0].clone();
    let values: Vec<_> = sent.as_chunks().0[..24]
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect();
    assert_eq!(values[..16], [0.0; 16]);
    assert_eq!(values[16..], [50.0, 50.0, 50.0, 50.0, 1.0, 50.0, 1.0, 0.0]);
}

#[test]
fn empty_and_oversized_events_leave_no_stale_rows() {
    let event = |number, len| json!({"event": number, "pf": vec![candidate(1.0, 211); len]});
    let folder = Folder::new();
    folder.write(
        "in",
        lines([event(1, 4600), event(2, 3), event(3, 4500), event(4, 0)]),
    );
    folder
        .run("deepmet in")
        .fails(&["in:1: ", "4600 candidates", "`--truncate`"]);
    // One at a time, so that each event gets the buffers of the one before.
    let run = folder.run("deepmet in --truncate --set mode=sync");
    assert_eq!(run.ok().len(), 4);
    for (met, px) in run.ok().iter().zip([-4500.0, -3.0, -4500.0, 0.0]) {
        assert_near(&met["px"], px, 0.5);
    }
    run.says(&["warning: event 1: DeepMET takes 4500 candidates, so the last 100 are dropped"]);
    assert!(!run.stderr.contains("event 3"));
}

#[test]
fn a_momentum_that_is_nan_or_absurd_counts_as_zero() {
    let pf = [
        candidate(7.0, 211),
        candidate(f64::NAN, 211),
        candidate(6e7, 211),
    ];
    let run = Folder::new()
        .write("in", lines([json!({"event": 1, "pf": pf})]))
        .run("deepmet in");
    assert_near(&run.ok()[0]["px"], -7.0, 1e-4);
}

#[test]
fn a_missing_server_is_named() {
    let mut mock = Mock::serve(model("deepmet"));
    mock.kill();
    let address = mock.address().to_string();
    let run = Folder::new().run(&format!(
        "deepmet --sample --server {address} --set retry_window=100ms"
    ));
    run.fails(&[&address, "refused"]);
    assert_eq!(run.stdout, "");
}

#[test]
fn a_server_with_other_shapes_is_refused() {
    let mock = Mock::serve(model("deepmet"));
    mock.state().config.input[0].dims = vec![4000, 8];
    let run = Folder::new().run(&format!("deepmet --sample --server {}", mock.address()));
    run.fails(&["`input`", "4000", "4500"]);
    assert_eq!(mock.calls("ModelInfer"), 0);
}

#[test]
fn a_job_outlives_one_of_two_tritons() {
    let Some((folder, mut first)) = cms_and_triton() else {
        return;
    };
    let second = real_model_on_triton(&folder).unwrap();
    let (a, b) = (first.address().to_string(), second.address().to_string());
    let events = "cms/events/deepmet.jsonl ".repeat(15);
    let args = format!("deepmet {events} --server {a} --server {b} --out out");
    let job = folder.job(&args).spawn().unwrap();
    wait_until(|| folder.size("out") > 0);
    first.kill();

    let run = Run::from(job.wait_with_output().unwrap());
    run.says(&[&format!("cannot use {a}"), &format!("{b}: ")])
        .ok();
    let found = parse(&folder.read("out"));
    assert_eq!(found.len(), 150);
    assert_expected(&folder, &found, "v1");
}
