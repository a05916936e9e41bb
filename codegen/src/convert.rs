//! `sonic-codegen convert`.

use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Read, Write};

use sonic_client::Datatype;
use sonic_client::convert::{Conversion, Losses, Registry};
use sonic_schema::Diagnostic;

use crate::console::{self, printable};
use crate::error::{Error, Result};

/// Far more than the digits of any `f64`, so that a file with no line ends is refused at once.
const MAX_LINE_BYTES: u64 = 4096;

/// A value's bits on the wire, and what they decode to.
type Converted = (u64, String);

pub(crate) fn run(name: &str, input: impl Read, out: &mut impl Write) -> Result {
    let conversion = find(name)?;
    let (mut input, mut out) = (BufReader::new(input), BufWriter::new(out));
    let mut losses = Losses::default();
    for number in 1_u64.. {
        // Someone who types the numbers wants each answer before the next.
        if input.buffer().is_empty() {
            out.flush()?;
        }
        let at_line = |problem| Error::new(format!("standard input, line {number}: {problem}"));
        let Some(line) = read_line(&mut input).map_err(at_line)? else {
            break;
        };
        let text = sonic_text::unmarked(&line).trim();
        if !text.is_empty() {
            let (bits, decoded) = convert(&conversion, text, &mut losses)
                .map_err(|expected| format!("expected {expected}, found `{}`", printable(text)))
                .map_err(at_line)?;
            writeln!(out, "{text} {bits:x} {decoded}")?;
        }
    }
    if losses.total() > 0 {
        let (name, overflowed, not_finite) =
            (conversion.name(), losses.overflowed, losses.not_finite);
        console::show(&Diagnostic::warning(format!(
            "`{name}` cannot represent every value: {overflowed} overflowed, {not_finite} not finite"
        )));
    }
    Ok(())
}

fn find(name: &str) -> Result<Conversion> {
    let registry = Registry::default();
    let find = |name| registry.find(name).map_err(|e| Error::new(e.to_string()));
    match find(name)? {
        // Text has to be rounded to become a 16-bit float, just as an `f32` has.
        Conversion::Standard(Datatype::Fp16) => find("fp16"),
        Conversion::Standard(Datatype::Bf16) => find("bf16"),
        Conversion::Standard(Datatype::Bytes) => {
            Err(Error::new(format!("`{name}` carries strings, not numbers")))
        }
        conversion => Ok(conversion),
    }
}

fn read_line(input: &mut impl BufRead) -> Result<Option<String>, String> {
    let mut line = String::new();
    match input.take(MAX_LINE_BYTES).read_line(&mut line) {
        Ok(0) => Ok(None),
        Ok(length) if length as u64 == MAX_LINE_BYTES => Err("too long for one number".to_owned()),
        Ok(_) => Ok(Some(line)),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(format!("not UTF-8; {}", sonic_text::SAVE_AS_UTF8))
        }
        Err(error) => Err(error.to_string()),
    }
}

/// The error says what the text should have been.
fn convert(conversion: &Conversion, text: &str, losses: &mut Losses) -> Result<Converted, String> {
    let a_number = |_| "one number, such as 1.5 or -2e-3".to_owned();
    match conversion {
        Conversion::Converted(converter) => {
            let (mut bytes, mut decoded) = ([0; 8], [0.0]);
            let wire = &mut bytes[..size(converter.wire_type())];
            *losses += converter.encode(&[text.parse().map_err(a_number)?], wire);
            converter.decode(wire, &mut decoded);
            Ok((u64::from_le_bytes(bytes), exact(decoded[0])))
        }
        Conversion::Standard(Datatype::Fp32) => {
            let value: f32 = text.parse().map_err(a_number)?;
            Ok((value.to_bits().into(), exact(value)))
        }
        Conversion::Standard(Datatype::Fp64) => {
            let value: f64 = text.parse().map_err(a_number)?;
            Ok((value.to_bits(), value.to_string()))
        }
        integers => integer(integers.wire_type(), text),
    }
}

fn integer(datatype: Datatype, text: &str) -> Result<Converted, String> {
    let values = 1_i128 << (8 * size(datatype));
    let (least, most) = match datatype {
        Datatype::Bool => (0, 1),
        Datatype::Int8 | Datatype::Int16 | Datatype::Int32 | Datatype::Int64 => {
            (-values / 2, values / 2 - 1)
        }
        _ => (0, values - 1),
    };
    let value: i128 = match text.parse() {
        Ok(value) if (least..=most).contains(&value) => value,
        _ => return Err(format!("an integer from {least} to {most}")),
    };
    let bits = u64::try_from(value.rem_euclid(values)).expect("no datatype is wider than 64 bits");
    Ok((bits, value.to_string()))
}

fn size(datatype: Datatype) -> usize {
    datatype.size().expect("strings have been refused")
}

/// An `f32` would print as 31.999023 where the wire holds 31.9990234375.
fn exact(value: f32) -> String {
    f64::from(value).to_string()
}
