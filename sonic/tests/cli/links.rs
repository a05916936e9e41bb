//! Linked dimensions in jobs and calls of a model with no producer.

use serde_json::json;
use sonic_tests::{Mock, root};

use crate::support::{Folder, lines};

const PROBLEM: &str = "has 1 for the linked dimension `length`, but `ids` has 2";

#[test]
fn only_the_event_whose_lengths_disagree_is_refused_and_no_server_sees_it() {
    let mock = Mock::serve("models/tokens");
    let folder = Folder::new();
    let config = std::fs::read(root().join("tests/models/tokens/config.pbtxt")).unwrap();
    let events = [
        (vec![1], vec![1]),
        (vec![2, 3], vec![1]),
        (vec![4, 5], vec![1, 1]),
    ];
    folder.write("tokens/config.pbtxt", config).write(
        "in",
        lines(events.map(|(ids, mask)| json!({"ids": ids, "mask": mask}))),
    );
    let server = format!("--server {}", mock.address());
    for recipe in [
        "",
        "--input ids=ids --input mask=mask --result tags=outputs.tags",
    ] {
        let job = format!("run tokens in {server} {recipe}");
        folder.run(&job).fails(&["in:2", PROBLEM]);
        let results = folder.run(&format!("{job} --on-error skip")).ok();
        assert_eq!(results, [json!({"tags": [1]}), json!({"tags": [4, 5]})]);
    }
    folder
        .run(&format!("call tokens ids=[2,3] mask=[1] {server}"))
        .fails(&[PROBLEM]);
    let requests = &mock.state().requests;
    assert!((requests.iter()).all(|own| own.inputs[0].shape == own.inputs[1].shape));
}
