//! Says in a physicist's words why a text does not parse.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::{Result, Rule, Written};
use crate::Diagnostic;
use crate::diagnostic::quoted;
use crate::recipe::MAX_BRACKETS;

/// What people bring along from C++ and Python, and what to write instead.
const HABITS: &[(&str, &str)] = &[
    ("&&", "write `and`"),
    ("||", "write `or`"),
    ("!", "write `not`"),
    ("~", "write `not` for a condition"),
    ("?", "write `a if condition else b`"),
    ("->", "write `.` before a field"),
    ("::", "a slice has no step, and a function no namespace"),
    ("=", "write `==` to compare"),
    (
        "lambda",
        "a `lambda` can only be the `key=` of `min`, `max` or `sorted`",
    ),
];

impl Written<'_> {
    /// Pairs the brackets off before the parser, which would follow them to any depth.
    pub(super) fn check_brackets(&self) -> Result<()> {
        let at = |offset| self.place(offset..offset + 1);
        let (mut letters, mut open) = (self.text.char_indices(), Vec::new());
        while let Some((offset, letter)) = letters.next() {
            match letter {
                '#' => _ = letters.find(|&(_, own)| own == '\n'),
                '\'' | '"' => loop {
                    match letters.next() {
                        Some((_, '\\')) => _ = letters.next(),
                        Some((_, own)) if own == letter => break,
                        None | Some((_, '\n')) => {
                            return Err(at(offset).error("this quote is never closed"));
                        }
                        Some(_) => {}
                    }
                },
                '(' | '[' | '{' if open.len() == MAX_BRACKETS => {
                    let problem = format!("more than {MAX_BRACKETS} brackets are open here");
                    return Err(at(offset).error(problem).help("name a part in `[let]`"));
                }
                '(' | '[' | '{' => open.push((offset, letter)),
                ')' | ']' | '}' => match (open.pop(), letter) {
                    (Some((_, '(')), ')') | (Some((_, '[')), ']') | (Some((_, '{')), '}') => {}
                    (Some((start, opener)), _) => {
                        let error = at(offset).error(format!("`{letter}` cannot close `{opener}`"));
                        return Err(error.and_at(&at(start), "opened here"));
                    }
                    (None, _) => return Err(at(offset).error(format!("`{letter}` closes nothing"))),
                },
                _ => {}
            }
        }
        match open.pop() {
            Some((offset, opener)) => Err(at(offset).error(format!("`{opener}` is never closed"))),
            None => Ok(()),
        }
    }

    pub(super) fn explain(&self, rule: Rule, error: &Error<Rule>) -> Diagnostic {
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
        let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
            return self.whole.error(error.variant.message());
        };
        let unexpected = |start: usize, token: &str| {
            let place = self.place(start..start + token.len());
            place.error(format!("{} cannot stand here", quoted(token)))
        };
        let (before, rest) = self.text.split_at(offset);
        let mut words = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let word = words.next().filter(|word| !word.is_empty());
        for &(habit, help) in HABITS {
            // The first letter of a pair such as `&&` may have passed for an operator.
            if habit.len() == 2 && before.ends_with(&habit[..1]) && rest.starts_with(&habit[1..]) {
                return unexpected(offset - 1, habit).help(help);
            } else if rest.starts_with(habit) && word.is_none_or(|word| word == habit) {
                return unexpected(offset, habit).help(help);
            }
        }
        let error = match word.unwrap_or(&rest[..rest.ceil_char_boundary(1)]) {
            "" => self
                .place(offset..offset)
                .error("the expression ends too early"),
            token => unexpected(offset, token),
        };
        if positives.contains(&Rule::ELSE) {
            error.help("a value's `if` needs an `else`; one that chooses items comes after `for`")
        } else if rule == Rule::each {
            error.help("`each` looks like `jet in Jet if jet.pt > 20`")
        } else if word.is_some() && positives.contains(&Rule::power) {
            error.help("a comma or an operator may be missing before it")
        } else {
            error
        }
    }
}
