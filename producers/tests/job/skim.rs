use serde_json::{Value, json};
use sonic_server::LocalServer;

use crate::support::{Folder, assert_near, jet, lines, pion_event};

/// An event whose missing momentum is `number`, with a jet unless `number` is a multiple of 3.
pub(crate) fn event(number: u32) -> Value {
    let jets = vec![jet(); usize::from(!number.is_multiple_of(3))];
    json!({"particles": pion_event(number), "jets": jets})
}

#[test]
fn two_producers_see_each_event_and_either_can_drop_it() {
    let server = LocalServer::new(sonic_producers::MODELS);
    server.load("deepmet").unwrap();
    server.load("particlenet_AK4").unwrap();
    let address = server.start().unwrap();
    let folder = Folder::new();
    folder.write("in", lines((1..=9).map(event)));
    folder.write("jet", lines([json!({"event": 1, "jets": [jet()]})]));
    let scores = &folder.run("particlenet jet").ok()[0]["jets"][0];
    let b_score = scores["b"].as_f64().unwrap() + scores["bb"].as_f64().unwrap();

    let run = folder.run(&format!(
        "skim in --set producer.min_met=3.5 --server {address}"
    ));
    run.says(&["9 (4 written, 5 dropped, 0 rejected)"]);
    for (line, number) in run.ok().iter().zip([4, 5, 7, 8]) {
        assert_eq!(line["event"], number);
        assert_near(&line["met"], number, 1e-4);
        assert_near(&line["b_score"], b_score, 1e-6);
    }
}

#[test]
fn the_sample_keeps_some_events() {
    let run = Folder::new().run("skim --sample");
    assert!((1..3).contains(&run.ok().len()), "{run:?}");
}
