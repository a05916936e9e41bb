//! hls4ml's other types, against the C++ headers in its package.

use std::ffi::OsString;
use std::fs;

use sonic_runtime::convert::FixedLayout;
use sonic_tests::{python, run_python};
use tempfile::TempDir;

use crate::values::{assert_decodes, encode};

fn types() -> Vec<String> {
    let mut types = Vec::new();
    for width in [1, 2, 8, 13, 31, 32] {
        types.extend([
            format!("ap_int<{width}>"),
            format!("ap_uint<{width}>"),
            format!("ac_int<{width}>"),
            format!("ac_int<{width}, false>"),
        ]);
    }
    types.extend(["ac_fixed<16,6>", "ac_fixed<18,8,true,AC_RND>"].map(str::to_owned));
    for rounding in "TRN TRN_ZERO RND RND_ZERO RND_MIN_INF RND_INF RND_CONV".split(' ') {
        for overflow in ["WRAP", "SAT", "SAT_ZERO", "SAT_SYM"] {
            let formats = ["2,1,true", "8,-2,true", "9,12,false", "32,12,true"];
            types.extend(
                formats.map(|format| format!("ac_fixed<{format},AC_{rounding},AC_{overflow}>")),
            );
        }
    }
    types
}

#[test]
fn integers_and_ac_fixed_match_hls4mls_headers_bit_for_bit() {
    let Some(python) = python() else { return };
    let (folder, types) = (TempDir::new().unwrap(), types());
    let mut arguments = vec![OsString::from(folder.path())];
    arguments.extend(types.iter().map(OsString::from));
    run_python(&python, "tests/python/hls_types.py", &arguments);

    let converted = fs::read_to_string(folder.path().join("converted.tsv")).unwrap();
    assert_eq!(converted.lines().count(), types.len() * 53 * 15 * 9);
    let mut lines: Vec<_> = converted.lines().collect();
    lines.sort_unstable();
    lines.dedup();
    for line in lines {
        let fields: Vec<_> = line.split('\t').collect();
        let [value, bits, decoded] = [1, 2, 3].map(|i| u32::from_str_radix(fields[i], 16).unwrap());
        let (name, value) = (fields[0], f32::from_bits(value));
        assert_eq!(encode(name, value).0, bits, "{name} of {value:e}");
        assert_decodes(name, bits, f32::from_bits(decoded));
    }
}

#[test]
fn a_layout_keeps_the_bits_that_f32_would_round() {
    let layout = FixedLayout::of("ap_fixed<32,12>").unwrap();
    let highest = 2048.0 - 1.0 / 1_048_576.0;
    assert_eq!(layout.range(), -2048.0..=highest);
    for (bits, value) in [(0x7fff_ffff, highest), (0xfff8_0000, -0.5)] {
        assert_eq!(layout.value(bits).to_bits(), f64::to_bits(value));
        assert_eq!(layout.bits(value), bits);
    }
    assert!(FixedLayout::of("fp16").is_none());
}
