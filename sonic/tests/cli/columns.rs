//! How `sonic run` fills a model's inputs from a file's columns, and what its results have.

use serde_json::{Value, json};
use sonic_tests::Mock;

use crate::support::{Folder, Ran, lines};

/// A model of these tensors, and a server that echoes it.
struct Echo(Folder, Mock);

impl Echo {
    /// Each input has a name, a type and dimensions. Its output's name ends in `_out`.
    fn new(inputs: &[(&str, &str, &str)]) -> Option<Self> {
        let tensors = inputs.iter().map(|(name, datatype, dims)| {
            let kind = format!("data_type: TYPE_{datatype} dims: [{dims}]");
            format!("input {{ name: '{name}' {kind} }} output {{ name: '{name}_out' {kind} }}")
        });
        let tensors = tensors.collect::<Vec<_>>().join("\n");
        let folder = Folder::with_python()?;
        folder.write(
            "echo/config.pbtxt",
            format!("name: 'echo' max_batch_size: 64 {tensors}"),
        );
        let mock = Mock::serve(folder.path("echo"));
        Some(Self(folder, mock))
    }

    fn run(&self, args: &str) -> Ran {
        (self.0).run(&format!("run echo {args} --server {}", self.1.address()))
    }
}

#[test]
fn every_misfit_of_a_schema_is_told_at_once_before_any_server_is_asked() {
    let Some(job) = Echo::new(&[
        ("energy", "FP32", "1"),
        ("hits", "FP32", "8"),
        ("image", "FP32", "2, 2"),
        ("label", "STRING", "1"),
        ("momentum", "FP32", "3"),
        ("tokens", "INT64", "-1"),
    ]) else {
        return;
    };
    job.0.python(
        "pq.write_table(pa.table({'energy': ['high'], 'image': [[1.0]], 'label': [1], 'momenta': [[1.0]],
    'hits': pa.array([[0.0] * 7], pa.list_(pa.float32(), 7)), 'tokens': [[[[1]]]]}), 'in.parquet')",
    );
    let ran = job.run("in.parquet");
    insta::assert_snapshot!(ran.fails(&[]).stderr);
    assert_eq!(job.1.state().connections, 0);
}

#[test]
fn several_columns_make_one_vector_in_every_format() {
    let Some(job) = Echo::new(&[("x", "FP32", "3")]) else {
        return;
    };
    job.0.write("in.csv", "c,a,b\n3,1,2.5\n6,4,5.5\n");
    job.0.write(
        "in.jsonl",
        r#"{"a": 1, "b": 2.5, "c": 3}
        {"c": 6, "b": 5.5, "a": 4}"#,
    );
    job.0.write("job.toml", "[columns]\nx = ['a', 'b', 'c']");
    job.0.python(
        "pq.write_table(pa.table({'c': [3, 6], 'a': [1, 4], 'b': [2.5, 5.5]}), 'in.parquet')",
    );
    let expected = [[1.0, 2.5, 3.0], [4.0, 5.5, 6.0]].map(|x| json!({"x_out": x}));
    for input in ["in.csv", "in.jsonl", "in.parquet"] {
        assert_eq!(job.run(&format!("{input} --column x=a,b,c")).ok(), expected);
        assert_eq!(
            job.run(&format!("{input} --config job.toml")).ok(),
            expected
        );
        job.run(input).fails(&[
            "input `x` is FP32 [3], but there is no column `x`",
            "--column x=A,B,C makes one vector of 3 columns",
        ]);
        job.run(&format!("{input} --column x=a,b,d"))
            .fails(&["there is no column `d`"]);
        job.run(&format!("{input} --column x=a,b"))
            .fails(&["list of 2"]);
    }
}

#[test]
fn parallel_lists_make_an_entry_for_each_place_and_a_hole_costs_only_its_event() {
    let Some(job) = Echo::new(&[("x", "INT32", "2")]) else {
        return;
    };
    let event = |a: &[i32], b: &[i32]| json!({"a": a, "b": b});
    job.0.write(
        "lists.jsonl",
        lines([event(&[1, 2], &[3, 4]), event(&[], &[]), event(&[5], &[])]),
    );
    job.0.python(
        "import pyarrow.json
pq.write_table(pa.json.read_json('lists.jsonl'), 'lists.parquet')
pq.write_table(pa.table({'a': [1, None, 5, 2 ** 40], 'b': [2.0, 4.0, 6.0, 8.0]}), 'holes.parquet')",
    );
    let run = |input: &str| -> Vec<Value> {
        let args =
            format!("{input} --column x=a,b --on-error skip --aligned --rejects {input}.bad");
        job.run(&args)
            .ok()
            .iter()
            .map(|own| own["x_out"].clone())
            .collect()
    };
    for input in ["lists.jsonl", "lists.parquet"] {
        assert_eq!(
            run(input),
            [json!([[1, 3], [2, 4]]), json!([]), json!(null)]
        );
        assert!(
            job.0
                .read(&format!("{input}.bad"))
                .contains("`a` has 1 values, but `b` has 0")
        );
    }
    assert_eq!(
        run("holes.parquet"),
        [json!([1, 2]), json!(null), json!([5, 6]), json!(null)]
    );
}

#[test]
fn a_file_with_no_events_gives_the_schema_of_a_full_one_with_no_request() {
    let Some(job) = Echo::new(&[("p", "FP32", "2"), ("t", "INT16", "-1")]) else {
        return;
    };
    let config = job
        .0
        .read("echo/config.pbtxt")
        .replace("'p_out'", "'p_out' label_filename: 'labels'");
    job.0
        .write("echo/config.pbtxt", config)
        .write("echo/labels", "dog\ncat\n");
    for (p, t) in [("[0.25, 0.75]", "[1]"), ("[[0.25, 0.75]]", "[[1]]")] {
        job.0.python(&format!(
            "table = pa.table({{'p': [{p}], 't': [{t}]}})
pq.write_table(table, 'full.parquet')
pq.write_table(table[:0], 'empty.parquet')"
        ));
        job.run("full.parquet --out a.parquet --overwrite").ok();
        job.run("empty.parquet --out b.parquet --overwrite")
            .says(&["requests   0"])
            .ok();
        let read = job.0.python(
            "import json
assert pq.read_schema('a.parquet') == pq.read_schema('b.parquet'), pq.read_schema('b.parquet')
print(json.dumps(pq.read_table('a.parquet')['p_out_scores'].to_pylist()))",
        );
        assert_eq!(read, [json!([[{"dog": 0.25, "cat": 0.75}]])]);
    }
}

#[test]
fn a_csv_with_no_events_has_a_column_for_each_element_of_an_output() {
    let Some(job) = Echo::new(&[("x", "FP32", "2")]) else {
        return;
    };
    job.0.write("in.csv", "a,b\n");
    job.run("in.csv --column x=a,b --out out.csv").ok();
    assert_eq!(job.0.read("out.csv").trim_end(), "x_out.0,x_out.1");
}

#[test]
fn a_result_has_only_the_outputs_that_are_asked_for() {
    let Some(job) = Echo::new(&[("a", "INT8", "1"), ("b", "INT8", "1")]) else {
        return;
    };
    job.0.write("in", r#"{"a": 1, "b": 2}"#);
    for flag in ["--outputs b_out", "--set outputs=b_out"] {
        assert_eq!(job.run(&format!("in {flag}")).ok(), [json!({"b_out": [2]})]);
    }
    job.run("in --outputs c_out").fails(&["`c_out`"]);
}
