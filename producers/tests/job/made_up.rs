//! A stand-in answers only the sample, and the sample never takes the place of the user's events.

use sonic_server::LocalServer;
use sonic_tests::{Act, Edit, Mock};

use crate::support::{Folder, Run, assert_near, channel_event, lines, model};

const MODELS: &str = sonic_producers::MODELS;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("in", lines([channel_event(7)]));
    folder
}

fn facile(folder: &Folder, args: &str) -> Run {
    Run::of(&mut folder.plain_job(&format!("facile {args}")))
}

/// A running server of the stand-in, and the flag that names it.
fn serve_stand_in() -> (LocalServer, String) {
    let server = LocalServer::new(MODELS);
    server.load("facile_all_v2").unwrap();
    let flag = format!("--server {}", server.start().unwrap());
    (server, flag)
}

#[test]
fn a_stand_in_answers_events_only_if_that_is_allowed_wherever_it_runs() {
    let (folder, (_server, named)) = (folder(), serve_stand_in());
    let other_model = Mock::serve(model("deepmet"));
    let lacking = format!("--server {}", other_model.address());
    let models = format!("--models {MODELS}");
    for flags in [
        "",
        &models,
        &named,
        &lacking,
        &format!("{lacking} {models}"),
    ] {
        facile(&folder, &format!("in {flags} --out out")).fails(&["made up", "`allow_stand_in`"]);
        assert!(!folder.path("out").exists());
        let allowed = facile(&folder, &format!("in {flags} --set allow_stand_in=true"));
        assert_near(&allowed.ok()[0]["output"][0], 7, 1e-4);
    }
    assert_eq!(facile(&folder, &format!("--sample {named}")).ok().len(), 2);
    facile(&folder, &format!("--sample {lacking}")).fails(&["is not found", "made up"]);
}

#[test]
fn a_real_server_is_used_beside_a_stand_in_and_never_compared_with_one() {
    let (folder, (_server, stand_in)) = (folder(), serve_stand_in());
    let real = Mock::serve(model("facile_all_v2"));
    real.always(Act::Zeros);
    let real = format!("--server {}", real.address());
    let found = facile(&folder, &format!("in {stand_in} {real}")).ok();
    assert_eq!(found[0]["output"][0], 0.0);
    let compare = stand_in.edited("--server", "--compare");
    facile(&folder, &format!("in {real} {compare}")).fails(&["made up"]);
}

#[test]
fn a_command_that_is_meant_for_events_does_not_run_the_sample() {
    let (folder, (_server, named)) = (folder(), serve_stand_in());
    let address = named.edited("--server ", "");
    sonic_tests::copy_folder(&model("facile_all_v2"), &folder.path("own/facile_all_v2"));
    folder
        .write("out", "earlier results")
        .write("servers.toml", format!("servers = ['{address}']"))
        .write("models.toml", "models = 'own'")
        .write("skip.toml", "on_error = 'skip'")
        .write("keep.toml", "keep = ['input']");
    for flags in [
        &named,
        &format!("--set servers={address}"),
        "--config servers.toml",
        &format!("--models {MODELS}"),
        "--set models=own",
        "--config models.toml",
        "--out out --overwrite",
        "--keep input",
        "--set keep=input",
        "--config keep.toml",
        "--set on_error=stop",
        "--config skip.toml",
        "--set aligned=true",
        "--set columns.input=input",
        "--model-version 1",
        "--ranges",
    ] {
        let refused = facile(&folder, flags);
        assert_eq!(refused.fails(&["`-`", "--sample"]).stdout, "");
        assert_eq!(folder.read("out"), "earlier results");
        facile(
            &folder,
            &format!("--sample {}", flags.replace("--out out", "--out new")),
        )
        .ok();
    }
    folder.write("list", "\n");
    facile(&folder, "--files-from list").fails(&["names no file"]);
    assert_eq!(facile(&folder, "in --sample").code, Some(2));
}

#[test]
fn the_bare_command_runs_the_sample_whatever_stdin_is() {
    let folder = folder();
    let sample = facile(&folder, "--sample").ok();
    assert_eq!(sample.len(), 2);
    for args in ["facile", "facile --quiet --set timeout=90"] {
        let stdin = std::fs::File::open(folder.path("in")).unwrap();
        assert_eq!(Run::of(folder.plain_job(args).stdin(stdin)).ok(), sample);
    }
}
