//! Model versions that come and go.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;

use futures_util::future::join_all;
use sonic_runtime::{Client, Control, ModelSettings, Settings};
use sonic_tests::{Log, Triton, copy_folder};

use crate::support::{
    Echo, Reporter, assert_echoes, assert_says, connect, echoes, ms, on, on_tritons, pause, until,
};

fn latest(settings: Settings) -> Settings {
    settings.every_model(ModelSettings::new().version("latest"))
}

fn reporter() -> Option<Triton> {
    let triton = Triton::builder().own("reporter", "reporter_model.py");
    (triton
        .flag("--model-control-mode=explicit")
        .flag("--load-model=reporter"))
    .start()
}

/// Puts version 2 in the place of version 1.
async fn roll_out(triton: &Triton, control: &Control) {
    let folder = triton.repository().join("reporter");
    copy_folder(&folder.join("1"), &folder.join("2"));
    control.load("reporter").await.unwrap();
    fs::remove_dir_all(folder.join("1")).unwrap();
}

#[tokio::test]
async fn under_load_no_call_fails_as_two_servers_move_to_a_new_version() {
    let (Some(first), Some(second)) = (reporter(), reporter()) else {
        return;
    };
    // One try is enough, so a call cannot have failed and been retried either.
    let client = Client::new(latest(on_tritons([&first, &second])).allowed_tries(1)).unwrap();
    let model = client.model::<Reporter>().await.unwrap();
    let pinned = Client::new(on_tritons([&first]).retry_window(ms(100))).unwrap();
    let pinned = pinned.model::<Reporter>().await.unwrap();

    let (answers, is_over) = (RefCell::new(BTreeMap::new()), Cell::new(false));
    let load = (0..8).map(|_| async {
        while !is_over.get() {
            let answer = model.infer_versioned(pause(&model, 1)).await.unwrap();
            let [[version]] = *answer.value.version() else {
                panic!("one entry was sent");
            };
            assert_eq!(answer.versions, [version.to_string()]);
            *answers.borrow_mut().entry(version).or_insert(0) += 1;
        }
    });
    let answered_by = async |versions: &[i32]| {
        until(async || {
            let enough = answers.borrow().values().sum::<i32>() >= 100;
            enough && answers.take().keys().eq(versions)
        })
        .await;
    };
    let rollout = async {
        let servers = client.servers().await.unwrap();
        answered_by(&[1]).await;
        roll_out(&first, &servers[0]).await;
        answered_by(&[1, 2]).await;
        roll_out(&second, &servers[1]).await;
        answered_by(&[2]).await;
        is_over.set(true);
    };
    tokio::join!(join_all(load), rollout);
    assert_eq!(model.version().as_deref(), Some("2"));

    let error = pinned.infer(pause(&pinned, 0)).await.unwrap_err();
    let advice = [
        "versions [2], but not 1",
        "pinned",
        "`model_version`",
        "\"latest\"",
    ];
    assert_says(&error, &advice);
}

#[tokio::test]
async fn a_new_version_is_found_while_the_old_one_stays_and_used_only_if_it_matches() {
    let log = Log::capture();
    let [mock] = echoes();
    let (_client, echo) = connect(Echo, latest(on([&mock]))).await;
    let answering = async || echo.process_versioned(&1).await.unwrap().versions;

    // Version 10 is the highest by number, but has another shape.
    {
        let mut state = mock.state();
        let mut other = state.config.clone();
        other.input[0].dims = vec![3];
        state.configs.insert("10".to_owned(), other);
        state.versions = ["1", "2", "10"].map(str::to_owned).into();
    }
    until(async || answering().await == ["2"]).await;
    assert_says(
        &log.text(),
        &["version 10 is passed over", "input `x`", "from version 2"],
    );
    assert!(
        mock.state()
            .requests
            .iter()
            .all(|own| own.model_version != "10")
    );

    // A rollback is followed too.
    mock.state().versions = vec!["1".to_owned()];
    assert_eq!(answering().await, ["1"]);
    assert_echoes(&echo, 0..10).await;
    assert!(!log.text().contains("cannot use"), "{}", log.text());
}
