//! A job that would lose events fails.

use std::fs::File;
use std::io::Read;

use serde_json::{Value, json};
use sonic_tests::Edit;

use crate::support::{Folder, Run, channel_event, gzip, lines, parse};

#[test]
fn an_empty_file_fails_the_job_if_its_name_promises_a_format_that_is_never_empty() {
    let folder = Folder::new();
    folder.write("in", lines([channel_event(1)]));
    for name in [
        "a.parquet",
        "a.ROOT",
        "a.root.1",
        "a.feather",
        "a.jsonl.gz",
        "a.arrow.part",
    ] {
        for text in ["", "\n", "\u{feff}        \r\n"] {
            let run = (folder.write(name, text)).run(&format!("facile in {name} --on-error skip"));
            assert_eq!(run.fails(&[&format!("{name}: it is empty")]).stdout, "");
        }
    }
    folder
        .write("none.root.jsonl", "")
        .write("none.gz", gzip(""));
    assert_eq!(
        folder.run("facile in none.root.jsonl none.gz").ok().len(),
        1
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_that_out_names_must_take_all_the_results() {
    let folder = Folder::new();
    Run::of(&mut folder.command("mkfifo", "pipe")).ok();
    let run = |events: usize, bytes_read: u64| {
        folder.write("in", "{\"event\": 1}\n".repeat(events));
        let job = folder.job("odd point in --out pipe").spawn().unwrap();
        let (pipe, mut text) = (File::open(folder.path("pipe")).unwrap(), String::new());
        pipe.take(bytes_read).read_to_string(&mut text).unwrap();
        (Run::from(job.wait_with_output().unwrap()), text)
    };
    // The pipe holds the results of a few events, so no write of theirs fails.
    for events in [3, 20_000] {
        run(events, 10).0.fails(&["cannot write pipe"]);
    }
    let (whole, text) = run(3, u64::MAX);
    whole.ok();
    assert_eq!(parse(&text).len(), 3);
}

/// The same events in each arrangement that is cut apart by its brackets.
fn arrangements() -> [String; 3] {
    let event = |number: u32| json!({"event": number, "tags": [{"a": "}"}]});
    let events: Vec<_> = (1..=3).map(event).collect();
    let indented: Vec<_> = events.iter().map(|event| format!("{event:#}")).collect();
    let array = Value::from(events);
    [indented.join("\n"), format!("{array:#}"), array.to_string()]
}

#[test]
fn no_missing_quote_or_bracket_lets_a_job_succeed_without_the_other_events() {
    let folder = Folder::new();
    for text in arrangements() {
        let starts: Vec<_> = text.match_indices("\"event").map(|(at, _)| at).collect();
        let marks = text.match_indices(['"', '{', '}', '[', ']']);
        for (at, _) in marks.filter(|(at, _)| (starts[0]..starts[1]).contains(at)) {
            let typo = [&text[..at], &text[at + 1..]].concat();
            let run = (folder.write("in", &typo)).run("odd point in --on-error skip --aligned");
            match run.code {
                Some(0) => assert_eq!(run.ok().len(), 3, "{typo}"),
                _ => _ = run.fails(&["error: in"]),
            }
        }
    }
}

#[test]
fn a_mistake_that_leaves_the_events_apart_is_still_skipped() {
    let folder = Folder::new();
    for text in arrangements() {
        for typo in ["2.2.2,", "two,", "2,,", "2 "] {
            let run =
                (folder.write("in", text.edited("2,", typo))).run("odd point in --on-error skip");
            run.says(&["2 written, 0 dropped, 1 rejected"]).ok();
        }
    }
}

#[test]
fn two_events_on_one_line_are_not_one_bad_event() {
    let folder = Folder::new();
    for between in ["", ", ", "\r"] {
        let text = format!("{{\"event\":1}}\n{{\"event\":2}}{between}{{\"event\":3}}");
        let run = folder.write("in", text).run("odd point in --on-error skip");
        run.fails(&["in:2: ", "cannot be skipped"]);
    }
}

#[test]
fn a_cut_line_is_skipped_unless_the_next_event_is_joined_to_it() {
    let folder = Folder::new();
    let line = r#"{"event":2,"tags":[{"a":"é\"}"},{}]}"#.as_bytes();
    let cuts = (1..line.len()).map(|end| &line[..end]);
    for cut in cuts.clone() {
        let run = (folder.write("in", [b"{\"event\":1}\n", cut, line].concat()))
            .run("odd point in --on-error skip");
        run.fails(&["in:2: ", "cannot be skipped"]);
    }
    let apart: Vec<_> = [line].into_iter().chain(cuts).collect();
    let run =
        (folder.write("in", apart.join(&b'\n'))).run("odd point in --on-error skip --aligned");
    assert_eq!(run.ok().len(), apart.len());
}

#[test]
fn what_is_left_of_several_events_is_not_one_bad_event() {
    let folder = Folder::new();
    for text in [
        "{\"event\":1}\n\0\0\0\0{\"event\":4}\n",
        "{\"event\":1}\n{\"event\":2,\"a\":\"\0\0\0\0\"}\0\n",
        "[{\"event\":1},\n{\"event\":\0\0\0\0 4}]",
        "[{\"event\":1},\n{\"event\":2,\n\"event\":3}]",
        "{\"event\":1}\n{\"event\":2 \"event\":3}",
        "{\"event\":1}\n{\"event\":{\"event\":\"bad too\"}",
    ] {
        let run = folder.write("in", text).run("odd point in --on-error skip");
        run.fails(&["cannot be skipped"]);
    }
}
