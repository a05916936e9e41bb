//! Writes a message as config text.

use sonic_proto::schema::Kind;

use crate::value::{Entry, Message, Value, to_single};

pub(crate) fn print(message: &Message) -> String {
    indented(message, "")
}

fn indented(message: &Message, indent: &str) -> String {
    let mut text = String::new();
    for run in message.entries.chunk_by(is_same_scalar_list) {
        let (field, deeper) = (run[0].field, format!("{indent}  "));
        let value = match &run[0].value {
            Value::Message(inner) if inner.entries.is_empty() => " {}".to_owned(),
            Value::Message(inner) => format!(" {{\n{}{indent}}}", indented(inner, &deeper)),
            _ if field.repeated => {
                let items: Vec<_> = run.iter().map(scalar).collect();
                format!(": [ {} ]", items.join(", "))
            }
            _ => format!(": {}", scalar(&run[0])),
        };
        text.extend([indent, field.name, &value, "\n"]);
    }
    text
}

fn is_same_scalar_list(a: &Entry, b: &Entry) -> bool {
    a.field.repeated && a.field.name == b.field.name && !matches!(a.value, Value::Message(_))
}

pub(crate) fn scalar(entry: &Entry) -> String {
    match (&entry.value, entry.field.kind) {
        (Value::Integer(number), Kind::Bool) => (*number != 0).to_string(),
        (Value::Integer(number), Kind::Enum(values)) => i32::try_from(*number)
            .ok()
            .and_then(|number| values.name_of(number))
            .map_or_else(|| number.to_string(), str::to_owned),
        (Value::Integer(number), _) => number.to_string(),
        (Value::Float(number), Kind::Float) => format!("{:?}", to_single(*number)),
        (Value::Float(number), _) => format!("{number:?}"),
        (Value::Text(_) | Value::Message(_), _) => string(entry.text()),
    }
}

fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(c.escape_default()),
            // Whatever Rust would not print as it is could hide or reorder the text around it.
            _ if c != '\'' && c.escape_debug().len() > 1 => {
                for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                    literal.push('\\');
                    literal.extend([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7))));
                }
            }
            _ => literal.push(c),
        }
    }
    literal + "\""
}
