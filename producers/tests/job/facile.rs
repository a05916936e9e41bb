use serde_json::json;
use sonic_server::{Emulation, LocalServer};

use crate::support::{Folder, assert_near, lines, parse};

#[test]
fn one_command_line_suits_a_plain_server_and_both_emulators() {
    let Some(folder) = Folder::with_cms() else {
        return;
    };
    let expected = parse(&folder.read("cms/events/facile.jsonl"));
    for (emulation, column) in [
        (None, "fp32"),
        (Some(Emulation::client_converts()), "ap_fixed_16_6"),
        (Some(Emulation::server_converts()), "ap_fixed_16_6"),
    ] {
        let mut server = LocalServer::new(folder.path("cms/models"));
        if let Some(emulation) = emulation {
            server = server.emulate(emulation.converter("ap_fixed<16,6>"));
        }
        server.load("facile_all_v2").unwrap();
        let address = server.start().unwrap();
        let found = folder
            .run(&format!(
                "facile cms/events/facile.jsonl --server {address}"
            ))
            .ok();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            assert_near(&found["output"][0], expected[column].clone(), 0.005);
        }
    }
}

#[test]
fn an_event_is_one_row_or_a_list_of_them() {
    let row = |value| vec![value; 47];
    let events = [
        json!({"input": row(2)}),
        json!({"input": [row(3), row(4)]}),
        json!({"input": []}),
    ];
    let found = Folder::new()
        .write("in", lines(events))
        .run("facile in")
        .ok();
    let rounded = |line: &serde_json::Value| -> Vec<String> {
        let values = line["output"].as_array().unwrap().iter();
        values
            .map(|value| format!("{:.3}", value.as_f64().unwrap()))
            .collect()
    };
    let found: Vec<_> = found.iter().map(rounded).collect();
    assert_eq!(found, [&["2.000"][..], &["3.000", "4.000"], &[]]);
    assert_eq!(Folder::new().run("facile").ok().len(), 2);
}

#[test]
fn a_short_row_is_refused_with_the_shape() {
    let run = Folder::new()
        .write("in", lines([json!({"input": vec![1; 46]})]))
        .run("facile in");
    run.fails(&["in:1: field `input`: expected shape [47]", "46"]);
}

#[test]
fn overflows_are_in_the_summary_or_an_error() {
    let server = LocalServer::new(sonic_producers::MODELS).emulate(Emulation::client_converts());
    server.load("facile_all_v2").unwrap();
    let job = format!("facile in --server {}", server.start().unwrap());
    let folder = Folder::new();
    folder.write(
        "in",
        lines([
            json!({"input": vec![100; 47]}),
            json!({"input": vec![1; 47]}),
        ]),
    );

    folder
        .run(&job)
        .fails(&["in:1: ", "100.0 would become -28.0"]);
    let skipping = folder.run(&format!("{job} --on-error skip --set batch_size=2"));
    assert_eq!(skipping.ok().len(), 1);
    for counting in ["--set allow_wrapping=true", "--ranges"] {
        let run = folder.run(&format!("{job} {counting}"));
        run.says(&["overflows  `input` of `facile_all_v2`: 47 overflowed"]);
        assert_eq!(run.ok().len(), 2);
    }
}
