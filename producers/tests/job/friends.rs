//! `--friend`.

use serde_json::{Value, json};

use crate::support::{Folder, assert_near, channel_events, column};

/// The numbers are in `in/`, and each event's channels in friends whose batches end elsewhere.
const FILES: &str = "
import os, pyarrow.feather as feather
os.mkdir('in'); os.mkdir('f')
def numbers(events): return pa.table(dict(run=[1] * len(events), event=events))
def channels(events): return pa.table(dict(event=pa.array(events, pa.uint32()), input=[[float(n)] * 47 for n in events]))
for name, events in dict(a=range(700), b=range(700, 1000)).items():
    pq.write_table(numbers(events), f'in/{name}.parquet', row_group_size=300)
    pq.write_table(channels(events), f'f/{name}.parquet', row_group_size=170)
    feather.write_feather(channels(events), f'f/{name}.arrow', chunksize=90)
pq.write_table(channels(range(1000)), 'all.parquet', row_group_size=450)
pq.write_table(channels([*range(698), 699, 698]), 'swapped.parquet')
pq.write_table(channels(range(1, 701)).drop_columns('event'), 'shifted.parquet')";

fn with_files() -> Option<Folder> {
    Folder::with_python().inspect(|folder| folder.python(FILES))
}

#[track_caller]
fn assert_in_line(results: &[Value]) {
    assert_eq!(column(results, "event"), (0..1000).collect::<Value>());
    for result in results {
        assert_near(&result["output"][0], result["event"].clone(), 0.01);
    }
}

#[test]
fn a_friend_adds_its_columns_to_each_input_or_to_all() {
    let Some(folder) = with_files() else { return };
    for friend in ["f/{}.parquet", "f/{}.arrow", "all.parquet"] {
        let job = format!("facile in --friend {friend} --keep run");
        assert_in_line(&folder.run(&job).ok());
        let shards = (0..3).flat_map(|index| folder.run(&format!("{job} --shard {index}/3")).ok());
        assert_in_line(&shards.collect::<Vec<_>>());
    }
}

#[test]
fn a_friend_that_does_not_line_up_is_refused_before_any_event() {
    let Some(folder) = with_files() else { return };
    folder.write("a.jsonl", channel_events(0..700));
    for (args, cause) in [
        (
            "in/a.parquet --friend f/b.parquet",
            "it has 700 events, but its friend f/b.parquet has 300",
        ),
        (
            "in --friend f/a.arrow",
            "has 700 events, and the inputs have 1000 in all",
        ),
        (
            "in/a.parquet --friend swapped.parquet",
            "other events: in row 699, `event` is 699 and not 698",
        ),
        (
            "f/a.parquet --friend shifted.parquet",
            "a second column `input`, which differs in row 1",
        ),
        (
            "in/a.parquet --friend a.jsonl",
            "must be ROOT, Parquet or an Arrow file",
        ),
        (
            "in/a.parquet --friend f/a.parquet --out f/a.parquet --overwrite",
            "it is also an input",
        ),
    ] {
        let run = folder.run(&format!("facile {args} --on-file-error skip"));
        assert_eq!(run.fails(&[cause]).stdout, "");
    }
}

#[test]
fn a_friend_is_part_of_a_job_and_a_missing_one_makes_a_bad_file() {
    let Some(folder) = with_files() else { return };
    std::fs::remove_file(folder.path("f/a.arrow")).unwrap();
    let run = folder.run("facile in --friend f/{}.arrow --on-file-error skip");
    assert_eq!(run.ok()[0]["event"], json!(700));
    let list = folder.read("bad-files.txt");
    assert!(list.starts_with("# cannot read f/a.arrow") && list.ends_with("\nin/a.parquet\n"));

    folder
        .run("facile in/a.parquet --friend f/a.parquet --out out")
        .ok();
    let other = folder.run("facile in/a.parquet --friend shifted.parquet --out out --resume");
    other.fails(&["shifted.parquet differs from f/a.parquet"]);
}
