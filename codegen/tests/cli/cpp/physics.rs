//! C++ producers on CMS's models and events, against values from other implementations.

use std::fs;
use std::net::SocketAddr;

use serde_json::{Value, json};
use sonic_server::{Emulation, LocalServer};
use sonic_tests::{Triton, root, shared};

use super::job::Job;
use crate::support::assert_has;

fn lines(file: &str) -> Option<Vec<Value>> {
    let text = fs::read_to_string(shared("cms/events")?.join(file)).unwrap();
    let value = |line| serde_json::from_str(line).unwrap();
    Some(text.lines().map(value).collect())
}

fn column(lines: &[Value], key: &str) -> Value {
    lines.iter().map(|line| line[key].clone()).collect()
}

#[track_caller]
fn assert_close<'a>(found: &[f64], expected: impl IntoIterator<Item = &'a Value>, tolerance: f64) {
    let expected: Vec<_> = expected.into_iter().map(|x| x.as_f64().unwrap()).collect();
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= tolerance,
            "{found}, not {expected}"
        );
    }
}

fn serve(server: &LocalServer, model: &str) -> SocketAddr {
    server.load(model).unwrap();
    server.start().unwrap()
}

#[test]
fn deepmet_and_particlenet_give_the_expected_values_on_triton() {
    let Some(models) = shared("cms/models") else {
        return;
    };
    let builder = Triton::builder()
        .onnx(models.join("deepmet"))
        .onnx(models.join("particlenet_AK4"));
    let Some(triton) = builder.start() else {
        return;
    };

    let events = column(&lines("deepmet.jsonl").unwrap(), "pf");
    let expected = lines("deepmet.expected.jsonl").unwrap();
    for (key, changes) in [
        ("v1", ""),
        ("v2", "Client=dict(modelVersion='2')"),
        ("v3", "Client=dict(modelVersion='3')"),
        ("v1_ignore_leptons", "ignoreLeptons=True"),
    ] {
        let Some(job) = Job::new("RecoMET/DeepMet", triton.address()) else {
            return;
        };
        let reports = job.with(changes).reading(&events).run();
        assert_eq!(reports.len(), 10);
        for (report, expected) in reports.iter().zip(&expected) {
            assert_close(
                &report.numbers(),
                [&expected[key]["px"], &expected[key]["py"]],
                0.01,
            );
        }
    }

    let events = column(&lines("particlenet.jsonl").unwrap(), "jets");
    let expected = lines("particlenet.expected.jsonl").unwrap();
    let reports = Job::new("Test/ParticleNet", triton.address())
        .unwrap()
        .reading(&events)
        .run();
    assert_eq!(reports.len(), expected.len());
    let labels = ["b", "bb", "c", "cc", "uds", "g", "undef", "pu"];
    for (report, expected) in reports.iter().zip(&expected) {
        let jets = expected["jets"].as_array().unwrap();
        let scores = jets.iter().flat_map(|jet| labels.map(|label| &jet[label]));
        assert_close(&report.numbers(), scores, 1e-4);
    }
}

#[test]
fn one_facile_plugin_gives_floats_on_a_cpu_and_fixed_point_on_the_emulator() {
    let (Some(models), Some(channels)) = (shared("cms/models"), lines("facile.jsonl")) else {
        return;
    };
    let emulation = Emulation::client_converts().converter("FloatApFixed16F6Converter");
    for (server, key, input) in [
        (LocalServer::new(&models), "fp32", "input"),
        (
            LocalServer::new(&models).emulate(emulation),
            "ap_fixed_16_6",
            "input_DataConverter:FloatApFixed16F6Converter",
        ),
    ] {
        let Some(job) = Job::new("Test/Facile", serve(&server, "facile_all_v2")) else {
            return;
        };
        let reports = job.reading(&json!([[], channels])).run();
        assert_eq!(reports[0].numbers(), [0.0; 0]);
        assert_eq!(reports[1].requests, [json!({ input: [64, 47] })]);
        assert_close(
            &reports[1].numbers(),
            channels.iter().map(|channel| &channel[key]),
            0.005,
        );
    }
}

/// The stand-in network gives minus the sum of each candidate's weight times its momentum.
#[test]
fn deepmet_survives_bad_values_and_refuses_unknown_categories() {
    let server = LocalServer::new(root().join("models"));
    let Some(job) = Job::new("RecoMET/DeepMet", serve(&server, "deepmet")) else {
        return;
    };
    let good = json!({
        "pt": 2, "eta": 0, "phi": 0, "mass": 0, "dxy": 0, "dz": 0, "puppi_weight": 1,
        "charge": 1, "pdg_id": 211, "from_pv": 3,
    });
    let beside_good = |field: &str, value: Value| {
        let mut changed = good.clone();
        changed[field] = value;
        json!([good, changed])
    };
    let events = json!([
        [],
        beside_good("dz", Value::Null),
        beside_good("pt", json!(1e9)),
        beside_good("puppi_weight", json!(2e6)),
        vec![&good; 4500],
        vec![&good; 4501],
        beside_good("charge", json!(2)),
        beside_good("pdg_id", json!(15)),
        beside_good("from_pv", json!(4)),
    ]);
    let oversized = Job::new("RecoMET/DeepMet", serve(&server, "deepmet")).unwrap();
    let refused = oversized.reading(&json!([vec![&good; 4501]])).run();
    assert_has(
        &refused[0].outcome,
        &["takes 4500 candidates", "`truncate`"],
    );

    let reports = job.with("truncate=True").reading(&events).run();
    for (report, px) in reports.iter().zip([0, -4, -2, -2, -9000, -9000]) {
        assert_close(&report.numbers(), &[json!(px), json!(0)], 1.0);
    }
    assert!(reports[4].log.is_empty());
    assert_has(&reports[5].log[0], &["takes 4500 candidates"]);
    for (report, reason) in reports[6..]
        .iter()
        .zip(["charge of 2", "pdgId of 15", "fromPV of 4"])
    {
        assert_has(&report.outcome, &[reason]);
    }
}
