//! Protobuf's text format: from text to a [`Message`] of the schema, and back.

mod check;
mod literal;
mod mistakes;
mod print;
mod syntax;

pub(crate) use print::{print, scalar};

use crate::diagnostic::Report;
use crate::read::check_size;
use crate::value::Message;
use crate::{Diagnostic, Diagnostics, ParseOptions, Source};

/// Reads a `ModelConfig`, and gives its warnings too.
pub(crate) fn parse(
    source: &Source,
    options: ParseOptions,
) -> Result<(Message, Vec<Diagnostic>), Diagnostics> {
    check_size(source.path(), source.text().as_bytes())?;
    let mut report = Report::default();
    if let Some(warning) = source.byte_order_mark_warning() {
        report.push(warning);
    }
    let fields = syntax::parse(source, &mut report);
    let (root, schema_report) = check::against_schema(source, &fields, options);
    report.merge(schema_report);
    Ok((root, report.finish()?))
}
