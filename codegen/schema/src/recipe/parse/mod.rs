//! From the text of one of a recipe's strings to its expression.

mod literal;
mod mistakes;
mod tree;

use pest::Parser;
use pest::iterators::Pair;

use super::syntax::{Expr, Loop};
use crate::{Diagnostic, Place, Span};

mod grammar {
    #![allow(unreachable_pub, reason = "pest declares `Rule` as `pub`")]

    #[derive(pest_derive::Parser)]
    #[grammar = "recipe/parse/grammar.pest"]
    pub(super) struct Grammar;
}

use grammar::Rule;

type Result<T> = std::result::Result<T, Diagnostic>;

/// A TOML string, and where each of its bytes was written.
pub(super) struct Written<'a> {
    text: &'a str,
    /// The string with its quotes.
    whole: Place,
    /// Empty if an escape such as `\t` hides where the bytes are.
    offsets: Vec<usize>,
}

impl<'a> Written<'a> {
    pub(super) fn new(text: &'a str, whole: Place) -> Self {
        let raw = whole.text();
        let is_long = raw.starts_with("'''") || raw.starts_with(r#"""""#);
        // TOML drops backslashes and some line breaks, and leaves the other bytes in their order.
        let mut bytes = (raw.bytes().zip(whole.span.start..)).skip(if is_long { 3 } else { 1 });
        let find = |byte| Some(bytes.find(|&(own, _)| own == byte)?.1);
        let offsets: Option<_> = text.bytes().map(find).collect();
        Self {
            text,
            offsets: offsets.unwrap_or_default(),
            whole,
        }
    }

    pub(super) fn expression(&self) -> Result<Expr> {
        self.expr(self.parse(Rule::whole)?, 0)
    }

    pub(super) fn each(&self) -> Result<Loop> {
        self.binding(self.parse(Rule::each)?, 0)
    }

    fn parse(&self, rule: Rule) -> Result<Pair<'a, Rule>> {
        self.check_brackets()?;
        let pairs = grammar::Grammar::parse(rule, self.text);
        let mut pairs = pairs.map_err(|error| self.explain(rule, &error))?;
        Ok(pairs.next().expect("both rules have one child"))
    }

    fn place(&self, span: Span) -> Place {
        // A rule that ends in a repetition takes the blanks after it.
        let end = span.start + self.text[span.clone()].trim_end().len();
        let last = end.checked_sub(1).and_then(|last| self.offsets.get(last));
        let span = match (self.offsets.get(span.start), last) {
            (Some(&start), Some(&last)) => start..start.max(last + 1),
            (None, Some(&last)) => last + 1..last + 1,
            _ => self.whole.span.clone(),
        };
        Place::new(&self.whole.source, span)
    }

    fn place_of(&self, pair: &Pair<'_, Rule>) -> Place {
        self.place(pair.as_span().start()..pair.as_span().end())
    }
}
