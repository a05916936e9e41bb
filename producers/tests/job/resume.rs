use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sonic_tests::Edit;

use crate::formats::write_parquet;
use crate::skim;
use crate::support::{
    Folder, PRODUCERS, Run, channel_event, gzip, lines, model, parse, wait_until,
};

fn channels(count: u32) -> String {
    lines((0..count).map(channel_event))
}

#[test]
fn a_job_that_is_killed_twenty_times_writes_the_same_bytes() {
    let text = |numbers: std::ops::Range<u32>| -> String {
        let line = |number: u32| match number % 7 {
            0 => format!("{{\"broken\": {number}\n"),
            _ => lines([skim::event(number)]),
        };
        numbers.map(line).collect()
    };
    let folder = Folder::new();
    folder
        .write("a", text(0..150))
        .write("b", gzip(text(150..350)))
        .write("c", text(350..500));
    let job = |flags| {
        folder.job(&format!(
            "skim a b c --on-error skip --set max_in_flight=4 {flags}"
        ))
    };
    Run::of(&mut job("--out whole"))
        .says(&["500 (", "72 rejected"])
        .ok();

    let (mut random, mut kills) = (fastrand::Rng::with_seed(6), 0);
    for step in 0..20 {
        let mut running = job("--out out --resume").spawn().unwrap();
        // Every fourth dies about when it starts or resumes; the others, further into the output.
        let (size, pause) = match step % 4 {
            0 => (0, random.u64(0..150_000)),
            _ => (folder.size("whole") * step / 22, random.u64(0..30_000)),
        };
        wait_until(|| folder.size("out") >= size || running.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_micros(pause));
        running.kill().unwrap();
        let run = Run::from(running.wait_with_output().unwrap());
        assert!(matches!(run.code, None | Some(0)), "{run:?}");
        kills += u32::from(run.code.is_none());
    }
    assert!(kills > 0);

    // The second time, there is nothing left to do.
    for _ in 0..2 {
        Run::of(&mut job("--out out --resume"))
            .says(&["resumed", "500 (", "72 rejected"])
            .ok();
        assert_eq!(folder.read("out"), folder.read("whole"));
        assert_eq!(
            folder.read("out.rejects.jsonl"),
            folder.read("whole.rejects.jsonl")
        );
    }
}

#[test]
fn a_parquet_job_that_is_killed_twenty_times_writes_the_same_rows() {
    const EVENTS: u64 = 9000;
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(&format!(
        "rows = [{{'event': n, 'input': [float(n)] * (47 if n % 9 else 3)}} for n in range({EVENTS})]
pq.write_table(pa.Table.from_pylist(rows), 'in', row_group_size=700)"
    ));
    let job = "facile in --keep event --aligned --on-error skip --resume --out";
    folder
        .run(&format!("{job} whole.parquet"))
        .says(&["1000 rejected"])
        .ok();

    let done = || {
        let state = std::fs::read(folder.path("_out.parquet.resume")).unwrap_or_default();
        let state: Value = serde_json::from_slice(&state).unwrap_or_default();
        state["done"]["events"]["written"].as_u64().unwrap_or(0)
    };
    let (mut random, mut moments) = (fastrand::Rng::with_seed(7), BTreeSet::new());
    for step in 0..20 {
        // One event at a time, so that the job has work left at every kill.
        let (mut running, before) = (
            folder
                .job(&format!("{job} out.parquet --set mode=sync"))
                .spawn()
                .unwrap(),
            done(),
        );
        // Every fourth dies about when it starts or resumes; the others, after a checkpoint.
        wait_until(|| step % 4 == 0 || done() > before || running.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_micros(random.u64(0..40_000)));
        running.kill().unwrap();
        let run = Run::from(running.wait_with_output().unwrap());
        assert_eq!(run.code, None, "{run:?}");
        assert!(!folder.path("out.parquet").exists());
        moments.insert(done());
    }
    assert!(moments.len() >= 15, "{moments:?}");

    folder
        .run(&format!("{job} out.parquet"))
        .says(&["resumed", "1000 rejected"])
        .ok();
    let found = folder.parquet("out.parquet");
    assert_eq!(found["rows"].as_array().unwrap().len() as u64, EVENTS);
    assert_eq!(found, folder.parquet("whole.parquet"));
    assert_eq!(
        folder.read("_out.parquet.rejects.jsonl"),
        folder.read("_whole.parquet.rejects.jsonl")
    );
}

/// A job that has written the results of `events`, and waits for more on its stdin.
fn waiting_job(folder: &Folder, events: &str) -> Child {
    let mut command = folder.job("facile - --out out");
    let mut job = command.stdin(Stdio::piped()).spawn().unwrap();
    job.stdin
        .as_mut()
        .unwrap()
        .write_all(events.as_bytes())
        .unwrap();
    wait_until(|| {
        folder.size("out") > 0 && folder.read("out").lines().count() == events.lines().count()
    });
    job
}

#[test]
fn ctrl_c_and_sigterm_save_the_progress() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let folder = Folder::new();
        let mut job = waiting_job(&folder, &channels(5));
        let _open = job.stdin.take();
        kill_process(Pid::from_child(&job), signal).unwrap();
        let run = Run::from(job.wait_with_output().unwrap());
        assert_eq!(run.says(&["5 written", "--resume"]).code, Some(code));

        let resume = |events: &str| folder.pipe(events.as_bytes(), "facile - --out out --resume");
        resume(&channels(9).replacen("[2,", "[3,", 1)).fails(&["input has changed"]);
        resume(&channels(4)).fails(&["input has changed"]);
        resume(&channels(9)).says(&["after event 5"]).ok();
        assert_eq!(
            folder.read("out"),
            folder.pipe(channels(9).as_bytes(), "facile -").stdout
        );
    }
}

#[test]
fn two_jobs_cannot_write_one_file() {
    let folder = Folder::new();
    let first = waiting_job(&folder, &channels(2));
    folder
        .run("facile --sample --out out --overwrite")
        .fails(&["another job is writing out"]);
    Run::from(first.wait_with_output().unwrap()).ok();
    assert_eq!(parse(&folder.read("out")).len(), 2);
}

#[test]
fn a_full_disk_leaves_whole_lines_and_can_be_resumed() {
    let folder = Folder::new();
    write_parquet(&folder, "in", &(0..600).collect::<Vec<_>>());
    let whole = folder.run("facile in").stdout;
    // A limit on the size of files fails a write part of the way through, as a full disk does.
    let mut limited = folder.command("sh", "-c");
    limited.args([r#"trap "" XFSZ; ulimit -f 16; exec "$@""#, "sh", PRODUCERS]);
    limited.args(
        "facile in --out out --set use_shared_memory=false --set allow_stand_in=true".split(' '),
    );
    Run::of(&mut limited).fails(&["cannot write out", "--resume"]);
    let part = folder.read("out");
    assert!(part.ends_with('\n') && whole.starts_with(&part) && part.len() < whole.len());

    folder
        .run("facile in --out out --resume")
        .says(&["resumed"])
        .ok();
    assert_eq!(folder.read("out"), whole);
}

#[test]
fn a_job_that_a_bad_event_stopped_can_go_on_by_skipping_it() {
    let folder = Folder::new();
    folder.write("in", format!("{}oops\n{}", channels(3), channels(2)));
    folder.run("facile in --out out").fails(&["in:4: "]);
    folder
        .run("facile in --out out --resume")
        .fails(&["in:4: "]);
    folder
        .run("facile in --out out --resume --on-error skip")
        .says(&["5 written", "1 rejected"])
        .ok();
    assert_eq!(parse(&folder.read("out")).len(), 5);
}

#[test]
fn a_change_to_anything_that_decides_the_results_is_refused() {
    type Change = fn(&Folder);
    let cases: [(Change, &str, &str); 8] = [
        (
            |folder| {
                _ = folder.write("in", folder.read("in").edited("\"event\":3", "\"event\":4"));
            },
            "",
            "the input in has changed",
        ),
        (|_| {}, "in", "there were 1, and there are 2"),
        (
            |_| {},
            "--model-version 2",
            "it was version 1 and is version 2",
        ),
        (
            |_| {},
            "--ignore-leptons",
            "`producer.ignore_leptons` has changed",
        ),
        (change_weights, "", "its weights differ"),
        (
            |folder| _ = folder.write("out", folder.read("out").replacen('1', "7", 1)),
            "",
            "out has changed",
        ),
        (
            |folder| _ = folder.write("out.resume", "{\"version\": 2}"),
            "",
            "from a later release",
        ),
        (
            |folder| _ = folder.write("out.resume", "{"),
            "",
            "out.resume is damaged",
        ),
    ];
    for (change, flags, cause) in cases {
        let folder = Folder::new();
        sonic_tests::copy_folder(&model("deepmet"), &folder.path("models/deepmet"));
        sonic_tests::copy_folder(&model("deepmet/1"), &folder.path("models/deepmet/2"));
        folder.write("in", sonic_producers::deepmet::SAMPLE);
        folder.run("deepmet in --models models --out out").ok();
        change(&folder);
        let before = folder.read("out");
        folder
            .run(&format!(
                "deepmet in {flags} --models models --out out --resume"
            ))
            .fails(&[cause]);
        assert_eq!(folder.read("out"), before);
    }
}

/// Appends an ONNX `doc_string`, which leaves the network valid.
fn change_weights(folder: &Folder) {
    let name = "models/deepmet/1/model.onnx";
    let network = std::fs::read(folder.path(name)).unwrap();
    folder.write(name, [&network[..], b"\x32\x03new"].concat());
}

#[test]
fn the_first_releases_state_can_be_resumed() {
    let folder = Folder::new();
    folder
        .write("moved", channels(3))
        .write("out", "{\"event\":0,\"output\":[0.0]}\n{\"event\":1,\"out");
    folder.write("out.resume", include_str!("format-1.resume"));
    let mock = sonic_tests::Mock::serve(model("facile_all_v2"));
    mock.always(sonic_tests::Act::Zeros);
    folder
        .run(&format!(
            "facile moved --out out --resume --server {}",
            mock.address()
        ))
        .ok();
    let expected = lines((0..3).map(|event| json!({"event": event, "output": [0.0]})));
    assert_eq!(folder.read("out"), expected);
}
