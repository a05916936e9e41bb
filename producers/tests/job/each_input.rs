//! `{}` in `--out`, and folders of outputs as other programs read them.

use serde_json::{Value, json};

use crate::bad_files::{HALF_DAMAGED, listed};
use crate::support::{Folder, channel_events, column, parse};

fn events(folder: &Folder, out: &str) -> Value {
    column(&parse(&folder.read(out)), "event")
}

#[test]
fn each_input_gets_an_output_under_its_subfolders_and_a_second_run_does_the_rest() {
    let folder = Folder::new();
    folder
        .write("in/a/x.jsonl", channel_events([1, 2]))
        .write("in/b/x.jsonl", channel_events([9]) + "bad");
    let job = "facile in --out out/met_{}.jsonl";
    folder.run(job).fails(&["in/b/x.jsonl"]);
    let modified = || {
        folder
            .path("out/a/met_x.jsonl")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let first = modified();

    folder.write("in/b/x.jsonl", channel_events([3]));
    folder
        .run(job)
        .says(&["events     3 (3 written", "after event 2"])
        .ok();
    assert_eq!(modified(), first);
    assert_eq!(events(&folder, "out/a/met_x.jsonl"), json!([1, 2]));
    assert_eq!(events(&folder, "out/b/met_x.jsonl"), json!([3]));
}

#[test]
fn an_output_with_no_rows_is_finished_on_one_core() {
    let folder = Folder::new();
    folder.write("in/a", "").write("in/b", channel_events([1]));
    folder
        .run("facile in --out out/{}.parquet --threads 1")
        .says(&["1 written"])
        .ok();
    assert_eq!(folder.list("out"), ["out/a.parquet", "out/b.parquet"]);
}

#[test]
fn two_inputs_never_share_an_output() {
    let folder = Folder::new();
    folder
        .write("a/x", channel_events([1]))
        .write("b/x", channel_events([2]));
    folder.write("a/new", channel_events([3]));
    folder
        .run("facile a/x b/x --out out/{}")
        .fails(&["a/x and b/x would both be written to out/x"]);
    folder.run("facile a/x --out out/{}").ok();
    folder
        .run("facile a/new b/x --out out/{}")
        .fails(&["cannot resume out/x"]);
    assert_eq!(folder.list("out"), ["out/x", "out/x.resume"]);

    folder.run("facile ././a/x ././b/x --out out/{}").ok();
    assert_eq!(events(&folder, "out/b/x"), json!([2]));
    folder.write("a/xx.out", channel_events([4]));
    folder
        .run("facile a/xx.out a/x --out a/{}x.out --overwrite")
        .fails(&["it is also an input"]);
    folder.run("facile - --out {}.out").fails(&["stdin"]);
    folder
        .run("facile a/x --out {}.out --ranges")
        .fails(&["needs one output"]);
}

#[test]
fn shards_take_whole_files_and_a_limit_counts_across_them() {
    let folder = Folder::new();
    for number in 0..5 {
        folder.write(
            &format!("in/{number}"),
            channel_events([number, number + 10]),
        );
    }
    for (shard, files) in [(0, 3), (1, 5)] {
        folder
            .run(&format!("facile in --shard {shard}/2 --out all/{{}}"))
            .ok();
        assert_eq!(folder.list("all").len(), 2 * files);
    }
    folder.run("facile in --limit 3 --out few/{}").ok();
    assert_eq!(
        (events(&folder, "few/1"), folder.list("few").len()),
        (json!([1]), 4)
    );
    folder
        .run("facile in --out few/{}")
        .fails(&["`limit` has changed"]);
}

#[test]
fn a_bad_file_gets_no_output_and_leaves_the_list_once_it_is_done() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(HALF_DAMAGED);
    folder
        .write("in/good", channel_events([1]))
        .write("in/sub/cut.parquet", "PAR1");
    let flags = "--out out/{}.jsonl --on-file-error skip";
    folder
        .run(&format!("facile half.parquet in {flags}"))
        .says(&["3 (2 skipped)", "1 written"])
        .ok();
    let files = [
        "out/_bad-files.txt",
        "out/good.jsonl",
        "out/good.jsonl.resume",
        "out/sub",
    ];
    assert_eq!(folder.list("out"), files);
    let list = folder.read("out/_bad-files.txt");
    assert_eq!(listed(&list), ["half.parquet", "in/./sub/cut.parquet"]);
    assert!(!list.contains("its first"), "{list}");

    folder.write("in/sub/cut.parquet", channel_events([2]));
    folder
        .run(&format!("facile --files-from out/_bad-files.txt {flags}"))
        .ok();
    assert_eq!(events(&folder, "out/sub/cut.jsonl"), json!([2]));
    assert_eq!(listed(&folder.read("out/_bad-files.txt")), ["half.parquet"]);
}

#[test]
fn a_folder_of_parquet_outputs_is_one_data_set() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder
        .write("in/a", channel_events(0..3))
        .write("in/b", channel_events(3..5))
        .write("in/c", "");
    let read = |polars: &str| {
        folder.python(&format!(
            "import duckdb, pandas, polars
tables = [pq.read_table('out'), pandas.read_parquet('out'), polars.read_parquet('{polars}')]
found = [list(table['event'].to_numpy()) for table in tables]
found.append([row[0] for row in duckdb.sql(\"select event from read_parquet('out')\").fetchall()])
assert all(sorted(own) == [0, 1, 2, 3, 4] for own in found), found
assert b'in/a' not in open('out/a.parquet', 'rb').read()"
        ));
    };
    let job = "facile in --out out/{}.parquet --on-error skip --on-file-error skip";
    folder.run(job).ok();
    folder.run(job).says(&["after event 5"]).ok();
    read("out");

    folder.write("in/d", "{}");
    folder.write("in/c2.root", "");
    folder.run(job).says(&["1 rejected"]).ok();
    assert!(
        folder.size("out/_d.parquet.rejects.jsonl") > 0 && folder.size("out/_bad-files.txt") > 0
    );
    read("out/*.parquet");
    let only_bad = job.replace(" in ", " in/d ");
    folder.run(&only_bad).fails(&["every event was rejected"]);
}

#[test]
fn overwriting_leaves_nothing_of_an_earlier_job_for_a_bad_file() {
    let folder = Folder::new();
    folder
        .write("a", channel_events([1]))
        .write("b", channel_events([2]));
    let job = "facile a b --out out/{} --on-file-error skip";
    folder.run(job).ok();
    folder.write("b", "PAR1").run(job).ok();
    assert_eq!(events(&folder, "out/b"), json!([2]));
    folder.run(&format!("{job} --overwrite")).ok();
    assert_eq!(
        folder.list("out"),
        ["out/_bad-files.txt", "out/a", "out/a.resume"]
    );
}

#[test]
fn a_kept_column_has_one_type_in_all_outputs_or_the_job_refuses() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "import json
for name, kind, q in [('a', 'float32', 1), ('b', 'float64', 0.1)]:
    pq.write_table(pa.table(dict(input=[[1.0] * 47], q=pa.array([q], kind))), name)
    json.dump(dict(input=[1] * 47, q=q), open(name + '.json', 'w'))",
    );
    let run = |job: &str| folder.run(&format!("facile --keep q --overwrite {job}"));
    for jobs in [
        &["a b --out out/{}.parquet"][..],
        &["a.json b.json --out out/{}.parquet"],
        &[
            "b a --shard 0/2 --out out/b.parquet",
            "b a --shard 1/2 --out out/{}.parquet",
        ],
    ] {
        for job in jobs {
            run(job).ok();
        }
        folder.python(
            "assert all(pq.read_schema(f'out/{n}.parquet').field('q').type == 'double' for n in 'ab')",
        );
    }
    run("a b --shard 1/2 --out out/{}.parquet")
        .fails(&["`q` needs Float64, but all outputs have the Float32 of a"]);
}
