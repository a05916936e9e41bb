//! Files that are damaged, cut short, or in a format that no job reads.

use std::fs;

use crate::columns::nested_events;
use crate::formats::write_parquet;
use crate::support::{Folder, channel_event, lines, parse};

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
fn a_file_in_another_format_stops_the_job_before_any_event_in_either_mode() {
    let folder = Folder::new();
    write_parquet(&folder, "good", &[1]);
    for (bytes, what) in [
        (
            &b"root\0\0\xf8\x7c\0\0\0\x64"[..],
            "`python -m sonic_producers facile FILE.root`",
        ),
        (b"event,pt\n1,2.5\n", "no column `input`"),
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
        .write("in", "id,x,x\n1,2,3\n")
        .run("odd flattened in --on-error skip")
        .fails(&["not JSON", "both named `x`"]);
    // One bad line at the start does not make a file another format.
    folder.write("in", format!("starting...\n{}", channel_event(1)));
    assert_eq!(folder.run("facile in --on-error skip").ok().len(), 1);
}
