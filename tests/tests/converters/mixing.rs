//! Results never depend on the server, unless a setting allows it, and never on a misread format.

use std::collections::BTreeSet;
use std::time::Instant;

use sonic_runtime::Datatype::{Fp32, Uint16};
use sonic_runtime::{Client, ModelSettings, Settings, Stats};
use sonic_server::Emulation;
use sonic_tests::{Faast, Log, root};
use tokio::runtime::Builder;

use crate::support::{FACILE, Facile, announcing, assert_mentions, at, connect, serve};

fn on(servers: &[Faast]) -> Settings {
    let add = |settings: Settings, server: &Faast| settings.server(server.address());
    servers.iter().fold(Settings::new(), add)
}

/// Sends events until `done`, with the client on this thread, where its log is captured.
fn run(settings: Settings, done: impl Fn(&Stats) -> bool) -> Stats {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = Client::new(settings).unwrap();
        let model = client.model::<Facile>().await.unwrap();
        let started = Instant::now();
        while client.stats().events == 0 || !done(&client.stats()) {
            assert!(started.elapsed().as_secs() < 120, "it never happened");
            let mut inputs = model.inputs();
            inputs.push();
            model.infer(inputs).await.unwrap();
        }
        client.stats()
    })
}

#[test]
fn servers_that_may_differ_get_one_warning_and_are_told_apart_in_the_counters() {
    let log = Log::capture();
    let servers = [
        announcing(Fp32, None),
        announcing(Uint16, Some("ap_fixed<16,6>")),
        announcing(Uint16, Some("FloatApFixed16F6Converter")),
    ];
    let stats = run(on(&servers).allow_mixed_converters(true), |stats| {
        stats.served_by.len() == 3
    });
    let gpu = servers[0].address().to_string();
    assert_eq!(log.warnings("depend on the server"), 1);
    assert_mentions(
        &log.text(),
        &[&format!("{gpu} has no converter"), "ap_fixed<16,6"],
    );

    let converters = &stats.converters[FACILE];
    assert_eq!(converters["no converter"], [gpu].into());
    let counts: Vec<_> = converters.values().map(BTreeSet::len).collect();
    assert_eq!(counts, [2, 1]);
}

#[test]
fn a_server_with_other_arithmetic_is_not_used_whichever_side_converts() {
    let fixed = |side: fn() -> Emulation, name| Some(side().converter(name));
    let (client, server) = (Emulation::client_converts, Emulation::server_converts);
    for (first, second, difference) in [
        (None, fixed(client, "ap_fixed<8,6>"), "no converter"),
        (None, fixed(server, "ap_fixed<8,6>"), "no converter"),
        (fixed(server, "fp16"), fixed(server, "bf16"), "`fp16`"),
    ] {
        let log = Log::capture();
        let servers = [first, second].map(|own| serve(&root().join("models"), own));
        let [first, second] = servers.each_ref().map(|own| own.start().unwrap());
        let settings = Settings::new().server(first).server(second);
        let stats = run(settings, |_| log.warnings("`allow_mixed_converters`") == 1);
        // A busy machine can let the second server answer first.
        assert_eq!(stats.served_by.len(), 1);
        let both = [&*first.to_string(), &second.to_string(), difference];
        assert_mentions(&log.text(), &both);
    }
}

#[test]
fn servers_that_convert_alike_on_different_sides_share_a_job() {
    let servers = [Emulation::client_converts(), Emulation::server_converts()]
        .map(|side| serve(&root().join("models"), Some(side)));
    let [first, second] = servers.each_ref().map(|own| own.start().unwrap());
    let settings = Settings::new().server(first).server(second);
    let stats = run(settings, |stats| stats.served_by.len() == 2);
    assert_eq!(stats.converters[FACILE].len(), 1);
}

#[test]
fn a_server_that_would_misread_the_users_converter_is_refused() {
    let server = announcing(Uint16, Some("ap_fixed<16,6>"));
    for converter in ["ap_fixed<16,8>", "ap_fixed<14,4>", "ap_ufixed<16,6>"] {
        let own = ModelSettings::new().converter("input", converter);
        let settings = at(&server).every_model(own).allow_mixed_converters(true);
        let error = connect::<Facile>(settings).unwrap_err();
        assert_mentions(&error, &["`input`", converter, "ap_fixed<16,6>", "misread"]);
    }
}
