//! CSV and TSV, in and out. The job `odd cells` gives back what it has read.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_near, gzip, lines, parse};

fn read(text: &str, flags: &str) -> Run {
    (Folder::new().write("in.csv", text)).run(&format!("odd cells in.csv {flags}"))
}

/// What a cell gives in the column of this name.
fn value(column: &str, cell: &str) -> Value {
    read(&format!("id,{column}\n1,{cell}\n"), "").ok()[0][column].take()
}

#[test]
fn a_table_gives_the_same_events_however_it_was_saved() {
    let expected = [
        json!({"id": 1, "x": 2.5, "name": "a \"b\""}),
        json!({"id": 2, "name": "é"}),
    ];
    let plain = "id,x,name\n1,2.5,\"a \"\"b\"\"\"\n2,,é\n";
    let folder = Folder::new();
    for text in [
        plain.to_owned(),
        plain.trim_end().to_owned(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        plain.replace(',', ";"),
        plain.replace(',', "\t"),
        plain.replace(',', " , "),
        plain.replace('\n', ",\n"),
        format!(",,\n{},,\n\n,,\n", plain.replace('\n', "\n\n  \n")),
        format!("\u{feff}sep=|\r\n{}", plain.replace(',', "|")),
        "\"\",\"name\",\"a;b\",\"id\",\"x\"\n0,\"a \"\"b\"\"\",\"1,5\",\"1\",\"2.5\"\n1,é,[1 2],2,\"\"".to_owned(),
    ] {
        folder.write("in.CSV", &text).write("in.tab.gz", gzip(&text));
        for name in ["in.CSV", "in.tab.gz", "-"] {
            let run = folder.pipe(text.as_bytes(), &format!("odd cells {name}"));
            assert_eq!(run.ok(), expected, "{name}: {text:?}");
        }
    }
}

#[test]
fn json_under_the_name_of_a_table_is_still_json() {
    for text in ["{\"id\": 1}\n", "[\n{\"id\": 1}]"] {
        assert_eq!(read(text, "").ok(), [json!({"id": 1})]);
    }
}

#[test]
fn a_cell_is_what_its_field_asks_for() {
    for (column, cell, expected) in [
        ("name", "007", json!("007")),
        ("name", "1e5", json!("1e5")),
        ("name", "None", json!("None")),
        ("name", "\" 1,5\n\"", json!(" 1,5\n")),
        ("word", "[007]", json!("[007]")),
        ("count", "-9223372036854775808", json!(i64::MIN)),
        (
            "count",
            "9007199254740993.0",
            json!(9_007_199_254_740_993_i64),
        ),
        ("count", "+007", json!(7)),
        ("x", "-.5E1", json!(-5.0)),
        ("x", "\u{2212}2", json!(-2.0)),
        ("x", "5.", json!(5.0)),
        ("on", "TRUE", json!(true)),
        ("on", "False", json!(false)),
        ("grid", "\"[[1, 2.5], []]\"", json!([[1.0, 2.5], []])),
        (
            "tags",
            r#""['a\'b', ""\ud83d\ude00\xe9""]""#,
            json!(["a'b", "😀é"]),
        ),
    ] {
        assert_eq!(value(column, cell), expected, "{cell}");
    }
}

#[test]
fn an_empty_cell_is_a_null_and_never_nan() {
    let folder = Folder::new();
    (folder.write("in.csv", "integer,doubles\n1,\n2,\"[1, None]\"\n"))
        .run("odd numbers in.csv")
        .fails(&["in.csv:3: field `doubles[1]`", "found null"]);
    (folder.write("in.csv", "id,x,y\n1,2,3\n2,,3\n"))
        .run("odd flattened in.csv")
        .fails(&["in.csv:3: ", "found null"]);
    read("id\n\"\"\n", "").fails(&["in.csv:2: field `id`", "an empty cell"]);
}

#[test]
fn an_empty_row_among_others_keeps_its_place() {
    let text = "id,x\n,\n1,2\n,\n\n,\n3,4\n,\n";
    read(text, "").fails(&["in.csv:2: the row has only empty cells"]);
    let results = read(text, "--on-error skip --aligned").ok();
    let ids: Value = results.iter().map(|own| own["id"].clone()).collect();
    assert_eq!(ids, json!([null, 1, null, null, 3]));
}

#[test]
fn a_field_is_bound_only_once() {
    read("id,a,b\n1,2,3\n", "--column x=a --column x=b").fails(&["`x` twice", "`a`", "`b`"]);
}

#[test]
fn what_is_ambiguous_is_refused_with_its_place_and_cure() {
    let cases: [(&str, &[&str]); 14] = [
        ("id;x\n1;2,5\n", &[":2: column `x`: `2,5`", "1234.5"]),
        ("id,x\n1,\"1,234\"\n", &[":2: column `x`", "thousands"]),
        ("id,x\n1,2,5\n", &[":2: the row has 3 cells", "quotes"]),
        ("id,x\r\n\r\n1\r\n", &[":3: the row has 1 cell", "`x`"]),
        ("id,x\n1,(2.5)\n", &[":2: field `x`", "(2.5)"]),
        ("id,x\n1.5,1\n", &[":2: field `id`", "an integer"]),
        ("id,grid\n1,[[1. 2.]]\n", &["`grid`", "NumPy", "tolist"]),
        ("id,grid\n1,\"[[1., ..., 2.]]\"\n", &["`grid`", "NumPy"]),
        ("id,grid\n1,\"[[1]], \"\"x\"\": [2]\"\n", &["field `grid`"]),
        ("id,x,x\n1,2,3\n", &["line 1: columns 2 and 3", "rename"]),
        ("Report,\n\nid,x\n1,2\n", &["line 1: ", "`id`", "above"]),
        ("ids,x\n1,2\n", &["no column `id`", "`ids`", "--column"]),
        ("id,Name\n1,a\n", &["`Name` is nearly `name`"]),
        ("a,id\nb,1\nTotal,1\n", &[":3: ", "total", "remove"]),
    ];
    for (text, message) in cases {
        read(text, "").fails(message);
    }
    let utf16 = "\u{feff}id\n1\n".encode_utf16().flat_map(u16::to_le_bytes);
    (Folder::new().write("in.csv", utf16.collect::<Vec<_>>()))
        .run("odd cells in.csv")
        .fails(&["line 1", "save the file as UTF-8"]);
    assert_eq!(read("a,id\nb,1\nTotal,2\nc,3\n", "").ok().len(), 3);
}

#[test]
fn a_bad_row_costs_only_itself_unless_a_quote_has_joined_it_to_others() {
    let folder = Folder::new();
    let text = "id,name\n1,\"a\nb\"\nx,c\n3\n4,\"d\"e\n5,f\n";
    let run = (folder.write("in.csv", text)).run("odd cells in.csv --on-error skip");
    let ids: Vec<_> = run.ok().iter().map(|event| event["id"].clone()).collect();
    assert_eq!(ids, [1, 5]);
    let rejects = parse(&folder.read("rejects.jsonl"));
    let rejects: Vec<_> = (rejects.iter().map(|it| json!([it["line"], it["event"]]))).collect();
    assert_eq!(
        json!(rejects),
        json!([[4, "x,c"], [5, "3"], [6, "4,\"d\"e"]])
    );

    let crashed = format!("id,name\n1,a{}z\n", "\0".repeat(4096));
    read(&crashed, "--on-error skip").fails(&["in.csv:2: ", "zero bytes", "cannot be skipped"]);
    for text in ["id,name\n1,\"a\n2,b\n", "id,name\n1,\"a\n2,\"b\"\n3,c\n"] {
        read(text, "--on-error skip").fails(&["in.csv:2: column `name`", "cannot be skipped"]);
    }
}

#[test]
fn columns_are_bound_and_gathered_as_in_other_formats() {
    let text = "n,MET_x,MET_y,J_pt,J_axis,J_kind\n7,1,2,[3.5],\"[[1, -1]]\",['Heavy']\n";
    let flags = "--column id=n --column met=MET --column jets=J --column weight=n";
    let run = (Folder::new().write("in.csv", text)).run(&format!("odd nested in.csv {flags}"));
    let jet = json!({"pt": 3.5, "axis": [1, -1], "kind": "Heavy"});
    let met = json!({"x": 1.0, "y": 2.0});
    assert_eq!(
        run.ok(),
        [json!({"id": 7, "name": null, "weight": 7.0, "met": met, "jets": [jet], "labels": {}})]
    );
}

#[test]
fn several_columns_make_one_vector_of_numbers_or_texts() {
    let run = read("id,a,b\n1,007,2.50\n", "--column tags=a,b");
    assert_eq!(run.ok(), [json!({"id": 1, "tags": ["007", "2.50"]})]);

    let values = vec!["3"; 47].join(",");
    let names = (0..47)
        .map(|n| format!("c{n}"))
        .collect::<Vec<_>>()
        .join(",");
    let folder = Folder::new();
    folder.write("in.csv", format!("{names}\n{values}\n"));
    // The stand-in gives a weighted mean.
    let results = folder
        .run(&format!("facile in.csv --column input={names}"))
        .ok();
    assert_near(&results[0]["output"][0], 3, 1e-4);
}

#[test]
fn kept_cells_lose_nothing() {
    let cells = [
        "007", "1e5", "-1.50", "12", "-2.5", "1e-05", "True", "nan", "",
    ];
    let rows: Vec<_> = cells.iter().map(|cell| format!("{cell},1\n")).collect();
    let text = format!("a,id\n{}", rows.concat());
    let results = read(&text, "--keep a,id").ok();
    let kept: Vec<_> = results.iter().map(|result| &result["a"]).collect();
    let expected = json!(["007", "1e5", "-1.50", 12, -2.5, 1e-5, true, "nan", null]);
    assert_eq!(json!(kept), expected);

    let folder = Folder::new();
    (folder.write("in.csv", &text))
        .run("odd cells in.csv --keep a --out out.csv")
        .ok();
    assert_eq!(folder.read("out.csv"), text);
    read(&text, "--keep b").fails(&["no column `b` to keep"]);
    let both = read("id,name\n01,12\n", "--keep id,name").ok();
    assert_eq!(both, [json!({"id": "01", "name": 12})]);
}

#[test]
fn a_kept_column_has_one_type_in_parquet() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let rows: Vec<_> = (0..3000).map(|n| format!("{n},{n},{n}\n")).collect();
    folder.write(
        "in.csv",
        format!("id,a,b\n{0}0,0.5,0.5\n{0}0,1,007\n", rows.concat()),
    );
    folder
        .run("odd cells in.csv --keep id,a,b --out out.parquet")
        .ok();
    folder.python(
        "t = pq.read_table('out.parquet')
assert t.schema.types == [pa.int64(), pa.float64(), pa.string()], t.schema
assert t['b'].to_pylist() == [line.split(',')[2] for line in open('in.csv').read().split()[1:]]",
    );
}

#[test]
fn what_pandas_writes_comes_back_to_pandas() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let table = r#"import json, numpy as np, pandas as pd
table = pd.DataFrame({
    'id': np.array([0, 2**64 - 1, 2], dtype='uint64'),
    'count': [3, None, -4],
    'x': [0.1 + 0.2, -np.inf, 5e-324],
    'on': [True, False, True],
    'name': ['007', 'a,"b"\n\tc', 'é;'],
    'grid': [[[1.5, float('nan')]], [list(np.float32([1, 2])), [float('inf')]], []],
})
"#;
    folder.python(&format!(
        "{table}table.to_csv('in.csv'); table.to_csv('in.tsv.gz', sep='\\t', index=False)"
    ));
    folder.run("odd cells in.csv --out out.tsv").ok();
    folder.run("odd cells in.tsv.gz --out out.csv").ok();
    folder.run("odd cells out.tsv --out again.csv").ok();
    folder.python(&format!(
        "{table}for name, sep in [('out.tsv', '\\t'), ('out.csv', ','), ('again.csv', ',')]:
    found = pd.read_csv(name, sep=sep, float_precision='round_trip', converters={{'grid': json.loads}})
    pd.testing.assert_frame_equal(found[table.columns[:-1]], table.iloc[:, :-1], check_exact=True)
    assert str(list(found.grid)) == '[[[1.5, nan]], [[1.0, 2.0], [inf]], []]', found.grid"
    ));
}

#[test]
fn the_header_holds_for_every_row() {
    let folder = Folder::new();
    folder.write("in", lines([json!({"event": 0}), json!({"event": 10_000})]));
    folder.run("odd late in --keep event --out late.csv").ok();
    assert_eq!(
        folder.read("late.csv"),
        "event,best,corners.0.0,corners.0.1,bytes,inverse,tag\n\
         0,[],-1,1,a,inf,\n\
         10000,\"[[\"\"b\"\",0.5]]\",-1,1,\"{\"\"hex\"\":\"\"ff\"\"}\",0.0001,7\n"
    );
    folder.write("in", "event\n10\n11\n");
    folder.run("odd tenths in --aligned --out one.csv").ok();
    assert_eq!(folder.read("one.csv"), "result\n10.0\n\"\"\n");

    folder.write("none.csv", "event,input\n");
    let run = folder.run("facile none.csv --out empty.csv");
    run.says(&["has no events"]).ok();
    assert_eq!(folder.read("empty.csv"), "output\n");
}

#[test]
fn text_that_a_spreadsheet_would_run_stays_text() {
    let names = ["=1+1", "+1", "-1+1", "@A1", "\t=1", "\r=1", " =1", "a;=1"];
    let events = names.map(|name| json!({"id": 1, "x": -1.5, "name": name}));
    let folder = Folder::new();
    (folder.write("in", lines(events)))
        .run("odd cells in --keep @id=id --out out.csv")
        .ok();
    let cells = [
        "'=1+1",
        "'+1",
        "'-1+1",
        "'@A1",
        "\"'\t=1\"",
        "\"'\r=1\"",
        "' =1",
        "\"a;=1\"",
    ];
    let rows = cells.map(|cell| format!("1,1,-1.5,{cell}\n")).concat();
    assert_eq!(folder.read("out.csv"), format!("'@id,id,x,name\n{rows}"));
}

#[test]
fn shards_and_a_resumed_job_give_the_rows_of_the_whole() {
    let row = |n: u32| {
        if n == 700 {
            "bad,\n".to_owned()
        } else {
            format!("{n},\"a\n{n}\"\n")
        }
    };
    let folder = Folder::new();
    folder.write(
        "in.csv",
        format!("id,name\n{}", (0..1000).map(row).collect::<String>()),
    );
    let job = "odd cells in.csv --on-error skip";
    let shard = |index| folder.run(&format!("{job} --shard {index}/3")).ok();
    assert_eq!([0, 1, 2].map(shard).concat(), folder.run(job).ok());

    folder.run(&format!("{job} --out whole.csv")).ok();
    folder
        .run("odd cells in.csv --out out.csv")
        .fails(&["in.csv:1402: "]);
    assert!(!folder.path("out.csv").exists());
    for _ in 0..2 {
        folder
            .run(&format!("{job} --out out.csv --resume"))
            .says(&["resumed"])
            .ok();
        assert_eq!(folder.read("out.csv"), folder.read("whole.csv"));
    }
    assert_eq!(folder.read("out.csv").lines().count(), 1 + 2 * 999);
}

#[test]
fn an_empty_row_in_a_pipe_holds_no_result_back() {
    let folder = Folder::new();
    let mut command = folder.job("odd cells -");
    let mut job = command.stdin(Stdio::piped()).spawn().unwrap();
    write!(job.stdin.as_ref().unwrap(), "id,name\r\n7,a\r\n,\r\n").unwrap();
    let mut results = BufReader::new(job.stdout.take().unwrap()).lines();
    assert_eq!(parse(&results.next().unwrap().unwrap())[0]["id"], 7);
    assert!(job.wait().unwrap().success());
    assert!(results.next().is_none());
}

#[test]
fn a_pipe_is_answered_row_by_row_and_a_row_that_never_ends_is_refused() {
    let folder = Folder::new();
    let mut job = folder
        .job("odd cells -")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = job.stdin.take().unwrap();
    let mut results = BufReader::new(job.stdout.take().unwrap()).lines();
    write!(stdin, "id,name\r\n").unwrap();
    for number in 0..3 {
        write!(stdin, "{number},a\r\n\r\n").unwrap();
        assert_eq!(parse(&results.next().unwrap().unwrap())[0]["id"], number);
    }
    write!(stdin, "3,").unwrap();
    while stdin.write_all(&vec![b'7'; 1 << 20]).is_ok() {}
    Run::from(job.wait_with_output().unwrap()).fails(&["stdin:8: ", "256 MiB"]);
}
