//! Fields that are bound to other columns, or gathered from several.

use serde_json::{Value, json};

use crate::columns::nested_events;
use crate::support::{Folder, lines, parse};

/// The nested events as NanoAOD would have them, in `flat.jsonl` and `flat.parquet`.
fn save_flat(folder: &Folder, change: impl Fn(&mut Value)) {
    let flat = |event: Value| {
        let jets = event["jets"].as_array().unwrap();
        let list = |key: &str| -> Value { jets.iter().map(|jet| jet[key].clone()).collect() };
        let mut flat = json!({
            "number": event["id"], "title": event["name"], "weight": 0.5, "labels": event["labels"],
            "MET_x": event["met"]["x"], "MET_py": event["met"]["y"],
            "Jet_pt": list("pt"), "Jet_axis": list("axis"), "Flavour": list("kind"), "Jet_unused": [1],
        });
        change(&mut flat);
        flat
    };
    folder.write("flat.jsonl", lines(nested_events().into_iter().map(flat)));
    folder.python(
        "import pyarrow.json as pj; pq.write_table(pj.read_json('flat.jsonl'), 'flat.parquet')",
    );
}

const BINDINGS: &str = "--column id=number --column met=MET --column met.y=MET_py --column jets=Jet --column jets.kind=Flavour";

#[test]
fn columns_are_renamed_and_parallel_lists_gathered() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    save_flat(&folder, |_| {});
    let table = "[columns]\nid = 'number'\nmet = 'MET'\n'met.y' = 'MET_py'\njets = 'Jet'\n'jets.kind' = 'Flavour'";
    folder.write("job.toml", table);
    for flags in [BINDINGS, "--config job.toml"] {
        let found = folder
            .run(&format!("odd nested flat.jsonl flat.parquet {flags}"))
            .ok();
        assert_eq!(found, [nested_events(), nested_events()].concat());
    }

    folder.write(
        "in.jsonl",
        lines(nested_events()).replace("\"pt\"", "\"momentum\""),
    );
    folder.script("save_events.py in.jsonl");
    let found = folder
        .run("odd nested in.jsonl saved/awkward saved/polars-file --column jets.pt=momentum")
        .ok();
    assert_eq!(
        found,
        [nested_events(), nested_events(), nested_events()].concat()
    );
}

#[test]
fn lists_of_unequal_length_are_that_events_error() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    save_flat(&folder, |event| {
        if event["number"] == 2 {
            event["Flavour"] = json!(["Light"]);
        }
    });
    for file in ["flat.jsonl", "flat.parquet"] {
        let run = folder.run(&format!(
            "odd nested {file} {BINDINGS} --on-error skip --out out --overwrite"
        ));
        run.says(&["2 written, 0 dropped, 1 rejected"]).ok();
        let [reject] = &parse(&folder.read("out.rejects.jsonl"))[..] else {
            panic!("{run:?}");
        };
        let reason =
            "field `jets`: the lists differ in length: `Jet_pt` has 0 values, but `Flavour` has 1";
        assert_eq!(
            [&reject["line"], &reject["reason"]],
            [&json!(2), &json!(reason)]
        );
        assert_eq!(
            parse(reject["event"].as_str().unwrap())[0]["Flavour"],
            json!(["Light"])
        );
    }
}

#[test]
fn a_missing_column_fails_before_the_first_event_with_the_near_names() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    save_flat(&folder, |_| {});
    folder.python("t = pq.read_table('flat.parquet'); pq.write_table(t.rename_columns({'Jet_pt': 'Jet_Pt'}), 'other')");
    for (flags, parts) in [
        (
            "other",
            [
                "other: there is no column `Jet_pt` for the field `jets.pt`",
                "nearest names are `Jet_Pt`",
            ],
        ),
        (
            "--column weight=weights",
            ["no column `weights`", "`weight`"],
        ),
        ("--column jets.pt=weight", ["`jets.pt`", "is not a list"]),
        (
            "--column jet.pt=x",
            ["the event has no field `jet.pt`", "`jets`"],
        ),
        ("--keep numbr", ["no column `numbr` to keep", "`number`"]),
    ] {
        let run = folder.run(&format!(
            "odd nested flat.parquet {BINDINGS} --on-error skip {flags}"
        ));
        assert_eq!(run.fails(&parts).stdout, "");
    }
}
