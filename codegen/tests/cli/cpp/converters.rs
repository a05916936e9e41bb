//! The C++ converters, against Xilinx's values and against the runtime's converters.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use sonic_runtime::convert::{Conversion, Registry};
use sonic_tests::shared;

use super::area::Area;
use crate::support::{assert_has, run_with_input};

/// What `convert.cc` prints for each converter and the bits of a float.
fn convert(program: &mut Command, cases: &[(String, u32)]) -> Vec<String> {
    let mut input = String::new();
    for (name, bits) in cases {
        writeln!(input, "{name}\t{bits:x}").unwrap();
    }
    let printed = run_with_input(program, input).success().stdout;
    assert_eq!(printed.lines().count(), cases.len());
    printed.lines().map(str::to_owned).collect()
}

/// The same line, from the runtime.
fn expected(name: &str, bits: u32) -> Option<String> {
    let conversion = Registry::default().find(name).ok()?;
    let datatype = conversion.wire_type();
    let Conversion::Converted(converter) = conversion else {
        return Some(datatype.to_string());
    };
    let (mut word, mut decoded) = ([0; 4], [0.0]);
    let wire = &mut word[..datatype.size().unwrap()];
    let losses = converter.encode(&[f32::from_bits(bits)], wire);
    converter.decode(wire, &mut decoded);
    let (encoded, decoded) = (u32::from_le_bytes(word), decoded[0].to_bits());
    let (overflowed, not_finite) = (losses.overflowed, losses.not_finite);
    Some(format!(
        "{datatype} {encoded:x} {decoded:x} {overflowed} {not_finite}"
    ))
}

fn program(area: &Area, flags: &[&str]) -> Command {
    area.header("Rows", "tests/configs/rows")
        .program("convert.cc", flags)
}

#[test]
fn all_3248_reference_values_match_in_both_directions() {
    let (Some(area), Some(vectors)) = (Area::new(), shared("fixed-point/vectors.csv")) else {
        return;
    };
    let vectors = fs::read_to_string(vectors).unwrap();
    let (mut cases, mut wanted) = (Vec::new(), Vec::new());
    for row in vectors.lines().skip(1) {
        let fields: Vec<_> = row.split(',').collect();
        let kind = if fields[0] == "signed" { "" } else { "u" };
        let name = format!("ap_{kind}fixed<{}>", fields[1..5].join(","));
        let hex = |field: &str| u32::from_str_radix(field, 16).unwrap();
        cases.push((name, hex(fields[5])));
        let decoded: f32 = fields[8].parse().unwrap();
        wanted.push(format!(" {:x} {:x} ", hex(fields[7]), decoded.to_bits()));
    }
    assert_eq!(cases.len(), 3248);
    let found = convert(&mut program(&area, &[]), &cases);
    for ((case, found), wanted) in cases.iter().zip(found).zip(wanted) {
        let numbers = &found[found.find(' ').unwrap()..];
        assert!(
            numbers.starts_with(&wanted),
            "{case:x?}: {found}, not{wanted}"
        );
    }
}

/// The reference values have no NaN, infinity or 16-bit float. CMSSW builds some packages with
/// `-ffast-math`, under which a compiler takes no float to be NaN.
#[test]
fn names_special_values_and_losses_agree_with_the_runtime() {
    let Some(area) = Area::new() else { return };
    let mut program = program(&area, &["-O1", "-ffast-math"]);

    let mut names: Vec<_> =
        "fp16|bf16|FloatApFixed16F6Converter|FloatToApFixed18F8| ap_fixed < 8 , -2 > \
        |fixed<16,6,RND,SAT,0>|ufixed<8,1,RND_CONV>|ap_ufixed<32,64>|ap_fixed<32,-64>\
        |ap_int<1>|ap_int<12>|ap_uint<32>|ac_int<8>|ac_int<17, false>|ac_fixed<16,6>\
        |ac_fixed<9,2,false,AC_RND_CONV,AC_SAT>"
            .split('|')
            .map(str::to_owned)
            .collect();
    for rounding in "TRN TRN_ZERO RND RND_ZERO RND_MIN_INF RND_INF RND_CONV".split(' ') {
        for overflow in ["WRAP", "SAT", "SAT_ZERO", "SAT_SYM"] {
            let formats = ["fixed<1,1", "fixed<16,6", "ufixed<9,12", "fixed<32,30"];
            names.extend(formats.map(|format| format!("ap_{format},AP_{rounding},AP_{overflow}>")));
        }
    }
    // Both signs of every exponent, with fractions at and beside the ties of each kind of converter.
    let fractions = [
        0, 1, 0x1000, 0x3000, 0x8000, 0x1_8000, 0x20_0001, 0x40_0000, 0x7f_efff, 0x7f_ffff,
    ];
    let values = (0..512).flat_map(|top| fractions.map(|fraction| top << 23 | fraction));
    let mut cases = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let is_wanted = |&(position, bits): &(usize, u32)| {
            let value = f32::from_bits(bits);
            // Which NaN a 16-bit float keeps is not defined, so those are only counted, below.
            if name.ends_with("16") {
                !value.is_nan()
            } else {
                !value.is_normal() || (position + index) % 7 == 0
            }
        };
        let values = values.clone().enumerate().filter(is_wanted);
        cases.extend(values.map(|(_, bits)| (name.clone(), bits)));
    }
    cases.extend(["fp16", "bf16"].map(|name| (name.to_owned(), f32::NAN.to_bits())));
    let standard =
        "Bool Uint8 Uint16 Uint32 Uint64 Int8 Int16 Int32 Int64 Fp16 Bf16 Float Double Bytes";
    cases.extend(
        standard
            .split(' ')
            .map(|stem| (format!("{stem}StandardConverter"), 0)),
    );
    for ((name, bits), found) in cases.iter().zip(convert(&mut program, &cases)) {
        assert_eq!(Some(found), expected(name, *bits), "{name} of {bits:x}");
    }

    for (name, reason) in [
        ("", "no converter has this name"),
        ("FloatApFixed16F6", "no converter has this name"),
        ("ap_fixed<16>", "ap_fixed<W,I[,Q,O]>"),
        ("ap_fixed<16,6>x", "no converter has this name"),
        ("ap_fixed<4294967312,6>", "no converter has this name"),
        ("ap_int<8,8>", "no converter has this name"),
        ("ac_int<8,yes>", "no converter has this name"),
        ("ac_fixed<16,6,true,AC_RND_CONV_ODD>", "the rounding mode"),
        ("ap_fixed<33,6>", "the width"),
        ("ap_fixed<16,-65>", "the integer bits"),
        ("ap_fixed<16,6,AP_SAT>", "the rounding mode"),
        ("ap_fixed<16,6,AP_RND,AP_WRAP_SM>", "the overflow mode"),
        ("ap_fixed<16,6,AP_RND,AP_WRAP,1>", "saturation bits"),
    ] {
        assert_eq!(expected(name, 0), None);
        let found = convert(&mut program, &[(name.to_owned(), 0)]);
        assert_has(&found[0], &[&format!("converter `{name}`: "), reason]);
    }
}
