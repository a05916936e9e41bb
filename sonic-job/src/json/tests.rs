use std::collections::BTreeMap;
use std::marker::PhantomData;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    super::parse(text).map_err(|problem| problem.to_string())
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((".{0,4}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn what_serde_json_prints_is_read_back(value in any_json()) {
        prop_assert_eq!(&parse::<Value>(&value.to_string()).unwrap(), &value);
        prop_assert_eq!(&parse::<Value>(&format!("{value:#}")).unwrap(), &value);
    }

    #[test]
    fn floats_round_as_in_the_standard_library(text in r"-?(0|[1-9][0-9]{0,11})(\.[0-9]{1,12})?([eE][+-]?[0-9]{1,3})?") {
        let theirs = text.parse::<f64>().ok().filter(|number| number.is_finite());
        prop_assert_eq!(parse::<f64>(&text).ok().map(f64::to_bits), theirs.map(f64::to_bits));
    }

    #[test]
    fn damaged_text_is_refused_without_a_panic(value in any_json(), at: usize, stray in r#"[\]\[{}",:\\é-]"#) {
        let mut text = value.to_string();
        text.insert_str(text.floor_char_boundary(at % text.len()), &stray);
        let theirs = serde_json::from_str::<Value>(&text);
        prop_assert_eq!(parse::<Value>(&text).is_ok(), theirs.is_ok(), "{}", text);
    }
}

#[test]
fn an_integer_may_be_written_as_a_float_only_if_that_is_exact() {
    for (text, number) in [
        ("211.0", 211),
        ("-2.11e2", -211),
        ("2100e-2", 21),
        ("-0.00", 0),
        ("9007199254740993.0", (1 << 53) + 1),
    ] {
        assert_eq!(parse::<i64>(text), Ok(number));
    }
    for text in [
        "211.5",
        "1.0000000000000000001",
        "1e-1",
        "1e400",
        "NaN",
        "-Infinity",
        "null",
        "\"1\"",
        "true",
        "1e19",
    ] {
        assert!(parse::<i64>(text).is_err(), "{text}");
    }
    assert_eq!(parse::<u64>("18446744073709551615.0"), Ok(u64::MAX));
    assert_eq!(
        parse::<u8>("256.0").unwrap_err(),
        "expected u8, found integer `256`"
    );
}

#[test]
fn null_is_nan_unless_the_field_is_optional() {
    let floats: Vec<f32> = parse("[null, NaN, Infinity, -Infinity]").unwrap();
    assert_eq!(format!("{floats:?}"), "[NaN, NaN, inf, -inf]");
    assert_eq!(parse::<Option<f32>>("null"), Ok(None));
}

#[test]
fn a_finite_number_never_becomes_infinite() {
    assert_eq!(parse::<f32>("3.4028235e38"), Ok(f32::MAX));
    for text in ["3.4028236e38", "-1e39", "1e400"] {
        assert!(parse::<f32>(text).is_err(), "{text}");
    }
    assert!(parse::<f64>("-1e400").is_err());
    assert!(parse::<serde::de::IgnoredAny>("[1e400]").is_ok());
}

#[test]
fn enums_maps_and_tuples_are_read_as_serde_json_reads_them() {
    #[derive(Debug, Deserialize, PartialEq)]
    enum Shape {
        Point,
        Circle(f32),
        Box { sides: (u8, u8) },
    }
    let text = r#"{"1": "Point", "-2": {"Circle": 1.5}, "3": {"Box": {"sides": [4, 5]}}}"#;
    let theirs: BTreeMap<i32, Shape> = serde_json::from_str(text).unwrap();
    assert_eq!(parse(text), Ok(theirs));
    assert_eq!(
        parse::<Shape>(r#"{"Box": {"sides": [4, 5, 6]}}"#).unwrap_err(),
        "field `Box.sides`: expected a list of 2, found one of 3"
    );
}

#[test]
fn deep_nesting_and_other_encodings_are_errors() {
    assert!(
        parse::<Value>(&"[".repeat(100_000))
            .unwrap_err()
            .contains("nested over 128 deep")
    );
    let latin1 = super::text(b"\"caf\xe9\"").unwrap_err();
    assert_eq!(
        latin1.to_string(),
        "the text is not UTF-8; save the file as UTF-8"
    );
}

#[test]
fn the_outermost_members_are_noted_as_far_as_they_are_sound() {
    let text = r#"{"a": {"b": [1]} , "\u0063" : 2.0 , "d": tru, "e": 3}"#;
    let (event, members) = super::parse_with_members::<Value>(text, PhantomData);
    assert!(event.is_err());
    assert_eq!(
        members,
        [("a".into(), r#"{"b": [1]}"#), ("c".into(), "2.0")]
    );
}

#[test]
fn a_bound_event_keeps_odd_names_empty_lists_and_nulls() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Jet {
        #[serde(rename = "p\"t")]
        pt: Option<u8>,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Event {
        jets: Vec<Jet>,
    }
    let mut fields = crate::event::Field::of::<Event>();
    fields.bind("jets", "Jet").unwrap();
    let pts = |text| {
        let event = super::parse_bound::<Event>(text, &fields, PhantomData).0;
        let event = event.map_err(|problem| (problem.to_string(), problem.offset()))?;
        Ok(event.jets.iter().map(|jet| jet.pt).collect::<Vec<_>>())
    };
    assert_eq!(pts(r#"{"Jet_p\"t": [1, null]}"#), Ok(vec![Some(1), None]));
    assert_eq!(pts(r#"{"Jet_p\"t": []}"#), Ok(vec![]));
    let message = r#"field `jets[3].p\"t`: expected u8, found integer `256`"#;
    assert_eq!(
        pts(r#"{"Jet_p\"t":[1,2,3,256]}"#),
        Err((message.to_owned(), 0))
    );
}
