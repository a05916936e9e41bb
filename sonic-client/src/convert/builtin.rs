//! The names of the built-in converters.
//!
//! The parser is `const`, so the derive checks a name with the code that later resolves it.

use super::fixed_point::{Format, Overflow, Rounding};
use super::half_float::{BF16, FP16, HalfFloat};
use crate::Datatype;

/// The names other than the standard ones, as an error lists them.
pub(super) const SPELLINGS: &str = "ap_fixed<W,I[,Q,O]>, ap_ufixed<W,I[,Q,O]>, ap_int<W>, \
    ap_uint<W>, ac_fixed<W,I[,S,Q,O]>, ac_int<W[,S]>, fp16, bf16, \
    FloatApFixed16F6Converter, FloatToApFixed16F6";

const NO_SUCH_NAME: &str = "no converter has this name";
const MALFORMED: &str = "fixed point is written like `ap_fixed<16,6>` or \
    `ap_fixed<16,6,AP_RND,AP_SAT>`";
const MALFORMED_AC: &str = "this type is written like `ac_fixed<16,6,true>` or \
    `ac_fixed<16,6,true,AC_RND,AC_SAT>`";
const MALFORMED_INTEGER: &str = "an integer is written like `ap_int<8>` or `ac_int<8,false>`";

type Modes = (Rounding, Overflow);
type Parsed = Result<Builtin, &'static str>;

const DEFAULT_MODES: Modes = (Rounding::Trn, Overflow::Wrap);

#[derive(Clone, Copy, Debug)]
pub(super) enum Builtin {
    Standard(Datatype),
    Fixed(Format),
    Half(HalfFloat),
}

/// The wire type of the built-in converter of this name, if there is one.
#[must_use]
pub const fn builtin_wire_type(name: &str) -> Option<Datatype> {
    match parse(name) {
        Ok(Builtin::Standard(datatype)) => Some(datatype),
        Ok(Builtin::Fixed(format)) => Some(format.wire_type()),
        Ok(Builtin::Half(half)) => Some(half.datatype),
        Err(_) => None,
    }
}

/// The name of the converter that leaves `datatype` as it is.
pub(super) const fn standard_name(datatype: Datatype) -> &'static str {
    match datatype {
        Datatype::Bool => "BoolStandardConverter",
        Datatype::Uint8 => "Uint8StandardConverter",
        Datatype::Uint16 => "Uint16StandardConverter",
        Datatype::Uint32 => "Uint32StandardConverter",
        Datatype::Uint64 => "Uint64StandardConverter",
        Datatype::Int8 => "Int8StandardConverter",
        Datatype::Int16 => "Int16StandardConverter",
        Datatype::Int32 => "Int32StandardConverter",
        Datatype::Int64 => "Int64StandardConverter",
        Datatype::Fp16 => "Fp16StandardConverter",
        Datatype::Fp32 => "FloatStandardConverter",
        Datatype::Fp64 => "DoubleStandardConverter",
        Datatype::Bytes => "BytesStandardConverter",
        Datatype::Bf16 => "Bf16StandardConverter",
        _ => "StandardConverter",
    }
}

/// Reads a name, or says what is wrong with it.
pub(super) const fn parse(name: &str) -> Parsed {
    let mut text = Cursor(name.as_bytes().trim_ascii());
    let mut index = 0;
    while index < Datatype::ALL.len() {
        if text.is(standard_name(Datatype::ALL[index])) {
            return Ok(Builtin::Standard(Datatype::ALL[index]));
        }
        index += 1;
    }
    if text.is("fp16") {
        Ok(Builtin::Half(FP16))
    } else if text.is("bf16") {
        Ok(Builtin::Half(BF16))
    } else if text.eat("FloatApFixed") {
        cmssw(text, "Converter")
    } else if text.eat("FloatToApFixed") {
        cmssw(text, "")
    } else if text.eat("ap_fixed") || text.eat("fixed") {
        ap_fixed(text, true)
    } else if text.eat("ap_ufixed") || text.eat("ufixed") {
        ap_fixed(text, false)
    } else if text.eat("ap_int") {
        ap_int(text, true)
    } else if text.eat("ap_uint") {
        ap_int(text, false)
    } else if text.eat("ac_fixed") {
        ac_fixed(text)
    } else if text.eat("ac_int") {
        ac_int(text)
    } else {
        Err(NO_SUCH_NAME)
    }
}

/// Reads the `16F6` of CMSSW's names, where 6 is the integer bits.
const fn cmssw(mut text: Cursor<'_>, ending: &str) -> Parsed {
    match (text.integer(), text.eat("F"), text.integer()) {
        (Some(width), true, Some(integer_bits)) if text.is(ending) => {
            fixed(true, width, integer_bits, DEFAULT_MODES)
        }
        _ => Err(NO_SUCH_NAME),
    }
}

/// Reads `<W,I[,Q[,O[,N]]]>`. hls4ml prints all five, and leaves `AP_` off the modes.
const fn ap_fixed(mut text: Cursor<'_>, signed: bool) -> Parsed {
    let Some((width, integer_bits)) = text.width_and_integer_bits() else {
        return Err(MALFORMED);
    };
    match text.modes("AP_") {
        Err(reason) => Err(reason),
        Ok(_) if text.punctuation(",") && !matches!(text.integer(), Some(0)) => {
            Err("the number of saturation bits must be 0")
        }
        Ok(modes) if text.closes() => fixed(signed, width, integer_bits, modes),
        Ok(_) => Err(MALFORMED),
    }
}

/// Reads `<W,I[,S[,Q[,O]]]>`. The type holds the same values as the `ap_` type with those modes.
const fn ac_fixed(mut text: Cursor<'_>) -> Parsed {
    let (Some((width, integer_bits)), Some(signed)) =
        (text.width_and_integer_bits(), text.signedness())
    else {
        return Err(MALFORMED_AC);
    };
    match text.modes("AC_") {
        Ok(modes) if text.closes() => fixed(signed, width, integer_bits, modes),
        Ok(_) => Err(MALFORMED_AC),
        Err(reason) => Err(reason),
    }
}

/// Reads `<W>`. The type rounds toward zero, as C does.
const fn ap_int(mut text: Cursor<'_>, signed: bool) -> Parsed {
    let (Some(width), true) = (text.width(), text.closes()) else {
        return Err(MALFORMED_INTEGER);
    };
    let mut parsed = fixed(signed, width, width, (Rounding::TrnZero, Overflow::Wrap));
    if let Ok(Builtin::Fixed(format)) = &mut parsed {
        format.is_ap_int = true;
    }
    parsed
}

/// Reads `<W[,S]>`. Unlike `ap_int`, the type rounds down.
const fn ac_int(mut text: Cursor<'_>) -> Parsed {
    match (text.width(), text.signedness(), text.closes()) {
        (Some(width), Some(signed), true) => fixed(signed, width, width, DEFAULT_MODES),
        _ => Err(MALFORMED_INTEGER),
    }
}

const fn fixed(signed: bool, width: i32, integer_bits: i32, (rounding, overflow): Modes) -> Parsed {
    match (width, integer_bits) {
        // These limits keep both the scale and its inverse normal `f32` numbers.
        (1..=32, -64..=64) => Ok(Builtin::Fixed(Format {
            signed,
            width: width.unsigned_abs(),
            integer_bits,
            rounding,
            overflow,
            is_ap_int: false,
        })),
        (1..=32, _) => Err("the integer bits must be from -64 to 64"),
        _ => Err("the width must be from 1 to 32 bits"),
    }
}

/// The part of a name that is still unread.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    const fn eat(&mut self, prefix: &str) -> bool {
        let (prefix, mut matched) = (prefix.as_bytes(), 0);
        while matched < prefix.len() {
            if matched == self.0.len() || self.0[matched] != prefix[matched] {
                return false;
            }
            matched += 1;
        }
        self.0 = self.0.split_at(matched).1;
        true
    }

    const fn is(mut self, whole: &str) -> bool {
        self.eat(whole) && self.0.is_empty()
    }

    /// Eats `mark` and the spaces around it.
    const fn punctuation(&mut self, mark: &str) -> bool {
        self.0 = self.0.trim_ascii_start();
        let found = self.eat(mark);
        self.0 = self.0.trim_ascii_start();
        found
    }

    const fn integer(&mut self) -> Option<i32> {
        let sign = if self.eat("-") { -1 } else { 1 };
        let [b'0'..=b'9', ..] = self.0 else {
            return None;
        };
        let mut value = 0_i32;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            let digit = (*digit - b'0') as i32;
            value = value.saturating_mul(10).saturating_add(digit);
            self.0 = rest;
        }
        Some(sign * value)
    }

    /// Reads `<W`.
    const fn width(&mut self) -> Option<i32> {
        if self.punctuation("<") {
            self.integer()
        } else {
            None
        }
    }

    /// Reads `<W,I`.
    const fn width_and_integer_bits(&mut self) -> Option<(i32, i32)> {
        match (self.width(), self.punctuation(","), self.integer()) {
            (Some(width), true, Some(integer_bits)) => Some((width, integer_bits)),
            _ => None,
        }
    }

    /// Reads the `,true` or `,false` of an `ac_` type, which is signed if it has neither.
    const fn signedness(&mut self) -> Option<bool> {
        if !self.punctuation(",") || self.eat("true") {
            Some(true)
        } else if self.eat("false") {
            Some(false)
        } else {
            None
        }
    }

    /// Reads `[,Q[,O]]`. Each mode may have `prefix`.
    const fn modes(&mut self, prefix: &str) -> Result<Modes, &'static str> {
        if !self.punctuation(",") {
            return Ok(DEFAULT_MODES);
        }
        let Some(rounding) = self.mode(prefix, &Rounding::NAMES) else {
            return Err(
                "the rounding mode must be AP_TRN, AP_TRN_ZERO, AP_RND, AP_RND_ZERO, \
                AP_RND_MIN_INF, AP_RND_INF or AP_RND_CONV, with AC_ for an ac_fixed",
            );
        };
        if !self.punctuation(",") {
            return Ok((rounding, Overflow::Wrap));
        }
        match self.mode(prefix, &Overflow::NAMES) {
            Some(overflow) => Ok((rounding, overflow)),
            None => Err(
                "the overflow mode must be AP_WRAP, AP_SAT, AP_SAT_ZERO or AP_SAT_SYM, with AC_ \
                for an ac_fixed",
            ),
        }
    }

    /// Whether only `>` is left.
    const fn closes(mut self) -> bool {
        self.punctuation(">") && self.is("")
    }

    const fn mode<T: Copy>(&mut self, prefix: &str, mut names: &[(T, &str)]) -> Option<T> {
        self.eat(prefix);
        while let [(mode, name), others @ ..] = names {
            let mut rest = *self;
            // `RND` is also the start of `RND_INF`.
            if rest.eat(name) && !matches!(rest.0, [b'A'..=b'Z' | b'_', ..]) {
                *self = rest;
                return Some(*mode);
            }
            names = others;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convert::Registry;

    const _: () = assert!(matches!(
        builtin_wire_type("ap_fixed<16,6>"),
        Some(Datatype::Uint16)
    ));

    #[test]
    fn every_spelling_has_one_canonical_name() {
        for (spelling, canonical) in [
            ("FloatApFixed16F6Converter", "ap_fixed<16,6>"),
            ("FloatToApFixed16F6", "ap_fixed<16,6>"),
            (" ap_fixed < 16 , 6 > ", "ap_fixed<16,6>"),
            ("fixed<16,6,TRN,WRAP,0>", "ap_fixed<16,6>"),
            ("ap_fixed<8,-2,AP_RND>", "ap_fixed<8,-2,AP_RND,AP_WRAP>"),
            (
                "ufixed<8,1,RND_CONV,SAT>",
                "ap_ufixed<8,1,AP_RND_CONV,AP_SAT>",
            ),
            ("ac_fixed<16, 6>", "ap_fixed<16,6>"),
            (
                "ac_fixed<8,1,false,AC_RND,AC_SAT>",
                "ap_ufixed<8,1,AP_RND,AP_SAT>",
            ),
            ("ac_int<8, false>", "ap_ufixed<8,8>"),
            ("ap_uint< 8 >", "ap_uint<8>"),
            ("bf16", "bf16"),
        ] {
            let found = Registry::default().find(spelling).unwrap();
            assert_eq!(found.name(), canonical);
        }
    }

    #[test]
    fn every_datatype_has_a_standard_converter() {
        for &datatype in Datatype::ALL {
            assert_eq!(builtin_wire_type(standard_name(datatype)), Some(datatype));
        }
    }

    #[test]
    fn fixed_point_travels_in_the_smallest_unsigned_type() {
        for (width, datatype) in [
            (1, Datatype::Uint8),
            (8, Datatype::Uint8),
            (9, Datatype::Uint16),
            (16, Datatype::Uint16),
            (17, Datatype::Uint32),
            (32, Datatype::Uint32),
        ] {
            let name = format!("ap_fixed<{width},1>");
            assert_eq!(builtin_wire_type(&name), Some(datatype));
        }
    }

    #[test]
    fn a_wrong_name_says_which_part_is_wrong() {
        for (name, reason) in [
            ("", "no converter"),
            ("FloatApFixed16F6", "no converter"),
            ("ap_fixd<16,6>", "no converter"),
            ("ap_fixed<16>", "is written like"),
            ("ap_fixed<16,6", "is written like"),
            ("ap_fixed<16,6>x", "is written like"),
            ("ap_int<8,8>", "is written like"),
            ("ac_int<8,yes>", "is written like"),
            ("ac_fixed<16,6,AC_RND>", "is written like"),
            ("ac_fixed<16,6,true,AC_RND_CONV_ODD>", "rounding mode"),
            ("ap_uint<33>", "width"),
            ("ap_fixed<0,0>", "width"),
            ("ap_fixed<33,6>", "width"),
            ("ap_fixed<4294967312,6>", "width"),
            ("ap_fixed<16,-65>", "integer bits"),
            ("ap_fixed<16,6,AP_SAT>", "rounding mode"),
            ("ap_fixed<16,6,AP_RND,AP_WRAP_SM>", "overflow mode"),
            ("ap_fixed<16,6,AP_RND,AP_WRAP,1>", "saturation bits"),
        ] {
            let found = parse(name).unwrap_err();
            assert!(found.contains(reason), "{name}: {found}");
        }
    }
}
