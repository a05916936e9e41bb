//! Any bytes, as a config's text and as its wire format, through every stage up to the bindings.

#![no_main]

use std::path::Path;

use sonic_bindings::{Scope, expand};
use sonic_schema::{Config, Diagnostics, Model, Options, ParseOptions, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = ParseOptions {
        allow_unknown_fields: bytes.len().is_multiple_of(2),
    };
    let source = Source::from_bytes(Path::new("config.pbtxt"), bytes).map_err(Diagnostics::from);
    let from_text = source.and_then(|source| Config::parse(source, options));
    for config in [from_text, Config::from_wire("config.pbtxt", bytes)] {
        if let Err(errors) = config.and_then(|config| exercise(&config)) {
            assert!(errors.to_string().starts_with("error: "));
        }
    }
});

fn exercise(config: &Config) -> Result<(), Diagnostics> {
    let again =
        Config::from_wire("config.pbtxt", &config.to_wire()).expect("our own output parses");
    assert_eq!(again.to_text(), config.to_text());

    for warning in config.warnings() {
        assert!(warning.to_string().starts_with("warning: "));
    }
    let load_rules = config.check_load_rules();
    let options = Options {
        no_labels: true,
        ..Options::default()
    };
    assert!(!expand(&Model::new(config, &options)?, &Scope::default()).is_empty());
    load_rules
}
