//! Shards, lists of files, threads, and a program that is copied elsewhere.

use std::fs;

use serde_json::{Value, json};
use sonic_tests::Edit;

use crate::formats::write_parquet;
use crate::support::{Folder, channel_event, gzip, lines};

#[test]
fn seven_shards_in_order_have_the_rows_of_one_job() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let text = |numbers: std::ops::Range<u32>| lines(numbers.map(channel_event));
    write_parquet(&folder, "a", &(0..70).collect::<Vec<_>>());
    folder
        .write("b c", text(70..130))
        .write("empty", "")
        .write("d", gzip(text(130..150)));
    folder.python(
        "table = pa.table({'event': range(150, 200), 'input': [[float(n)] * 47 for n in range(150, 200)]})
with pa.ipc.new_file('e', table.schema) as file: file.write_table(table, 7)",
    );
    folder.write("list", "\u{feff}# The rest.\r\nb c\r\n\r\nempty\r\nd \r\ne");
    let rows = |flags: &str| {
        folder
            .run(&format!(
                "facile a --files-from list --keep event --out out.parquet --overwrite {flags}"
            ))
            .ok();
        folder.parquet("out.parquet")["rows"]
            .as_array()
            .unwrap()
            .clone()
    };
    let whole = rows("");
    let parts: Vec<_> = (0..7)
        .map(|index| rows(&format!("--shard {index}/7")))
        .collect();
    assert!(
        whole
            .iter()
            .map(|row| row["event"].as_u64().unwrap())
            .eq(0..200)
    );
    assert!(parts.iter().all(|part| !part.is_empty()));
    assert_eq!(parts.concat(), whole);
}

#[test]
fn a_parquet_shard_reads_only_its_own_row_groups() {
    let folder = Folder::new();
    write_parquet(&folder, "in", &(0..24).collect::<Vec<_>>());
    let job = "facile in --shard 2/3 --out out --resume";
    folder.run(job).says(&["8 written"]).ok();

    let mut bytes = fs::read(folder.path("in")).unwrap();
    bytes[4..200].fill(0xee);
    folder
        .write("in", bytes)
        .run("facile in --shard 0/3")
        .fails(&["damaged"]);
    assert_eq!(
        folder.run("facile in --shard 2/3").stdout,
        folder.read("out")
    );
    folder.run(job).says(&["resumed"]).ok();
    folder
        .run(&job.edited("2/3", "1/3"))
        .fails(&["--shard gives this job other events"]);
}

#[test]
fn shards_do_not_share_a_rejects_file_and_need_plain_files() {
    let folder = Folder::new();
    folder.write("in", format!("{0}\n{{a\n{0}\n{{b\n", channel_event(1)));
    for (index, bad) in ["{a", "{b"].into_iter().enumerate() {
        folder
            .run(&format!("facile in --on-error skip --shard {index}/2"))
            .ok();
        let reject: Value =
            serde_json::from_str(&folder.read(&format!("rejects.{index}-of-2.jsonl"))).unwrap();
        assert_eq!(
            [&reject["event"], &reject["line"]],
            [&json!(bad), &json!(2 * index + 2)]
        );
    }
    folder
        .run("facile - --shard 0/2")
        .fails(&["--shard needs plain files"]);
    assert_eq!(
        folder
            .run("facile in --shard 2/2")
            .says(&["I from 0 to N-1"])
            .code,
        Some(2)
    );
}

#[test]
fn a_heavy_producer_uses_the_cores_that_it_is_allowed() {
    let folder = Folder::new();
    folder.write("in", "{\"event\": 1}\n".repeat(60));
    let most_at_once = |flags: &str| {
        let found = folder.run(&format!("odd slow in {flags}")).ok();
        found
            .iter()
            .map(|count| count.as_u64().unwrap())
            .max()
            .unwrap()
    };
    assert_eq!(most_at_once("--threads 1"), 1);
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(most_at_once("") > 1, cores > 1);
}

#[test]
fn one_thread_is_enough_for_a_whole_job_on_the_fallback() {
    let folder = Folder::new();
    write_parquet(&folder, "in", &(0..300).collect::<Vec<_>>());
    folder.write("more", lines((300..600).map(channel_event)));
    let found = folder.run("facile in more --threads 1").ok();
    assert_eq!(found, folder.run("facile in more").ok());
    assert_eq!(found.len(), 600);
}

#[test]
fn a_program_that_is_copied_keeps_its_settings_or_fails() {
    let folder = Folder::new();
    folder.write("in", "{\"event\": 4}");
    assert_eq!(folder.run("odd copied in").ok(), [json!({"event": 4})]);
    folder
        .run("odd copied-bare in")
        .fails(&["without its settings file", "examples/sonic.toml"]);
    folder.write("own.toml", "keep = 'event'");
    assert_eq!(
        folder.run("odd copied-bare in --config own.toml").ok(),
        [json!({"event": 4})]
    );
}
