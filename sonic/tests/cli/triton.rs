//! `sonic run` against real Triton, on models whose signatures come from a config's text.

use std::fs;
use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};
use sonic_tests::{Triton, root};

use crate::support::{Folder, Ran, lines, parse};

fn config(name: &str) -> String {
    let text = fs::read_to_string(root().join(format!("tests/configs/{name}/config.pbtxt")));
    format!("name: '{name}'\n{}", text.unwrap())
}

/// A model that only passes its input to another.
const ENSEMBLE: &str = r#"
    platform: "ensemble"
    max_batch_size: 4
    input { name: "first" data_type: TYPE_INT32 dims: 1 }
    output { name: "told" data_type: TYPE_STRING dims: 1 }
    ensemble_scheduling { step {
        model_name: "optional"
        model_version: -1
        input_map { key: "base" value: "first" }
        output_map { key: "seen" value: "told" }
    } }"#;

/// A folder with one model's config, and a real Triton that has the model.
struct Untyped {
    folder: Folder,
    triton: Arc<Triton>,
}

impl Untyped {
    fn new(model: &str) -> Option<Self> {
        static RUNNING: Mutex<Weak<Triton>> = Mutex::new(Weak::new());
        let describe = include_str!("../../../tests/python/describe_model.py");
        let start = || {
            let triton = Triton::builder()
                .echo("datatypes", &config("datatypes"))
                .echo("shapes", &config("shapes"))
                .model("optional", &config("optional"), describe)
                .file("chain/config.pbtxt", ENSEMBLE)
                .file("chain/1/empty", "");
            triton.start().map(Arc::new)
        };
        let mut running = RUNNING.lock().unwrap();
        let (folder, triton) = (Folder::new(), running.upgrade().or_else(start)?);
        *running = Arc::downgrade(&triton);
        folder.write("model/config.pbtxt", config(model));
        Some(Self { folder, triton })
    }

    fn run(&self, args: &str) -> Ran {
        let server = self.triton.address();
        (self.folder).run(&format!("run model {args} --server {server}"))
    }
}

/// What a model gives whose every output is the input of nearly its name.
fn echoed(event: &Value) -> Value {
    let fields = event.as_object().unwrap().iter();
    (fields.map(|(name, value)| (format!("{name}_out"), value.clone()))).collect()
}

#[test]
fn every_datatype_comes_back_from_triton_as_it_was_sent() {
    let Some(job) = Untyped::new("datatypes") else {
        return;
    };
    let grid = |low: Value, high: Value| json!([[low, high, low], [high, high, low]]);
    let one = json!({
        "bool": grid(json!(false), json!(true)),
        "uint8": grid(json!(0), json!(u8::MAX)),
        "uint16": grid(json!(0), json!(u16::MAX)),
        "uint32": grid(json!(0), json!(u32::MAX)),
        "uint64": grid(json!(0), json!(u64::MAX)),
        "int8": grid(json!(i8::MIN), json!(i8::MAX)),
        "int16": grid(json!(i16::MIN), json!(i16::MAX)),
        "int32": grid(json!(i32::MIN), json!(i32::MAX)),
        "int64": grid(json!(i64::MIN), json!(i64::MAX)),
        "fp16": grid(json!(-0.5), json!(65504.0)),
        "fp32": grid(json!(-0.1), json!(3.0e38)),
        "fp64": grid(json!(-0.1), json!(1.0e300)),
        "bf16": grid(json!(-0.5), json!(256.0)),
        "string": grid(json!(""), json!("µ")),
    });
    // More entries than one request takes, and none.
    let listed = |count: usize| -> Value {
        let fields = one.as_object().unwrap().iter();
        (fields.map(|(name, entry)| (name.clone(), json!(vec![entry; count])))).collect()
    };
    let events = [one.clone(), listed(9), listed(0)];
    job.folder.write("in", lines(events.clone()));
    assert_eq!(job.run("in").ok(), events.each_ref().map(echoed));
}

#[test]
fn variable_dimensions_keep_their_sizes_and_a_wrong_shape_costs_only_its_event() {
    let Some(job) = Untyped::new("shapes") else {
        return;
    };
    let event = |len: usize| {
        json!({
            "flat": vec![7; len],
            "rows": vec![[1.0, 2.0, 3.0]; len],
            "columns": [vec![0.5; len], vec![1.5; len]],
            "image": vec![vec![[1, 2, 3]; 2]; len],
            "mixed": vec![vec![vec![vec![[4]; len]; 2]; 1]; 2],
            "deep": [vec![[vec![[[0.25, 0.5]]; 2]]; 2]],
            "words": vec![["a", "bc"]; len],
            "reshaped": [[1, 2, 3], [4, 5, 6]],
            "scalar": [len],
        })
    };
    let mut wrong = event(2);
    wrong["rows"] = json!([[1.0, 2.0]]);
    job.folder.write("in", lines([event(1), wrong, event(3)]));
    let problem = "field `rows`: expected shape [-1, 3] or a list of such entries";
    job.run("in").fails(&["in:2: ", problem]);

    job.run("in --on-error skip --out out").ok();
    let results = parse(&job.folder.read("out"));
    assert_eq!(results, [echoed(&event(1)), echoed(&event(3))]);
    assert!(job.folder.read("out.rejects.jsonl").contains(problem));
    job.run("in --on-error skip --out out --resume")
        .says(&["after event 3"])
        .ok();
}

#[test]
fn columns_are_checked_before_the_first_event_and_optional_inputs_may_be_absent() {
    let (Some(job), Some(_)) = (Untyped::new("optional"), Folder::with_python()) else {
        return;
    };
    job.folder.python(
        "pq.write_table(pa.table({'bases': [1, 2], 'more': [[5, 6], None], 'n': [8, 9]}), 'in.parquet')",
    );
    job.run("in.parquet")
        .fails(&["there is no column `base`", "`bases`"]);
    assert_eq!(
        job.run("in.parquet --column base=bases --keep n").ok(),
        [
            json!({"n": 8, "seen": ["base=[1] more=[5, 6]"]}),
            json!({"n": 9, "seen": ["base=[2]"]}),
        ]
    );
}

#[test]
fn a_name_is_enough_even_for_an_ensemble() {
    let Some(job) = Untyped::new("optional") else {
        return;
    };
    job.folder.write("in.csv", "first\n4\n5\n");
    let ran = (job.folder).run(&format!(
        "run chain in.csv --server {}",
        job.triton.address()
    ));
    assert_eq!(
        ran.ok(),
        ["base=[4]", "base=[5]"].map(|told| json!({"told": [told]}))
    );
}
