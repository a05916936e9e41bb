//! Results never depend on the server, or on a misread format, without a word.

use std::collections::BTreeSet;
use std::time::Instant;

use sonic_runtime::Datatype::{Fp32, Uint16};
use sonic_runtime::{Client, ModelSettings, Settings, Stats};
use sonic_tests::{Faast, Log};
use tokio::runtime::Builder;

use crate::support::{FACILE, Facile, announcing, assert_mentions, at};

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
fn servers_that_differ_get_one_warning_and_are_told_apart_in_the_counters() {
    let log = Log::capture();
    let servers = [
        announcing(Fp32, None),
        announcing(Uint16, Some("ap_fixed<16,6>")),
        announcing(Uint16, Some("FloatApFixed16F6Converter")),
    ];
    let stats = run(on(&servers), |stats| stats.served_by.len() == 3);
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
fn a_setting_forbids_the_mix() {
    let log = Log::capture();
    let servers = ["ap_fixed<16,6>", "ap_fixed<16,8>"].map(|name| announcing(Uint16, Some(name)));
    let settings = on(&servers).allow_mixed_converters(false);
    let stats = run(settings, |_| log.warnings("`allow_mixed_converters`") == 1);
    assert_eq!(stats.converters[FACILE].len(), 1);
    assert_eq!(
        servers
            .iter()
            .filter(|server| server.received().is_empty())
            .count(),
        1
    );
}

#[test]
fn a_converter_of_the_users_gets_a_warning_if_the_server_would_misread_it() {
    let server = announcing(Uint16, Some("ap_fixed<16,6>"));
    for (converter, warnings) in [
        ("ap_fixed<16,6,AP_RND,AP_SAT>", 0),
        ("ap_fixed<16,8>", 1),
        ("ap_fixed<14,4>", 1),
        ("ap_ufixed<16,6>", 1),
    ] {
        let log = Log::capture();
        let own = ModelSettings::new().converter("input", converter);
        run(at(&server).every_model(own), |_| true);
        assert_eq!(
            log.warnings("tensor `input`: it goes through"),
            warnings,
            "{converter}"
        );
    }
}
