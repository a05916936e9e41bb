//! Events from Parquet and Arrow, and fields that are bound to other columns.

use std::fs;

use serde_json::{Value, json};

use crate::formats::write_parquet;
use crate::support::{Folder, channel_event, lines, parse};

fn nested_events() -> Vec<Value> {
    let jet = |pt, kind| json!({"pt": pt, "axis": [1, -2], "kind": kind});
    let event = |id, name: Option<&str>, jets: Value| json!({"id": id, "name": name, "weight": 0.5, "met": {"x": 1.5, "y": -2.0}, "jets": jets, "labels": {"b": true}});
    vec![
        event(
            1,
            Some("é"),
            json!([jet(30.5, "Light"), jet(20.0, "Heavy")]),
        ),
        event(2, None, json!([])),
        event(3, Some(""), json!([jet(0.25, "Heavy")])),
    ]
}

#[test]
fn files_from_every_tool_give_the_same_results_as_json() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let nested = lines(nested_events());
    for (job, events) in [
        ("deepmet", sonic_producers::deepmet::SAMPLE),
        (
            "deepmet-pfnano --keep run,event",
            sonic_producers::pfnano::SAMPLE,
        ),
        ("particlenet", sonic_producers::particlenet::SAMPLE),
        ("odd nested", &nested),
    ] {
        folder
            .write("in.jsonl", events)
            .script("save_events.py in.jsonl");
        let expected = folder.run(&format!("{job} in.jsonl")).ok();
        assert_eq!(expected.len(), events.lines().count());
        let mut files = folder.list("saved");
        assert_eq!(files.len(), 21);
        let stream = fs::read(folder.path("saved/polars-stream")).unwrap();
        files.push("-".to_owned());
        let found = folder
            .pipe(&stream, &format!("{job} {}", files.join(" ")))
            .ok();
        assert_eq!(found.len(), files.len() * expected.len());
        for (file, found) in files.iter().zip(found.chunks(expected.len())) {
            assert_eq!(found, expected, "{job} {file}");
        }
    }
    assert_eq!(folder.run("odd nested saved/duckdb").ok(), nested_events());
}

/// The field, its value, its column's type, and the result or a part of the reason.
type NumberCase = (
    &'static str,
    &'static str,
    &'static str,
    Result<Value, &'static str>,
);

fn number_cases() -> [NumberCase; 16] {
    let big = (1_i64 << 53) + 1;
    [
        (
            "integer",
            "211.0",
            "float32()",
            Ok(json!([211, null, null])),
        ),
        (
            "integer",
            "9007199254740994.0",
            "float64()",
            Ok(json!([big + 1, null, null])),
        ),
        (
            "integer",
            "9007199254740993.0",
            "decimal128(20, 1)",
            Ok(json!([big, null, null])),
        ),
        (
            "integer",
            "211.5",
            "float64()",
            Err("expected an integer, found 211.5"),
        ),
        (
            "integer",
            "9223372036854775808",
            "uint64()",
            Err("expected i64"),
        ),
        (
            "integers",
            "[9007199254740994.0]",
            "list_(pa.float64())",
            Ok(json!([big + 1, null, null])),
        ),
        (
            "integers",
            "[9007199254740993.0]",
            "list_(pa.decimal128(20, 1))",
            Ok(json!([big, null, null])),
        ),
        (
            "integers",
            "[0.5]",
            "list_(pa.float32())",
            Err("expected an integer, found 0.5"),
        ),
        ("single", "0.1", "float64()", Ok(json!([null, 0.1, null]))),
        (
            "single",
            "1.25",
            "decimal128(5, 2)",
            Ok(json!([null, 1.25, null])),
        ),
        ("single", "1e39", "float64()", Err("a number that fits f32")),
        ("single", "3", "int8()", Ok(json!([null, 3.0, null]))),
        (
            "single",
            "\"3\"",
            "string()",
            Err("expected a number, found the string"),
        ),
        (
            "double",
            "9007199254740993",
            "int64()",
            Err("that f64 holds exactly"),
        ),
        (
            "doubles",
            "[9007199254740993]",
            "list_(pa.int64())",
            Err("that f64 holds exactly"),
        ),
        (
            "doubles",
            "[4]",
            "list_(pa.uint16(), 1)",
            Ok(json!([null, null, 4.0])),
        ),
    ]
}

#[test]
fn numbers_follow_one_rule_in_every_format() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let cases = number_cases();
    let mut code = "import decimal, json".to_owned();
    for (index, (field, value, kind, _)) in cases.iter().enumerate() {
        let float = if kind.contains("decimal") {
            "decimal.Decimal"
        } else {
            "float"
        };
        let column = format!("pa.array([json.loads('{value}', parse_float={float})], pa.{kind})");
        code =
            format!("{code}\npq.write_table(pa.table({{'{field}': {column}}}), '{index}.parquet')");
        folder.write(
            &format!("{index}.jsonl"),
            format!("{{\"{field}\": {value}}}"),
        );
    }
    folder.python(&code);
    for (index, (.., expected)) in cases.into_iter().enumerate() {
        for format in ["jsonl", "parquet"] {
            let run = folder.run(&format!("odd numbers {index}.{format}"));
            match &expected {
                Ok(result) => {
                    assert_eq!(run.ok(), std::slice::from_ref(result), "{index}.{format}");
                }
                Err(reason) => _ = run.fails(&[reason]),
            }
        }
    }
}

#[test]
fn a_null_in_a_column_is_a_bad_event_unless_its_field_is_optional() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let nested = |pointer: &str| {
        let mut events = vec![nested_events().remove(0); 2];
        events[0]["name"] = Value::Null;
        *events[1].pointer_mut(pointer).unwrap() = Value::Null;
        events
    };
    let row = |last: Value| {
        let mut event = json!({"input": vec![vec![1.5; 47]; 2]});
        event["input"][1][46] = last;
        event
    };
    let doubles = |first: Value| json!({"single": null, "doubles": [first, 1.5]});
    let cases = [
        ("odd nested", nested("/weight"), "weight"),
        ("odd nested", nested("/met/y"), "met.y"),
        ("odd nested", nested("/met"), "met"),
        ("odd nested", nested("/jets/1/pt"), "jets[1].pt"),
        ("odd nested", nested("/jets"), "jets"),
        (
            "facile",
            vec![row(json!(1.5)), row(Value::Null)],
            "input[1][46]",
        ),
        (
            "odd numbers",
            vec![doubles(json!(1.5)), doubles(Value::Null)],
            "doubles[0]",
        ),
    ];
    for (index, (_, events, _)) in cases.iter().enumerate() {
        folder.write(&format!("{index}.jsonl"), lines(events.clone()));
    }
    folder.python(
        "import glob, json
for name in glob.glob('*.jsonl'):
    table = pa.Table.from_pylist([json.loads(line) for line in open(name)])
    pq.write_table(table, name.replace('jsonl', 'parquet'))
    with pa.ipc.new_file(name.replace('jsonl', 'arrow'), table.schema) as file: file.write(table)",
    );
    for (index, (job, _, field)) in cases.into_iter().enumerate() {
        for format in ["parquet", "arrow"] {
            let run = folder.run(&format!("{job} {index}.{format}"));
            run.fails(&[&format!("row 2: field `{field}`"), "found null"]);
            assert_eq!(parse(&run.stdout).len(), 1);
        }
    }
}

#[test]
fn dates_and_old_timestamps_have_the_units_of_the_first_release() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "def save(name, value, kind, **options): pq.write_table(pa.table({'integer': pa.array([value], kind)}), name, **options)
save('a', 1700000000000, pa.timestamp('ms'), use_deprecated_int96_timestamps=True, store_schema=False)
save('b', 5 * 86400000, pa.date64())
save('c', 6, pa.decimal256(50, 1))",
    );
    let found = folder.run("odd numbers a b c").ok();
    assert!(
        found
            .iter()
            .map(|result| &result[0])
            .eq(&[1_700_000_000_000_i64, 5, 6]),
        "{found:?}"
    );
}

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

#[test]
fn an_unused_column_cannot_fail_the_job() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.write("in.jsonl", lines(nested_events())).python(
        "import json, decimal
rows = [json.loads(line) for line in open('in.jsonl')]
for jet in [jet for row in rows for jet in row['jets']]: jet['unused'] = 1.0
table = pa.Table.from_pylist(rows).append_column('huge', pa.array([decimal.Decimal(1)] * 3, pa.decimal256(60, 2)))
pq.write_table(table, 'in')
interval = table.append_column('span', pa.array([(1, 2, 3)] * 3, pa.month_day_nano_interval()))
with pa.ipc.new_file('in.arrow', interval.schema) as file: file.write_table(interval)
group, data = pq.read_metadata('in').row_group(0), bytearray(open('in', 'rb').read())
unused = [chunk for chunk in map(group.column, range(group.num_columns)) if chunk.path_in_schema.endswith(('unused', 'huge'))]
assert len(unused) == 2
for chunk in unused:
    start = chunk.dictionary_page_offset
    data[start:start + chunk.total_compressed_size] = b'\\xee' * chunk.total_compressed_size
open('in', 'wb').write(data)",
    );
    assert_eq!(
        folder.run("odd nested in in.arrow").ok(),
        [nested_events(), nested_events()].concat()
    );
    folder
        .run("odd nested in --keep huge")
        .fails(&["in: from row 1: column `huge`", "damaged"]);
}

#[test]
fn a_flipped_bit_never_gives_a_wrong_result_where_pages_have_checksums() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "table = pa.table({'event': pa.array(range(1, 41), pa.uint32())})
pq.write_table(table, 'good', compression='none', use_dictionary=False, write_page_checksum=True, write_statistics=False, store_schema=False, row_group_size=20)",
    );
    let (good, expected) = (
        fs::read(folder.path("good")).unwrap(),
        folder.run("odd late good").ok(),
    );
    let mut refusals = String::new();
    for place in 0..good.len() {
        let mut bad = good.clone();
        bad[place] ^= 1 << (place % 7);
        let run = folder.write("bad", bad).run("odd late bad --quiet");
        match run.code {
            Some(0) => assert_eq!(run.ok(), expected, "byte {place}"),
            _ => refusals += &run.fails(&["error: bad"]).stderr,
        }
    }
    assert!(!refusals.contains("panicked"), "{refusals}");
    assert!(
        refusals.contains("CRC") && refusals.contains("its footer counts"),
        "{refusals}"
    );
}

#[test]
fn an_arrow_stream_that_is_cut_short_is_no_success() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder
        .write("in.jsonl", lines(nested_events()))
        .script("save_events.py in.jsonl");
    let stream = fs::read(folder.path("saved/pyarrow-stream-None")).unwrap();
    let [without_marker, torn] = [8, 30].map(|cut| &stream[..stream.len() - cut]);
    folder
        .pipe(without_marker, "odd nested -")
        .fails(&["no end marker"]);
    folder
        .pipe(&stream.repeat(2), "odd nested -")
        .fails(&["more follows the end"]);
    folder
        .pipe(torn, "odd nested - --out out")
        .fails(&["damaged", "2 written"]);
    folder
        .pipe(&stream, "odd nested - --out out --resume")
        .says(&["after event 2"])
        .ok();
    assert_eq!(parse(&folder.read("out")), nested_events());
}

#[test]
fn an_event_that_hides_its_fields_or_has_none_is_read_too() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "pq.write_table(pa.table({'x': [1.5], 'id': [2], 'y': [3], 'other': ['a']}), 'flat')
pq.write_table(pa.table({'run': [5], 'points': [[[1, 2], [3, 4]]]}), 'lists')",
    );
    assert_eq!(
        folder.run("odd flattened flat").ok(),
        [json!({"id": 2, "x": 1.5, "y": 3.0})]
    );
    assert_eq!(
        folder.run("odd lists lists --keep run").ok(),
        [json!({"run": 5, "result": [[1.0, 2.0], [3.0, 4.0]]})]
    );
    folder
        .run("odd lists lists")
        .fails(&["must have one column"]);
}

#[test]
fn events_that_are_lists_are_read_one_to_a_line_or_from_an_array() {
    let (one, two) = (json!([[1.0, 2.0]]), json!([[3.0, 4.0], [5.0, 6.0]]));
    let all = [json!([]), one.clone(), two.clone()];
    let folder = Folder::new();
    for (text, expected) in [
        (lines(all.clone()), &all[..]),
        (one.to_string(), &all[1..2]),
        (format!("{one:#}\n{two:#}"), &all[1..]),
        (json!(all).to_string(), &all[..]),
        (format!("{:#}", json!([one])), &all[1..2]),
        ("[]".to_owned(), &[]),
        (format!("{one}\n[]"), &[one.clone(), json!([])]),
    ] {
        assert_eq!(
            folder.pipe(text.as_bytes(), "odd lists -").ok(),
            expected,
            "{text}"
        );
    }
    let bad_first = folder.pipe(
        format!("[5,\n{one},\n{two}]").as_bytes(),
        "odd lists - --on-error skip",
    );
    assert_eq!(bad_first.says(&["1 rejected"]).ok(), all[1..]);
    let ambiguous = folder.pipe(two.to_string().as_bytes(), "odd tensor -");
    ambiguous.fails(&["one event or an array of events"]);
    let wrapped = format!("{:#}", json!([two]));
    assert_eq!(folder.pipe(wrapped.as_bytes(), "odd tensor -").ok(), [2]);
    for text in [format!("{one}\n{two}"), format!("[{one},\n{two}]")] {
        assert_eq!(folder.pipe(text.as_bytes(), "odd tensor -").ok(), [1, 2]);
    }
}

#[test]
fn a_file_in_another_format_stops_the_job_before_any_event_in_either_mode() {
    let folder = Folder::new();
    write_parquet(&folder, "good", &[1]);
    for (bytes, what) in [
        (
            &b"root\0\0\xf8\x7c\0\0\0\x64"[..],
            "`python -m sonic_producers facile FILE.root`",
        ),
        (b"event,pt\n1,2.5\n", "such as CSV"),
        (b"\x93NUMPY\x01\0v\0{'descr': '<f4'}\n", "npy"),
        (b"\x80\x04\x95\x10\0\0\n{\x02", "not text"),
    ] {
        for mode in ["stop", "skip"] {
            let run = folder
                .write("in", bytes)
                .run(&format!("facile good in --on-error {mode}"));
            assert_eq!(
                run.fails(&["error: in: ", what, "JSON Lines", "Parquet"])
                    .stdout,
                ""
            );
        }
    }
    folder
        .write("in", "id,x,y\n1,2,3\n")
        .run("odd flattened in --on-error skip")
        .fails(&["such as CSV"]);
    // One bad line at the start does not make a file another format.
    folder.write("in", format!("starting...\n{}", channel_event(1)));
    assert_eq!(folder.run("facile in --on-error skip").ok().len(), 1);
}
