//! Recipes as jobs, against a mock that gives each entry back.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sonic_tests::{Act, Mock};
use tonic::Status;

use crate::support::{Folder, Ran, lines, parse};

const CONFIG: &str = r#"
    name: "pairs"
    max_batch_size: 1000
    input { name: "x" data_type: TYPE_FP32 dims: 2 }
    output { name: "y" data_type: TYPE_FP32 dims: 2 }"#;

const RECIPE: &str = r#"model = "pairs"
each = "mu in Muon if mu.pt > 5"

[parameters]
scale = 1.0

[inputs]
x = "[scale * mu.pt, 1 / mu.eta]"

[results]
Muon_sum = "outputs.y[0] + outputs.y[1]"
"#;

/// A folder with `r/muon.toml`, its model beside it and three events, and a server with the model.
pub(crate) struct Muons {
    pub(crate) folder: Folder,
    pub(crate) mock: Mock,
}

impl Muons {
    pub(crate) fn new() -> Self {
        let folder = Folder::new();
        let events = [
            json!({"id": 1, "Muon_pt": [10.0, 2.0], "Muon_eta": [0.5, 1.0]}),
            json!({"id": 2, "Muon_pt": [], "Muon_eta": []}),
            json!({"id": 3, "Muon_pt": [20.0], "Muon_eta": [0.25]}),
        ];
        folder.write("r/pairs/config.pbtxt", CONFIG);
        folder.write("r/muon.toml", RECIPE);
        folder.write("in.jsonl", lines(events));
        let mock = Mock::serve(folder.path("r/pairs"));
        Self { folder, mock }
    }

    pub(crate) fn run(&self, args: &str) -> Ran {
        self.run_with(args, &[])
    }

    pub(crate) fn run_with(&self, args: &str, words: &[&str]) -> Ran {
        let line = format!("run {args} --server {}", self.mock.address());
        self.folder.run_with(&line, words)
    }
}

pub(crate) fn sums(lists: &Value) -> Vec<Value> {
    let lists = lists.as_array().unwrap().iter();
    lists.map(|list| json!({"Muon_sum": list})).collect()
}

#[test]
fn results_line_up_with_their_collection_and_events_share_a_request() {
    let job = Muons::new();
    let ran = job.run("r/muon.toml in.jsonl");
    assert_eq!(ran.ok(), sums(&json!([[12.0, null], [], [24.0]])));
    ran.says(&["requests   1 ("]);
}

#[test]
fn flags_and_settings_override_a_recipes_keys() {
    let job = Muons::new();
    let run = |words: &[&str]| job.run_with("r/muon.toml in.jsonl", words);
    let scaled = sums(&json!([[22.0, null], [], [44.0]]));
    assert_eq!(run(&["--set", "producer.scale=2"]).ok(), scaled);
    job.folder.write("job.toml", "[producer]\nscale = 2.0");
    assert_eq!(run(&["--config", "job.toml"]).ok(), scaled);
    assert_eq!(
        run(&["--each", "mu in Muon", "--where", "id < 3"]).ok(),
        sums(&json!([[12.0, 3.0], [], [null]]))
    );
    assert_eq!(
        run(&["--where", "False"]).ok(),
        sums(&json!([[null, null], [], [null]]))
    );
    run(&["--set", "producer.scal=2"]).fails(&["no parameter `scal`", "`scale`"]);
    run(&["--input", "x=[mu.pt, mu.eat]"]).fails(&["the command line:1:", "no field `eat`"]);
}

#[test]
fn what_a_failed_download_leaves_is_a_bad_file() {
    let muons = Muons::new();
    for (name, text) in [
        ("a.root", "Not Found\n"),
        ("b.jsonl", "<html>503, try later</html>"),
        ("c.parquet", r#"{"error": "token expired"}"#),
    ] {
        muons.folder.write(name, text);
    }
    let ran = muons.run("r/muon.toml in.jsonl a.root b.jsonl c.parquet --on-file-error skip");
    assert_eq!(ran.ok().len(), 3);
    let list = muons.folder.read("bad-files.txt");
    assert_eq!(list.matches("a download may have failed").count(), 3);
}

#[test]
fn flags_make_a_recipe_of_a_model() {
    let job = Muons::new();
    let events = [json!({"x": [1, 2], "n": 0}), json!({"x": [3, 4], "n": 1})];
    job.folder.write("x.jsonl", lines(events));
    let run = |words: &[&str]| job.run_with("r/pairs x.jsonl", words).ok();
    assert_eq!(
        run(&["--where", "n == 1"]),
        [json!({"y": null}), json!({"y": [3.0, 4.0]})]
    );
    assert_eq!(
        run(&["--input", "x=[n, -n]", "--result", "z=outputs.y[1] < 0"]),
        [json!({"z": false}), json!({"z": true})]
    );
}

#[test]
fn all_mistakes_are_shown_at_once_and_no_server_is_asked() {
    let job = Muons::new();
    let wrong = RECIPE.replace("mu.eta", "mu.eat").replace("y[1]", "z[1]");
    job.folder.write("r/wrong.toml", &wrong);
    let nowhere = "--server 127.0.0.1:1";
    let ran = job
        .folder
        .run(&format!("run r/wrong.toml in.jsonl {nowhere}"));
    ran.fails(&["2 mistakes", "r/wrong.toml:8:", "`eta`", "no output `z`"]);
    let ran = job.folder.run(&format!("run r/wrong.toml - {nowhere}"));
    ran.fails(&["1 mistake", "no output `z`"]);

    let lost = RECIPE.replace("\"pairs\"", "\"a/b\"\nwher = 'True'");
    job.folder.write("r/lost.toml", lost);
    let ran = job.run("r/lost.toml in.jsonl");
    ran.fails(&[
        "cannot read the model r/a/b",
        "r/lost.toml:1:9",
        "no key `wher`",
    ]);
}

#[test]
fn a_model_that_is_not_beside_the_recipe_is_a_name_on_the_servers() {
    let job = Muons::new();
    job.folder.write("elsewhere/muon.toml", RECIPE);
    let found = job.run("elsewhere/muon.toml in.jsonl").ok();
    assert_eq!(found, sums(&json!([[12.0, null], [], [24.0]])));
}

#[test]
fn a_rejected_event_keeps_its_lists_in_line_whoever_refuses_it() {
    let job = Muons::new();
    let event = |pt: f64, eta: f64| json!({"Muon_pt": [8.0, pt], "Muon_eta": [1.0, eta]});
    let events = [
        event(6.0, 1.0),
        event(6.0, 0.0),
        event(13.0, 1.0),
        event(7.0, 1.0),
    ];
    job.folder.write("in.jsonl", lines(events));
    job.mock.script(|request| {
        let mut numbers = request.raw_input_contents[0].chunks(4);
        if numbers.any(|bytes| bytes == 13_f32.to_le_bytes()) {
            return Act::Fail(Status::internal("an unlucky number"));
        }
        Act::Echo
    });
    job.run("r/muon.toml in.jsonl")
        .fails(&["in.jsonl:2: r/muon.toml:8:", "inf reaches input `x`"]);
    assert_eq!(
        job.run("r/muon.toml in.jsonl --on-error skip --aligned")
            .ok(),
        sums(&json!([[9.0, 7.0], [null, null], [null, null], [9.0, 8.0]]))
    );
    let rejects = parse(&job.folder.read("rejects.jsonl"));
    assert_eq!(
        (rejects.iter().map(|own| own["line"].clone())).collect::<Value>(),
        json!([2, 3])
    );
}

#[test]
fn a_job_resumes_only_with_the_same_recipe_and_never_overwrites_it() {
    let job = Muons::new();
    let event = |n: i32| json!({"Muon_pt": [n + 6], "Muon_eta": [i32::from(n != 30)]});
    job.folder.write("in.jsonl", lines((0..50).map(event)));
    let resume = "r/muon.toml in.jsonl --out parts --resume";
    job.run(resume).fails(&["in.jsonl:31"]);
    job.run(&format!("{resume} --where True"))
        .fails(&["the recipe has changed"]);
    job.run(&format!("{resume} --set producer.scale=2"))
        .fails(&["`producer.scale` has changed"]);
    job.folder
        .write("r/muon.toml", RECIPE.replace("> 5", "> 4"));
    job.run(resume).fails(&["the recipe has changed"]);
    job.folder.write("r/muon.toml", RECIPE);
    job.run(&format!("{resume} --on-error skip")).ok();
    let expected: Value = (0..50)
        .filter(|&n| n != 30)
        .map(|n| json!([f64::from(n + 7)]))
        .collect();
    assert_eq!(parse(&job.folder.read("parts")), sums(&expected));

    job.run("r/muon.toml in.jsonl --out r/muon.toml --overwrite")
        .fails(&["r/muon.toml"]);
    assert_eq!(job.folder.read("r/muon.toml"), RECIPE);
}

#[test]
fn settings_cannot_leave_out_an_output_that_a_result_uses() {
    let job = Muons::new();
    let more = r#"input { name: "a" data_type: TYPE_FP32 dims: 1 }
        output { name: "b" data_type: TYPE_FP32 dims: 1 }"#;
    job.folder
        .write("r/pairs/config.pbtxt", format!("{CONFIG}\n{more}"));
    let mock = Mock::serve(job.folder.path("r/pairs"));
    let job = Muons { mock, ..job };
    let run = |asked| {
        job.run(&format!(
            "r/muon.toml in.jsonl --input a=0 --set outputs=['{asked}']"
        ))
    };
    run("b").fails(&["leaves out `y`"]);
    assert_eq!(run("y").ok(), sums(&json!([[12.0, null], [], [24.0]])));
}

#[test]
fn entries_are_written_with_no_server() {
    let job = Muons::new();
    assert_eq!(
        job.folder
            .run("run r/muon.toml in.jsonl --entries --keep id")
            .ok(),
        [
            json!({"id": 1, "x": [[10.0, 2.0], null]}),
            json!({"id": 2, "x": []}),
            json!({"id": 3, "x": [[20.0, 4.0]]})
        ]
    );
    job.folder.write("x.csv", "a,b\n1,2\n");
    let plain = job.folder.run("run r/pairs x.csv --entries --column x=b,a");
    assert_eq!(plain.ok(), [json!({"x": [2.0, 1.0]})]);
}

#[test]
fn check_prints_the_columns_and_the_results() {
    let job = Muons::new();
    let check = |args| job.folder.run(&format!("check {args}"));
    assert_eq!(
        check("r/muon.toml in.jsonl").stdout,
        "columns\n  Muon_eta  var * float\n  Muon_pt   var * float\nresults\n  Muon_sum  var * float32\n"
    );
    assert_eq!(
        check("r/muon.toml").stdout,
        "columns\n  Muon_eta\n  Muon_pt\nresults\n  Muon_sum  var * float32\n"
    );
    check("r/muon.toml in.jsonl --where ib>0").fails(&["no column or name `ib`", "`id`"]);
    check("r/muon.toml --input x=[1]").fails(&["has 1 item, but its axis has 2"]);
    check("r/pairs").fails(&["no recipe"]);
}

#[test]
fn two_servers_are_compared() {
    let job = Muons::new();
    let other = Mock::serve(job.folder.path("r/pairs"));
    let compare = format!("--compare {} --tolerance 0 --ranges", other.address());
    let ran = job.run(&format!("r/muon.toml in.jsonl {compare}"));
    assert_eq!(ran.ok(), sums(&json!([[12.0, null], [], [24.0]])));
    ran.says(&["`y`", "20"]);
}

#[test]
fn a_load_test_sends_the_entries_that_a_recipe_makes() {
    let job = Muons::new();
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = Arc::clone(&seen);
    job.mock.script(move |request| {
        noted
            .lock()
            .unwrap()
            .insert(request.raw_input_contents[0].to_vec());
        Act::Echo
    });
    let load = "--batch 1 --concurrency 8 --duration 0 --warm-up 0 --set producer.scale=2 --json";
    let server = job.mock.address();
    job.folder
        .run(&format!(
            "bench r/muon.toml in.jsonl {load} --server {server}"
        ))
        .ok();
    let entries = [[20_f32, 2.0], [40.0, 4.0]].map(|own| own.map(f32::to_le_bytes).concat());
    assert_eq!(*seen.lock().unwrap(), entries.into());
}
