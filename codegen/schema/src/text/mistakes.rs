//! Words for the grammar's mistake rules.

use super::syntax::Rule;
use crate::diagnostic::quoted;
use crate::{Diagnostic, Source, Span};

const USE_PLAIN_QUOTES: &str = "word processors and chat programs put them in; write `\"` instead";
pub(super) const FILL_TEMPLATE: &str =
    "this config is a template: replace every `${…}` with its value";

/// Describes a mistake that parsing went on from.
pub(super) fn recoverable(source: &Source, rule: Rule, span: Span) -> Option<Diagnostic> {
    let text = &source.text()[span.clone()];
    let mistake = match rule {
        Rule::equals_sign => Diagnostic::error("expected `:`, found `=`"),
        Rule::missing_comma => Diagnostic::error("missing `,` between the items of a list"),
        Rule::trailing_comma => Diagnostic::error("a list cannot end with `,`").help("remove it"),
        Rule::template => {
            Diagnostic::error(format!("unfilled placeholder {}", quoted(text))).help(FILL_TEMPLATE)
        }
        Rule::smart_quotes => {
            Diagnostic::error("smart quotes do not make a string").help(USE_PLAIN_QUOTES)
        }
        Rule::slash_comment => {
            Diagnostic::error(format!("`{}` does not start a comment", &text[..2]))
                .help("comments start with `#` and run to the end of the line")
        }
        Rule::odd_space => Diagnostic::error(format!(
            "U+{:04X} is not a space that Triton accepts",
            u32::from(text.chars().next()?)
        ))
        .help("it usually comes from a web page; delete it, or type a plain space"),
        Rule::comment if text.trim_end().contains('\r') => Diagnostic::warning(
            "this comment runs on, as a lone carriage return does not end a line",
        )
        .help("save the file with LF or CRLF line ends"),
        _ => return None,
    };
    Some(mistake.at(source, span))
}

/// Describes a mistake at `offset` that ended parsing. `context` is the bracket or name before it.
pub(super) fn fatal(
    source: &Source,
    rule: Rule,
    offset: usize,
    context: Span,
) -> Option<Diagnostic> {
    let context_text = source.text().get(context.clone())?;
    let expected = match rule {
        Rule::expected_field => "a field name",
        Rule::expected_value => "a value",
        Rule::expected_comma => "`,` or `]`",
        Rule::expected_close if context_text == "<" => "a field name or `>`",
        Rule::expected_close => "a field name or `}`",
        Rule::too_deep => {
            let message = "messages are nested deeper than the limit of 64 levels";
            return Some(Diagnostic::error(message).at(source, context));
        }
        _ => return None,
    };

    let (before, rest) = source.text().split_at(offset);
    let line = rest.lines().next().unwrap_or_default();
    if rule == Rule::expected_field && looks_like_json(before, rest) {
        let error = Diagnostic::error("this is JSON, but a config is in protobuf's text format");
        let help = "write `name: \"x\"` with no outer braces, or let `sonic-codegen --from-server` fetch the config";
        return Some(error.at(source, offset..offset + 1).help(help));
    }
    if is_unclosed_string(line) {
        let error = Diagnostic::error("this string is not closed on its line")
            .at(source, source.span_of(line));
        return Some(if line.contains(['’', '”']) {
            error.help(format!("it ends in a smart quote; {USE_PLAIN_QUOTES}"))
        } else {
            error
        });
    }

    let token = first_token(rest);
    if matches!(token, "\u{fffd}" | "\0") {
        let error = Diagnostic::error("this is not UTF-8 text").at(source, source.span_of(token));
        return Some(error.help(sonic_text::SAVE_AS_UTF8));
    }
    let found = match token {
        "" => "the end of the file".to_owned(),
        _ => quoted(token),
    };
    let error = Diagnostic::error(format!("expected {expected}, found {found}"))
        .at(source, source.span_of(token));
    Some(match rule {
        Rule::expected_close | Rule::expected_comma if matches!(token, "" | "}" | ">" | "]") => {
            error.labelled(source, context, "this is still open")
        }
        Rule::expected_field | Rule::expected_close if token.starts_with(['"', '\'']) => {
            error.help("field names have no quotes, unlike in JSON")
        }
        _ => error,
    })
}

fn looks_like_json(before: &str, rest: &str) -> bool {
    let inside = rest.strip_prefix('{').map(str::trim_start);
    before.trim().is_empty() && inside.is_some_and(|text| text.starts_with(['"', '}']))
}

fn is_unclosed_string(line: &str) -> bool {
    let mut chars = line.chars();
    let Some(quote @ ('"' | '\'')) = chars.next() else {
        return false;
    };
    while let Some(c) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if c == quote {
            return false;
        }
    }
    true
}

/// A whole word or number, or else one character.
fn first_token(text: &str) -> &str {
    let word = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    &text[..text.ceil_char_boundary(word.unwrap_or(text.len()).max(1))]
}
