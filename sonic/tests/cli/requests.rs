//! How `sonic run` puts events into requests, against a mock that shows what it was sent.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use sonic_tests::{Act, Gate, Mock};
use tonic::Status;

use crate::support::{Folder, Ran, await_state, command_in, lines, parse};

const CONFIG: &str = r#"
    name: "numbers"
    max_batch_size: 100
    input { name: "n" data_type: TYPE_INT64 dims: 1 }
    output { name: "m" data_type: TYPE_INT64 dims: 1 }"#;

/// A folder with the model, and a server that echoes it.
fn served() -> (Folder, Mock) {
    let folder = Folder::new();
    folder.write("numbers/config.pbtxt", CONFIG);
    let mock = Mock::serve(folder.path("numbers"));
    (folder, mock)
}

fn line(mock: &Mock, args: &str) -> String {
    format!("run numbers {args} --server {}", mock.address())
}

fn events(count: i64) -> String {
    lines((0..count).map(|n| json!({"n": n})))
}

fn echoes(numbers: impl Iterator<Item = i64>) -> Vec<Value> {
    numbers.map(|n| json!({"m": [n]})).collect()
}

fn numbers(bytes: &[u8]) -> Vec<i64> {
    let numbers = bytes.as_chunks().0.iter();
    numbers.map(|bytes| i64::from_le_bytes(*bytes)).collect()
}

/// Has the mock refuse each request with one of the `bad` numbers, and answer others with `act`.
fn refuse(mock: &Mock, bad: &'static [i64], act: Act) {
    mock.script(move |request| {
        let sent = numbers(&request.raw_input_contents[0]);
        if sent.iter().any(|n| bad.contains(n)) {
            return Act::Fail(Status::internal("an unlucky number"));
        }
        act.clone()
    });
}

/// Answers each entry with what `change` makes of it and of all the request's numbers.
fn changing(change: fn(i64, &[i64]) -> i64) -> Act {
    Act::tamper(move |response| {
        let all = numbers(&response.raw_output_contents[0]);
        let changed = all.iter().flat_map(|&n| change(n, &all).to_le_bytes());
        response.raw_output_contents[0] = changed.collect();
    })
}

fn sizes(mock: &Mock) -> Vec<i64> {
    let state = mock.state();
    let sizes = state.requests.iter().map(|own| own.inputs[0].shape[0]);
    sizes.collect()
}

#[test]
fn events_fill_requests_whatever_the_number_of_threads() {
    for threads in [1, 4] {
        let (folder, mock) = served();
        folder.write("in", events(1000));
        let ran = folder.run(&line(&mock, &format!("in --threads {threads}")));
        assert_eq!(ran.ok(), echoes(0..1000));
        assert_eq!(sizes(&mock), [100; 10]);
    }
}

#[test]
fn an_event_has_any_number_of_entries_and_with_none_makes_no_request() {
    let Some(_) = Folder::with_python() else {
        return;
    };
    let (folder, mock) = served();
    folder.python(
        "table = pa.table({'n': [[], [[1], [2]], [], [[3]]]})
pq.write_table(table, 'some.parquet')
pq.write_table(table[:1], 'none.parquet')",
    );
    let results = folder.run(&line(&mock, "none.parquet some.parquet")).ok();
    let expected = [
        json!([]),
        json!([]),
        json!([[1], [2]]),
        json!([]),
        json!([[3]]),
    ];
    assert_eq!(results, expected.map(|m| json!({"m": m})));
    assert_eq!(sizes(&mock), [3]);
}

#[test]
fn a_refused_event_is_found_and_its_neighbours_are_kept() {
    // With the first event among them, the only request has no other to be compared with.
    const BAD: &[i64] = &[0, 1, 37, 89];
    let (folder, mock) = served();
    refuse(&mock, BAD, Act::Echo);
    folder.write("in", events(90).replace("{\"n\":50}", "{\"n\":\"fifty\"}"));
    let results = folder.run(&line(&mock, "in --on-error skip")).ok();
    assert_eq!(
        results,
        echoes((0..90).filter(|n| !BAD.contains(n) && *n != 50))
    );
    let rejects = parse(&folder.read("rejects.jsonl"));
    let places: Vec<_> = rejects.iter().map(|reject| &reject["line"]).collect();
    assert_eq!(places, [1, 2, 38, 51, 90]);

    refuse(&mock, &[37], Act::Echo);
    let stopped = folder.run(&line(&mock, "in"));
    stopped.fails(&["in:38: ", "an unlucky number"]);
    assert_eq!(parse(&stopped.stdout), echoes(0..37));
}

#[test]
fn a_server_that_refuses_everything_rejects_no_event() {
    let (folder, mock) = served();
    mock.always(Act::Fail(Status::internal("out of order")));
    folder.write("in", events(20));
    let ran = folder.run(&line(&mock, "in --on-error skip --set retry_window=0.2"));
    ran.fails(&["in:1: ", "out of order", "0 rejected"]);
}

#[test]
fn a_resumed_job_gives_each_event_the_same_company() {
    let Some(_) = Folder::with_python() else {
        return;
    };
    let (folder, mock) = served();
    // The network's answer shows what else was in the request, and events run again alone.
    let company = changing(|n, all| n + 1000 * all.iter().sum::<i64>());
    refuse(&mock, &[567], company);
    folder.write("in.jsonl", events(900));
    folder.python(
        "table = pa.table({'n': range(900)})
pq.write_table(table, 'in.parquet', row_group_size=430)
with pa.ipc.new_stream('in.arrows', table.schema) as stream:
    stream.write_table(table, 430)",
    );
    for (index, input) in ["in.jsonl", "in.parquet", "in.arrows", "-"]
        .iter()
        .enumerate()
    {
        let run = |args: &str| {
            let args = format!("{input} {args} --set resume_tolerance=inf");
            let mut command = command_in(&folder.path(""), &line(&mock, &args));
            command.stdin(std::fs::File::open(folder.path("in.arrows")).unwrap());
            Ran::from(command.output().unwrap())
        };
        let [whole, parts] = ["whole", "parts"].map(|name| format!("{name}{index}"));
        run(&format!("--out {whole} --on-error skip")).ok();
        for _ in 0..2 {
            run(&format!("--out {parts} --resume")).fails(&["568", "567 written"]);
        }
        run(&format!("--out {parts} --resume --on-error skip")).ok();
        assert_eq!(folder.read(&parts).lines().count(), 899, "{input}");
        assert!(folder.read(&parts) == folder.read(&whole), "{input}");
    }
}

#[test]
fn a_pipe_gets_each_result_at_once_and_only_a_pipe_gets_advice() {
    let (folder, mock) = served();
    let mut command = command_in(&folder.path(""), &line(&mock, "-"));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut job = piped.stderr(Stdio::piped()).spawn().unwrap();
    let mut results = BufReader::new(job.stdout.take().unwrap()).lines();
    let mut stdin = job.stdin.take().unwrap();
    for n in 0..3 {
        writeln!(stdin, "{}", json!({"n": n})).unwrap();
        assert_eq!(parse(&results.next().unwrap().unwrap()), echoes(n..=n));
    }
    stdin.write_all(events(1000).as_bytes()).unwrap();
    drop(stdin);
    assert_eq!(results.count(), 1000);
    Ran::from(job.wait_with_output().unwrap()).says(&["batch_size=100"]);

    // Each of these files makes a small request.
    folder
        .write("one", events(1))
        .write("list", "one\n".repeat(1000));
    let ran = folder.run(&line(&mock, "--files-from list"));
    assert!(!ran.says(&["requests   1000"]).stderr.contains("batch_size"));
}

#[test]
fn a_core_does_not_wait_for_one_request_however_large() {
    let folder = Folder::new();
    folder.write("numbers/config.pbtxt", CONFIG.replace("100", "4096"));
    folder.write("in.jsonl", events(3 * 4096));
    let (mock, gate) = (Mock::serve(folder.path("numbers")), Gate::closed());
    mock.always(gate.hold(Act::Echo));
    std::thread::scope(|scope| {
        let job = scope.spawn(|| folder.run(&line(&mock, "in.jsonl --set max_in_flight=2")));
        await_state(|| mock.state().in_flight == 2 || job.is_finished());
        gate.release(3);
        assert_eq!(job.join().unwrap().ok(), echoes(0..3 * 4096));
    });
    assert_eq!(mock.state().most_in_flight, 2);
}

#[test]
fn a_model_with_no_batch_axis_has_many_requests_in_flight() {
    let (folder, mock) = (Folder::new(), Mock::serve("models/single"));
    mock.always(Act::Delay(Duration::from_millis(200)));
    let grid = |n: i32| json!([[n, 0, 0], [0, 0, n]]);
    folder.write("in", lines((0..40).map(|n| json!({"x": grid(n)}))));
    let results = folder.run(&format!("run single in --server {}", mock.address()));
    let expected: Vec<_> = (0..40).map(|n| json!({"y": grid(n)})).collect();
    assert_eq!(results.ok(), expected);
    assert!(mock.state().most_in_flight > 1);
}

#[test]
fn a_comparison_names_the_events_and_entries_that_differ() {
    let (folder, mock) = served();
    let other = Mock::serve(folder.path("numbers"));
    other.always(changing(|n, _| if n > 1000 { 0 } else { n }));
    let events = [
        json!([[1], [2]]),
        json!([]),
        json!([[3], [5000]]),
        json!(4000),
    ];
    folder.write("in", lines(events.map(|n| json!({"n": n}))));
    let args = format!("in --ranges --compare {}", other.address());
    folder.run(&line(&mock, &args)).says(&[
        "worst       in:3, entry 1: 5000.0 against 0.0",
        "in:4, entry 0: 4000.0 against 0.0",
        "input `n`: 1.0 to 5000.0",
    ]);
    assert_eq!(sizes(&mock), [5]);
}
