//! Files that are empty, missing or damaged, in a job with one output.

use serde_json::{Value, json};

use crate::support::{Folder, channel_events, column, gzip, parse};

const SKIP: &str = "--on-file-error skip";

/// The names in a list, without its comments.
pub(crate) fn listed(list: &str) -> Vec<&str> {
    list.lines().filter(|line| !line.starts_with('#')).collect()
}

/// Its second row group, with the events from 400 on, cannot be decoded.
pub(crate) const HALF_DAMAGED: &str = "
table = pa.table(dict(event=range(100, 1000), input=[[1.0] * 47] * 900))
pq.write_table(table, 'half.parquet', row_group_size=300, use_dictionary=False, write_page_checksum=True)
chunk = pq.read_metadata('half.parquet').row_group(1).column(1)
with open('half.parquet', 'r+b') as file:
    file.seek(chunk.data_page_offset + chunk.total_compressed_size - 8)
    file.write(b'damaged!')";

#[test]
fn bad_files_stop_a_job_or_go_on_a_list_that_can_be_taken_back() {
    let folder = Folder::new();
    folder
        .write("a", channel_events([1]))
        .write("b", channel_events([2]));
    folder.write("#cut.parquet", "PAR1").write("blank.root", "");
    let inputs = "a gone ./#cut.parquet blank.root b";
    folder
        .run(&format!("facile {inputs} --out out"))
        .fails(&["cannot read gone"]);
    assert!(!folder.path("out").exists());

    let run = folder.run(&format!("facile {inputs} {SKIP} --out out"));
    run.says(&[
        "files      5 (3 skipped)",
        "out.bad-files.txt lists the skipped files (3)",
    ])
    .ok();
    assert_eq!(column(&parse(&folder.read("out")), "event"), json!([1, 2]));
    let list = folder.read("out.bad-files.txt");
    assert_eq!(listed(&list), ["gone", "./#cut.parquet", "blank.root"]);
    assert!(
        list.starts_with("# cannot read gone: No such file"),
        "{list}"
    );

    let again = format!("facile --files-from out.bad-files.txt {SKIP}");
    folder.run(&again).fails(&["no file could be read"]);
    folder.write("gone", channel_events([3]));
    assert_eq!(column(&folder.run(&again).ok(), "event"), json!([3]));
    assert_eq!(
        listed(&folder.read("bad-files.txt")),
        ["./#cut.parquet", "blank.root"]
    );

    // The mended file is in the second output, so the first must stay without it.
    folder
        .run(&format!("facile {inputs} {SKIP} --out out --resume"))
        .ok();
    assert_eq!(parse(&folder.read("out")).len(), 2);
    assert_eq!(folder.read("out.bad-files.txt"), list);
    folder.run("facile a --out out --overwrite").ok();
    assert!(!folder.path("out.bad-files.txt").exists());
}

#[test]
fn the_list_says_how_many_events_came_before_the_damage_also_after_a_resume() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(HALF_DAMAGED);
    let cut = gzip(channel_events(0..2));
    folder.write("cut.gz", &cut[..cut.len() - 4]);
    folder.write("last", channel_events([7]) + "bad\n" + &channel_events([8]));
    let job = "facile half.parquet cut.gz last --out out.parquet --resume";
    folder.run(job).fails(&[
        "half.parquet: from row 301",
        "with --on-file-error skip passes",
    ]);
    folder.run(&format!("{job} {SKIP}")).fails(&["last:2"]);
    for _ in 0..2 {
        folder
            .run(&format!("{job} {SKIP} --on-error skip"))
            .says(&["3 (2 skipped)"])
            .ok();
    }

    let out = folder.parquet("out.parquet");
    let expected: Value = (100..400).chain([0, 1, 7, 8]).collect();
    assert_eq!(column(out["rows"].as_array().unwrap(), "event"), expected);
    assert_eq!(out["metadata"]["files"], json!({"named": 3, "skipped": 2}));
    let list = folder.read("_out.parquet.bad-files.txt");
    assert!(
        list.contains("its first 300 events.\nhalf.parquet\n"),
        "{list}"
    );
    assert!(list.contains("its first 2 events.\ncut.gz\n"), "{list}");
}

#[test]
fn a_resume_needs_the_files_that_it_has_passed_but_not_those_ahead() {
    let folder = Folder::new();
    folder
        .write("a", channel_events([1]) + "bad\n")
        .write("b", channel_events([2]));
    let job = format!("facile a b c --out out --resume {SKIP}");
    folder.run(&job).fails(&["a:2"]);
    let rename = |from, to| std::fs::rename(folder.path(from), folder.path(to)).unwrap();
    rename("a", "away");
    folder
        .run(&format!("{job} --on-error skip"))
        .fails(&["cannot read a"]);
    rename("away", "a");
    rename("b", "c");
    folder.run(&format!("{job} --on-error skip")).ok();
    assert_eq!(column(&parse(&folder.read("out")), "event"), json!([1, 2]));
    assert_eq!(listed(&folder.read("out.bad-files.txt")), ["b"]);
}

#[test]
fn a_file_that_lacks_a_column_is_no_bad_file_unless_it_has_no_events() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "import pyarrow.dataset as ds, pyarrow.feather as feather
table = pa.table(dict(other=[1]))
pq.write_table(table, 'other.parquet')
pq.write_table(table[:0], 'none.parquet')
feather.write_feather(table[:0], 'none.arrow')
pa.ipc.new_stream('none.arrows', table.schema).close()",
    );
    folder
        .write("none.csv", "other\n")
        .write("a", channel_events([1]));
    let run = folder.run("facile none.* a --keep event");
    assert_eq!(run.says(&["none.csv has no events"]).ok().len(), 1);
    folder
        .run(&format!("facile a other.parquet {SKIP}"))
        .fails(&["there is no column `input`"]);
}

#[test]
fn a_shard_does_not_skip_a_file_whose_size_moves_its_cuts() {
    let folder = Folder::new();
    let run = folder
        .write("a", channel_events(0..4))
        .run(&format!("facile a gone --shard 0/2 {SKIP}"));
    run.fails(&["cannot read gone", "--shard cuts by the files' sizes"]);
}

#[test]
fn a_name_stays_one_entry_of_the_list() {
    let folder = Folder::new();
    folder
        .write("d/a", channel_events([1]))
        .write("d/x\nvictim.root", "");
    folder.run(&format!("facile d {SKIP}")).ok();
    let list = folder.read("bad-files.txt");
    assert!(
        listed(&list).is_empty() && list.contains(r"d/x\nvictim.root"),
        "{list}"
    );
}
