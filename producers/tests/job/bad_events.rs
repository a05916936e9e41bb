use std::collections::HashSet;
use std::thread;

use serde_json::{Value, json};
use sonic_tests::{Act, Edit, Gate, Mock, Page};

use crate::support::{
    Folder, candidate, channel_event, lines, model, parse, pion_event, wait_until,
};

fn numbers(lines: &[Value]) -> Vec<u64> {
    lines
        .iter()
        .map(|line| line["event"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_bad_event_stops_the_job_with_its_place_and_keeps_the_results_so_far() {
    let good = json!({"event": 3, "pf": [candidate(1.0, 211), candidate(2.5, 22)]}).to_string();
    for (bad, cause) in [
        (
            good.edited(":22,", ":321,"),
            "field `pf[1].pdg_id`: 321 is unknown",
        ),
        (
            good.edited(":22,", ":22.5,"),
            "field `pf[1].pdg_id`: expected an integer, found 22.5",
        ),
        (
            good.edited(":22,", ":null,"),
            "field `pf[1].pdg_id`: expected an integer, found null",
        ),
        (
            good.edited("\"charge\":1", "\"charge\":2"),
            "field `pf[0].charge`: 2 is unknown",
        ),
        (
            good.edited("\"from_pv\":3", "\"from_pv\":4"),
            "field `pf[0].from_pv`: 4 is unknown",
        ),
        (
            good.edited("2.5", "\"2,5\""),
            "field `pf[1].pt`: expected a number, found the string \"2,5\"",
        ),
        (
            good.edited("\"pt\":2.5,", ""),
            "field `pf[1]`: missing field `pt`",
        ),
        (
            good[..good.len() - 1].to_owned(),
            "malformed JSON: expected `,` or `}`, but the event is cut short",
        ),
        ("[3, []]".to_owned(), "expected a JSON object, found a list"),
    ] {
        let text = format!(
            "{}\n{bad}\n{}",
            lines([1, 2].map(pion_event)),
            lines([pion_event(4)])
        );
        let run = Folder::new()
            .write("in.jsonl", text)
            .run("deepmet in.jsonl");
        run.fails(&[&format!("error: in.jsonl:4: {cause}")]);
        assert_eq!(numbers(&parse(&run.stdout)), [1, 2]);
    }
}

#[test]
fn a_mistake_in_an_indented_array_has_its_own_line() {
    let text = format!("{:#}", json!([pion_event(1), pion_event(2)])).edited("2.0", "true");
    let line = text.lines().position(|line| line.contains("true")).unwrap() + 1;
    let run = Folder::new().write("in", text).run("deepmet in");
    run.fails(&[&format!("in:{line}: event 2: field `pf[0].pt`")]);
}

#[test]
fn skipped_events_go_to_the_rejects_file_with_their_reasons() {
    let unknown = json!({"event": 2, "pf": [candidate(1.0, 5)]});
    let folder = Folder::new();
    folder.write(
        "in",
        format!("{}\n{unknown}\n{{oops\n{}", pion_event(1), pion_event(4)),
    );

    let run = folder.run("deepmet in --on-error skip --out out");
    run.says(&["2 written, 0 dropped, 2 rejected", "out.rejects.jsonl"])
        .ok();
    assert_eq!(numbers(&parse(&folder.read("out"))), [1, 4]);
    let rejects = parse(&folder.read("out.rejects.jsonl"));
    assert_eq!(rejects.len(), 2);
    for (reject, (line, text, reason)) in rejects.iter().zip([
        (2, unknown.to_string(), "pdg_id"),
        (3, "{oops".to_owned(), "malformed JSON"),
    ]) {
        assert_eq!(
            [&reject["file"], &reject["line"], &reject["event"]],
            [&json!("in"), &json!(line), &json!(text)]
        );
        assert!(reject["reason"].as_str().unwrap().contains(reason));
    }

    // Without `--out`, no run's rejects replace another's.
    for total in [2, 4] {
        assert_eq!(
            numbers(&folder.run("deepmet in --on-error skip").ok()),
            [1, 4]
        );
        assert_eq!(parse(&folder.read("rejects.jsonl")).len(), total);
    }
}

#[test]
fn a_failure_that_is_not_the_events_is_never_skipped() {
    let mock = Mock::serve(model("facile_all_v2"));
    mock.always(Act::Stall);
    let folder = Folder::new();
    let flags = "--on-error skip --set timeout=1s --set allowed_tries=1";
    let run = folder
        .write("in", lines((0..3).map(channel_event)))
        .run(&format!("facile in {flags} --server {}", mock.address()));
    run.fails(&["model `facile_all_v2` failed"]);
    assert!(!folder.path("rejects.jsonl").exists());
}

/// A server that refuses every event whose values are below 100, and so zeros too.
fn demanding_server() -> Mock {
    let mock = Mock::serve(model("facile_all_v2"));
    mock.script(|request| {
        let first = f32::from_le_bytes(*request.raw_input_contents[0].first_chunk().unwrap());
        let refusal = vec![("grpc-status", "3"), ("grpc-message", "too low")];
        if first < 100.0 {
            Act::Page(Page(200, refusal))
        } else {
            Act::Zeros
        }
    });
    mock
}

fn constant_event(value: u64) -> Value {
    json!({"event": value, "input": vec![value; 47]})
}

#[test]
fn a_job_reads_ahead_for_the_first_event_that_is_answered() {
    let mock = demanding_server();
    for mode in ["sync", "async"] {
        let folder = Folder::new();
        folder.write("in", lines((20..103).map(constant_event)));
        let flags = format!(
            "--on-error skip --set mode={mode} --server {}",
            mock.address()
        );
        let run = folder.run(&format!("facile in {flags}"));
        assert_eq!(numbers(&run.ok()), [100, 101, 102]);
        assert_eq!(parse(&folder.read("rejects.jsonl")).len(), 80);
    }
}

#[test]
fn a_job_that_has_had_no_answer_rejects_nothing_and_stops_with_the_servers_words() {
    let mock = demanding_server();
    let folder = Folder::new();
    folder.write("in", lines((1..4).map(constant_event)));
    let flags = format!(
        "--on-error skip --set retry_window=0.2 --server {}",
        mock.address()
    );
    let run = folder.run(&format!("facile in {flags}"));
    run.fails(&["INVALID_ARGUMENT: too low", "The event is not blamed"]);
    assert!(!folder.path("rejects.jsonl").exists());
}

#[test]
fn controls_are_new_and_keep_whole_numbers_whole() {
    let (mock, mut seen) = (Mock::serve(model("facile_all_v2")), HashSet::new());
    mock.script(move |request| {
        let bytes = &request.raw_input_contents[0];
        let mut values = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes);
        let is_good = values.all(|value| !(4.5..5.5).contains(&value) && value.fract() == 0.0);
        if is_good && seen.insert(bytes.clone()) {
            Act::Zeros
        } else {
            Act::Page(Page(200, vec![("grpc-status", "3")]))
        }
    });
    let folder = Folder::new();
    folder.write("in", lines((1..7).map(constant_event)));
    let flags = format!(
        "--on-error skip --set mode=sync --server {}",
        mock.address()
    );
    let run = folder.run(&format!("facile in {flags}"));
    assert_eq!(numbers(&run.ok()), [1, 2, 3, 4, 6]);
    assert_eq!(mock.calls("ModelInfer"), 5 + 33);
}

#[test]
fn a_job_waits_for_a_late_server_that_may_take_what_another_refuses() {
    let (picky, late) = (demanding_server(), Mock::serve(model("facile_all_v2")));
    let (gate, is_the_last) = (Gate::closed(), |bytes: &[u8]| bytes.starts_with(&[0; 4]));
    let held = gate.hold(Act::Zeros);
    late.script(move |request| {
        if is_the_last(&request.raw_input_contents[0]) {
            held.clone()
        } else {
            Act::Zeros
        }
    });
    let folder = Folder::new();
    folder.write("in", lines((100..400).chain([0]).map(constant_event)));
    let servers = format!("--server {} --server {}", picky.address(), late.address());
    let job = format!("facile in --on-error skip --set ejection=false {servers}");
    let run = thread::scope(|scope| {
        let running = scope.spawn(|| folder.run(&job));
        // The experiment on the first server has begun.
        wait_until(|| {
            let requests = &picky.state().requests;
            requests
                .iter()
                .filter(|own| is_the_last(&own.raw_input_contents[0]))
                .count()
                > 2
        });
        gate.release(9);
        running.join().unwrap()
    });
    assert_eq!(run.ok().len(), 301);
}

#[test]
fn a_hung_server_does_not_hold_up_the_rejection_of_an_event() {
    let (picky, hung) = (demanding_server(), Mock::serve(model("facile_all_v2")));
    hung.always(Act::Stall);
    let folder = Folder::new();
    folder.write("in", lines((100..120).chain([0]).map(constant_event)));
    let servers = format!("--server {} --server {}", picky.address(), hung.address());
    let flags = "--on-error skip --set timeout=0 --set mode=sync";
    assert_eq!(
        folder
            .run(&format!("facile in {flags} {servers}"))
            .ok()
            .len(),
        20
    );
}

#[test]
fn a_producer_that_panics_ends_the_job_at_its_event_and_is_never_skipped() {
    let folder = Folder::new();
    folder.write("in", lines((1..=5).map(|event| json!({"event": event}))));
    folder
        .run("odd panic in --on-error skip --out out")
        .fails(&[
            "too late",
            "error: in:3: the producer panicked",
            "--resume continues",
        ]);
    assert_eq!(folder.read("out").lines().count(), 2);
}
