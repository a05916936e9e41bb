//! No false success, and no lost file.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Folder, Run, channel_event, lines, model, parse};

#[test]
fn no_file_of_the_job_is_an_input_under_any_name() {
    let (folder, events) = (Folder::new(), lines([channel_event(1)]));
    let names = [
        "in",
        "a.resume",
        "b.resume.tmp",
        "_c.parquet.resume.rows",
        "_d.parquet.resume.draft",
    ];
    for name in names {
        folder.write(name, &events);
    }
    folder.write("list", "in").write("config", "");
    folder.write(
        "servers",
        "[[servers]]\naddress = 'localhost'\nroot_certificates = 'list'",
    );
    fs::hard_link(folder.path("in"), folder.path("hard")).unwrap();
    symlink("in", folder.path("soft")).unwrap();
    for flags in [
        "in --out hard",
        "soft --out in",
        "in --out out --on-error skip --rejects hard",
        "a.resume --out a",
        "b.resume.tmp --out b",
        "_c.parquet.resume.rows --out c.parquet",
        "_d.parquet.resume.draft --out d.parquet",
        "--files-from list --out in",
        "--files-from list --out list",
        "in --config config --out config",
        "- --out in",
        "in --set bearer_token.file=config --out config",
        "in --server localhost --set headers.x-key.file=config --out config",
        "in --set private_key=config --out out --on-error skip --rejects config",
        "in --config servers --out list",
    ] {
        let mut job = folder.job(&format!("facile {flags} --overwrite"));
        Run::of(job.stdin(File::open(folder.path("in")).unwrap())).fails(&["it is also an input"]);
    }
    let appended = File::options()
        .append(true)
        .open(folder.path("in"))
        .unwrap();
    Run::of(folder.job("facile in").stdout(appended)).fails(&["cannot write stdout"]);
    for name in names {
        assert_eq!(folder.read(name), events);
    }
}

#[test]
fn no_two_files_of_the_job_are_one() {
    let folder = Folder::new();
    symlink("out", folder.path("link")).unwrap();
    for rejects in ["./out", "link", "out.resume", "out.resume.tmp"] {
        let run = folder.run(&format!(
            "facile --sample --out out --on-error skip --rejects {rejects}"
        ));
        run.fails(&["the job also writes it as out"]);
    }
    assert_eq!(folder.list(""), ["link"]);
}

fn edit_state(folder: &Folder, change: impl FnOnce(&mut Value)) {
    let mut state = serde_json::from_str(&folder.read("out.resume")).unwrap();
    change(&mut state);
    folder.write("out.resume", state.to_string());
}

#[test]
fn resuming_never_erases_another_jobs_rejects() {
    for own in ["", "{own\n"] {
        let folder = Folder::new();
        let (good, skip) = (channel_event(1), "--on-error skip --rejects bad");
        let resume = |more: &str, flags: &str| {
            let events = format!("{good}\n{own}{more}");
            folder
                .pipe(
                    events.as_bytes(),
                    &format!("facile - --out out --resume {flags}"),
                )
                .ok();
        };
        resume("", skip);
        folder
            .pipe(
                format!("{good}\n{{theirs\n").as_bytes(),
                &format!("facile - {skip}"),
            )
            .ok();
        resume("", "");
        resume("{later\n", skip);
        resume("{later\n", skip);
        let rejects = parse(&folder.read("bad"));
        let found = rejects
            .iter()
            .map(|reject| reject["event"].as_str().unwrap());
        assert!(
            found.eq(own.lines().chain(["{theirs", "{later"])),
            "{rejects:?}"
        );
    }
}

#[test]
fn overwriting_replaces_only_the_outputs_own_rejects_and_no_model() {
    let folder = Folder::new();
    folder.write("in", format!("{}\n{{bad", channel_event(1)));
    let job = "facile in --on-error skip --overwrite --rejects bad --out";
    for (out, rejects) in [("a", 1), ("a", 1), ("b", 2)] {
        folder.run(&format!("{job} {out}")).ok();
        assert_eq!(parse(&folder.read("bad")).len(), rejects);
    }
    sonic_tests::copy_folder(&model("facile_all_v2"), &folder.path("facile_all_v2"));
    folder
        .run(&format!("{job} facile_all_v2/config.pbtxt --models ."))
        .fails(&["part of a model"]);
}

#[test]
fn a_job_of_the_first_release_takes_back_only_its_own_rejects() {
    for (file, stays) in [("in", false), ("other", true)] {
        let folder = Folder::new();
        let job = "facile in --out out --resume --on-error skip";
        folder.write("in", lines([channel_event(1)])).run(job).ok();
        edit_state(&folder, |state| {
            _ = state.as_object_mut().unwrap().remove("examples");
        });
        let uncounted = lines([json!({"file": file, "line": 2, "reason": "", "event": ""})]);
        folder.write("out.rejects.jsonl", uncounted).run(job).ok();
        assert_eq!(folder.size("out.rejects.jsonl") > 0, stays);
    }
}

#[test]
fn other_fields_or_constants_are_refused() {
    let folder = Folder::new();
    let resume = |job: &str, events| {
        folder.pipe(
            "{\"event\":1}\n".repeat(events).as_bytes(),
            &format!("odd {job} - --out out --resume"),
        )
    };
    resume("point", 1).ok();
    for _ in 0..2 {
        resume("other-point", 4).fails(&["the number of values in `y` was 1 and is 0"]);
    }
    assert_eq!(parse(&folder.read("out")).len(), 1);

    folder
        .run("particlenet --sample --out out --overwrite")
        .ok();
    edit_state(&folder, |state| {
        let hash = &mut state["job"]["models"][0]["preprocess"];
        *hash = json!(hash.as_str().unwrap().to_owned() + "0");
    });
    folder
        .run("particlenet --sample --out out --resume")
        .fails(&["preprocess.json"]);
}

#[test]
fn a_job_that_rejects_every_event_fails_however_often_it_is_resumed() {
    let folder = Folder::new();
    folder.write("in", "{\"other\": 1}\n".repeat(3));
    for flags in [
        "",
        "--out out.parquet --resume",
        "--out out.parquet --resume",
    ] {
        let run = folder.run(&format!("facile in --on-error skip --quiet {flags}"));
        run.fails(&["every event was rejected", "rejects.jsonl"]);
    }
    assert!(!folder.path("out.parquet").exists());
}
