//! Builds an expression from what the grammar matched.

use std::sync::LazyLock;

use pest::iterators::Pair;
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::{Result, Rule, Written, literal};
use crate::Place;
use crate::recipe::syntax::{Argument, Comparator, Expr, Form, Loop, Name, Target};
use crate::recipe::{Arithmetic, Comparison, Constant, MAX_DEPTH};

type Match<'a> = Pair<'a, Rule>;

const MATCHED: &str = "the grammar has matched it";

/// Python's order, from the weakest operator.
static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    use Rule::{bit_and, bit_or, caret, product, shift, sum};
    let from_left =
        [bit_or, caret, bit_and, shift, sum, product].map(|rule| Op::infix(rule, Assoc::Left));
    (from_left
        .into_iter()
        .fold(PrattParser::new(), PrattParser::op))
    .op(Op::prefix(Rule::sign))
    .op(Op::infix(Rule::power, Assoc::Right))
});

/// The parts of a match that mean something.
fn parts(pair: Match<'_>) -> Vec<Match<'_>> {
    use Rule::{AND, ELSE, FOR, IF, IN, LAMBDA, NOT, OR, comma};
    let is_mark = |rule| matches!(rule, AND | ELSE | FOR | IF | IN | LAMBDA | NOT | OR | comma);
    pair.into_inner()
        .filter(|part| !is_mark(part.as_rule()))
        .collect()
}

fn has(pair: &Match<'_>, rule: Rule) -> bool {
    pair.clone().into_inner().any(|part| part.as_rule() == rule)
}

/// How many levels the match adds to the tree, at most. Items that stand side by side add none.
fn levels(pair: &Match<'_>) -> usize {
    let inner = pair.clone().into_inner();
    match pair.as_rule() {
        Rule::arithmetic => inner.filter(|part| part.as_rule() != Rule::operand).count(),
        Rule::negation | Rule::operand => inner.len() - 1,
        Rule::expression => inner.len() / 4,
        Rule::disjunction | Rule::conjunction | Rule::comparison => inner.len() / 2,
        _ => inner.filter(|part| part.as_rule() == Rule::binding).count(),
    }
}

impl Written<'_> {
    /// `depth` is the number of operations around the expression.
    pub(super) fn expr(&self, mut pair: Match<'_>, depth: usize) -> Result<Expr> {
        use Rule::{
            arithmetic, comparison, conjunction, disjunction, expression, negation, operand,
        };
        while matches!(
            pair.as_rule(),
            expression | disjunction | conjunction | negation | comparison | arithmetic | operand
        ) && pair.clone().into_inner().len() == 1
        {
            pair = pair.into_inner().next().expect(MATCHED);
        }
        let (place, depth) = (self.place_of(&pair), depth + levels(&pair));
        if depth > MAX_DEPTH {
            return Err(place.too_deep());
        }
        match pair.as_rule() {
            expression => self.conditional(pair, depth),
            disjunction => self.chain(pair, depth, Form::Or),
            conjunction => self.chain(pair, depth, Form::And),
            negation => self.negation(pair, depth),
            comparison => self.comparison(pair, depth),
            arithmetic => self.arithmetic(pair, depth),
            operand => self.operand(pair, depth),
            Rule::bare | Rule::round | Rule::square => self.items(pair, depth),
            _ => Ok(Expr::new(place, self.simple(pair, depth)?)),
        }
    }

    fn all(&self, pairs: Vec<Match<'_>>, depth: usize) -> Result<Vec<Expr>> {
        pairs
            .into_iter()
            .map(|pair| self.expr(pair, depth))
            .collect()
    }

    fn name(&self, pair: &Match<'_>) -> Name {
        Name {
            text: pair.as_str().to_owned(),
            place: self.place_of(pair),
        }
    }

    fn simple(&self, pair: Match<'_>, depth: usize) -> Result<Form> {
        let (text, place) = (pair.as_str(), self.place_of(&pair));
        Ok(match (pair.as_rule(), text) {
            (Rule::float, _) => Form::Constant(literal::float(text)),
            (Rule::integer, _) => Form::Constant(literal::integer(text, &place)?),
            (Rule::text, _) => Form::Constant(literal::text(text, &place)?),
            (Rule::name, "True" | "False") => Form::Constant(Constant::Bool(text == "True")),
            (Rule::name, "None") => Form::Constant(Constant::None),
            (Rule::name, _) => Form::Name(text.to_owned()),
            (Rule::starred, _) => Form::Starred(self.expr(parts(pair).remove(0), depth)?.into()),
            (Rule::lambda, _) => {
                let [name, _, body] = parts(pair).try_into().expect(MATCHED);
                Form::Lambda(self.name(&name).into(), self.expr(body, depth)?.into())
            }
            (Rule::dict, _) => {
                let entry = |[key, _, value]: &[Match<'_>; 3]| {
                    Ok((
                        self.expr(key.clone(), depth)?,
                        self.expr(value.clone(), depth)?,
                    ))
                };
                Form::Dict(
                    parts(pair)
                        .as_chunks()
                        .0
                        .iter()
                        .map(entry)
                        .collect::<Result<_>>()?,
                )
            }
            _ => Form::Blank,
        })
    }

    /// A list, a comprehension, or one expression in round brackets.
    fn items(&self, pair: Match<'_>, depth: usize) -> Result<Expr> {
        let is_list = pair.as_rule() == Rule::square || has(&pair, Rule::comma);
        let (place, has_loops) = (self.place_of(&pair), has(&pair, Rule::binding));
        if has_loops {
            return self.comprehension(place, parts(pair), depth);
        }
        let mut items = self.all(parts(pair), depth)?;
        if is_list || items.len() != 1 {
            return Ok(Expr::new(place, Form::List(items)));
        }
        Ok(Expr::new(place, items.remove(0).form))
    }

    fn comprehension(&self, place: Place, mut parts: Vec<Match<'_>>, depth: usize) -> Result<Expr> {
        let item = self.expr(parts.remove(0), depth)?;
        let loops = parts.into_iter().map(|part| self.binding(part, depth));
        let form = Form::Comprehension(item.into(), loops.collect::<Result<_>>()?);
        Ok(Expr::new(place, form))
    }

    pub(super) fn binding(&self, pair: Match<'_>, depth: usize) -> Result<Loop> {
        let (depth, mut parts) = (depth + pair.clone().into_inner().len() / 2, parts(pair));
        Ok(Loop {
            target: self.target(parts.remove(0)),
            list: self.expr(parts.remove(0), depth)?,
            conditions: self.all(parts, depth)?,
        })
    }

    fn target(&self, pair: Match<'_>) -> Target {
        if pair.as_rule() == Rule::name {
            return Target::Name(self.name(&pair));
        }
        let (place, is_several) = (self.place_of(&pair), has(&pair, Rule::comma));
        let mut targets: Vec<_> = parts(pair)
            .into_iter()
            .map(|part| self.target(part))
            .collect();
        if is_several {
            Target::Several(place, targets)
        } else {
            targets.remove(0)
        }
    }

    fn conditional(&self, pair: Match<'_>, depth: usize) -> Result<Expr> {
        let mut parts = self.all(parts(pair), depth)?;
        let mut otherwise = parts.pop().expect(MATCHED);
        while let (Some(condition), Some(value)) = (parts.pop(), parts.pop()) {
            let place = value.place.to(&otherwise.place);
            otherwise = Expr::new(place, Form::If([condition, value, otherwise].into()));
        }
        Ok(otherwise)
    }

    fn chain(
        &self,
        pair: Match<'_>,
        depth: usize,
        form: fn(Box<[Expr; 2]>) -> Form,
    ) -> Result<Expr> {
        let join = |left: Expr, right: Expr| {
            Expr::new(left.place.to(&right.place), form([left, right].into()))
        };
        Ok((self.all(parts(pair), depth)?.into_iter().reduce(join)).expect(MATCHED))
    }

    fn negation(&self, pair: Match<'_>, depth: usize) -> Result<Expr> {
        let mut parts = pair.into_inner();
        let inner = self.expr(parts.next_back().expect(MATCHED), depth)?;
        Ok(parts.rfold(inner, |inner, not| {
            Expr::new(
                self.place_of(&not).to(&inner.place),
                Form::Not(inner.into()),
            )
        }))
    }

    fn comparison(&self, pair: Match<'_>, depth: usize) -> Result<Expr> {
        let (place, mut parts) = (self.place_of(&pair), parts(pair));
        let first = self.expr(parts.remove(0), depth)?;
        let link = |[comparator, other]: &[Match<'_>; 2]| {
            let comparator = match comparator.as_str() {
                "==" => Comparator::Values(Comparison::Equal),
                "!=" => Comparator::Values(Comparison::Unequal),
                "<" => Comparator::Values(Comparison::Less),
                "<=" => Comparator::Values(Comparison::AtMost),
                ">" => Comparator::Values(Comparison::Greater),
                ">=" => Comparator::Values(Comparison::AtLeast),
                "in" => Comparator::In,
                "is" => Comparator::Is,
                words if words.starts_with("is") => Comparator::IsNot,
                _ => Comparator::NotIn,
            };
            Ok((comparator, self.expr(other.clone(), depth)?))
        };
        let links = parts
            .as_chunks()
            .0
            .iter()
            .map(link)
            .collect::<Result<_>>()?;
        Ok(Expr::new(place, Form::Compare(first.into(), links)))
    }

    fn arithmetic(&self, pair: Match<'_>, depth: usize) -> Result<Expr> {
        let signed = |sign: Match<'_>, inner: Result<Expr>| {
            let inner = inner?;
            let form = if sign.as_str() == "-" {
                Form::Negate
            } else {
                Form::Plus
            };
            Ok(Expr::new(
                self.place_of(&sign).to(&inner.place),
                form(inner.into()),
            ))
        };
        let joined = |left: Result<Expr>, operator: Match<'_>, right: Result<Expr>| {
            let (left, right) = (left?, right?);
            let Some(operator) = Arithmetic::written_as(operator.as_str()) else {
                let error = self.place_of(&operator).error("`^` is not a power");
                return Err(error.help("write `**` for a power, and `!=` for either but not both"));
            };
            let place = left.place.to(&right.place);
            Ok(Expr::new(
                place,
                Form::Arithmetic(operator, [left, right].into()),
            ))
        };
        (PRECEDENCE.map_primary(|operand| self.expr(operand, depth)))
            .map_prefix(signed)
            .map_infix(joined)
            .parse(pair.into_inner())
    }

    fn operand(&self, pair: Match<'_>, depth: usize) -> Result<Expr> {
        let mut suffixes = pair.into_inner();
        let mut value = self.expr(suffixes.next().expect(MATCHED), depth)?;
        for suffix in suffixes {
            let place = value.place.to(&self.place_of(&suffix));
            let form = match suffix.as_rule() {
                Rule::attribute => {
                    Form::Attribute(value.into(), self.name(&parts(suffix)[0]).into())
                }
                Rule::subscript => self.subscript(value, suffix, depth)?,
                _ => self.call(value, suffix, depth)?,
            };
            value = Expr::new(place, form);
        }
        Ok(value)
    }

    fn subscript(&self, value: Expr, pair: Match<'_>, depth: usize) -> Result<Form> {
        let (place, mut bounds, mut side) = (self.place_of(&pair), [None, None], 0);
        for part in parts(pair) {
            match part.as_rule() {
                Rule::colon => side = 1,
                _ => bounds[side] = Some(Box::new(self.expr(part, depth)?)),
            }
        }
        match (bounds, side) {
            (bounds, 1) => Ok(Form::Slice(value.into(), bounds)),
            ([Some(index), _], _) => Ok(Form::Index(value.into(), index)),
            _ => Err(place.error("these brackets need an index")),
        }
    }

    fn call(&self, function: Expr, pair: Match<'_>, depth: usize) -> Result<Form> {
        let Form::Name(text) = function.form else {
            let error = function
                .place
                .error("only a function's plain name can be called");
            return Err(error.help("write `log(x)` for `np.log(x)`, and `jet.pt` for `jet.pt()`"));
        };
        let argument = |pair: Match<'_>| {
            let (place, depth, mut parts) =
                (self.place_of(&pair), depth + levels(&pair), parts(pair));
            let keyword =
                (parts[0].as_rule() == Rule::keyword).then(|| self.name(&parts.remove(0)));
            let value = match parts.len() {
                1 => self.expr(parts.remove(0), depth)?,
                _ => self.comprehension(place, parts, depth)?,
            };
            Ok(Argument { keyword, value })
        };
        let (place, arguments) = (function.place, parts(pair).into_iter().map(argument));
        Ok(Form::Call(
            Name { text, place }.into(),
            arguments.collect::<Result<_>>()?,
        ))
    }
}
