//! Events of every shape, from the files that other tools write.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, lines};

pub(crate) fn nested_events() -> Vec<Value> {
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
