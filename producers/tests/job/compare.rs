//! `--compare` and `--ranges`.

use serde_json::{Value, json};
use sonic_server::{Emulation, LocalServer};
use sonic_tests::{Mock, python, root};

use crate::support::{Folder, Run, channel_event, lines, model};

/// A running emulator of the stand-in, in `ap_fixed<16,6>`, and its address.
fn emulator() -> (LocalServer, String) {
    let server = LocalServer::new(sonic_producers::MODELS).emulate(Emulation::client_converts());
    server.load("facile_all_v2").unwrap();
    let address = server.start().unwrap().to_string();
    (server, address)
}

/// The numbers in the first line of stderr that has `label`, after it.
fn figures(run: &Run, label: &str) -> Vec<f64> {
    let (_, rest) = run.says(&[label]).stderr.split_once(label).unwrap();
    let words = rest.lines().next().unwrap().split([' ', ',', '>']);
    words.filter_map(|word| word.parse().ok()).collect()
}

#[track_caller]
fn assert_figures(found: &[f64], expected: &Value) {
    let expected: Vec<f64> = serde_json::from_value(expected.clone()).unwrap();
    assert_eq!(found.len(), expected.len(), "{found:?}");
    let is_close =
        |(found, expected): (&f64, &f64)| (found - expected).abs() <= expected.abs() * 2e-7;
    assert!(
        found.iter().zip(&expected).all(is_close),
        "{found:?}, not {expected:?}"
    );
}

/// `own.jsonl` and `second.jsonl` are the results of two plain jobs on `events`.
#[track_caller]
fn assert_agrees_with_numpy(folder: &Folder, run: &Run, events: &str) -> Value {
    let numpy = folder
        .script(&format!(
            "differences.py {events} own.jsonl second.jsonl 0.1"
        ))
        .remove(0);
    assert_figures(&figures(run, "  values "), &numpy["values"]);
    assert_figures(&figures(run, "  difference "), &numpy["difference"]);
    assert_figures(&figures(run, "  tolerance "), &numpy["tolerance"]);
    let worst = run.stderr.lines().filter_map(|line| {
        let (place, _) = line
            .split_once(&format!(" {events}:"))?
            .1
            .split_once(": ")?;
        Some(Value::from(place))
    });
    assert_eq!(worst.collect::<Value>(), numpy["worst"]);
    numpy
}

#[test]
fn the_figures_are_numpys_and_wrapped_values_are_crosses() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let mut random = fastrand::Rng::with_seed(3);
    let events = (0..300).map(|event| {
        let row = |_| {
            let level = random.f32() * 50.0 - 10.0;
            (0..47).map(|_| level + random.f32()).collect::<Vec<_>>()
        };
        json!({"input": (0..event % 5).map(row).collect::<Vec<_>>()})
    });
    folder.write("in", lines(events));
    let (_server, address) = emulator();
    folder.run("facile in --out own.jsonl").ok();
    folder
        .run(&format!(
            "facile in --server {address} --set allow_wrapping=true --out second.jsonl"
        ))
        .ok();

    let flags = "--ranges --tolerance 0.1 --plot plot.svg";
    let run = folder.run(&format!("facile in --compare {address} {flags}"));
    run.fails(&[
        "version 1 on the local fallback against version 1 on 127.0.0.1:",
        "values differ by more than 0.1",
    ]);
    assert_eq!(run.stdout, folder.read("own.jsonl"));
    let numpy = assert_agrees_with_numpy(&folder, &run, "in");
    assert_figures(&figures(&run, "input `input`: "), &numpy["input"]);
    assert_figures(
        &figures(&run, "output `output/BiasAdd`: "),
        &numpy["output"],
    );

    let wrapped = numpy["outside_16_6"].as_u64().unwrap();
    assert!(wrapped > 50);
    run.says(&[&format!("{wrapped} are outside ap_fixed<16,6>")]);
    // A cross is two lines, and the legend has one more. It has a dot for each other kind too.
    let svg = folder.read("plot.svg");
    assert_eq!(svg.matches("#D55E00").count() as u64, 2 * (wrapped + 1));
    assert_eq!(svg.matches("<circle").count() as u64, 600 - wrapped + 2);
    folder.python("import xml.dom.minidom; xml.dom.minidom.parse('plot.svg')");
}

/// The steps of `docs/fpga.md`.
#[test]
fn real_facile_fails_in_16_bits_and_passes_in_32() {
    let (Some(python), Some(folder)) = (python(), Folder::with_cms()) else {
        return;
    };
    let events = "cms/events/facile.jsonl";
    folder
        .run(&format!(
            "facile {events} --models cms/models --out own.jsonl"
        ))
        .ok();
    for (project, precision, status) in [
        ("facile-16", "ap_fixed<16,6>", 1),
        ("facile-32", "ap_fixed<32,12>", 0),
    ] {
        let mut convert = folder.command(&python, "");
        convert.arg(root().join("examples/hls4ml/convert.py"));
        let converted =
            Run::of(convert.args(["cms/models/facile_all_v2/1/model.onnx", precision, project]));
        assert_eq!(converted.code, Some(0), "{}", converted.stderr);
        let emulation = Emulation::client_converts().hls4ml("facile_all_v2", folder.path(project));
        let server = LocalServer::new(folder.path("cms/models")).emulate(emulation);
        server.load("facile_all_v2").unwrap();
        let address = server.start().unwrap();

        folder
            .run(&format!(
                "facile {events} --server {address} --set allow_wrapping=true --out second.jsonl --overwrite"
            ))
            .ok();
        let run = folder.run(&format!(
            "facile {events} --models cms/models --compare {address} --tolerance 0.1"
        ));
        assert_eq!(run.code, Some(status), "{}", run.stderr);
        assert_agrees_with_numpy(&folder, &run, events);
    }
}

#[test]
fn two_versions_of_a_model_are_compared() {
    let Some(folder) = Folder::with_cms() else {
        return;
    };
    let compare = |version| {
        let flags = format!("--compare-version {version} --tolerance 0");
        folder.run(&format!(
            "deepmet cms/events/deepmet.jsonl --models cms/models {flags}"
        ))
    };
    // TensorFlow's results, in GeV. The network's output is a 50th of that.
    let expected = crate::support::parse(&folder.read("cms/events/deepmet.expected.jsonl"));
    let distances = expected.iter().flat_map(|event| {
        ["px", "py"].map(|axis| {
            (event["v1"][axis].as_f64().unwrap() - event["v2"][axis].as_f64().unwrap()).abs()
        })
    });
    let run = compare(2);
    run.fails(&[
        "version 1 on the local fallback against version 2 on",
        "20 of 20 values differ",
    ]);
    assert!(
        (50.0 * figures(&run, "  difference ")[2] - distances.fold(0.0, f64::max)).abs() < 0.02
    );
    compare(1).says(&["0.0 median, 0.0 p99, 0.0 max"]).ok();
}

#[test]
fn a_comparison_that_was_not_made_does_not_pass() {
    let folder = Folder::new();
    folder
        .write("in", lines([channel_event(1)]))
        .write("none", lines([json!({"input": []})]));
    let (_server, address) = emulator();
    let compare = |rest: &str| {
        folder.run(&format!(
            "facile --compare {address} --tolerance 0.1 {rest}"
        ))
    };
    compare("in").says(&["0 differ by more than 0.1"]).ok();
    compare("none").fails(&["no value was compared"]);
    assert_eq!(compare("in --out results --resume").code, Some(2));

    // The local fallback would agree with itself.
    let other_model = Mock::serve(model("deepmet"));
    let flags = "--tolerance 0.1 --set fallback_policy=take_over --set retry_window=0s";
    let run = folder.run(&format!(
        "facile in --compare {} {flags}",
        other_model.address()
    ));
    run.fails(&[&other_model.address().to_string()]);

    for flags in [
        "--tolerance 1",
        "--plot a.svg",
        "--compare a --tolerance -1",
        "--compare a --tolerance NaN",
        "--compare a --plot a.png",
    ] {
        assert_eq!(
            folder.run(&format!("facile in {flags}")).code,
            Some(2),
            "{flags}"
        );
    }
}

#[test]
fn inputs_that_overflow_only_on_the_second_side_are_reported() {
    let folder = Folder::new();
    let mut row = vec![0.5; 47];
    row[..3].fill(40.0);
    folder.write("in", lines([json!({"input": row})]));
    let (_server, address) = emulator();
    let run = folder.run(&format!("facile in --compare {address}"));
    let line = format!("`input` of `facile_all_v2`, as converted for {address}: 3 overflowed");
    run.says(&["overflows  none", &line]).ok();
}

#[test]
fn the_second_version_overrides_the_models_own_table() {
    let folder = Folder::new();
    folder.write("in", lines([channel_event(1)]));
    let flags = "--set model.facile_all_v2.model_version=1 --set retry_window=0s";
    folder
        .run(&format!("facile in {flags} --compare-version 77"))
        .fails(&["77"]);
}

#[test]
fn a_picture_replaces_a_file_only_when_told_to() {
    let folder = Folder::new();
    folder
        .write("in.svg", lines([channel_event(1)]))
        .write("plot.svg", "edited");
    let plot = |rest: &str| folder.run(&format!("facile in.svg --compare-version 1 --plot {rest}"));
    plot("plot.svg").fails(&["plot.svg already exists"]);
    assert_eq!(folder.read("plot.svg"), "edited");
    plot("in.svg --overwrite").fails(&["in.svg"]);
    assert_eq!(folder.read("in.svg"), lines([channel_event(1)]));
    assert_eq!(
        plot("absent/plot.svg")
            .fails(&["its folder does not exist"])
            .stdout,
        ""
    );
    plot("plot.svg --overwrite").ok();
    assert!(folder.read("plot.svg").starts_with("<svg"));
}

#[test]
fn ranges_leave_out_what_is_not_finite_and_the_jobs_own_sample() {
    let folder = Folder::new();
    let mut row = vec![json!(-0.25); 47];
    (row[0], row[1]) = (json!(4), Value::Null);
    folder
        .write("in", lines([json!({"input": row})]))
        .write("none", "");
    folder.run("facile in --ranges --quiet").says(&[
        "input `input`: -0.25 to 4.0, which ap_fixed<W,4> holds; 1 not finite",
        "output `output/BiasAdd`: no numbers; 1 not finite",
    ]);
    folder
        .run("facile none --ranges --out none.parquet")
        .says(&["input `input`: no numbers"])
        .ok();
}

#[test]
fn an_event_that_only_the_compared_side_refuses_is_not_skipped() {
    let folder = Folder::new();
    let events = [0.5, 40.0].map(|value| json!({"input": vec![value; 47]}));
    folder.write("in", lines(events));
    let (_server, address) = emulator();
    let skipping = "--on-error skip --rejects rejects --set strict_conversion=true";
    folder
        .run(&format!(
            "facile in --compare {address} --tolerance 0.1 {skipping}"
        ))
        .fails(&["the compared side failed", "overflowed"]);
}
