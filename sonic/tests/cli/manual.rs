//! The project's own recipes, and those of the manual.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use sonic_tests::{copy_folder, root, shared};

use crate::support::{Folder, Ran, command_in, lines, parse};

/// A folder with the project's recipes, and these models.
fn with_models(models: &Path) -> Folder {
    let folder = Folder::new();
    copy_folder(&root().join("recipes"), &folder.path("recipes"));
    symlink(models, folder.path("models")).unwrap();
    folder
}

/// Runs a recipe on CMS's events and networks, and gives its results with the `expected` ones.
fn on_pfnano(recipe: &str, expected: &str) -> Option<Vec<(Value, Value)>> {
    let (cms, _) = (shared("cms")?, sonic_tests::analysis_python()?);
    let folder = with_models(&cms.join("models"));
    symlink(cms.join("events/pfnano.root"), folder.path("pfnano.root")).unwrap();
    folder.python(
        "import awkward as ak, uproot
prefixes = ['PFCands_*', 'Jet_*', 'JetPFCands_*', 'JetSVs_*', 'SV_*']
events = uproot.open('pfnano.root')['Events'].arrays(filter_name=prefixes)
ak.to_parquet(events, 'pfnano.parquet', extensionarray=False)",
    );
    let line = format!("run recipes/{recipe}.toml pfnano.parquet");
    let mut command = command_in(&folder.path(""), &line);
    command.env("ORT_DYLIB_PATH", sonic_tests::onnx_runtime()?);
    let results = Ran::from(command.output().unwrap()).ok();
    let expected = parse(&fs::read_to_string(cms.join("events").join(expected)).unwrap());
    assert_eq!(results.len(), expected.len());
    Some(results.into_iter().zip(expected).collect())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    let is_near = (number(found) - expected).abs() <= tolerance;
    assert!(is_near, "{found} is not {expected}");
}

#[test]
fn deepmet_gives_the_expected_momenta() {
    for (found, expected) in on_pfnano("deepmet", "pfnano.expected.jsonl").unwrap_or_default() {
        let [px, py] = ["px", "py"].map(|name| number(&expected["v1"][name]));
        assert_near(&found["DeepMET_px"], px, 0.01);
        assert_near(&found["DeepMET_py"], py, 0.01);
        assert_near(&found["DeepMET_pt"], px.hypot(py), 0.015);
        assert_near(&found["DeepMET_phi"], py.atan2(px), 0.001);
    }
}

#[test]
fn particlenet_gives_the_expected_scores() {
    let events = on_pfnano("particlenet", "particlenet.expected.jsonl");
    for (found, expected) in events.unwrap_or_default() {
        let jets = expected["jets"].as_array().unwrap();
        // The expected values come from features that were stored apart from this file.
        let results = [
            ("Jet_pnetB", ["b", "bb"], 0.001),
            ("Jet_pnetC", ["c", "cc"], 0.005),
        ];
        for (result, labels, tolerance) in results {
            let scores = found[result].as_array().unwrap();
            assert_eq!(scores.len(), jets.len());
            for (score, jet) in scores.iter().zip(jets) {
                assert_near(
                    score,
                    number(&jet[labels[0]]) + number(&jet[labels[1]]),
                    tolerance,
                );
            }
        }
    }
}

#[test]
fn deepmet_leaves_candidates_out_only_when_asked() {
    let event = |count: usize| {
        let zeros = "eta phi mass d0 d0Err dz charge pdgId pvAssocQuality".split(' ');
        let fields = zeros
            .map(|name| (name, 0))
            .chain([("pt", 50), ("puppiWeight", 1)]);
        let column = |(name, value)| (format!("PFCands_{name}"), json!(vec![value; count]));
        Value::Object(fields.map(column).collect())
    };
    let folder = with_models(&root().join("models"));
    folder.write("full.jsonl", lines([event(4500)]));
    folder.write("over.jsonl", lines([event(4501)]));
    let run = |rest| {
        folder.run(&format!(
            "run recipes/deepmet.toml --set allow_stand_in=true {rest}"
        ))
    };

    // The stand-in gives minus the sum of the momenta.
    assert_near(&run("full.jsonl").ok()[0]["DeepMET_px"], -225_000.0, 0.0);
    run("over.jsonl").fails(&["a list of 4501 fills an axis of 4500"]);
    let cut = run("over.jsonl --set producer.truncate=true").ok();
    assert_near(&cut[0]["DeepMET_px"], -225_000.0, 0.0);
}

#[test]
fn the_manuals_recipe_and_expressions_give_what_it_says() {
    let page = fs::read_to_string(root().join("docs/recipes.md")).unwrap();
    let recipe = page
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let config = "name: 'muon_id' max_batch_size: 8
        input { name: 'x' data_type: TYPE_FP32 dims: 3 }
        output { name: 'probabilities' data_type: TYPE_FP32 dims: 3 }";
    let folder = Folder::new();
    folder.write("muon_id/config.pbtxt", config);
    let event = json!({
        "Jet_pt": [20.0, 80.0], "Jet_eta": [3.0, -1.0], "Jet_phi": [0.0, 0.0],
        "Muon_pt": [40.0, 4.0, 40.0], "Muon_eta": [0.0, -1.0, 0.0], "Muon_mass": [0.0, 0.0, 0.0],
        "Muon_phi": [0.0, 0.0, std::f64::consts::PI], "Muon_jetIdx": [1, 1, -1],
    });
    folder.write("event.jsonl", lines([event]));

    // The table of idioms, each as a result beside the recipe's own.
    let table = page.split("| For | Write |\n|---|---|\n").nth(1).unwrap();
    let idioms = table.lines().map_while(|row| row.split('`').nth(1));
    let results = idioms
        .zip('a'..)
        .map(|(idiom, name)| format!("{name} = \"{idiom}\"\n"));
    let recipe = recipe.replace(".onnx", "") + &results.collect::<Vec<_>>().concat();
    folder.write("muon_id.toml", recipe);
    let mock = sonic_tests::Mock::serve(folder.path("muon_id"));
    let line = format!("run muon_id.toml event.jsonl --server {}", mock.address());
    let found = &folder.run(&line).ok()[0];

    assert_eq!(found["Muon_score"], json!([0.0, null, 0.0]));
    assert_eq!(found["a"][0], json!([80.0, 20.0, 0.0, 0.0]));
    assert_near(&found["b"][0], 1.0, 1e-9);
    assert_near(&found["c"][0], 80.0, 1e-9);
    assert_eq!(found["d"][0], json!([0, 2]));
    assert_eq!(found["e"][0].as_array().unwrap().len(), 20);
}
