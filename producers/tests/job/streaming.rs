use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;
use sonic_tests::{Act, Gate, Mock};

use crate::support::{Folder, Run, candidate, channel_event, lines, model, parse};

#[test]
fn a_result_is_printed_before_the_next_event_arrives() {
    let folder = Folder::new();
    let mut job = folder
        .job("facile -")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut results = BufReader::new(job.stdout.take().unwrap()).lines();
    for number in 0..3 {
        writeln!(job.stdin.as_mut().unwrap(), "{}\n", channel_event(number)).unwrap();
        assert_eq!(parse(&results.next().unwrap().unwrap())[0]["event"], number);
    }
    Run::from(job.wait_with_output().unwrap()).ok();
}

#[test]
fn events_overlap_and_come_out_in_order() {
    let mock = Mock::serve(model("facile_all_v2"));
    let (gate, mut requests) = (Gate::closed(), 0);
    // The first request is answered only when many behind it have come.
    mock.script(move |_| {
        requests += 1;
        match requests {
            1 => return gate.hold(Act::Zeros),
            30 => gate.release(1),
            _ => {}
        }
        Act::Zeros
    });
    let run = Folder::new()
        .write("in", lines((0..200).map(channel_event)))
        .run(&format!("facile in --server {}", mock.address()));
    assert!(
        run.ok()
            .iter()
            .map(|line| line["event"].as_u64().unwrap())
            .eq(0..200)
    );
    assert!(mock.state().most_in_flight > 1);
}

#[test]
fn a_line_that_never_ends_is_refused() {
    let folder = Folder::new();
    let mut job = folder
        .job("facile -")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, block) = (job.stdin.take().unwrap(), vec![b'7'; 1 << 20]);
    write!(stdin, "{}\n{{\"input\":", channel_event(1)).unwrap();
    while stdin.write_all(&block).is_ok() {}
    let run = Run::from(job.wait_with_output().unwrap());
    run.fails(&["stdin:2: the line is too long", "256 MiB"]);
    assert_eq!(parse(&run.stdout).len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn ten_times_the_events_take_no_more_memory() {
    const FEW: usize = 200;
    let mock = Mock::serve(model("deepmet"));
    mock.state().forgetful = true;
    mock.always(Act::Zeros);
    let folder = Folder::new();
    // The client keeps as many buffers as were ever in use at once, so few may be in flight.
    let args = format!(
        "deepmet - --set use_shared_memory=false --set max_in_flight=4 --server {}",
        mock.address()
    );
    let mut job = folder.job(&args).stdin(Stdio::piped()).spawn().unwrap();
    let (mut stdin, stdout) = (job.stdin.take().unwrap(), job.stdout.take().unwrap());
    let event = lines([json!({"event": 1, "pf": vec![candidate(1.0, 211); 200]})]);
    let peak_kb = || -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", job.id())).unwrap();
        let peak = status.split("VmHWM:").nth(1).unwrap();
        peak.split_whitespace().next().unwrap().parse().unwrap()
    };

    let feeder = std::thread::spawn(move || {
        (0..10 * FEW).for_each(|_| stdin.write_all(event.as_bytes()).unwrap());
        stdin
    });
    let mut results = BufReader::new(stdout).lines();
    assert_eq!(results.by_ref().take(FEW).count(), FEW);
    let early = peak_kb();
    assert_eq!(results.by_ref().take(9 * FEW).count(), 9 * FEW);
    let late = peak_kb();
    drop(feeder.join().unwrap());
    Run::from(job.wait_with_output().unwrap()).ok();

    println!("peak memory: {early} kB, then {late} kB");
    assert!(
        late <= early + early / 10 && late < 200_000,
        "{early} kB, then {late} kB"
    );
}
