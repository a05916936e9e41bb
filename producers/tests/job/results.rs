//! Kept columns, null results and Parquet output.

use std::fs;

use serde_json::{Value, json};
use sonic_server::{Emulation, LocalServer};
use sonic_tests::Edit;

use crate::skim;
use crate::support::{Folder, assert_near, channel_event, jet, lines, pion_event};

const LARGE: u64 = u64::MAX - 1;

#[test]
fn kept_columns_are_exact_from_json_and_a_shared_name_appears_once() {
    let event = |more: &str| pion_event(1).to_string().edited(r#""event":1"#, more) + "\n";
    let text = [
        event(&format!(r#""tag":{{"b":[1,NaN],"a":"é"}},"event":{LARGE}"#)),
        event(r#""event":9007199254740993.00,"tag":[9.007199254740993e15,1.2345678901234567e19]"#),
    ];
    let folder = Folder::new();
    let run = folder
        .write("in", text.concat())
        .run("deepmet in --keep event,label=tag");
    let starts = [
        format!(r#"{{"event":{LARGE},"label":{{"b":[1,null],"a":"é"}},"px":"#),
        r#"{"event":9007199254740993,"label":[9007199254740993,1.2345678901234567e+19],"px":"#
            .to_owned(),
    ];
    assert_eq!(run.ok().len(), 2);
    for (line, start) in run.stdout.lines().zip(starts) {
        assert!(
            line.starts_with(&start) && line.matches("event").count() == 1,
            "{line}"
        );
    }
    folder
        .run("deepmet in --keep tg")
        .fails(&["in:1: there is no column `tg` to keep", "`tag`"]);
    folder
        .run("deepmet in --keep pt=event")
        .fails(&["in:1: the result has a `pt` of its own"]);
}

#[test]
fn kept_columns_have_their_types_in_parquet() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(&format!(
        "import datetime, decimal
pq.write_table(pa.table({{
    'event': pa.array([1, 2], pa.int32()), 'input': [[1.0] * 47] * 2, 'id': pa.array([{LARGE}, None], pa.uint64()),
    'at': pa.array([1, 2], pa.timestamp('ms', 'Europe/Zurich')), 'price': [decimal.Decimal('1.10')] * 2,
    'kind': pa.array(['a', 'b']).dictionary_encode(), 'jets': [[{{'pt': 1.5}}], []],
}}), 'in', row_group_size=1)"
    ));
    folder
        .run("facile in --keep event,id,at,price,kind,jets --out out.parquet")
        .ok();
    folder.python(
        "found, given = pq.read_table('out.parquet'), pq.read_table('in').drop_columns('input')
assert found.column_names == [*given.column_names, 'output'], found
assert found.drop_columns('output').schema.types == given.schema.types, found
assert found.drop_columns('output').to_pylist() == given.to_pylist(), found",
    );
    let [first, second] =
        [1, LARGE].map(|number| json!({"event": 1, "id": number, "input": vec![0; 47]}));
    folder
        .write("json", lines([first, second]))
        .run("facile json in --keep id --out mixed.parquet")
        .ok();
    let mixed = folder.parquet("mixed.parquet");
    assert_eq!(mixed["types"]["id"], "uint64");
    assert_eq!(
        column(&mixed, "id"),
        [json!(1), json!(LARGE), json!(LARGE), json!(null)]
    );
}

fn column(file: &Value, name: &str) -> Vec<Value> {
    file["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[name].clone())
        .collect()
}

#[test]
fn nested_products_are_nested_columns_that_every_tool_reads() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let expected = folder.run("particlenet").ok();
    folder.run("particlenet --sample --out out.parquet").ok();
    let found = folder.parquet("out.parquet");
    assert!(
        found["types"]["jets"]
            .as_str()
            .unwrap()
            .contains(": struct<b: float, bb: float,")
    );
    let jets = |events: &[Value]| -> Vec<Value> {
        events
            .iter()
            .flat_map(|event| event["jets"].as_array().unwrap().clone())
            .collect()
    };
    let (found, expected) = (jets(found["rows"].as_array().unwrap()), jets(&expected));
    assert!(!found.is_empty() && found.len() == expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert_near(&found["g"], expected["g"].clone(), 1e-7);
    }
    folder.python(
        "import awkward, duckdb, polars
rows = pq.read_table('out.parquet').to_pylist()
assert awkward.from_parquet('out.parquet').to_list() == polars.read_parquet('out.parquet').to_dicts() == rows
assert duckdb.read_parquet('out.parquet').fetchall() == [tuple(row.values()) for row in rows]",
    );
}

#[test]
fn a_type_that_shows_only_late_in_the_job_is_the_whole_columns() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.write(
        "in",
        lines((0..9002).map(|number| json!({"event": number}))),
    );
    let run = folder.run("odd late in --out out.parquet");
    run.says(&[
        "not finite 1 results",
        "warning: some results (1) have a number that is NaN",
    ])
    .ok();
    let found = folder.parquet("out.parquet");
    assert_eq!(
        found["types"],
        json!({
            "tag": "uint8", "best": "list<element: struct<0: string, 1: float>>",
            "corners": "list<element: list<element: int16>>", "bytes": "binary", "inverse": "double",
        })
    );
    let rows = found["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 9002);
    assert_eq!(
        rows[0],
        json!({"tag": null, "best": [], "corners": [[-1, 1]], "bytes": "b'a'", "inverse": "inf"})
    );
    assert_eq!(
        [&rows[9001]["best"], &rows[9001]["bytes"]],
        [&json!([{"0": "b", "1": 0.5}]), &json!(r"b'\xff'")]
    );
}

#[test]
fn aligned_results_have_a_row_for_every_event() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let event = |number| {
        let mut event = skim::event(number);
        event["row"] = json!(number);
        event
    };
    folder.write(
        "in",
        format!("{}\n{{oops\n{}\n{{\"row\": 7}}\n", event(31), event(33)),
    );
    let job = "skim in --aligned --on-error skip";
    let plain = folder
        .run(job)
        .says(&["1 written, 1 dropped, 2 rejected"])
        .ok();
    assert_eq!(plain[0]["event"], 31);
    assert_eq!(plain[1..], [Value::Null, Value::Null, Value::Null]);
    let kept = folder.run(&format!("{job} --keep row")).ok();
    assert_eq!(
        kept[1..],
        [json!({"row": null}), json!({"row": 33}), json!({"row": 7})]
    );

    folder
        .run(&format!("{job} --keep row --out out.parquet"))
        .ok();
    let found = folder.parquet("out.parquet");
    assert_eq!(json!(column(&found, "row")), json!([31, null, 33, 7]));
    assert_eq!(
        json!(column(&found, "event")),
        json!([31, null, null, null])
    );
}

#[test]
fn the_metadata_says_what_made_the_results_and_other_converters_cannot_continue_them() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let fpga = LocalServer::new(sonic_producers::MODELS)
        .emulate(Emulation::client_converts().converter("ap_fixed<16,6>"));
    fpga.load("facile_all_v2").unwrap();
    let job = "facile in --out out.parquet --resume";
    folder.write("in", lines([channel_event(1)]));
    folder
        .run(&format!("{job} --server {}", fpga.start().unwrap()))
        .ok();
    let converters = json!({"input": ["ap_fixed<16,6>"], "output/BiasAdd": ["ap_fixed<16,6>"]});
    assert_eq!(
        folder.parquet("out.parquet")["metadata"]["models"],
        json!([{"name": "facile_all_v2", "version": "1", "stand_in": true, "engines": ["rten 0.28"], "converters": converters}])
    );
    folder
        .run(job)
        .fails(&["the converter of `input` was ap_fixed<16,6> and is none"]);
}

#[test]
fn a_parquet_file_has_its_name_only_when_it_is_whole() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.write(
        "in",
        format!("{}\n{{oops\n{}", channel_event(1), channel_event(3)),
    );
    let run = |flags: &str| folder.run(&format!("facile in --out out.parquet {flags}"));
    run("").fails(&["in:2: ", "--resume"]);
    assert!(!folder.path("out.parquet").exists());
    run("").fails(&["has been begun"]);

    // The second time it is finished, and the third it has been deleted.
    for round in 0..3 {
        run("--resume --on-error skip").says(&["2 written"]).ok();
        assert_eq!(column(&folder.parquet("out.parquet"), "event"), [1, 3]);
        assert_eq!(
            folder.list(""),
            ["_out.parquet.rejects.jsonl", "in", "out.parquet"]
        );
        if round == 1 {
            fs::remove_file(folder.path("out.parquet")).unwrap();
            fs::remove_file(folder.path("_out.parquet.rejects.jsonl")).unwrap();
        }
    }
    folder.write("out.parquet", "mine");
    run("--resume").fails(&["is not known as one that the job wrote"]);
    assert_eq!(folder.read("out.parquet"), "mine");

    folder
        .write("none", "")
        .run("facile none --out none.parquet")
        .ok();
    assert_eq!(folder.parquet("none.parquet")["rows"], json!([]));
}

#[test]
fn a_shard_without_events_or_jets_has_the_columns_of_the_others() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.write(
        "in.jsonl",
        lines([
            json!({"event": 1, "run": 5, "jets": []}),
            json!({"event": 2, "run": 5, "jets": [jet()]}),
        ]),
    );
    folder.python("import pyarrow.json as pj; pq.write_table(pj.read_json('in.jsonl'), 'in')");
    let parts = [0, 1, 2].map(|index| {
        folder
            .run(&format!(
                "particlenet in --keep run --shard {index}/3 --out {index}.parquet"
            ))
            .ok();
        folder.parquet(&format!("{index}.parquet"))
    });
    assert_eq!(
        parts
            .each_ref()
            .map(|part| part["rows"].as_array().unwrap().len()),
        [0, 1, 1]
    );
    assert!(
        parts.iter().all(|part| part["types"] == parts[2]["types"]),
        "{parts:?}"
    );
    folder
        .write("none", "")
        .run("odd late none --out none.parquet")
        .says(&["warning: no result shows all"])
        .ok();
}

#[test]
fn kept_text_takes_room_in_proportion_and_a_type_that_parquet_lacks_fails_at_once() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "import pandas, polars
for name in 'ab': pandas.DataFrame({'event': range(100), 'kind': pandas.Categorical([f'{name}{n}' for n in range(100)])}).to_parquet(name)
polars.DataFrame({'event': [*range(20000), -1], 'kind': [f'{n:060}' for n in range(20001)]}).write_ipc('views')
either = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
with pa.ipc.new_file('union', pa.schema({'event': pa.int64(), 'kind': either.type})) as file: file.write(pa.record_batch({'event': [1], 'kind': either}))",
    );
    folder.run("odd late a b --keep kind --out ab.parquet").ok();
    assert_eq!(
        column(&folder.parquet("ab.parquet"), "kind")[99..101],
        ["a99", "b0"]
    );
    folder
        .run("odd late views --keep kind --out views.parquet")
        .fails(&["row 20001"]);
    assert!(folder.size("_views.parquet.resume.rows") < 3 * folder.size("views"));
    folder
        .run("odd late union --keep kind --out union.parquet")
        .fails(&["error: union: cannot keep its columns"]);
}

#[test]
fn an_empty_map_is_null_whatever_its_neighbours_are() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let event = |labels| json!({"id": 1, "met": {"x": 0, "y": 0}, "jets": [], "labels": labels});
    folder.write("in", lines([event(json!({})), event(json!({"b": true}))]));
    folder.run("odd nested in --out out.parquet").ok();
    assert_eq!(
        column(&folder.parquet("out.parquet"), "labels"),
        [json!(null), json!({"b": true})]
    );
    folder
        .run("odd nested in --keep name=id")
        .fails(&["has a `name` of its own"]);
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let folder = Folder::new();
    for name in [
        "a.root",
        "a.csv.gz",
        "a.jsonl.gz",
        "a.arrow",
        "a.npy",
        "a.pq",
    ] {
        folder
            .run(&format!("facile --sample --out {name}"))
            .fails(&["would be misnamed"]);
    }
    assert!(folder.list("").is_empty());
}

#[test]
fn a_programs_own_switch_wins_over_a_flag_of_its_name() {
    let folder = Folder::new();
    let found = folder
        .write("in", "{\"event\": 4}")
        .run("odd switch --keep in --job-keep event")
        .ok();
    assert_eq!(found, [json!({"event": 4, "result": true})]);
}
