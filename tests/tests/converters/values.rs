//! What the built-in converters make of each value.

use std::sync::Arc;

use sonic_runtime::convert::{Conversion, Converter, Losses, Registry};

/// Enough copies of a value for both a vector kernel and the portable one, which takes the tail.
const COPIES: usize = 67;

fn converter(name: &str) -> Arc<dyn Converter> {
    match Registry::default().find(name).unwrap() {
        Conversion::Converted(converter) => converter,
        other => panic!("{name} is {other:?}"),
    }
}

/// The bits that `value` is sent as, and what one such value counts as.
pub(crate) fn encode(name: &str, value: f32) -> (u32, Losses) {
    let converter = converter(name);
    let size = converter.wire_type().size().unwrap();
    let (mut one, mut many) = ([0; 4], vec![0xa5; COPIES * size]);
    let losses = converter.encode(&[value], &mut one[..size]);
    let all_losses = converter.encode(&[value; COPIES], &mut many);
    assert_eq!(many, one[..size].repeat(COPIES), "{name} of {value:e}");
    let copies = COPIES as u64;
    assert_eq!(
        all_losses,
        Losses::new(losses.overflowed * copies, losses.not_finite * copies)
    );
    (u32::from_le_bytes(one), losses)
}

pub(crate) fn assert_decodes(name: &str, bits: u32, expected: f32) {
    let converter = converter(name);
    let size = converter.wire_type().size().unwrap();
    let mut values = [f32::NAN; COPIES];
    converter.decode(&bits.to_le_bytes()[..size].repeat(COPIES), &mut values);
    assert_eq!(
        values.map(f32::to_bits),
        [expected.to_bits(); COPIES],
        "{name} of {bits:#x}"
    );
}

#[test]
fn fixed_point_matches_xilinx_bit_for_bit_in_both_directions() {
    let Some(path) = sonic_tests::shared("fixed-point/vectors.csv") else {
        return;
    };
    let text = std::fs::read_to_string(path).unwrap();
    let rows: Vec<Vec<_>> = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').collect())
        .collect();
    assert_eq!(rows.len(), 3248);
    for row in rows {
        let [
            sign,
            width,
            integer_bits,
            rounding,
            overflow,
            input,
            _,
            raw,
            decoded,
        ] = row[..]
        else {
            panic!("unexpected row {row:?}");
        };
        let kind = if sign == "signed" {
            "ap_fixed"
        } else {
            "ap_ufixed"
        };
        let name = format!("{kind}<{width},{integer_bits},{rounding},{overflow}>");
        let [input, raw] = [input, raw].map(|hex| u32::from_str_radix(hex, 16).unwrap());
        assert_eq!(encode(&name, f32::from_bits(input)).0, raw, "{row:?}");
        assert_decodes(&name, raw, decoded.parse().unwrap());
    }
}

#[test]
fn a_value_overflows_if_it_is_out_of_range_after_rounding() {
    for (name, value, bits, overflowed) in [
        ("ap_fixed<16,6>", 31.9999, 0x7fff, 0),
        ("ap_fixed<16,6>", 32.0, 0x8000, 1),
        ("ap_fixed<16,6>", -32.0, 0x8000, 0),
        ("ap_fixed<16,6>", -32.0001, 0x7fff, 1),
        ("ap_fixed<16,6>", 2_097_152.0 + 0.25, 0x0100, 1),
        ("ap_fixed<16,6>", f32::MAX, 0, 1),
        ("ap_fixed<16,6,AP_RND,AP_SAT>", 31.9999, 0x7fff, 1),
        ("ap_fixed<16,6,AP_TRN,AP_SAT_SYM>", -32.0, 0x8001, 1),
        ("ap_ufixed<8,1,AP_TRN,AP_SAT>", -1e-9, 0, 1),
        ("ap_ufixed<8,1,AP_RND,AP_SAT>", -1e-9, 0, 0),
        ("ap_ufixed<32,32>", 4_294_967_040.0, 0xffff_ff00, 0),
    ] {
        assert_eq!(
            encode(name, value),
            (bits, Losses::new(overflowed, 0)),
            "{name} of {value}"
        );
    }
}

#[test]
fn nan_becomes_zero_and_an_infinity_follows_the_overflow_mode() {
    for (mode, above, below) in [
        ("AP_WRAP", 0, 0),
        ("AP_SAT", 0x7fff, 0x8000),
        ("AP_SAT_ZERO", 0, 0),
        ("AP_SAT_SYM", 0x7fff, 0x8001),
    ] {
        let name = format!("ap_fixed<16,6,AP_RND,{mode}>");
        for (value, bits) in [
            (f32::NAN, 0),
            (f32::INFINITY, above),
            (f32::NEG_INFINITY, below),
        ] {
            assert_eq!(
                encode(&name, value),
                (bits, Losses::new(0, 1)),
                "{name} of {value}"
            );
        }
    }
}

#[test]
fn decoding_ignores_the_bits_above_the_width() {
    assert_decodes("ap_fixed<12,4>", 0x0f00, -1.0);
    assert_decodes("ap_fixed<12,4>", 0xff00, -1.0);
    assert_decodes("ap_ufixed<12,4>", 0xff00, 15.0);
}

#[test]
fn half_floats_round_to_nearest_even() {
    for (name, one, spacing) in [
        ("fp16", 0x3c00, 1.0 / 1024.0),
        ("bf16", 0x3f80, 1.0 / 128.0),
    ] {
        for (steps, rounded) in [(0.0, 0), (0.5, 0), (0.51, 1), (1.5, 2), (2.5, 2)] {
            assert_eq!(
                encode(name, 1.0 + steps * spacing),
                (one + rounded, Losses::default())
            );
        }
        assert_decodes(name, one + 1, 1.0 + spacing);
    }
}

#[test]
fn half_floats_count_what_becomes_infinite_apart_from_what_was() {
    assert_eq!(encode("fp16", 65_519.0), (0x7bff, Losses::new(0, 0)));
    assert_eq!(encode("fp16", -65_520.0), (0xfc00, Losses::new(1, 0)));
    assert_eq!(encode("fp16", f32::INFINITY), (0x7c00, Losses::new(0, 1)));
    assert_eq!(encode("bf16", f32::MAX), (0x7f80, Losses::new(1, 0)));
    assert_eq!(encode("bf16", f32::NAN).1, Losses::new(0, 1));
}

#[test]
fn half_floats_keep_their_order_in_a_long_unaligned_tensor() {
    let values: Vec<f32> = (0..5000_u16).map(|i| f32::from(i % 251)).collect();
    for converter in ["fp16", "bf16"].map(converter) {
        let (mut wire, mut back) = (vec![0; 1 + 2 * values.len()], vec![0.0; values.len()]);
        converter.encode(&values, &mut wire[1..]);
        converter.decode(&wire[1..], &mut back);
        assert_eq!(back, values);
    }
}
