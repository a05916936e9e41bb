//! Properties of the text and wire formats.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use sonic_proto::schema::{Field, Kind, MODEL_CONFIG, Message};
use sonic_schema::{Config, Model, Options};

use crate::{parse, seeded};

/// The text of any value of this type, written without our printer.
fn value(kind: Kind) -> BoxedStrategy<String> {
    fn shown<T: Arbitrary + 'static>() -> BoxedStrategy<String> {
        any::<T>().prop_map(|value| format!("{value:?}")).boxed()
    }
    match kind {
        Kind::Bool => shown::<bool>(),
        Kind::Int32 => shown::<i32>(),
        Kind::Int64 => shown::<i64>(),
        Kind::Uint32 => shown::<u32>(),
        Kind::Uint64 => shown::<u64>(),
        Kind::Float => prop_oneof![shown::<f32>(), Just("-inf".to_owned())].boxed(),
        Kind::Double => prop_oneof![shown::<f64>(), Just("nan".to_owned())].boxed(),
        Kind::Enum(values) => prop_oneof![
            select(values.values).prop_map(|value| value.0.to_owned()),
            shown::<i32>()
        ]
        .boxed(),
        Kind::String => {
            let escaped = any::<char>().prop_map(|c| format!("\\U{:08x}", u32::from(c)));
            vec(escaped, 0..6)
                .prop_map(|chars| format!("'{}'", chars.concat()))
                .boxed()
        }
        Kind::Message(schema) => fields(schema)
            .prop_map(|text| format!("{{ {text} }}"))
            .boxed(),
    }
}

fn fields(schema: &'static Message) -> BoxedStrategy<String> {
    let field = |field: &'static Field| {
        let count = if field.repeated { 0..3 } else { 0..2 };
        let line = value(field.kind).prop_map(|value| format!("{}: {value}\n", field.name));
        vec(line, count).prop_map(|lines| lines.concat())
    };
    let groups = schema
        .fields
        .chunk_by(|a, b| a.oneof.is_some() && a.oneof == b.oneof);
    let one_of_each: Vec<_> = groups
        .map(|group| Union::new(group.iter().map(field)))
        .collect();
    one_of_each.prop_map(|lines| lines.concat()).boxed()
}

/// Text that gets deep into the parser, as random characters seldom do.
fn token_soup() -> impl Strategy<Value = String> {
    const TOKENS: &str = "input output name dims data_type reshape shape TYPE_FP32 max_batch_size : : { } { } [ ] < > , ; \
        - -1 0 08 0x 1e 9223372036854775807 'x' \"\\ \\u12 \" ' “ ” # // /* ${ = \n \r \t \0 é \u{a0} \u{feff}";
    let tokens: Vec<_> = TOKENS.split(' ').chain([" "; 12]).collect();
    vec(select(tokens), 0..40).prop_map(|tokens| tokens.concat())
}

/// Everything that can be asked of a text, with every problem drawn.
fn exercise(text: &str) {
    let problems = match parse(text) {
        Err(errors) => vec![errors],
        Ok(config) => {
            let typed = Model::new(&config, &Options::default());
            config
                .check_load_rules()
                .err()
                .into_iter()
                .chain(typed.err())
                .collect()
        }
    };
    for error in problems.iter().flat_map(|errors| errors.iter()) {
        let (line, column) = error.line_and_column().unwrap();
        let drawn = error.to_string();
        assert!(
            drawn.contains(&format!("config.pbtxt:{line}:{column}")),
            "{drawn}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn print_then_parse_changes_nothing(text in fields(&MODEL_CONFIG)) {
        let config = parse(&text).unwrap();
        prop_assert_eq!(parse(&config.to_text()).unwrap().to_wire(), config.to_wire());
    }

    #[test]
    fn encode_then_decode_changes_nothing(text in fields(&MODEL_CONFIG)) {
        let config = parse(&text).unwrap();
        let decoded = Config::from_wire("config.pbtxt", &config.to_wire()).unwrap();
        prop_assert_eq!(decoded.source().text(), config.to_text());
    }

    #[test]
    fn any_config_is_checked_without_a_panic(text in fields(&MODEL_CONFIG)) {
        exercise(&text);
    }

    #[test]
    fn damaged_wire_bytes_are_read_or_refused(text in fields(&MODEL_CONFIG), at: prop::sample::Index, byte: u8) {
        let mut bytes = parse(&text).unwrap().to_wire();
        bytes.insert(at.index(bytes.len() + 1), byte);
        if let Ok(config) = Config::from_wire("config.pbtxt", &bytes) {
            prop_assert_eq!(config.source().text(), config.to_text());
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_gets_a_config_or_errors_with_places(text in prop_oneof![4 => token_soup(), 1 => "(?s).{0,40}"]) {
        exercise(&text);
    }
}

#[test]
fn a_field_that_only_a_newer_server_knows_is_left_out() {
    // `name: "m"`, then field 1000 as the string "new".
    let config = Config::from_wire("config.pbtxt", b"\x0a\x01m\xc2\x3e\x03new").unwrap();
    assert_eq!(config.source().text(), "name: \"m\"\n");
}

#[test]
fn a_surrogate_pair_is_one_character() {
    assert_eq!(parse(r"name: '\ud83d\ude00'").unwrap().name(), "😀");
}
