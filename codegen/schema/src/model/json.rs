//! JSON whose values know where they were written.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Source, Span};

/// A value that is valid JSON, but not yet known to have the right type.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    source: &'a Source,
    text: &'a str,
}

pub(super) struct Object<'a> {
    json: Json<'a>,
    members: BTreeMap<String, &'a RawValue>,
}

impl<'a> Json<'a> {
    pub(super) fn parse(source: &'a Source) -> Result<Self, Diagnostic> {
        let raw: &RawValue = serde_json::from_str(source.text()).map_err(|error| {
            let lines = source.text().split_inclusive('\n');
            let lines = lines.take(error.line().saturating_sub(1));
            let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            Diagnostic::error(format!("invalid JSON: {cause}")).at(source, offset..offset + 1)
        })?;
        let text = raw.get();
        Ok(Self { source, text })
    }

    fn span(self) -> Span {
        self.source.span_of(self.text)
    }

    pub(super) fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.source, self.span())
    }

    /// Has an error that lies elsewhere point at this value too.
    pub(super) fn label(self, error: Diagnostic, label: &str) -> Diagnostic {
        error.labelled(self.source, self.span(), label)
    }

    fn expected(self, what: &str) -> Diagnostic {
        self.error(format!("expected {what}, found {}", quoted(self.text)))
    }

    fn child(self, raw: &'a RawValue) -> Self {
        let text = raw.get();
        Self { text, ..self }
    }

    pub(super) fn object(self) -> Result<Object<'a>, Diagnostic> {
        let members = serde_json::from_str(self.text).map_err(|_| self.expected("an object"))?;
        Ok(Object {
            json: self,
            members,
        })
    }

    /// A list of strings, each with its place.
    pub(super) fn strings(self) -> Result<Vec<(String, Self)>, Diagnostic> {
        let items: Vec<&RawValue> =
            serde_json::from_str(self.text).map_err(|_| self.expected("a list"))?;
        let string = |item: Self| match serde_json::from_str(item.text) {
            Ok(text) => Ok((text, item)),
            Err(_) => Err(item.expected("a string")),
        };
        items.iter().map(|raw| string(self.child(raw))).collect()
    }

    /// Rounded twice, to `f64` and then to `f32`, as CMSSW does.
    pub(super) fn number(self) -> Result<f32, Diagnostic> {
        let number = self.text.parse().map_err(|_| self.expected("a number"))?;
        Ok(crate::value::to_single(number))
    }

    pub(super) fn length(self) -> Result<usize, Diagnostic> {
        let digits = self.text.strip_suffix(".0").unwrap_or(self.text);
        digits.parse().map_err(|_| self.expected("a length"))
    }
}

impl<'a> Object<'a> {
    pub(super) fn get(&self, key: &str) -> Option<Json<'a>> {
        self.members.get(key).map(|raw| self.json.child(raw))
    }

    pub(super) fn require(&self, key: &str) -> Result<Json<'a>, Diagnostic> {
        let missing = || format!("this object has no {}", quoted(key));
        self.get(key).ok_or_else(|| self.json.error(missing()))
    }

    /// The member that `mention`, a string elsewhere in the file, refers to.
    pub(super) fn resolve(&self, key: &str, mention: Json<'_>) -> Result<Json<'a>, Diagnostic> {
        self.get(key).ok_or_else(|| {
            let (source, start) = (self.json.source, self.json.span().start);
            mention
                .error(format!("{} is listed, but never described", quoted(key)))
                .labelled(source, start..start + 1, "this object should have it")
                .help(suggest(key, self.members.keys().map(String::as_str)))
        })
    }
}
