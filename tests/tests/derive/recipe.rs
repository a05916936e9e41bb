//! `#[sonic(recipe = "…")]`, against a server that gives its inputs back.

use std::fs;
use std::process::ExitCode;

use serde_json::{Value, json};
use sonic_runtime::job::{Job, parse_event};
use sonic_runtime::{Client, Producer, Result, Settings, SonicModel};
use sonic_tests::{Act, Mock};

#[derive(SonicModel)]
#[sonic(recipe = "models/labelled/recipe.toml")]
struct Muons;

#[derive(SonicModel)]
#[sonic(recipe = "models/labelled/recipe.toml", config = "models/labelled")]
struct Scaled {
    scale: f32,
}

#[derive(SonicModel)]
#[sonic(recipe = "../recipes/particlenet.toml")]
struct Tagger;

const EVENT: &str = r#"{"Muon_pt": [10, 4, 7.5], "Muon_jetIdx": [1, -1, 0], "Jet_pt": [100, 200]}"#;

async fn process<P>(producer: P, mock: &Mock, event: &str) -> Result<Value>
where
    P: Producer<Event: serde::de::DeserializeOwned, Product: serde::Serialize>,
{
    let client = Client::new(Settings::new().server(mock.address().to_string()))?;
    let connected = client.connect(producer).await?;
    Ok(json!(connected.process(&parse_event(event)?).await?))
}

#[tokio::test]
async fn one_event_is_processed_with_the_parameters_of_the_fields() {
    let mock = Mock::serve("models/labelled");
    let sums = |sums: Value| json!({ "Muon_sum": sums });
    let plain = process(Muons, &mock, EVENT).await.unwrap();
    assert_eq!(plain, sums(json!([220.0, null, 115.0])));
    for (parameters, first) in [(json!({}), 220.0), (json!({ "scale": 3 }), 230.0)] {
        let producer: Scaled = serde_json::from_value(parameters).unwrap();
        let scaled = process(producer, &mock, EVENT).await.unwrap();
        assert_eq!(scaled["Muon_sum"][0], first);
    }
    let empty = r#"{"Muon_pt": [], "Muon_jetIdx": [], "Jet_pt": []}"#;
    assert_eq!(process(Muons, &mock, empty).await.unwrap(), sums(json!([])));
}

#[tokio::test]
async fn a_bad_event_names_its_place_in_the_recipe() {
    let (mock, event) = (Mock::serve("models/labelled"), EVENT.replace("[1,", "[-1,"));
    let error = process(Muons, &mock, &event).await.unwrap_err().to_string();
    assert!(error.contains("models/labelled/recipe.toml:9:"), "{error}");
    assert!(error.contains("None reaches input `x`"), "{error}");
}

#[tokio::test]
async fn features_are_padded_as_the_embedded_preprocess_json_says() {
    let mock = Mock::serve("../models/particlenet_AK4");
    mock.script(|request| {
        assert_eq!(request.inputs[1].shape, [1, 20, 8]);
        Act::Zeros
    });
    // One jet, with nothing in it.
    let mut event = json!({ "Jet_eta": [1.0], "Jet_phi": [0.0] });
    let collections = [
        (
            "PFCands",
            "pt eta phi mass charge trkQuality lostInnerHits pvAssocQuality trkChi2",
        ),
        ("PFCands", "d0 d0Err dz dzErr"),
        (
            "JetPFCands",
            "jetIdx pFCandsIdx pt btagSip3dVal btagSip3dSig btagJetDistVal",
        ),
        ("JetPFCands", "btagEtaRel btagPtRatio btagPParRatio"),
        (
            "JetSVs",
            "jetIdx sVIdx pt mass d3d d3dsig dxy dxysig ntracks normchi2",
        ),
        ("SV", "eta phi"),
    ];
    for (prefix, fields) in collections {
        for field in fields.split(' ') {
            event[format!("{prefix}_{field}")] = json!([]);
        }
    }
    let results = process(Tagger, &mock, &event.to_string()).await.unwrap();
    assert_eq!(results, json!({ "Jet_pnetB": [0.0], "Jet_pnetC": [0.0] }));
}

#[test]
fn a_job_takes_parameters_and_its_events_share_requests() {
    let (mock, folder) = (Mock::serve("models/labelled"), tempfile::tempdir().unwrap());
    let [events, out] = ["events.jsonl", "out.jsonl"].map(|name| folder.path().join(name));
    fs::write(&events, format!("{EVENT}\n").repeat(200)).unwrap();
    let (events, server) = (events.to_str().unwrap(), mock.address().to_string());
    let flags = ["--server", &server, "--set", "producer.min_pt=8", "--quiet"];
    let args = [&[events, "--out", out.to_str().unwrap()], &flags[..]].concat();
    assert_eq!(
        Job::new("muons").args(args).run::<Muons>(),
        ExitCode::SUCCESS
    );

    let expected = "{\"Muon_sum\":[220.0,null,null]}\n".repeat(200);
    assert_eq!(fs::read_to_string(out).unwrap(), expected);
    assert!((1..20).contains(&mock.calls("ModelInfer")));
}
