//! The same events, saved in other ways.

use std::fs::File;
use std::sync::Arc;

use parquet::data_type::{FloatType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::Value;
use sonic_tests::Edit;

use crate::support::{Folder, assert_near, gzip, lines, pion_event};

/// Writes the FACILE events with these numbers, in row groups of four.
pub(crate) fn write_parquet(folder: &Folder, name: &str, numbers: &[u16]) {
    let schema = parse_message_type("message m { required int64 event; repeated float input; }");
    let file = File::create(folder.path(name)).unwrap();
    let mut writer =
        SerializedFileWriter::new(file, Arc::new(schema.unwrap()), Arc::default()).unwrap();
    for numbers in numbers.chunks(4) {
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let events: Vec<_> = numbers.iter().map(|&number| number.into()).collect();
        column
            .typed::<Int64Type>()
            .write_batch(&events, None, None)
            .unwrap();
        column.close().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let repeats: Vec<_> = (0..47).map(|index| (index > 0).into()).collect();
        for &number in numbers {
            let values = column.typed::<FloatType>();
            values
                .write_batch(&[number.into(); 47], Some(&[1; 47]), Some(&repeats))
                .unwrap();
        }
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.close().unwrap();
}

fn events() -> Vec<Value> {
    (1..=3).map(pion_event).collect()
}

#[test]
fn every_usual_way_of_saving_gives_the_same_results() {
    let (plain, array) = (lines(events()), Value::from(events()));
    let extra = r#"{"note":"a \"}], \\","more":[{"x":[NaN,null,-Infinity]}],"event""#;
    let pretty: Vec<_> = events().iter().map(|event| format!("{event:#}")).collect();
    let (first, rest) = plain.split_at(plain.find('\n').unwrap() + 1);
    let variants: [(&str, Vec<u8>); 15] = [
        ("mark", format!("\u{feff}{plain}").into()),
        (
            "joined-marks",
            format!("\u{feff}{first}\u{feff}{rest}").into(),
        ),
        ("crlf", plain.edited("\n", "\r\n").into()),
        (
            "blank-lines",
            format!("\n \t\n{}", plain.edited("\n", "\n\r\n")).into(),
        ),
        ("no-last-newline", plain.trim_end().into()),
        ("array", array.to_string().into()),
        (
            "indented-array",
            format!("\u{feff}{array:#}\n").edited("\n", "\r\n").into(),
        ),
        ("indented-objects", pretty.join("\n").into()),
        ("extra-fields", plain.edited(r#"{"event""#, extra).into()),
        (
            "extra-fields-in-array",
            array.to_string().edited(r#"{"event""#, extra).into(),
        ),
        (
            "floats-for-integers",
            plain
                .edited(":211", ":211.0")
                .edited(":3,", ":0.3e1,")
                .into(),
        ),
        (
            "escaped-keys",
            plain.edited("\"pt\"", "\"p\\u0074\"").into(),
        ),
        ("gzip", gzip(&plain)),
        ("gzip-members", [gzip(first), gzip(rest)].concat()),
        ("gzip-array", gzip(array.to_string())),
    ];
    let folder = Folder::new();
    let expected = folder.write("plain", &plain).run("deepmet plain").ok();
    assert_eq!(expected.len(), 3);
    for (met, px) in expected.iter().zip([-1, -2, -3]) {
        assert_near(&met["px"], px, 1e-5);
    }
    for (name, bytes) in variants {
        assert_ne!(bytes, plain.as_bytes(), "{name}");
        assert_eq!(
            folder
                .write(name, &bytes)
                .run(&format!("deepmet {name}"))
                .ok(),
            expected,
            "{name}"
        );
        assert_eq!(
            folder.pipe(&bytes, "deepmet -").ok(),
            expected,
            "{name} on stdin"
        );
    }
}

#[test]
fn nan_infinity_and_null_are_floats() {
    let plain = lines([pion_event(7)]);
    let text = ["NaN", "Infinity", "-Infinity", "null"].map(|word| plain.edited("7.0", word));
    let found = Folder::new()
        .write("in", text.concat())
        .run("deepmet in")
        .ok();
    assert_eq!(found.len(), 4);
    for met in &found {
        assert_near(&met["px"], 0, 0.0);
    }
}

#[test]
fn files_of_all_kinds_follow_one_another() {
    let folder = Folder::new();
    let text = |numbers: std::ops::Range<u32>| lines(numbers.map(crate::support::channel_event));
    folder
        .write("a", text(0..2))
        .write("empty", "")
        .write("none", "[ ]")
        .write("b", gzip(text(2..5)));
    write_parquet(&folder, "c", &[5, 6, 7, 8, 9, 10]);
    let found = folder
        .pipe(text(11..12).as_bytes(), "facile a empty none b c -")
        .says(&[
            "warning: empty has no events",
            "warning: none has no events",
        ])
        .ok();
    assert_eq!(found.len(), 12);
    for (line, number) in found.iter().zip(0..) {
        assert_eq!(line["event"], number);
        assert_near(&line["output"][0], number, 1e-4);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_the_cause() {
    let (plain, array) = (lines(events()), Value::from(events()).to_string());
    let utf16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let zipped = gzip(&plain);
    let cases: [(Vec<u8>, &str); 7] = [
        (utf16, "save the file as UTF-8"),
        (zipped[..zipped.len() - 12].into(), "gzip data is cut short"),
        (
            array.trim_end_matches(']').into(),
            "ends before its array's `]`",
        ),
        (
            plain.edited("\n", "\r").into(),
            "expected the end of the line",
        ),
        (b"event,pt\n1,2.5\n".into(), "no column `pf`"),
        (b"PAR1 and no more".into(), "Parquet file is damaged"),
        (b"\x28\xb5\x2f\xfd....".into(), "zstd"),
    ];
    let folder = Folder::new();
    for (bytes, cause) in cases {
        folder
            .write("in", bytes)
            .run("deepmet in --quiet")
            .fails(&["error: in:", cause]);
    }
    folder
        .write("in", &plain)
        .run("deepmet in absent")
        .fails(&["cannot read absent"]);
    write_parquet(&folder, "rows", &[1]);
    folder
        .run("deepmet rows")
        .fails(&["rows: there is no column `pf`"]);
    folder
        .pipe(&std::fs::read(folder.path("rows")).unwrap(), "facile -")
        .fails(&["Parquet", "not piped"]);
}
