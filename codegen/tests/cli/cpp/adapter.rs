//! The adapter and unedited packages, under the stand-in for CMSSW and against real Triton.

use std::fs;

use serde_json::{Value, json};
use sonic_tests::{Edit, Triton, root};

use super::job::{ECHO, Job, Report, SENDABLE, SUFFIXED, types_config};
use crate::support::assert_has;

/// Serves `EchoProducer`'s model, and under other names the same with these changes.
fn echo_server(variants: &[(&str, &[(&str, &str)])]) -> Option<Triton> {
    let mut builder = Triton::builder().echo("echo", ECHO);
    for (name, changes) in variants {
        let change = |config: String, (from, to): &(&str, &str)| config.edited(from, to);
        let config = changes.iter().fold(ECHO.edited("echo", name), change);
        builder = builder.echo(name, &config);
    }
    builder.start()
}

fn entry(hits: &[f64]) -> Value {
    json!({ "hits": hits, "gain": 9 })
}

fn shapes(report: &Report, input: &str) -> Value {
    report
        .requests
        .iter()
        .map(|request| request[input].clone())
        .collect()
}

#[test]
fn unedited_packages_run_on_an_empty_source() {
    let config =
        |name| fs::read_to_string(root().join("tests/configs").join(name).join("config.pbtxt"));
    let plain = SUFFIXED
        .edited("\"suffixed\"", "'plain'")
        .edited("TYPE_UINT8", "TYPE_FP32");
    let plain = plain
        .edited("_DataConverter:ap_ufixed<8,4>", "")
        .edited("_DataConverter:ap_ufixed<8,3>", "");
    let builder = Triton::builder()
        .echo("types", &types_config())
        .echo("tagger", &config("tagger").unwrap())
        .echo("unbatched", &config("unbatched").unwrap())
        .echo("suffixed", SUFFIXED)
        .echo("plain", &plain)
        .echo(
            "bare",
            &plain
                .edited("plain", "bare")
                .edited("TYPE_FP32", "TYPE_UINT8"),
        );
    let Some(triton) = builder.start() else {
        return;
    };
    let job = |package| Job::new(package, triton.address());
    let Some(producer) = job("Unedited/Types") else {
        return;
    };

    let reports = producer.run();
    assert_eq!(reports.len(), 6);
    for (report, entries) in reports.iter().zip([0, 1, 2, 0, 1, 2]) {
        assert_eq!(report.requests.len(), entries.min(1));
        for datatype in SENDABLE.to_lowercase().split(' ') {
            assert_eq!(
                report.products[datatype],
                json!(vec![1.0; 2 * entries]),
                "{report:?}"
            );
        }
    }
    assert_has(
        &reports[1].log[0],
        &[
            "event 2, entries: 1\n",
            "\nint8: [1, 1]\n",
            "\nfp16: [1, 1]\n",
        ],
    );

    let reports = job("Unedited/Tagger").unwrap().run();
    let outcomes = reports.iter().map(|report| &report.outcome);
    assert!(
        outcomes.eq(&["rejected", "passed", "passed"].repeat(2)),
        "{reports:?}"
    );
    assert_eq!(shapes(&reports[2], "pf_points"), json!([[2, 2, 4]]));

    let reports = job("Unedited/Unbatched").unwrap().run();
    assert_eq!(shapes(&reports[1], "nodes"), json!([[16, 2]]));
    assert_has(&reports[1].log[0], &["nodes_out: [1, 1, ", "...]"]);

    let integers = job("Unedited/Types")
        .unwrap()
        .with("converters=['x_UINT8=ap_fixed<8,4>']")
        .run();
    assert_has(
        &integers[0].outcome,
        &["converts FP32, but the config has UINT8"],
    );

    // The output has one more fraction bit, so a converted 1 comes back as a half.
    for (model, value) in [("suffixed", 0.5), ("bare", 0.5), ("plain", 1.0)] {
        let client = format!("Client=dict(modelName='{model}')");
        let reports = job("Unedited/Suffixed").unwrap().with(&client).run();
        assert_eq!(reports[1].products["y"], json!([value, value]), "{model}");
    }
}

#[test]
fn batches_of_every_shape_and_size_arrive_whole_or_are_refused() {
    let Some(triton) = echo_server(&[]) else {
        return;
    };
    let job = || Job::new("Test/Echo", triton.address());
    let Some(first) = job() else { return };
    let (one, two) = (entry(&[1.0]), entry(&[2.0, 3.0]));

    let events = json!([[], [two, two], [one, two, entry(&[])], [], [two, two, two]]);
    let reports = first.reading(&events).run();
    let requests: Value = reports
        .iter()
        .map(|report| shapes(report, "hits"))
        .collect();
    assert_eq!(
        requests,
        json!([[], [[2, 2]], [[1, 1], [1, 2], [1, 0]], [], [[3, 2]]])
    );
    assert_eq!(reports[0].numbers(), [0.0; 0]);
    assert_eq!(reports[2].numbers(), [1.0, 9.0, 2.0, 3.0, 9.0, 9.0]);
    assert_eq!(reports[4].numbers(), [2.0, 3.0, 9.0].repeat(3));

    let ragged = job()
        .unwrap()
        .with("habit='always ragged'")
        .reading(&events)
        .run();
    assert_eq!(shapes(&ragged[1], "hits"), json!([[1, 2], [1, 2]]));
    assert!(
        ragged
            .iter()
            .map(Report::numbers)
            .eq(reports.iter().map(Report::numbers))
    );

    let too_many = "model `echo`: 4 entries are more than its max_batch_size of 3";
    let refusals = [
        (json!([one, one, one, one]), too_many),
        (json!([one, two, one, two]), too_many),
        (
            json!([one, { "gain": 9 }]),
            "tensor `hits`: entry 1 was never filled",
        ),
        (
            json!([{ "hits": [1] }]),
            "tensor `gain`: entry 0 leaves it out",
        ),
        (
            json!([{ "hits": [1], "gain": [] }]),
            "0 values do not fill the shape [1]",
        ),
    ];
    let events = refusals
        .iter()
        .flat_map(|(event, _)| [event.clone(), json!([two])]);
    let reports = job().unwrap().reading(&events.collect()).run();
    assert_eq!(reports.len(), 2 * refusals.len());
    for (pair, (_, reason)) in reports.chunks(2).zip(refusals) {
        assert_has(&pair[0].outcome, &[reason]);
        assert!(pair[0].requests.is_empty());
        assert_eq!(pair[1].numbers(), [2.0, 3.0, 9.0]);
    }

    let lower = ECHO.edited("max_batch_size: 3", "max_batch_size: 1");
    let reports = job()
        .unwrap()
        .with_local_config(&lower)
        .reading(&json!([[one, one]]))
        .run();
    assert_has(
        &reports[0].outcome,
        &["max_batch_size of the config that modelConfigPath names"],
    );

    let reports = job()
        .unwrap()
        .with("habit='receives twice'")
        .reading(&json!([[one]]))
        .run();
    assert_has(&reports[0].outcome, &["each receive() needs a send()"]);

    // The address sanitizer does not hand out freed memory again, so this is the same allocation.
    let events = json!([[two], [], [one]]);
    let reports = job()
        .unwrap()
        .with("habit='logs addresses'")
        .reading(&events)
        .run();
    assert_has(&reports[0].log[0], &["0x"]);
    assert_eq!(reports[0].log, reports[2].log);
}

#[test]
fn a_server_with_another_model_is_refused_with_every_difference() {
    let gain = r#""gain" data_type: TYPE_FP32 dims: 1"#;
    let Some(triton) = echo_server(&[
        (
            "inputs",
            &[
                ("\"hits\"", "'cells'"),
                (gain, "'gain' data_type: TYPE_FP32 dims: 2"),
            ],
        ),
        ("doubles", &[(gain, "'gain' data_type: TYPE_FP64 dims: 1")]),
        ("outputs", &[("gain_out", "level")]),
        (
            "wider",
            &[(
                "TYPE_FP32 dims: 1 }",
                "TYPE_FP32 dims: [1, 1] reshape { shape: 1 } }",
            )],
        ),
        ("unknown", &[("\"hits\"", "'hits_DataConverter:Mystery'")]),
        (
            "twice",
            &[("\"gain\"", "'hits_DataConverter:FloatStandardConverter'")],
        ),
        (
            "brain",
            &[(
                gain,
                "'gain_DataConverter:bf16' data_type: TYPE_BF16 dims: 1",
            )],
        ),
        (
            "unfit",
            &[("\"hits\"", "'hits_DataConverter:ap_fixed<16,6>'")],
        ),
    ]) else {
        return;
    };
    for (model, differences) in [
        (
            "inputs",
            &[
                "model `echo` on the server differs from the config that was compiled in:\n",
                "tensor `hits`: the server has only `cells`, `gain`\n",
                "tensor `gain`: expected the shape [1], but the server has [2]\n",
                "tensor `cells`: the server has this input, but the config has not",
            ][..],
        ),
        (
            "doubles",
            &["tensor `gain`: expected FP32, but the server has FP64"],
        ),
        (
            "outputs",
            &["tensor `gain_out`: the server has only `hits_out`, `level`"],
        ),
        (
            "wider",
            &["tensor `gain_out`: expected the shape [1], but the server has [1, 1]"],
        ),
        (
            "unknown",
            &["tensor `hits`: converter `Mystery`: no converter has this name"],
        ),
        ("twice", &["tensor `hits`: the server has it twice"]),
        ("brain", &["tensor `gain`: the server has BF16"]),
        (
            "unfit",
            &["`ap_fixed<16,6>` gives UINT16, but the server has FP32"],
        ),
    ] {
        let Some(job) = Job::new("Test/Echo", triton.address()) else {
            return;
        };
        let client = format!("Client=dict(modelName='{model}')");
        let reports = job
            .with(&client)
            .reading(&json!([[], [entry(&[1.0])]]))
            .run();
        assert_has(&reports[1].outcome, differences);
        // Only an output's shape has to wait for a reply.
        if model != "wider" {
            assert_eq!(reports[0].outcome, reports[1].outcome);
        }
    }
}

#[test]
fn converters_come_from_the_user_or_else_the_server() {
    let fixed: &[_] = &[
        (
            r#""hits" data_type: TYPE_FP32"#,
            "'hits_DataConverter:FloatApFixed16F6Converter' data_type: TYPE_UINT16",
        ),
        (
            r#""hits_out" data_type: TYPE_FP32"#,
            "'hits_out_DataConverter:ap_fixed<16,6>' data_type: TYPE_UINT16",
        ),
    ];
    let variants = [
        ("fixed", fixed),
        ("halves", &[("FP32 dims: -1", "FP16 dims: -1")]),
        ("words", &[("FP32 dims: -1", "UINT32 dims: -1")]),
    ];
    let Some(triton) = echo_server(&variants) else {
        return;
    };
    let events =
        json!([[entry(&[1.5]), { "hits": [33, null, -0.0001], "gain": 9 }], [entry(&[2.0])]]);
    let job = |model: &str, changes: &str| {
        let changes = format!("Client=dict(modelName='{model}'), {changes}");
        Some(
            Job::new("Test/Echo", triton.address())?
                .with(&changes)
                .reading(&events),
        )
    };
    let Some(announced) = job("fixed", "allowWrapping=True") else {
        return;
    };
    let with = |model: &str, changes: &str| job(model, changes).unwrap();

    let reports = announced.run();
    assert_eq!(
        reports[0].numbers(),
        [1.5, 9.0, -31.0, 0.0, -1.0 / 1024.0, 9.0]
    );
    let loss = "model `echo`, tensor `hits`: `FloatApFixed16F6Converter` lost values: 1 out of range, 1 not finite";
    assert_has(&reports[0].log[0], &[loss]);
    assert!(reports[1].log.is_empty());

    let reports = with("fixed", "").run();
    assert_has(&reports[0].outcome, &[loss]);
    assert_eq!(reports[1].numbers(), [2.0, 9.0]);

    // Saturation is meant, but it turns a NaN into a number too.
    let saturating = "converters=['hits=ap_fixed<16,6,AP_RND,AP_SAT>']";
    let odd = json!([[{ "hits": [33], "gain": 9 }], [{ "hits": [null], "gain": 9 }]]);
    let reports = with("fixed", saturating).reading(&odd).run();
    assert_eq!(reports[0].numbers(), [32.0 - 1.0 / 1024.0, 9.0]);
    assert_has(&reports[1].outcome, &["1 not finite"]);
    let strict = format!("{saturating}, strictConversion=True");
    let reports = with("fixed", &strict).reading(&odd).run();
    assert_has(&reports[0].outcome, &["1 out of range"]);

    let lenient = format!("{saturating}, allowWrapping=True");
    let reports = with("fixed", &lenient).run();
    assert_eq!(
        reports[0].numbers(),
        [1.5, 9.0, 32.0 - 1.0 / 1024.0, 0.0, 0.0, 9.0]
    );
    let reports = with("halves", "converters=['hits=fp16', 'hits_out=fp16']").run();
    assert_eq!(reports[1].numbers(), [2.0, 9.0]);
    let reports = with(
        "words",
        "converters=['hits=ap_fixed<24,8>', 'hits_out=ap_fixed<24,9>']",
    )
    .run();
    assert_eq!(reports[1].numbers(), [4.0, 9.0]);
    let reports = with("fixed", "converters=['hits=ap_fixed<16,8>']").run();
    assert_has(&reports[0].outcome, &["would misread `ap_fixed<16,8>`"]);
    let reports = with("echo", "converters=['hits=fp16']").run();
    assert_has(
        &reports[0].outcome,
        &["`fp16` gives FP16, but the server has FP32"],
    );

    for (converters, reason) in [
        ("converters=['fp16']", "`fp16` is not TENSOR=CONVERTER"),
        (
            "converters=['hit=fp16']",
            "model `echo` has no tensor `hit`",
        ),
        (
            "converters=['hits=fp17']",
            "converter `fp17`: no converter has this name",
        ),
        (
            "converters=['hits=fp16', 'hits=bf16']",
            "`hits` is named twice",
        ),
    ] {
        with("echo", converters).attempt().failure(&[reason]);
    }
}

/// Without these, the other tests would not show that the adapter avoids them.
#[test]
fn the_stand_in_has_the_traps_of_cmssw() {
    let Some(triton) = echo_server(&[]) else {
        return;
    };
    let job = || Some(Job::new("Test/Echo", triton.address())?.with("habit='no adapter'"));
    let Some(short_row) = job() else { return };
    let sent = short_row.reading(&json!([[{}]])).run()[0].numbers();
    assert!(
        sent.len() == 2 && sent[1] != 0.0,
        "no stray bytes: {sent:?}"
    );
    job()
        .unwrap()
        .reading(&json!([[]]))
        .attempt()
        .failure(&["null pointer"]);
}
