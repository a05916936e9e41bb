//! Folders, wildcards, partition keys and `--limit`.

use serde_json::{Value, json};

use crate::support::{Folder, channel_events, column};

fn events(folder: &Folder, args: &str) -> Value {
    column(&folder.run(&format!("facile {args}")).ok(), "event")
}

#[test]
fn a_folder_and_a_wildcard_give_their_data_files_in_the_order_of_their_paths() {
    let folder = Folder::new();
    let files = [
        "d/10.jsonl",
        "d/2.jsonl",
        "d/a/000000_0",
        "d/b.jsonl",
        "d/b/_x=1/c.jsonl",
    ];
    for (number, name) in (1..).zip(files) {
        folder.write(name, channel_events([number]));
    }
    for bookkeeping in [
        "_SUCCESS",
        ".2.jsonl.crc",
        "_temporary/0/3.jsonl",
        "2.jsonl.resume",
        "2.jsonl.rejects.jsonl",
        "3.root.resume.rows",
        "bad-files.0-of-2.txt",
    ] {
        folder.write(&format!("d/{bookkeeping}"), channel_events([99]));
    }
    for (name, expected) in [
        ("d", json!([1, 2, 3, 4, 5])),
        ("./d/", json!([1, 2, 3, 4, 5])),
        ("d/*", json!([1, 2, 3, 4, 5])),
        ("d/**", json!([1, 2, 3, 4, 5])),
        ("d/[^1]*.jsonl", json!([2, 4])),
        ("./d/*.jsonl", json!([1, 2, 4])),
        ("d/**/*.jsonl", json!([1, 2, 4, 5])),
        ("d/b.jsonl d/[12]?.jsonl", json!([4, 1])),
        ("d/_temporary/*/*", json!([99])),
    ] {
        assert_eq!(events(&folder, name), expected, "{name}");
    }
    folder.write("list", "d/a\nd/?.jsonl\n");
    assert_eq!(events(&folder, "--files-from list"), json!([3, 2, 4]));
}

#[test]
fn a_path_that_exists_is_that_file() {
    let folder = Folder::new();
    folder.write("a1", channel_events([1])).write("a.root", "");
    for name in ["a[1]", "a*", "a.root:Tree", "s3:/b/a"] {
        folder.write(name, channel_events([2]));
        assert_eq!(events(&folder, &name.replace(":/", "://")), json!([2]));
    }
    folder.write("b[1]/x", channel_events([3]));
    assert_eq!(events(&folder, "b[1]/*"), json!([3]));
    folder
        .run("facile a1:Tree")
        .fails(&["a1: only a ROOT file has trees"]);
    folder
        .run("facile b[1]/*:Tree")
        .fails(&["b[1]/x: only a ROOT file has trees"]);
}

#[test]
fn a_name_that_finds_nothing_or_stale_rows_is_refused() {
    let folder = Folder::new();
    folder.write("empty/_SUCCESS", "");
    folder
        .write("delta/_delta_log/0.json", "{}")
        .write("delta/a", channel_events([1]));
    folder.write("loop/a", channel_events([1]));
    std::os::unix::fs::symlink(".", folder.path("loop/again")).unwrap();
    for (name, cause) in [
        ("empty", "the folder empty has no file of events"),
        ("empty/*.root", "cannot read empty/*.root"),
        ("delta", "delta is a Delta table"),
        ("delta/*", "delta is a Delta table"),
        ("loop", "loop"),
        ("loop/**/a", "are one folder"),
    ] {
        folder.run(&format!("facile {name}")).fails(&[cause]);
    }
}

#[test]
fn an_output_that_the_next_run_would_read_is_refused() {
    let folder = Folder::new();
    folder.write("in/a.jsonl", channel_events([1]));
    for job in [
        "in --out in/z.jsonl",
        ". --out z.jsonl",
        "in --out in/scores/{}.jsonl",
        "in/*.jsonl --out ./in/../in/{}_s.jsonl",
        "i* --out inner/{}.jsonl",
    ] {
        let ran = folder.run(&format!("facile {job}"));
        ran.fails(&["the next run would find it"]);
    }
    assert_eq!(folder.list("in"), ["in/a.jsonl"]);
    for job in ["in --out in/_scores/{}", "in/*.jsonl --out in/sub/{}.jsonl"] {
        folder.run(&format!("facile {job}")).ok();
    }
}

#[test]
fn a_key_has_one_type_whichever_partitions_are_named() {
    let folder = Folder::new();
    for partition in ["t/n=1/era=2016", "t/n=2/era=2016APV"] {
        folder.write(&format!("{partition}/a"), channel_events([1]));
    }
    let rows = folder.run("facile t/n=1/era=2016/a --keep era").ok();
    assert_eq!(rows[0]["era"], "2016");
    folder
        .run("facile t --keep era --out out/{}.parquet")
        .fails(&["give the column `era` already"]);
}

#[test]
fn partition_keys_are_columns_as_pyarrow_reads_them() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "import json, pyarrow.dataset as ds
table = pa.table(dict(event=[1, 2, 3], era=['7', 'a/b c', None], input=[[1.0] * 47] * 3))
for format in ['parquet', 'ipc']:
    ds.write_dataset(table, format, format=format, partitioning=['event', 'era'], partitioning_flavor='hive')
for format in ['json', 'csv']:
    for file in ds.dataset('parquet').files:
        path = __import__('pathlib').Path(file.replace('parquet', format))
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({'input': [1] * 47}) if format == 'json' else f'input\\n\"{[1] * 47}\"')
json.dump(ds.dataset('parquet', partitioning='hive').to_table(['era', 'event']).to_pylist(), open('expected', 'w'))",
    );
    let expected: Vec<Value> = serde_json::from_str(&folder.read("expected")).unwrap();
    for format in ["parquet", "ipc", "json", "csv"] {
        let out = format!("{format}.parquet");
        folder
            .run(&format!("facile {format} --keep era --out {out}"))
            .ok();
        let rows = folder.parquet(&out)["rows"].take();
        for key in ["event", "era"] {
            let found = column(rows.as_array().unwrap(), key);
            assert_eq!(found, column(&expected, key), "{format}");
        }
    }
    // A file's own column comes first.
    folder.write("event=9/a.jsonl", channel_events([4]));
    assert_eq!(events(&folder, "event=9"), json!([4]));
}

#[test]
fn a_limit_takes_the_first_events_and_opens_no_later_file() {
    let folder = Folder::new();
    folder
        .write("a", channel_events(0..3))
        .write("b", channel_events(3..600));
    assert_eq!(
        events(&folder, "a b missing --limit 5"),
        json!([0, 1, 2, 3, 4])
    );
    let piped = folder.pipe(channel_events([7]).as_bytes(), "facile - b --limit 2");
    assert_eq!(column(&piped.ok(), "event"), json!([7, 3]));

    folder.run("facile a b --limit 2 --out out").ok();
    let whole = folder.run("facile a --out out --resume");
    whole.fails(&["the setting `limit` has changed"]);
}
