//! Text from a config stays text in the bindings.

use std::fmt::Write;
use std::fs;

use proc_macro2::{TokenStream, TokenTree};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sonic_bindings::Build;
use sonic_tests::{Edit, hostile_text};

/// The bindings of a model that has `text` wherever a config and the files beside it take any.
fn bindings(text: &str) -> String {
    // Protobuf and JSON agree on this spelling.
    let literal = |text: &str| {
        let mut escaped = String::new();
        text.encode_utf16()
            .try_for_each(|unit| write!(escaped, "\\u{unit:04x}"))
            .unwrap();
        format!("\"{escaped}\"")
    };
    let string = literal(text);
    let config = r#"
        name: TEXT
        input { name: TEXT data_type: TYPE_FP32 dims: [ 1, -1 ] }
        parameters { key: "sonic.dims." TEXT value { string_value: "1, n" LENGTH } }
        output { name: "y" TEXT "_DataConverter:" TEXT data_type: TYPE_FP32 dims: 1 label_filename: "labels" }
        parameters { key: "sonic.name" value { string_value: TEXT } }
        model_repository_agents { agents { name: "checksum" parameters { key: TEXT value: TEXT } } }"#;
    let preprocess = r#"{ "input_names": [TEXT], TEXT: { "var_names": [TEXT], "var_length": 4, "var_infos": {
        TEXT: { "median": 0, "norm_factor": 1, "replace_inf_value": 0, "lower_bound": 0, "upper_bound": 1 } } } }"#;

    let folder = tempfile::tempdir().unwrap();
    let path = |file| folder.path().join(file);
    let config = config.edited("LENGTH", &literal(&text.replace(',', "")));
    fs::write(path("config.pbtxt"), config.edited("TEXT", &string)).unwrap();
    fs::write(path("preprocess.json"), preprocess.edited("TEXT", &string)).unwrap();
    fs::write(
        path("labels"),
        format!("{}.", text.replace(['\r', '\n'], "")),
    )
    .unwrap();
    Build::new(folder.path())
        .preprocess(path("preprocess.json"))
        .generate()
        .unwrap()
}

/// The code's structure without its attributes, every name and literal made the same.
fn skeleton(tokens: TokenStream) -> String {
    let mut tokens = tokens.into_iter();
    let mut outline = String::new();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == '#' => _ = tokens.next(),
            // Whether a list ends in a comma depends on how it was wrapped.
            TokenTree::Punct(punct) if punct.as_char() == ',' => {}
            TokenTree::Punct(punct) => outline.push(punct.as_char()),
            TokenTree::Ident(_) => outline.push('i'),
            TokenTree::Literal(_) => outline.push('l'),
            TokenTree::Group(group) => write!(outline, "({})", skeleton(group.stream())).unwrap(),
        }
    }
    outline
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_the_same_code_but_for_names_and_literals(text in hostile_text()) {
        let source = bindings(&text);
        syn::parse_file(&source).unwrap();
        prop_assert_eq!(skeleton(source.parse().unwrap()), skeleton(bindings("plain").parse().unwrap()));

        // rustc refuses a raw character that reorders text, even in a comment.
        prop_assert!(!source.contains(['\r', '\0', '\u{202e}']), "{source}");
        for comment in source.lines().filter(|line| line.trim_start().starts_with("//")) {
            let outside_code_spans: String = comment.split('`').step_by(2).collect();
            prop_assert!(!comment.contains("``") && comment.matches('`').count() % 2 == 0, "{comment}");
            prop_assert!(outside_code_spans.chars().all(|c| c.is_ascii_alphanumeric() || " /@#.,:'".contains(c)), "{comment}");
        }
    }
}
