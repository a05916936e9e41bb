//! What a recipe reads of each format.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::recipes::{Muons, sums};
use crate::support::{Folder, Ran, command_in, lines, parse};

/// A job whose one result is `expression`.
fn result_of(job: &Muons, file: &str, expression: &str) -> Vec<Value> {
    let result = format!("r={expression}");
    let args = format!("r/pairs {file} --input x=[0,0] --on-error skip --aligned");
    let rows = job.run_with(&args, &["--result", &result]).ok();
    let value = |row: Value| row.get("r").cloned().unwrap_or(json!("rejected"));
    rows.into_iter().map(value).collect()
}

#[test]
fn in_json_a_null_among_floats_is_nan_and_a_missing_key_is_none() {
    let job = Muons::new();
    let events = [
        json!({"a": 1.5}),
        json!({"a": null}),
        json!({}),
        json!({"a": 2}),
    ];
    job.folder.write("a.jsonl", lines(events));
    assert_eq!(
        result_of(
            &job,
            "a.jsonl",
            "-1 if a is None else -2 if isnan(a) else a"
        ),
        [json!(1.5), json!(-2.0), json!(-1.0), json!(2.0)]
    );
}

#[test]
fn in_csv_an_empty_cell_is_none() {
    let job = Muons::new();
    job.folder
        .write("a.csv", "a,Muon_pt\n1.5,\"[1, 2]\"\n,[]\nnan,[3]\n");
    assert_eq!(
        result_of(
            &job,
            "a.csv",
            "-1 if a is None else -2 if isnan(a) else a + sum(Muon.pt)"
        ),
        [json!(4.5), json!(-1.0), json!(-2.0)]
    );
    job.run("r/pairs a.csv --input x=[0,Muon_tp]")
        .fails(&["a.csv: the recipe has 1 mistake", "`Muon_pt`"]);
}

#[test]
fn an_event_of_other_types_costs_only_itself_even_if_it_is_the_first() {
    let job = Muons::new();
    let events = [
        json!({"p": [{"a": "x"}]}),
        json!({"p": [{"a": 1, "idle": 1}]}),
        json!({"p": [{"a": 2, "idle": 1}]}),
        json!({"p": [{"a": 3, "idle": "x"}]}),
        json!({"p": 4}),
        json!({"p": [{"a": u64::MAX}]}),
        json!({"p": [{"a": -1}]}),
    ];
    job.folder.write("a.jsonl", lines(events));
    assert_eq!(
        Value::from(result_of(&job, "a.jsonl", "p[0].a")),
        json!(["rejected", 1, 2, 3, "rejected", u64::MAX, -1])
    );
    let rejects = parse(&job.folder.read("rejects.jsonl"));
    assert_eq!(
        rejects[0]["reason"],
        "`p.a` has text where its other values are of the type integer"
    );
}

#[test]
fn a_pipe_is_checked_by_its_first_event_and_later_ones_may_show_more() {
    let job = Muons::new();
    let pipe = |events: &[Value]| {
        let line = format!("run r/muon.toml - --server {}", job.mock.address());
        let mut command = command_in(&job.folder.path(""), &line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let text = lines(events.iter().cloned());
        child
            .stdin
            .take()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        Ran::from(child.wait_with_output().unwrap())
    };
    let events = [
        json!({"Muon_pt": [], "Muon_eta": []}),
        json!({"Muon_pt": [6], "Muon_eta": [0.5]}),
    ];
    assert_eq!(pipe(&events).ok(), sums(&json!([[], [8.0]])));
    pipe(&[json!({"Muon_pt": []})]).fails(&["stdin: the recipe has 1 mistake"]);
}

#[test]
fn a_collection_under_another_name_takes_its_count_and_its_results_along() {
    let job = Muons::new();
    let event = json!({
        "nMuon": 1, "Muon_pt": [9], "Muon_eta": [1], "Muon_own": [1],
        "nTau": 2, "Tau_pt": [6, 7], "Tau_eta": [1, 1],
    });
    job.folder.write("in.jsonl", lines([event]));
    let run = |more| job.run(&format!("r/muon.toml in.jsonl {more}"));
    assert_eq!(
        run("--column Muon=Tau --where nMuon==2").ok(),
        [json!({"Tau_sum": [7.0, 8.0]})]
    );
    assert_eq!(
        run("--column Muon_pt=Muon_own").ok(),
        sums(&json!([[null]]))
    );
    run("--column Muon=Tau --input x=[mu.own,0]").fails(&["no field `own`"]);
    run("--column Muon=Tua").fails(&["no column or collection `Tua`", "`Tau`"]);
    run("--column Jet=Tau").fails(&["the recipe does not use `Jet`"]);
}

#[test]
fn only_the_leaves_that_are_used_are_read_and_every_shard_has_the_schema() {
    if Folder::with_python().is_none() {
        return;
    }
    let job = Muons::new();
    job.folder.python(
        "import pyarrow.feather
muons = [[{'idle': 7.0, 'pt': 10.0, 'eta': 0.5}], []]
table = pa.table({'Muon': muons, 'day': pa.array([1, 2], pa.date32())})
pyarrow.feather.write_feather(table, 'in.arrow')
pq.write_table(table, 'in.parquet')
chunk = pq.read_metadata('in.parquet').row_group(0).column(0)
with open('in.parquet', 'r+b') as file:
    file.seek(chunk.dictionary_page_offset)
    file.write(b'\\xff' * chunk.total_compressed_size)",
    );
    for file in ["in.parquet", "in.arrow"] {
        let found = job.run(&format!("r/muon.toml {file}")).ok();
        assert_eq!(found, sums(&json!([[12.0], []])));
    }
    job.run("r/muon.toml in.parquet --input x=[mu.idle,0]")
        .fails(&["idle", "damaged"]);
    job.run("r/muon.toml in.parquet --where day>0")
        .fails(&["a recipe cannot read"]);

    for shard in 0..4 {
        let out = format!("--shard {shard}/4 --out {shard}.parquet");
        job.run(&format!("r/muon.toml in.parquet {out}")).ok();
    }
    let parts = job.folder.python(
        "import json
tables = [pq.read_table(f'{n}.parquet') for n in range(4)]
print(json.dumps([str(own['Muon_sum'].type.value_type) for own in tables]))
print(json.dumps(pa.concat_tables(tables).to_pylist()))
print(json.dumps(json.loads(tables[0].schema.metadata[b'sonic'])['settings']['recipe']))",
    );
    assert_eq!(parts[0], json!(["float", "float", "float", "float"]));
    assert_eq!(parts[1], Value::from(sums(&json!([[12.0], []]))));
    assert_eq!(parts[2], job.folder.read("r/muon.toml"));
}
