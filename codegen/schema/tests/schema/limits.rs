//! What is refused for its size, and what is just small enough.

use std::path::Path;

use sonic_schema::{Config, MAX_TEXT_BYTES, ParseOptions, Source};

use crate::{OUTPUT, messages, parse, typed};

#[test]
fn text_may_have_4_mib() {
    let spaces = vec![b' '; MAX_TEXT_BYTES + 1];
    let error = Source::from_bytes(Path::new("big"), &spaces).unwrap_err();
    assert_eq!(error.message, "the file is larger than the limit of 4 MiB");
    assert!(parse(str::from_utf8(&spaces).unwrap()).is_err());
    parse(&"#".repeat(4 << 20)).unwrap();
}

#[test]
fn a_huge_file_is_refused_without_being_read() {
    let sparse = tempfile::NamedTempFile::new().unwrap();
    sparse.as_file().set_len(1 << 40).unwrap();
    let errors = Config::load(sparse.path(), ParseOptions::default()).unwrap_err();
    assert_eq!(
        messages(&errors),
        ["the file is larger than the limit of 4 MiB"]
    );
}

#[test]
fn messages_may_nest_64_deep() {
    let lenient = |text: String| {
        Config::parse(
            Source::new("deep", &text),
            ParseOptions {
                allow_unknown_fields: true,
            },
        )
    };
    for (open, close) in [("a {", "}"), ("a: [ <", "> ]")] {
        lenient((open.repeat(64) + &close.repeat(64)).repeat(2)).unwrap();
        for text in [open.repeat(65) + &close.repeat(65), open.repeat(100_000)] {
            let errors = lenient(text).unwrap_err();
            assert_eq!(
                messages(&errors),
                ["messages are nested deeper than the limit of 64 levels"]
            );
        }
    }
    assert!(parse(&format!("input: {}", "[".repeat(100_000))).is_err());
}

#[test]
fn an_entry_must_fit_in_2_gib() {
    let with = |inputs: &[&str]| {
        let input = |(index, dims)| {
            format!("input {{ name: 'x{index}' data_type: TYPE_INT16 dims: [ {dims} ] }}")
        };
        typed(&(inputs.iter().enumerate().map(input).collect::<String>() + OUTPUT))
    };
    let refusal = |inputs| with(inputs).unwrap_err()[0].message.clone();
    with(&["1073741823"]).unwrap();
    assert!(refusal(&["1073741824"]).contains("takes 2147483648 bytes"));
    assert!(refusal(&["-1, 65536, 65536"]).contains("takes 8589934592 bytes"));
    assert!(refusal(&["4294967296, 4294967296"]).contains("overflows"));
    assert!(refusal(&["600000000", "600000000"]).contains("inputs take 2400000000 bytes"));
}

#[test]
fn a_tensor_may_have_64_dimensions() {
    let with = |rank| {
        typed(&format!(
            "input {{ name: 'x' data_type: TYPE_FP32 {} }} {OUTPUT}",
            "dims: 1 ".repeat(rank)
        ))
    };
    with(64).unwrap();
    assert_eq!(
        messages(&with(65).unwrap_err()),
        ["input `x` has more dimensions than the limit of 64"]
    );
}

#[test]
fn reporting_stops_after_100_errors_and_keeps_the_first() {
    let errors = parse(&format!("first: 1\n{}", "name = ''\n".repeat(5000))).unwrap_err();
    assert_eq!(errors.len(), 100);
    assert_eq!(errors[0].message, "`ModelConfig` has no field `first`");
    assert!(errors.to_string().ends_with("stopped after 100 errors"));
}
