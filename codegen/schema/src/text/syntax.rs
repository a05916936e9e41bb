//! The syntax tree: what was written and where, before the schema gives it a meaning.

use pest::Parser;
use pest::iterators::{Pair, Pairs};

use super::mistakes;
use crate::diagnostic::Report;
use crate::{Diagnostic, Source, Span};

mod grammar {
    #![allow(unreachable_pub, reason = "pest declares `Rule` as `pub`")]

    #[derive(pest_derive::Parser)]
    #[grammar = "text/grammar.pest"]
    pub(super) struct Grammar;
}

pub(super) use grammar::Rule;

pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    pub(super) has_colon: bool,
    pub(super) value: Node<'a>,
}

pub(super) struct Node<'a> {
    pub(super) span: Span,
    pub(super) kind: NodeKind<'a>,
}

pub(super) enum NodeKind<'a> {
    /// A number or a bare word.
    Token {
        negative: bool,
        text: &'a str,
    },
    /// Adjacent strings, each still in its quotes.
    Strings(Vec<&'a str>),
    Message(Vec<Field<'a>>),
    List(Vec<Node<'a>>),
    /// A mistake that has been reported.
    Mistake,
}

/// The fields up to the first mistake that parsing cannot get past.
pub(super) fn parse<'a>(source: &'a Source, report: &mut Report) -> Vec<Field<'a>> {
    match grammar::Grammar::parse(Rule::file, source.text()) {
        Ok(pairs) => Builder {
            source,
            report,
            stopped: false,
        }
        .fields(pairs, 0..0),
        // The grammar matches any text, so only pest's guard against a small stack leads here.
        Err(error) => {
            report.push(Diagnostic::error(error.variant.message()).at(source, 0..0));
            Vec::new()
        }
    }
}

struct Builder<'a, 'r> {
    source: &'a Source,
    report: &'r mut Report,
    /// Whether a mistake took the rest of the text, which leaves every open bracket unclosed too.
    stopped: bool,
}

impl<'a> Builder<'a, '_> {
    fn fields(&mut self, pairs: Pairs<'a, Rule>, opener: Span) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        for pair in pairs {
            match pair.as_rule() {
                Rule::field => fields.extend(self.field(pair)),
                _ => self.note(&pair, opener.clone()),
            }
        }
        fields
    }

    fn field(&mut self, pair: Pair<'a, Rule>) -> Option<Field<'a>> {
        let mut parts = pair.into_inner();
        let name = parts.next()?;
        let name_span = self.source.span_of(name.as_str());
        self.note(&name, name_span.clone());
        let mut has_colon = false;
        let mut value = None;
        for part in parts {
            if part.as_rule() == Rule::colon {
                has_colon = true;
                self.note_all(part.into_inner());
            } else if let Some(node) = self.node(part, name_span.clone()) {
                value = Some(node);
            }
        }
        Some(Field {
            name: name.as_str(),
            has_colon,
            value: value?,
        })
    }

    /// The value that `pair` is, if it is not a comment or the like.
    fn node(&mut self, pair: Pair<'a, Rule>, context: Span) -> Option<Node<'a>> {
        let span = self.source.span_of(pair.as_str());
        let opener = span.start..span.start + 1;
        let kind = match pair.as_rule() {
            Rule::word | Rule::number => NodeKind::Token {
                negative: false,
                text: pair.as_str(),
            },
            Rule::negated => {
                self.note_all(pair.clone().into_inner());
                NodeKind::Token {
                    negative: true,
                    text: pair.into_inner().next_back()?.as_str(),
                }
            }
            Rule::strings => {
                self.note_all(pair.clone().into_inner());
                let strings = pair.into_inner().filter(|p| p.as_rule() == Rule::string);
                NodeKind::Strings(strings.map(|string| string.as_str()).collect())
            }
            Rule::message => NodeKind::Message(self.fields(pair.into_inner(), opener)),
            Rule::list => {
                let items = pair.into_inner();
                NodeKind::List(items.filter_map(|p| self.node(p, opener.clone())).collect())
            }
            Rule::template | Rule::smart_quotes | Rule::expected_value => {
                self.note(&pair, context);
                NodeKind::Mistake
            }
            _ => {
                self.note(&pair, context);
                return None;
            }
        };
        Some(Node { span, kind })
    }

    fn note_all(&mut self, pairs: Pairs<'a, Rule>) {
        pairs.for_each(|pair| self.note(&pair, 0..0));
    }

    /// Reports `pair` if it is a mistake. `context` is the bracket or the field name before it.
    fn note(&mut self, pair: &Pair<'a, Rule>, context: Span) {
        if self.stopped || self.report.is_full() {
            return;
        }
        let span = self.source.span_of(pair.as_str());
        let rule = pair.as_rule();
        if let Some(mistake) = mistakes::recoverable(self.source, rule, span.clone()) {
            self.report.push(mistake);
        } else if let Some(mistake) = mistakes::fatal(self.source, rule, span.start, context) {
            self.report.push(mistake);
            self.stopped = true;
        }
    }
}
