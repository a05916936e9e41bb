//! Checks the syntax tree against the schema of `ModelConfig`.

use sonic_proto::schema::{self, DATA_TYPE, Enum, Kind, MODEL_CONFIG};

use super::literal;
use super::mistakes::FILL_TEMPLATE;
use super::syntax::{Field, Node, NodeKind};
use crate::diagnostic::{Report, quoted, suggest};
use crate::value::{Entry, Message, Value, integer_range, to_single};
use crate::{Diagnostic, ParseOptions, Source, Span};

pub(super) fn against_schema(
    source: &Source,
    fields: &[Field<'_>],
    options: ParseOptions,
) -> (Message, Report) {
    let mut checker = Checker {
        source,
        options,
        report: Report::default(),
    };
    (checker.message(&MODEL_CONFIG, fields), checker.report)
}

struct Checker<'a> {
    source: &'a Source,
    options: ParseOptions,
    report: Report,
}

impl Checker<'_> {
    fn message(&mut self, schema: &'static schema::Message, fields: &[Field<'_>]) -> Message {
        let mut message = Message::default();
        let mut singles = Vec::new();
        for written in fields {
            if self.report.is_full() {
                break;
            }
            let name_span = self.source.span_of(written.name);
            let Some(field) = schema.field(written.name) else {
                self.unknown_field(schema, written.name);
                continue;
            };
            let free = self.is_free(field, name_span.clone(), &singles);
            let free = self.report.check(free).is_some();
            self.field(field, written, &mut message.entries);
            let set = |entry: &Entry| entry.field.name == field.name && entry.is_set();
            if free && !field.repeated && message.entries.last().is_some_and(set) {
                singles.push((field, name_span));
            }
        }
        message
    }

    fn unknown_field(&mut self, schema: &schema::Message, name: &str) {
        let message = format!("`{}` has no field {}", schema.name, quoted(name));
        let problem = if self.options.allow_unknown_fields {
            Diagnostic::warning(message + ", so it is ignored")
        } else {
            // What other formats call them. By its spelling, `shape` would suggest `reshape`.
            let meant = match name {
                "shape" => "dims",
                "dtype" | "type" => "data_type",
                _ => name,
            };
            let suggestion = suggest(meant, schema.fields.iter().map(|field| field.name));
            Diagnostic::error(message).help(format!(
                "{suggestion}\nif a newer Triton has it, use `--allow-unknown-fields` or `#[sonic(allow_unknown_fields)]`"
            ))
        };
        self.report
            .push(problem.at(self.source, self.source.span_of(name)));
    }

    /// Refuses a second value for a single field, or for a `oneof`.
    fn is_free(
        &self,
        field: &schema::Field,
        span: Span,
        singles: &[(&schema::Field, Span)],
    ) -> Result<(), Diagnostic> {
        let name = field.name;
        for (earlier, earlier_span) in singles {
            let message = if earlier.name == name {
                format!("`{name}` is set twice")
            } else if field.oneof.is_some() && earlier.oneof == field.oneof {
                format!("`{name}` cannot be set along with `{}`", earlier.name)
            } else {
                continue;
            };
            let error = Diagnostic::error(message).at(self.source, span);
            return Err(error.labelled(self.source, earlier_span.clone(), "first set here"));
        }
        Ok(())
    }

    fn field(
        &mut self,
        field: &'static schema::Field,
        written: &Field<'_>,
        entries: &mut Vec<Entry>,
    ) {
        let node = &written.value;
        let is_message = matches!(field.kind, Kind::Message(_));
        let needs_colon = !is_message && !matches!(node.kind, NodeKind::Mistake);
        if needs_colon && !written.has_colon {
            let error = Diagnostic::error(format!("missing `:` after `{}`", field.name))
                .at(self.source, self.source.span_of(written.name))
                .help("only a message, or a list of messages, can go without one");
            return self.report.push(error);
        }
        match &node.kind {
            NodeKind::List(items) if field.repeated => {
                for item in items {
                    let start = item.span.start;
                    entries.extend(self.entry(field, item, start..start + 1));
                }
            }
            _ => entries.extend(self.entry(field, node, self.source.span_of(written.name))),
        }
    }

    /// `heading` is what stands for the value if it is a message.
    fn entry(
        &mut self,
        field: &'static schema::Field,
        node: &Node<'_>,
        heading: Span,
    ) -> Option<Entry> {
        if self.report.is_full() {
            return None;
        }
        let (value, span) = match (field.kind, &node.kind) {
            (_, NodeKind::Mistake) => return None,
            (Kind::Message(schema), NodeKind::Message(fields)) => {
                (Ok(Value::Message(self.message(schema, fields))), heading)
            }
            (Kind::String, NodeKind::Strings(tokens)) => {
                (self.text(tokens, node.span.clone()), node.span.clone())
            }
            (kind, &NodeKind::Token { negative, text }) => {
                let value = scalar(kind, negative, text).ok_or_else(|| self.mismatch(field, node));
                (value, node.span.clone())
            }
            _ => (Err(self.mismatch(field, node)), heading),
        };
        let value = self.report.check(value)?;
        Some(Entry { field, span, value })
    }

    fn text(&mut self, tokens: &[&str], span: Span) -> Result<Value, Diagnostic> {
        let mut bytes = Vec::new();
        for token in tokens {
            literal::unescape(token, &mut bytes).map_err(|escape| {
                Diagnostic::error(format!("invalid escape {} in a string", quoted(escape)))
                    .at(self.source, self.source.span_of(escape))
                    .help("a backslash is written `\\\\`")
            })?;
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if text.contains(char::REPLACEMENT_CHARACTER) {
            let warning =
                Diagnostic::warning("this string is not UTF-8").help(sonic_text::SAVE_AS_UTF8);
            self.report.push(warning.at(self.source, span));
        } else if text.starts_with("${") && text.ends_with('}') {
            let warning = Diagnostic::warning(format!("unfilled placeholder {}", quoted(&text)));
            self.report
                .push(warning.at(self.source, span).help(FILL_TEMPLATE));
        }
        Ok(Value::Text(text))
    }

    fn mismatch(&self, field: &schema::Field, node: &Node<'_>) -> Diagnostic {
        let written = &self.source.text()[node.span.clone()];
        let found = match node.kind {
            NodeKind::List(_) => "a list".to_owned(),
            NodeKind::Message(_) => "a message".to_owned(),
            _ => quoted(written),
        };
        let expected = match field.kind {
            Kind::Bool => "`true` or `false`".to_owned(),
            Kind::Float | Kind::Double => "a decimal number".to_owned(),
            Kind::String => "a string in quotes".to_owned(),
            Kind::Enum(values) => format!("a `{}`", values.name),
            Kind::Message(_) => "a message in `{ }`".to_owned(),
            kind => match node.kind {
                NodeKind::Token { text, .. } if literal::integer(text).is_some() => {
                    let (min, max) = integer_range(kind).into_inner();
                    format!("an integer from {min} to {max}")
                }
                _ => "an integer".to_owned(),
            },
        };
        let error = Diagnostic::error(format!("`{}` takes {expected}, not {found}", field.name))
            .at(self.source, node.span.clone());
        match (field.kind, &node.kind) {
            (_, NodeKind::List(_)) => error.help("it holds one value: remove the `[ ]`"),
            (Kind::Enum(values), NodeKind::Token { .. }) => {
                error.help(suggest_value(values, written))
            }
            (Kind::Enum(values), NodeKind::Strings(_)) => {
                let suggestion = suggest_value(values, written.trim_matches(['"', '\'']));
                error.help(format!("write it without quotes; {suggestion}"))
            }
            _ => error,
        }
    }
}

fn scalar(kind: Kind, negative: bool, token: &str) -> Option<Value> {
    let number = match (kind, token) {
        (Kind::String | Kind::Message(_), _) => return None,
        (Kind::Bool | Kind::Uint32 | Kind::Uint64, _) if negative => return None,
        (Kind::Float | Kind::Double, _) => {
            let number = literal::float(token).map(|n| if negative { -n } else { n })?;
            return Some(Value::Float(match kind {
                Kind::Float => to_single(number).into(),
                _ => number,
            }));
        }
        (Kind::Bool, "true" | "True" | "t") => 1,
        (Kind::Bool, "false" | "False" | "f") => 0,
        (Kind::Enum(values), _) if !negative => {
            let named = values.number_of(token).map(i128::from);
            named.or_else(|| literal::integer(token))?
        }
        _ => literal::integer(token).map(|n| if negative { -n } else { n })?,
    };
    integer_range(kind)
        .contains(&number)
        .then_some(Value::Integer(number))
}

/// Knows the names that values have elsewhere: `FP32` on the wire, `float32` in Python, `GPU`.
fn suggest_value(values: &Enum, written: &str) -> String {
    let names = values.values.iter().map(|value| value.0);
    let mut ending = written.to_ascii_uppercase();
    if values.name == DATA_TYPE.name {
        ending = match ending.trim_start_matches("TYPE_") {
            "BYTES" => "STRING".to_owned(),
            "HALF" => "FP16".to_owned(),
            "FLOAT" => "FP32".to_owned(),
            "DOUBLE" => "FP64".to_owned(),
            other => other.replace("BFLOAT", "BF").replace("FLOAT", "FP"),
        };
    }
    let ending = format!("_{ending}");
    match names.clone().find(|name| name.ends_with(&ending)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => suggest(written, names),
    }
}
