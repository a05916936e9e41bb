//! `convert`.

use std::collections::BTreeMap;
use std::fs;

use sonic_tests::shared;

use crate::support::{Ran, assert_has, codegen, run_with_input};

fn convert(converter: &str, input: impl AsRef<[u8]>) -> Ran {
    run_with_input(&mut codegen(["convert", converter]), input)
}

#[test]
fn it_prints_the_value_the_bits_and_the_exact_decoded_value() {
    let ran = convert("ap_fixed<16,6>", "1.5\n-0.0001\n31.9999\n").success();
    assert_eq!(
        ran.stdout,
        "1.5 600 1.5\n-0.0001 ffff -0.0009765625\n31.9999 7fff 31.9990234375\n"
    );
    assert_eq!(ran.stderr, "");
}

#[test]
fn it_agrees_with_every_value_that_xilinx_converted() {
    let Some(path) = shared("fixed-point/vectors.csv") else {
        return;
    };
    let text = fs::read_to_string(path).unwrap();
    let mut formats = BTreeMap::<_, Vec<_>>::new();
    for row in text.lines().skip(1) {
        let row: Vec<_> = row.split(',').collect();
        let kind = if row[0] == "signed" {
            "ap_fixed"
        } else {
            "ap_ufixed"
        };
        let name = format!("{kind}<{}>", row[1..5].join(","));
        formats
            .entry(name)
            .or_default()
            .push([row[6], row[7], row[8]]);
    }
    let mut compared = 0;
    for (name, rows) in formats {
        let values: Vec<_> = rows.iter().map(|row| row[0]).collect();
        let printed = convert(&name, values.join("\n")).success().stdout;
        for (line, [value, bits, decoded]) in printed.lines().zip(rows) {
            let found: Vec<_> = line.split(' ').collect();
            assert_eq!(found[..2], [value, bits], "{name}");
            let single = |text: &str| text.parse::<f32>().unwrap().to_bits();
            assert_eq!(single(found[2]), single(decoded), "{name}: {line}");
            compared += 1;
        }
    }
    assert_eq!(compared, 3248);
}

#[test]
fn values_that_do_not_fit_are_counted_on_stderr() {
    let ran = convert("FloatApFixed16F6Converter", "33\nNaN\n-inf\n1\n").success();
    assert_has(&ran.stdout, &["33 8400 -31\n"]);
    assert_has(&ran.stderr, &["1 overflowed, 2 not finite"]);
}

#[test]
fn standard_converters_show_the_bits_as_they_are() {
    for (converter, value, line) in [
        ("FloatStandardConverter", "1", "1 3f800000 1\n"),
        ("Int64StandardConverter", "-2", "-2 fffffffffffffffe -2\n"),
        ("fp16", "0.1", "0.1 2e66 0.0999755859375\n"),
        ("bf16", "-2", "-2 c000 -2\n"),
    ] {
        assert_eq!(convert(converter, value).success().stdout, line);
    }
    convert("Int64StandardConverter", "0.5").failure(&["expected an integer"]);
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
    let ran = convert("fp16", "\u{feff}1\r\n\r\n  2 \r\n").success();
    assert_eq!(ran.stdout, "1 3c00 1\n2 4000 2\n");
}

#[test]
fn a_bad_line_is_named_and_the_results_before_it_are_kept() {
    let ran = convert("fp16", "1\n\n1,5\n2\n").failure(&["line 3", "`1,5`"]);
    assert_eq!(ran.stdout, "1 3c00 1\n");
    convert("fp16", b"1\n\xff\n").failure(&["line 2", "UTF-8"]);
    convert("fp16", "1".repeat(1 << 20)).failure(&["line 1", "too long"]);
}

#[test]
fn an_unknown_converter_lists_the_known_ones() {
    convert("ap_fixd<16,6>", "").failure(&["ap_fixd<16,6>", "FloatStandardConverter"]);
}
