//! `sonic bench`. A busy machine only makes things slower, so times are bounded only from below.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use sonic_client::SettingsFile;
use sonic_tests::{Act, Gate, Mock, root};
use tempfile::TempDir;
use tonic::Status;

use crate::served::triton;
use crate::support::{Ran, await_state, command_in, sonic_in};

/// With no time, a load is one request for each place in flight.
const ONCE: &str = "--duration 0 --warm-up 0";

/// Runs the command with the words of `line`.
fn bench(folder: &Path, server: impl Display, line: &str) -> Ran {
    sonic_in(folder, &format!("bench --server {server} {line}"))
}

fn report(server: impl Display, line: &str) -> Value {
    bench(root(), server, &format!("{line} --json"))
        .ok()
        .remove(0)
}

fn column(report: &Value, path: &str) -> Vec<f64> {
    let points = report["points"].as_array().unwrap().iter();
    points
        .map(|point| point.pointer(path).and_then(Value::as_f64).expect(path))
        .collect()
}

#[test]
fn tritons_statistics_cover_the_measured_requests_and_no_others() {
    let Some(server) = triton() else { return };
    let report = report(
        server,
        "sleeping --batch 1,8 --concurrency 1,4 --duration 0.3 --warm-up 0.1",
    );
    assert_eq!(
        column(&report, "/server/requests"),
        column(&report, "/answered")
    );
    assert_eq!(column(&report, "/server/batch"), [1.0, 1.0, 8.0, 8.0]);
    for point in report["points"].as_array().unwrap() {
        let figure = |path| point.pointer(path).unwrap().as_f64().unwrap();
        let (queued, computing) = (figure("/server/queue_ms"), figure("/server/compute_ms"));
        assert!(
            computing >= 10.0 && figure("/latency_ms/p50") >= 10.0,
            "{point}"
        );
        assert!(
            figure("/latency_ms/mean") * 1.01 >= queued + computing,
            "{point}"
        );
        assert!(figure("/requests_per_second") <= 100.0, "{point}");
        let entries = figure("/entries_per_second") * figure("/seconds");
        assert!(
            (entries - figure("/answered") * figure("/batch")).abs() < 1e-6,
            "{point}"
        );
    }
}

#[test]
fn a_response_cache_is_noticed_and_nothing_is_advised() {
    let Some(server) = triton() else { return };
    // There are fewer different requests than that.
    let line = "cached --batch 1 --concurrency 300 --duration 0 --warm-up 0.01";
    let cached = report(server, line);
    assert!(column(&cached, "/server/cached")[0] >= 256.0, "{cached}");
    assert!(
        cached["warnings"]
            .to_string()
            .contains("a response cache answered")
    );
    assert_eq!(cached["settings"], Value::Null);

    let mock = Mock::serve("models/echo");
    mock.state()
        .config
        .response_cache
        .get_or_insert_default()
        .enable = true;
    let ran = bench(root(), mock.address(), &format!("echo {ONCE}"));
    assert!(
        ran.stdout.contains("No settings are advised")
            && ran.stderr.contains("has a response cache")
    );
}

#[test]
fn the_default_sweep_needs_no_statistics_and_ends_with_real_settings() {
    let mock = Mock::serve("models/echo");
    mock.script(|request| match request.inputs[0].shape[0] {
        1 => Act::Fail(Status::internal("too few")),
        _ => Act::Echo,
    });
    let ran = bench(
        root(),
        mock.address(),
        &format!("echo {ONCE} --batch 1,8 --concurrency 2"),
    );
    let (table, settings) = ran.stdout.split_once("use these settings:").unwrap();
    assert_eq!(settings, "\n  batch_size = 8\n  max_in_flight = 2\n");
    settings
        .trim()
        .lines()
        .try_fold(SettingsFile::default(), SettingsFile::set)
        .unwrap();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|row| row.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows[1],
        [
            "1", "2", "0.000", "0.000", "-", "-", "-", "-", "-", "-", "2"
        ]
    );
    assert_eq!(rows[2][8..], ["-", "-", "0"]);
    assert!(
        ran.stderr.contains("too few") && ran.stderr.contains("queued and computing are not known")
    );

    mock.always(Act::Echo);
    let swept = report(mock.address(), &format!("echo {ONCE}"));
    // A slow machine ends a line of the sweep early.
    let mut loads = column(&swept, "/batch")
        .into_iter()
        .zip(column(&swept, "/concurrency"));
    let mut all = [1.0, 8.0]
        .into_iter()
        .flat_map(|batch| [1.0, 4.0, 16.0, 64.0].map(|many| (batch, many)));
    assert!(loads.all(|load| all.any(|own| own == load)), "{swept}");
}

#[test]
fn no_setting_holds_a_request_back_or_merges_or_repeats_one() {
    let (folder, mock) = (TempDir::new().unwrap(), Mock::serve("models/echo"));
    let settings = "mode = 'sync'\nbatch_size = 8\nallowed_tries = 5\nmax_in_flight = 4\n\
                    [model.echo]\nmax_in_flight = 2";
    fs::write(folder.path().join("job.toml"), settings).unwrap();
    let gate = Gate::closed();
    let failures = [Status::internal("bad"), Status::resource_exhausted("full")].map(Act::Fail);
    let acts = failures.into_iter().chain(vec![Act::Echo; 198]);
    mock.next(acts.map(|act| gate.hold(act)).collect::<Vec<_>>());
    let line = format!("echo {ONCE} --config job.toml --batch 1 --concurrency 200 --json");
    let ran = std::thread::scope(|scope| {
        let running = scope.spawn(|| bench(folder.path(), mock.address(), &line));
        await_state(|| mock.state().in_flight == 200 || running.is_finished());
        gate.release(200);
        running.join().unwrap()
    });
    let report = ran.ok().remove(0);
    assert_eq!(
        [column(&report, "/answered"), column(&report, "/failed")],
        [[198.0], [2.0]]
    );
    assert_eq!(
        (mock.calls("ModelInfer"), mock.state().most_in_flight),
        (200, 200)
    );
    bench(root(), mock.address(), "echo --set hedging=true")
        .fails(&["`hedging` applies to nothing"]);
}

#[test]
fn the_warm_up_is_left_out_and_a_test_in_which_nothing_succeeds_fails() {
    let mock = Mock::serve("models/echo");
    mock.next([Act::Fail(Status::internal("cold"))]);
    let warm = report(
        mock.address(),
        "echo --batch 1 --concurrency 1 --duration 0 --warm-up 0.01",
    );
    assert_eq!(
        [column(&warm, "/answered"), column(&warm, "/failed")],
        [[1.0], [0.0]]
    );

    mock.always(Act::Fail(Status::internal("broken")));
    let ran = bench(root(), mock.address(), &format!("echo {ONCE}"));
    ran.fails(&["broken"]);
    ran.fails(&["error: no request succeeded"]);
    assert_eq!(ran.stdout.lines().count(), 2, "{}", ran.stdout);
}

#[test]
fn at_a_fixed_rate_a_stall_shows_in_the_latency_of_every_request_that_it_holds_up() {
    let mock = Mock::serve("models/echo");
    let line = "echo --concurrency 1 --batch 1 --duration 0.2 --warm-up 0 --rate 100";
    mock.next([Act::Delay(Duration::from_secs(1))]);
    let stalled = report(mock.address(), line);
    // Request `n` is due after `n` hundredths of a second, and cannot be sent before a whole one.
    assert_eq!(column(&stalled, "/answered"), [20.0]);
    assert!(column(&stalled, "/latency_ms/p50")[0] >= 900.0, "{stalled}");
    assert!(
        column(&stalled, "/requests_per_second")[0] <= 20.0,
        "{stalled}"
    );

    let paced = report(mock.address(), line);
    assert!(
        column(&paced, "/requests_per_second")[0] <= 100.001,
        "{paced}"
    );
}

#[test]
fn a_rate_that_the_server_cannot_keep_up_with_is_not_advised() {
    let mock = Mock::serve("models/echo");
    mock.always(Act::Delay(Duration::from_millis(50)));
    let behind = report(
        mock.address(),
        "echo --rate 10000 --concurrency 1 --duration 0.001 --warm-up 0",
    );
    assert_eq!(column(&behind, "/answered"), [10.0]);
    assert_eq!(behind["settings"], Value::Null);
}

#[test]
fn real_events_are_sent_in_requests_of_one_shape_each() {
    let (folder, mock) = (TempDir::new().unwrap(), Mock::serve("models/ragged"));
    let events = [
        json!([[1], [2]]),
        json!([[3, 3], [4, 4]]),
        json!([[5], [6]]),
    ];
    let lines = events.map(|x| format!("{}\n", json!({"hits": x, "text": ["a"]})));
    fs::write(folder.path().join("events.jsonl"), lines.concat()).unwrap();
    let line = format!("ragged events.jsonl {ONCE} --batch 4 --concurrency 3");
    bench(folder.path(), mock.address(), &line).fails(&["`x`"]);
    bench(
        folder.path(),
        mock.address(),
        &format!("{line} --json --column x=hits"),
    )
    .ok();

    let requests = std::mem::take(&mut mock.state().requests);
    let sent = requests.iter().map(|request| {
        let values = request.raw_input_contents[0].iter().step_by(4).copied();
        (request.inputs[0].shape.clone(), values.collect::<Vec<_>>())
    });
    let expected = [
        (vec![4, 2, 1], [1, 2, 5, 6].repeat(2)),
        (vec![4, 2, 1], [5, 6, 1, 2].repeat(2)),
        (vec![4, 2, 2], [3, 3, 4, 4].repeat(4)),
    ];
    assert_eq!(sent.collect::<BTreeSet<_>>(), expected.into());

    fs::write(folder.path().join("events.jsonl"), "").unwrap();
    bench(folder.path(), mock.address(), &line).fails(&["the events give the model no entries"]);
}

#[test]
fn the_plot_keeps_a_name_as_text_and_replaces_a_file_only_if_asked() {
    let (folder, mock) = (TempDir::new().unwrap(), Mock::serve("models/echo"));
    mock.state().config.name = "<b>&".to_owned();
    let path = folder.path().join("load.svg");
    fs::write(&path, "mine").unwrap();
    let line = format!("<b>& {ONCE} --batch 1,8 --concurrency 1,2 --plot load.svg");
    bench(folder.path(), mock.address(), &line).fails(&["load.svg already exists"]);
    assert_eq!(
        (
            fs::read_to_string(&path).unwrap().as_str(),
            mock.calls("ModelInfer")
        ),
        ("mine", 0)
    );

    bench(
        folder.path(),
        mock.address(),
        &format!("{line} --json --overwrite"),
    )
    .ok();
    let svg = fs::read_to_string(&path).unwrap();
    assert!(svg.contains("&lt;b&gt;&amp;") && !svg.contains("<b>") && svg.contains("batch 8"));
    assert_eq!(svg.matches("<circle").count(), 4);
}

#[test]
fn ctrl_c_prints_what_has_been_measured_although_the_server_hangs() {
    let mock = Mock::serve("models/echo");
    mock.next([Act::Echo, Act::Echo, Act::Echo, Act::Stall]);
    let line = "bench echo --json --batch 1,2 --concurrency 1 --duration 999 --warm-up 0 --server";
    let mut command = command_in(root(), &format!("{line} {}", mock.address()));
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    await_state(|| mock.calls("ModelInfer") == 4);
    let interrupt = format!("kill -INT {}", child.id());
    Command::new("sh")
        .args(["-c", &interrupt])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &report["interrupted"]),
        (Some(130), &json!(true))
    );
    assert_eq!(column(&report, "/answered"), [3.0]);
}

#[test]
fn a_load_that_cannot_be_measured_is_refused() {
    let (echo, repeat) = (Mock::serve("models/echo"), Mock::serve("models/repeat"));
    sonic_in(root(), "bench models/deepmet").fails(&["give --server ADDR"]);
    bench(root(), echo.address(), "models/deepmet").fails(&["the server has [echo]"]);
    bench(root(), echo.address(), "echo --batch 9").fails(&["has at most 8 entries"]);
    bench(root(), repeat.address(), "repeat").fails(&["sequence or decoupled model"]);
    for flags in [
        "--rate 0",
        "--rate nan",
        "--duration inf",
        "--concurrency 0",
        "--plot a.png",
    ] {
        assert_eq!(
            bench(root(), echo.address(), &format!("echo {flags}")).status,
            Some(2),
            "{flags}"
        );
    }
}
