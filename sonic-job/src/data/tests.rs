use sonic_client::tensor::{Fixed, Shape, Var, bf16, f16};

use super::{Batch, Input, Text, Value};
use crate::parse_event;

/// Whether it is a list, and the dimensions of each entry.
fn read<S: Shape<Element: Value> + ?Sized>(text: &str) -> String {
    match parse_event::<Input<S>>(text) {
        Ok(input) if input.tensor.is_list => format!("list {input:?}"),
        Ok(input) => format!("one {input:?}"),
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_depth_tells_one_entry_from_a_list() {
    assert_eq!(read::<[f32; 2]>("[1, 2]"), "one Input[[2]]");
    assert_eq!(read::<[f32; 2]>("[[1, 2]]"), "list Input[[2]]");
    assert_eq!(
        read::<[i64]>("[[1, 2], [], [3]]"),
        "list Input[[2], [0], [1]]"
    );
    assert_eq!(
        read::<Fixed<2, [u8]>>("[[[1], [2]], [[], []]]"),
        "list Input[[2, 1], [2, 0]]"
    );
    assert_eq!(
        read::<Var<[[u8; 1]]>>("[[[1], [2]]]"),
        "one Input[[1, 2, 1]]"
    );
    assert_eq!(read::<[[bool; 1]; 1]>("true"), "one Input[[1, 1]]");
    assert_eq!(read::<f64>("[1, 2]"), "list Input[[], []]");
}

#[test]
fn empty_lists_are_one_entry_if_they_can_be() {
    assert_eq!(read::<[f32]>("[]"), "one Input[[0]]");
    assert_eq!(read::<[f32; 2]>("[]"), "list Input[]");
    assert_eq!(read::<[[f32; 3]]>("[]"), "one Input[[0, 3]]");
    assert_eq!(read::<[[f32; 3]]>("[[]]"), "list Input[[0, 3]]");
    assert_eq!(read::<Fixed<2, [f32]>>("[[], []]"), "one Input[[2, 0]]");
}

#[test]
fn a_wrong_shape_is_an_error_that_gives_the_right_one() {
    for (text, found) in [
        ("[[1, 2], [3]]", "a list of 1 where dimension 1 has 2"),
        ("[[1], [2], [3]]", "a list of 3 where dimension 0 has 2"),
        (
            "[[[1], [2]], [[3]]]",
            "a list of 1 where dimension 0 has 2 in entry 1",
        ),
        ("[1, 2, 3, 4]", "shape [4]"),
        ("[[1], 2]", "lists of uneven depth"),
        ("[[1], [[]]]", "lists of uneven depth"),
        ("[[[[1]]]]", "lists that are nested deeper"),
        ("7", "a single value"),
        ("null", "null"),
    ] {
        let error = read::<Fixed<2, [f32]>>(text);
        let expected = format!("expected shape [2, -1] or a list of such entries, found {found}");
        assert!(error.ends_with(&expected), "{text}: {error}");
    }
}

#[test]
fn each_kind_of_element_is_read_exactly_or_refused() {
    fn values<E: Value>(text: &str) -> String {
        match parse_event::<Input<[E]>>(text) {
            Ok(input) => format!("{:?}", input.flat(0)),
            Err(error) => error.to_string(),
        }
    }
    assert_eq!(
        values::<f16>("[0.5, null, Infinity, 65519]"),
        "[0.5, NaN, inf, 65504.0]"
    );
    assert!(values::<f16>("[65520]").contains("expected a number that fits f16"));
    assert!(values::<bf16>("[-3.4e38]").contains("expected a number that fits bf16"));
    assert!(values::<f32>("[1e39]").contains("expected a number that fits f32"));
    assert_eq!(values::<bf16>("[257]"), "[256.0]");
    assert_eq!(values::<bool>("[true, 0, 1.0]"), "[true, false, true]");
    assert_eq!(
        values::<u64>("[18446744073709551615, 2.0]"),
        "[18446744073709551615, 2]"
    );
    assert_eq!(
        values::<Text>(r#"["a", {"hex": "ff00"}]"#),
        "[Text([97]), Text([255, 0])]"
    );
    assert_eq!(
        values::<i8>("[1, 128]"),
        "field `[1]`: expected an integer that fits i8, found integer `128`"
    );
    assert_eq!(values::<i64>("[9007199254740993.0]"), "[9007199254740993]");
    assert!(values::<i64>("[1.0000000000000000001]").contains("expected an integer"));
    assert!(values::<f64>("[9007199254740993]").contains("holds exactly"));
    assert!(values::<bool>("[2]").contains("expected true, false, 0 or 1"));
}

#[test]
fn an_entry_of_eight_megabytes_stays_off_a_small_stack() {
    const LEN: usize = 1 << 20;
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let filled = small.spawn(|| {
        let input: Input<[f64; LEN]> =
            parse_event(&format!("[{}2]", "1,".repeat(LEN - 1))).unwrap();
        let mut buffer = vec![0.0; LEN];
        let entry: &mut [f64; LEN] = buffer.as_mut_slice().try_into().unwrap();
        input.fill(0, entry).unwrap();
        buffer.iter().sum::<f64>().to_string()
    });
    assert_eq!(filled.unwrap().join().unwrap(), (LEN + 1).to_string());
}

#[test]
fn outputs_take_the_form_of_the_inputs() {
    let [one, list, two] =
        ["[1]", "[[1]]", "[[1], [2]]"].map(|text| parse_event::<Input<[u8; 1]>>(text).unwrap());
    let batch = |input| Batch::new().with("a", input).unwrap();
    let written =
        |input| serde_json::to_string(&batch(input).output(&[[[f32::NAN, 0.5]]][..])).unwrap();
    assert_eq!(written(&one), "[[null,0.5]]");
    assert_eq!(written(&list), "[[[null,0.5]]]");

    let long = serde_json::to_value(batch(&one).output(&[[f16::ONE; 100]][..])).unwrap();
    assert_eq!(long, serde_json::json!(vec![1.0; 100]));
    assert_eq!(
        serde_json::to_string(&Text(vec![255, 0])).unwrap(),
        r#"{"hex":"ff00"}"#
    );
    let error = batch(&one).with("b", &two).unwrap_err().to_string();
    assert!(error.ends_with("`a` has 1, `b` has 2"), "{error}");
}
