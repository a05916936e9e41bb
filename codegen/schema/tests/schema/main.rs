//! The parser and the checked model, from the outside.

mod diagnostics;
mod files;
mod kinds;
mod limits;
mod links;
mod model;
mod preprocess;
mod printing;

use proptest::test_runner::{Config as Cases, RngSeed};
use sonic_schema::{Config, Diagnostics, Model, Options, ParseOptions, Source};

const OUTPUT: &str = r#"output { name: "y" data_type: TYPE_FP32 dims: 1 }"#;

fn parse(text: &str) -> Result<Config, Diagnostics> {
    Config::parse(
        Source::new("model/config.pbtxt", text),
        ParseOptions::default(),
    )
}

fn typed(text: &str) -> Result<Model, Diagnostics> {
    Model::new(&parse(text)?, &Options::default())
}

fn messages(errors: &Diagnostics) -> Vec<&str> {
    errors.iter().map(|error| error.message.as_str()).collect()
}

fn seeded(cases: u32) -> Cases {
    Cases {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Cases::default()
    }
}
