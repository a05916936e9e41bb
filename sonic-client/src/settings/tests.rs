use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::keys::KEYS;
use super::{Layer, SettingsFile};
use crate::{Compression, FallbackPolicy, Mode, ModelSettings, Result, Secret, Server, Settings};

fn file(text: &str) -> Result<SettingsFile> {
    SettingsFile::default().with(&Layer::parse(Path::new("site/job.toml"), text)?)
}

#[track_caller]
fn assert_same(file: &SettingsFile, expected: &Settings) {
    assert_eq!(format!("{:#?}", file.settings()), format!("{expected:#?}"));
}

#[test]
fn each_key_reaches_its_setting_from_a_file_and_from_a_flag() {
    let (new, ms) = (Settings::new, Duration::from_millis);
    let model = |settings| new().every_model(settings);
    let cases = vec![
        ("servers = ['a:1', 'b']", new().server("a:1").server("b")),
        ("preferred_server = 'a'", new().preferred_server("a")),
        ("mode = 'sync'", new().mode(Mode::Sync)),
        ("timeout = '250ms'", new().timeout(ms(250))),
        ("connect_timeout = 1.5", new().connect_timeout(ms(1500))),
        ("allowed_tries = 3", new().allowed_tries(3)),
        ("retry_window = '2 min'", new().retry_window(ms(120_000))),
        ("max_backoff = 7", new().max_backoff(ms(7000))),
        ("balancing = false", new().balancing(false)),
        ("ejection = false", new().ejection(false)),
        ("hedging = false", new().hedging(false)),
        ("resolve_interval = 5", new().resolve_interval(ms(5000))),
        (
            "allow_mixed_converters = true",
            new().allow_mixed_converters(true),
        ),
        ("allow_wrapping = true", new().allow_wrapping(true)),
        ("max_in_flight = 1_000", new().max_in_flight(1000)),
        (
            "max_request_bytes = '4MiB'",
            new().max_request_bytes(4 << 20),
        ),
        ("max_reply_bytes = 0x100", new().max_reply_bytes(256)),
        ("batch_size = 16", new().batch_size(16)),
        (
            "batch_delay = '300us'",
            new().batch_delay(Duration::from_micros(300)),
        ),
        ("use_shared_memory = false", new().use_shared_memory(false)),
        (
            "compression = 'deflate'",
            new().compression(Compression::Deflate),
        ),
        ("strict_conversion = true", new().strict_conversion(true)),
        ("verbose = true", new().verbose(true)),
        ("reject_oversized = true", new().reject_oversized(true)),
        (
            "fallback_policy = 'take_over'",
            new().fallback_policy(FallbackPolicy::TakeOver),
        ),
        (
            "model.met.model_version = 2",
            new().model("met", ModelSettings::new().version("2")),
        ),
        (
            "model_name = 'met'",
            model(ModelSettings::new().name("met")),
        ),
        (
            "model_version = ''",
            model(ModelSettings::new().version("")),
        ),
        (
            "outputs = ['a', 'b']",
            model(ModelSettings::new().outputs(["a", "b"])),
        ),
        (
            "converters.\"a.b/c\" = 'fp16'",
            model(ModelSettings::new().converter("a.b/c", "fp16")),
        ),
    ];
    for (text, expected) in &cases {
        assert_same(&file(text).unwrap(), expected);
        assert_same(&SettingsFile::default().set(text).unwrap(), expected);
    }
}

#[test]
fn each_key_of_a_server_reaches_it_with_paths_that_start_at_the_file() {
    let text = "
        [[servers]]
        address = 'gpu'
        name = 'near'
        port = 443
        authority = 'gpu.example'
        use_ssl = true
        root_certificates = 'ca.pem'
        private_key = '/keys/me.key'
        certificate_chain = 'me.pem'
        bearer_token = { file = 'token' }
        headers.x-team.env = 'TEAM'";
    let expected = Server::new("gpu")
        .name("near")
        .port(443)
        .authority("gpu.example")
        .use_ssl(true)
        .root_certificates("site/ca.pem")
        .private_key("/keys/me.key")
        .certificate_chain("site/me.pem")
        .bearer_token(Secret::File("site/token".into()))
        .header("x-team", Secret::Env("TEAM".into()));
    assert_eq!(file(text).unwrap().settings().servers, [expected]);
}

#[test]
fn a_jobs_keys_are_passed_over() {
    let text = "models = 'repo'\non_error = 'skip'\nhedging = false\n[columns]\npf = 'PFCands'";
    assert_same(&file(text).unwrap(), &Settings::new().hedging(false));
}

#[test]
fn cmssws_spellings_mean_the_same() {
    let client = "
        modelName = 'deepmet'
        modelVersion = '1'
        mode = 'PseudoAsync'
        timeout = 300
        timeoutUnit = 'milliseconds'
        allowedTries = 0
        useSharedMemory = false
        compression = ''
        outputs = []
        preferredServer = ''
        [[servers]]
        address = 'gpu'
        useSsl = true
        rootCertificates = ''
        privateKey = 'k'
        certificateChain = 'c'";
    let expected = Settings::new()
        .every_model(
            ModelSettings::new()
                .name("deepmet")
                .version("1")
                .outputs([""; 0]),
        )
        .timeout(Duration::from_millis(300))
        .allowed_tries(0)
        .use_shared_memory(false)
        .server(
            Server::new("gpu")
                .use_ssl(true)
                .private_key("site/k")
                .certificate_chain("site/c"),
        );
    assert_same(&file(client).unwrap(), &expected);
    assert_same(
        &file(&format!("\u{feff}[Client]{}", client.replace('\n', "\r\n"))).unwrap(),
        &expected,
    );
}

#[test]
fn a_file_that_is_too_large_or_not_utf_8_is_refused_with_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        let read = SettingsFile::read(file.path());
        read.map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(read(&vec![b'#'; 4 << 20]), Ok(()));
    let too_large = read(&vec![b'#'; (4 << 20) + 1]).unwrap_err();
    assert!(too_large.ends_with("larger than the limit of 4 MiB"));
    let latin_1 = read(b"timeout = 1\n# caf\xe9").unwrap_err();
    assert!(latin_1.ends_with("line 2 is not UTF-8; save the file as UTF-8"));
}

#[test]
fn a_table_overrides_the_top_level_and_a_flag_overrides_both() {
    let text = "
        servers = ['a', { address = 'b', name = 'far', use_ssl = false }]
        use_ssl = true
        preferred_server = 'a'
        model_version = 1
        [model.met]
        model_version = 2";
    let state = |file: &SettingsFile| {
        let settings = file.settings();
        let secure: Vec<_> = settings.servers.iter().map(Server::uses_tls).collect();
        (secure, settings.for_model("met").version.unwrap())
    };
    let file = file(text).unwrap();
    assert_eq!(state(&file), (vec![true, false], "2".into()));
    let flagged = file
        .clone()
        .set("useSsl=true")
        .unwrap()
        .set("model_version=3")
        .unwrap();
    assert_eq!(state(&flagged), (vec![true, true], "3".into()));

    let chosen = file.set("servers=far").unwrap().settings();
    assert_eq!(
        chosen.servers,
        [Server::new("b").name("far").use_ssl(false)]
    );
    assert_eq!(chosen.preferred_server, None);
}

#[test]
fn a_mistake_is_told_with_its_place_and_a_way_out() {
    for (text, place, help) in [
        ("\n  alowedTries = 1", "2:3", "did you mean `allowedTries`?"),
        ("max-in-flight = 1", "1:1", "did you mean `max_in_flight`?"),
        (
            "ignore_leptons = true",
            "1:1",
            "parameters go under [producer]",
        ),
        ("compression = 'gzp'", "1:15", "did you mean `gzip`?"),
        (
            "mode = 'parallel'",
            "1:8",
            "the choices are `async`, `sync`",
        ),
        ("timeout = -1", "1:11", "a time such as"),
        ("timeout = '3 weeks'", "1:11", "a time such as"),
        ("timeout = 1e18", "1:11", "a time such as"),
        ("verbose = 'yes'", "1:11", "true or false"),
        ("max_in_flight = 0", "1:17", "from 1 to"),
        ("model_version = 1.5", "1:17", "a version such as"),
        (
            "modelConfigPath = 'a'",
            "1:1",
            "#[sonic(config = \"PATH\")]",
        ),
        (
            "allowedTries = 1\nallowed_tries = 2",
            "2:1",
            "the same setting as `allowedTries`",
        ),
        (
            "[[servers]]\naddress = 'a'\ntimeout = 1",
            "3:1",
            "at the top of the file",
        ),
        (
            "[[servers]]\nadress = 'a'",
            "2:1",
            "did you mean `address`?",
        ),
        ("on_eror = 'skip'", "1:1", "did you mean `on_error`?"),
        ("[model.a]\nthreads = 1", "2:1", "at the top of the file"),
        ("[[servers]]\nport = 1", "1:1", "no `address`"),
        ("servers = ['a', 'b:port']", "1:17", "`host:port`"),
        (
            "[model.a]\nversion = 1",
            "2:1",
            "did you mean `model_version`?",
        ),
        ("[models.a]\nmodel_version = 1", "1:2", "[model.NAME]"),
        ("\nmode = sync", "2:8", "this is not TOML"),
    ] {
        let error = file(text).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("site/job.toml:{place}: ")),
            "{text}: {error}"
        );
        assert!(error.contains(help), "{text}: {error}");
    }
}

#[test]
fn a_models_timeout_and_limit_and_a_plain_header_are_read() {
    let text = "timeout = 9
        max_in_flight = 32
        servers = [{ address = 'a', headers = { x-team = 'met' } }]
        model.slow = { timeout = 500, max_in_flight = 4, model_version = 'latest' }
        timeout_unit = 'milliseconds'";
    let slow = ModelSettings::new().max_in_flight(4).version("latest");
    let expected = |timeout, slow| {
        (Settings::new().server(Server::new("a").plain_header("x-team", "met")))
            .timeout(Duration::from_millis(timeout))
            .max_in_flight(32)
            .model("slow", slow)
    };
    let file = file(text).unwrap();
    assert_same(
        &file,
        &expected(9, slow.clone().timeout(Duration::from_millis(500))),
    );
    assert_same(&file.set("timeout=7").unwrap(), &expected(7, slow));
}

#[test]
fn no_error_repeats_a_secret() {
    for text in [
        "bearer_token = 'sesame'",
        "bearer_token = sesame",
        "bearer_token = { value = 'sesame' }",
        "token = 'sesame'",
        "headers = 'x-key: sesame'",
        "headers = { x-key = 'sesame' }",
        "servers = 'https://me:sesame@gpu'",
        "private_key = '-----BEGIN sesame'",
        "servers = 'https://gpu/v2?token=sesame'",
        "servers = 'me:sesame'",
        "use_ssl = 'sesame'",
        "compression = 'sesame'",
        "headers = { 'authorization: Bearer sesame' = '' }",
        "bearer_token: sesame==",
        "c2VzYW1lIGlzIGEgdG9rZW4-sesame=",
    ] {
        for result in [file(text), SettingsFile::default().set(text)] {
            let error = result.unwrap_err().to_string();
            assert!(!error.contains("sesame"), "{error}");
        }
    }
}

#[derive(Debug, Deserialize, PartialEq)]
struct Parameters {
    min_pt: f32,
    cone: Option<Cone>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Cone {
    algorithm: Algorithm,
    radii: Vec<u8>,
}

#[derive(Debug, Deserialize, PartialEq)]
enum Algorithm {
    AntiKt,
}

#[test]
fn parameters_merge_the_file_and_the_flags() {
    let file = file("[producer]\nmin_pt = 20\ncone = { algorithm = 'x', radii = [4, 8] }").unwrap();
    let found: Parameters = file
        .set("producer.cone.algorithm=AntiKt")
        .unwrap()
        .parameters()
        .unwrap();
    let cone = Some(Cone {
        algorithm: Algorithm::AntiKt,
        radii: vec![4, 8],
    });
    assert_eq!(found, Parameters { min_pt: 20.0, cone });
}

#[test]
fn a_wrong_parameter_has_its_place_too() {
    for (text, expected) in [
        (
            "minpt = 1",
            "2:1: unknown parameter `minpt`; did you mean `min_pt`?",
        ),
        (
            "min_pt = 'low'",
            "2:10: `min_pt`: invalid type: string \"low\", expected f32",
        ),
        (
            "cone.radi = []",
            "2:6: unknown parameter `radi`; did you mean `radii`?",
        ),
        (
            "cone.algorithm = 'AntiKT'",
            "2:18: `algorithm`: unknown value `AntiKT`; did you mean `AntiKt`?",
        ),
        (
            "cone.radii = [1, 300]",
            "2:18: `radii`: invalid value: integer `300`, expected u8",
        ),
        (
            "timeout = 1",
            "2:1: unknown parameter `timeout`; as a setting, it belongs at the top",
        ),
        ("", "1:1: `producer`: the parameter `min_pt` is missing"),
    ] {
        let file = file(&format!("[producer]\n{text}")).unwrap();
        let error = file.parameters::<Parameters>().unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("site/job.toml:{expected}")),
            "{error}"
        );
    }
}

#[test]
fn the_manuals_table_has_every_key_with_its_default_and_cmssws_name() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/settings.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let rows: Vec<Vec<_>> = (manual.lines().filter(|line| line.starts_with("| `")))
        .map(|row| row.split('|').skip(1).map(str::trim).collect())
        .collect();
    assert_eq!(rows.len(), KEYS.len());
    for (row, key) in rows.iter().zip(KEYS) {
        let cmssw = key
            .cmssw
            .map(|name| format!("`{name}`"))
            .unwrap_or_default();
        assert_eq!([row[0], row[1]], [format!("`{}`", key.name), cmssw]);
        // A default in code font is a value, and setting it changes nothing.
        if let Some(default) = row[2]
            .strip_prefix('`')
            .and_then(|cell| cell.strip_suffix('`'))
        {
            let text = format!("servers = ['a']\n{} = {default}", key.name);
            assert_same(&file(&text).unwrap(), &Settings::new().server("a"));
        }
    }
}
