//! How the file and the flags reach a job. The runtime's own tests cover each key.

use serde_json::json;
use sonic_proto::inference::repository_index_response::ModelIndex;
use sonic_tests::{Act, Mock};

use crate::support::{Folder, Run, assert_near, candidate, lines, model, pion_event};

fn zeros() -> Mock {
    let mock = Mock::serve(model("deepmet"));
    mock.state().versions = ["1", "2", "3"].map(str::to_owned).into();
    mock.always(Act::Zeros);
    mock
}

fn last_version(mock: &Mock) -> String {
    mock.state().requests.last().unwrap().model_version.clone()
}

#[test]
fn flags_override_the_file_which_overrides_the_defaults() {
    let (in_file, in_flag, folder) = (zeros(), zeros(), Folder::new());
    let file = format!(
        "servers = ['{}']\n[model.deepmet]\nmodelVersion = 2",
        in_file.address()
    );
    folder
        .write("job.toml", file)
        .run("deepmet --sample --config job.toml")
        .ok();
    assert_eq!(last_version(&in_file), "2");

    let server = format!("--server {}", in_flag.address());
    folder
        .run(&format!(
            "deepmet --sample --config job.toml {server} --model-version 3"
        ))
        .ok();
    assert_eq!(last_version(&in_flag), "3");
    assert_eq!(in_file.calls("ModelInfer"), 3);

    folder.run(&format!("deepmet --sample {server}")).ok();
    assert_eq!(last_version(&in_flag), "1");
}

#[test]
fn a_job_takes_the_latest_version_that_matches_and_then_keeps_to_it() {
    let (old, new, folder) = (zeros(), zeros(), Folder::new());
    for mock in [&old, &new] {
        let mut state = mock.state();
        let mut other = state.config.clone();
        other.input[0].dims = vec![3];
        state.configs.insert("3".to_owned(), other);
    }
    new.state().versions.push("4".to_owned());
    folder.write("in", lines((0..200).map(pion_event)));
    let servers = format!("--server {} --server {}", old.address(), new.address());
    let run = folder.run(&format!("deepmet in {servers} --model-version latest"));
    assert_eq!(run.ok().len(), 200);
    let requests = [&old, &new]
        .map(|mock| mock.state().requests.clone())
        .concat();
    let version = &requests[0].model_version;
    assert!(["2", "4"].contains(&&**version));
    assert!(requests.iter().all(|own| own.model_version == *version));
}

#[test]
fn the_sites_server_comes_from_the_environment() {
    let mock = zeros();
    let folder = Folder::new();
    let mut job = folder.job("deepmet");
    job.env("SONIC_LOCAL_BALANCER_HOST", mock.address().ip().to_string());
    job.env(
        "SONIC_LOCAL_BALANCER_PORT",
        mock.address().port().to_string(),
    );
    Run::of(&mut job).says(&["served by  site ("]).ok();
    assert_eq!(mock.calls("ModelInfer"), 3);
}

#[test]
fn a_parameter_comes_from_the_file_from_set_or_from_its_flag() {
    let mut muon = candidate(10.0, 13);
    muon["puppi_weight"] = json!(0.5);
    let folder = Folder::new();
    folder.write("in", lines([json!({"event": 1, "pf": [muon]})]));
    folder.write("job.toml", "[producer]\nignore_leptons = true");
    for (flags, px) in [
        ("", -5),
        ("--ignore-leptons", -10),
        ("--set producer.ignore_leptons=true", -10),
        ("--config job.toml", -10),
        ("--config job.toml --set producer.ignore_leptons=false", -5),
    ] {
        assert_near(
            &folder.run(&format!("deepmet in {flags}")).ok()[0]["px"],
            px,
            1e-4,
        );
    }
}

#[test]
fn the_jobs_own_keys_have_paths_that_start_at_the_file() {
    let folder = Folder::new();
    sonic_tests::copy_folder(&model("deepmet"), &folder.path("site/repository/deepmet"));
    folder.write(
        "site/job.toml",
        "models = 'repository'\non_error = 'skip'\nrejects = 'bad'",
    );
    folder
        .write("in", format!("oops\n{}", pion_event(1)))
        .run("deepmet in --config site/job.toml")
        .ok();
    assert!(folder.read("site/bad").contains("oops"));
    folder
        .run("facile --sample --config site/job.toml")
        .fails(&["site/repository"]);
}

#[test]
fn a_mistake_has_its_line_even_if_only_the_model_can_show_it() {
    for (text, parts) in [
        (
            "\ntimeuot = 3",
            ["job.toml:2:1: ", "did you mean `timeout`?"],
        ),
        (
            "[producer]\nignore_lepton = true",
            ["job.toml:2:1: ", "did you mean `ignore_leptons`?"],
        ),
        ("\noutputs = ['met']", ["job.toml:2:11: ", "output/BiasAdd"]),
        (
            "\npreferredServer = 'gpu'",
            ["job.toml:2:19: ", "the servers are"],
        ),
        ("[converters]\ninput = 'fp17'", ["job.toml:1:1: ", "fp16"]),
    ] {
        Folder::new()
            .write("job.toml", text)
            .run("deepmet --config job.toml")
            .fails(&parts);
    }
    Folder::new()
        .run("deepmet --config absent.toml")
        .fails(&["absent.toml"]);
}

#[test]
fn a_setting_that_applies_to_nothing_is_an_error_unless_it_may_be_for_another_job() {
    let folder = Folder::new();
    for (flags, problem) in [
        ("model.deepmt.model_version=2", "did you mean `deepmet`?"),
        (
            "model.facile_all_v2.model_version=2",
            "no model of this job",
        ),
        ("use_ssl=true", "no server is named"),
        ("bearer_token.env=HOME", "no server is named"),
    ] {
        let run = folder.run(&format!("deepmet --sample --set {flags}"));
        assert!(run.fails(&["--set ", problem]).stdout.is_empty());
    }

    let mock = zeros();
    let job = format!(
        "deepmet --sample --config job.toml --server {}",
        mock.address()
    );
    let run = |text: &str| folder.write("job.toml", text).run(&job);
    for slip in ["[model.deepmt]", "[model.DeepMET]", "[model.met]"] {
        run(slip).fails(&["job.toml:1:8: ", "did you mean `deepmet`?"]);
    }
    run("[model.facile_all_v2]\n[model.summariser]").ok();
    run("[model.deepmet_v2]\n[model.deepmet]").ok();
    let name = "deepmet_v2".to_owned();
    mock.state().index = Some(vec![ModelIndex {
        name,
        ..ModelIndex::default()
    }]);
    run("[model.deepmet_v2]").ok();
    folder.write("job.toml", "use_ssl = true");
    folder.run("deepmet --config job.toml").ok();
}

#[test]
fn use_ssl_covers_every_server_however_it_was_found() {
    let (mock, folder) = (zeros(), Folder::new());
    let (address, tls) = (mock.address(), "--set use_ssl=true --set allowed_tries=1");
    for flag in ["--server", "--compare"] {
        (folder.run(&format!("deepmet --sample {flag} {address} {tls}"))).fails(&["TLS"]);
    }
    let mut job = folder.job(&format!("deepmet {tls}"));
    Run::of(job.env("SONIC_LOCAL_BALANCER_HOST", address.to_string())).fails(&["TLS"]);
    folder.write("job.toml", format!("servers = ['https://{address}']"));
    let job =
        format!("deepmet --sample --config job.toml --server {address} --set allowed_tries=1");
    folder.run(&job).fails(&["TLS"]);
    assert!(mock.state().calls.is_empty());
}

#[test]
fn a_token_reaches_the_server_and_no_message() {
    let (mock, folder) = (zeros(), Folder::new());
    mock.state().authorization = Some("Bearer sesame".to_owned());
    folder.write("token", "sesame\n");
    let job = format!("deepmet --sample --verbose --server {}", mock.address());
    let unasked = folder.run(&format!("{job} --set bearer_token.file=token"));
    unasked.fails(&["in the clear", "`use_ssl = false`"]);
    assert!(mock.state().calls.is_empty());

    let job = format!("{job} --set use_ssl=false");
    let good = folder.run(&format!("{job} --set bearer_token.file=token"));
    let inline = folder.run(&format!("{job} --set bearer_token=sesame"));
    assert_eq!(good.ok().len(), 3);
    inline.fails(&["is a secret"]);
    assert!(!good.stderr.contains("sesame") && !inline.stderr.contains("sesame"));
}

#[test]
fn a_flag_that_can_have_no_effect_is_refused() {
    let (folder, mock) = (Folder::new(), Mock::serve(model("facile_all_v2")));
    mock.always(Act::Zeros);
    let job = format!("facile --sample --server {}", mock.address());
    for (flags, problem) in [
        ("--rejects bad", "add --on-error skip"),
        ("--set rejects=bad", "add --on-error skip"),
        ("--models absent", "absent, which is no folder"),
        ("--set models=absent", "absent, which is no folder"),
    ] {
        folder.run(&format!("{job} {flags}")).fails(&[problem]);
    }
    folder.write("job.toml", "rejects = 'bad'\nmodels = 'absent'");
    folder.run(&format!("{job} --config job.toml")).ok();
}

#[test]
fn no_error_repeats_a_token_that_strayed_into_an_argument() {
    const TOKEN: &str = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJtZSJ9.Zm9yIHRlc3Rz";
    let folder = Folder::new();
    folder.write("in", "").write("token", TOKEN);
    for flags in [
        "https:/host/a.root?authz=TOKEN",
        "host:1094/a.root?authz=TOKEN",
        "in TOKEN",
        "--files-from token",
        "--files-from TOKEN",
        "in --config TOKEN",
        "in --out https:/host/a?authz=TOKEN",
        "in --shard root://host/a.root?authz=TOKEN",
        "in --threads=TOKEN",
        "in --TOKEN",
    ] {
        let run = folder.run(&format!("facile {}", flags.replace("TOKEN", TOKEN)));
        let is_hidden = run.stderr.contains("<secret>") || run.stderr.contains("?…");
        assert!(is_hidden && !run.stderr.contains("eyJ"), "{flags}: {run:?}");
    }
}
