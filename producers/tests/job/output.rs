use std::io::{BufRead, BufReader};

use crate::support::{Folder, PRODUCERS, Run, channel_event, lines, parse};

#[test]
fn an_existing_output_is_replaced_only_when_asked() {
    let folder = Folder::new();
    folder.write("out", "a night's work");
    folder.run("facile --sample --out out").fails(&[
        "out already exists",
        "--resume",
        "--overwrite",
    ]);
    folder
        .run("facile --sample --out out --resume")
        .fails(&["out.resume is missing"]);
    folder
        .run("facile --sample --out out --overwrite --models absent")
        .fails(&["absent"]);
    assert_eq!(folder.read("out"), "a night's work");

    let run = folder.run("facile --sample --out out --overwrite");
    assert!(run.ok().is_empty());
    assert_eq!(folder.read("out"), folder.run("facile").stdout);
}

#[test]
fn neither_an_input_nor_anothers_rejects_file_is_written_over() {
    let (folder, events) = (Folder::new(), lines([channel_event(1)]));
    folder.write("in", &events).write("notes", "mine");
    folder
        .run("facile in --out ./in --overwrite")
        .fails(&["also an input"]);
    folder
        .run("facile in --on-error skip --rejects in")
        .fails(&["also an input"]);
    folder
        .run("facile in --on-error skip --rejects notes --out out")
        .fails(&["notes already exists"]);
    assert_eq!(
        [folder.read("in"), folder.read("notes")],
        [events, "mine".to_owned()]
    );
}

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    let folder = Folder::new();
    // More results than a pipe holds, so that the job cannot finish first.
    folder.write("in", lines((0..20_000).map(channel_event)));
    let mut job = folder.job("facile in").spawn().unwrap();
    let first = BufReader::new(job.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(parse(&first)[0]["event"], 0);

    let run = Run::from(job.wait_with_output().unwrap());
    run.ok();
    assert!(
        run.stderr
            .lines()
            .all(|line| line.contains("local fallback")),
        "{run:?}"
    );
}

#[test]
fn the_summary_tells_how_the_job_went_unless_it_is_quiet() {
    let folder = Folder::new();
    let run = folder
        .write("in", lines((0..5).map(channel_event)))
        .run("facile in");
    run.says(&[
        "events     5 (5 written, 0 dropped, 0 rejected)",
        "events/s",
        "median",
        "requests   5 (0 retries",
        "served by  the local fallback: 5",
        "engine     rten 0.28",
        "overflows  none (inputs only)",
    ]);
    assert!(!run.stderr.contains(['\r', '\x1b']));
    let quiet = folder.run("facile in --quiet");
    assert!(
        quiet
            .stderr
            .lines()
            .all(|line| line.starts_with("warning: ")),
        "{quiet:?}"
    );
    assert_eq!(quiet.ok(), run.ok());
}

#[test]
fn a_terminal_shows_the_rate_and_the_time_left() {
    let Some(python) = sonic_tests::python() else {
        return;
    };
    let folder = Folder::new();
    folder.write("in", lines((0..2000).map(channel_event)));
    let mut terminal = folder.command(python, "-c");
    terminal.args([
        "import pty, sys; pty.spawn(sys.argv[1:])",
        PRODUCERS,
        "facile",
        "in",
        "--out",
        "out",
        "--set=allow_stand_in=true",
    ]);
    let screen = Run::of(terminal.env("TERM", "xterm")).stdout;
    let is_bar = |frame: &str| {
        ["%", "events/s", " left"]
            .iter()
            .all(|part| frame.contains(part))
    };
    assert!(screen.split('\r').any(is_bar), "{screen}");
}

#[test]
fn every_help_has_an_example() {
    for command in ["", "deepmet", "deepmet-pfnano", "facile", "particlenet"] {
        let run = Folder::new().run(&format!("{command} --help"));
        assert_eq!(run.code, Some(0));
        assert!(
            run.stdout
                .contains(&format!("Examples:\n  sonic-producers {command}")),
            "{run:?}"
        );
        assert_eq!(
            run.stdout.contains("--ignore-leptons"),
            command.starts_with("deepmet")
        );
    }
}

#[test]
fn a_long_job_of_small_requests_is_advised_to_merge_them() {
    let folder = Folder::new();
    let wide = serde_json::json!({"input": vec![vec![1; 47]; 40]});
    folder
        .write("small", lines((0..1000).map(channel_event)))
        .write("short", lines((0..999).map(channel_event)))
        .write("wide", lines(vec![wide; 1000]));
    let is_advised = |arguments: &str| {
        let run = folder.run(&format!("facile {arguments}"));
        run.ok();
        run.stderr.contains("`--set batch_size=256` would merge")
    };
    let runs = ["small", "small --set batch_size=1", "short", "wide"];
    assert_eq!(runs.map(is_advised), [true, false, false, false]);
}
