//! Calls, and the functions of numbers and records.

use std::ops::RangeInclusive;

use sonic_text::count;

use super::{Checker, Operand, Result};
use crate::Place;
use crate::diagnostic::{quoted, suggest};
use crate::recipe::syntax::{Argument, Expr, Name};
use crate::recipe::types::Type;
use crate::recipe::{Arithmetic, Constant, Function, NodeId, Operation};

const OF_ONE_NUMBER: &[(&str, Function)] = &[
    ("abs", Function::Abs),
    ("float", Function::Float),
    ("int", Function::Int),
    ("floor", Function::Floor),
    ("ceil", Function::Ceil),
    ("isnan", Function::IsNan),
    ("isfinite", Function::IsFinite),
    ("sqrt", Function::Sqrt),
    ("exp", Function::Exp),
    ("log", Function::Log),
    ("log10", Function::Log10),
    ("log1p", Function::Log1p),
    ("sin", Function::Sin),
    ("cos", Function::Cos),
    ("tan", Function::Tan),
    ("sinh", Function::Sinh),
    ("cosh", Function::Cosh),
    ("tanh", Function::Tanh),
    ("asinh", Function::Asinh),
    ("atan", Function::Atan),
];

const MANY: usize = usize::MAX;

/// The other functions, with their numbers of plain arguments and their keywords.
const OTHERS: &[(&str, RangeInclusive<usize>, &[&str])] = &[
    ("atan2", 2..=2, &[]),
    ("hypot", 2..=2, &[]),
    ("clip", 3..=3, &[]),
    ("delta_phi", 2..=2, &[]),
    ("delta_r", 2..=2, &[]),
    ("mass", 1..=MANY, &[]),
    ("index", 1..=1, &[]),
    ("fill_none", 2..=2, &[]),
    ("len", 1..=1, &[]),
    ("sum", 1..=1, &[]),
    ("any", 1..=1, &[]),
    ("all", 1..=1, &[]),
    ("argmax", 1..=1, &[]),
    ("min", 1..=MANY, &["key"]),
    ("max", 1..=MANY, &["key"]),
    ("sorted", 1..=1, &["key", "reverse"]),
    ("range", 1..=3, &[]),
    ("enumerate", 1..=1, &[]),
    ("zip", 1..=MANY, &[]),
    ("combinations", 2..=2, &[]),
    ("pad", 2..=3, &["value"]),
];

/// A call, with its plain arguments checked.
pub(super) struct Call<'a, 'p> {
    pub(super) name: &'a str,
    pub(super) plain: Vec<Operand<'a>>,
    arguments: &'a [Argument],
    pub(super) place: &'p Place,
}

impl<'a> Call<'a, '_> {
    pub(super) fn keyword(&self, keyword: &str) -> Option<&'a Expr> {
        let is_it = |own: &&Argument| own.keyword.as_ref().is_some_and(|own| own.text == keyword);
        Some(&self.arguments.iter().find(is_it)?.value)
    }
}

impl<'a> Checker<'a> {
    pub(super) fn call(
        &mut self,
        function: &'a Name,
        arguments: &'a [Argument],
        place: &Place,
    ) -> Result {
        let plain = arguments.iter().filter(|own| own.keyword.is_none());
        let call = Call {
            name: &function.text,
            plain: plain.map(|own| self.operand(&own.value)).collect(),
            arguments,
            place,
        };
        check_arguments(&call, &function.place)?;
        match (call.name, &*call.plain) {
            ("index", &[record]) => self.position(record, place),
            ("delta_r", &[a, b]) => self.delta_r([a, b], place),
            ("mass", records) => self.mass(records, place),
            ("fill_none", &[x, value]) => {
                let kind = self.either(x, value)?;
                Ok(self.node(Operation::FillNone, &[x.node, value.node], kind, place))
            }
            ("atan2" | "hypot" | "clip" | "delta_phi", _) => self.of_numbers(&call),
            (name, plain) => match OF_ONE_NUMBER.iter().find(|(own, _)| *own == name) {
                Some(&(_, function)) => {
                    let number = self.number(plain[0], place)?;
                    Ok(self.function(function, number, place))
                }
                None => self.of_lists(&call),
            },
        }
    }

    fn of_numbers(
        &mut self,
        Call {
            name, plain, place, ..
        }: &Call<'_, '_>,
    ) -> Result {
        let numbers = plain.iter().map(|&own| self.number(own, place));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        let (a, b) = (numbers[0], numbers[1]);
        Ok(match *name {
            "atan2" => self.arithmetic(Arithmetic::Atan2, a, b, place),
            "hypot" => self.arithmetic(Arithmetic::Hypot, a, b, place),
            "delta_phi" => self.delta_phi(a, b, place),
            _ => {
                let raised = self.arithmetic(Arithmetic::ClipBelow, a, b, place);
                self.arithmetic(Arithmetic::ClipAbove, raised, numbers[2], place)
            }
        })
    }

    fn delta_phi(&mut self, a: NodeId, b: NodeId, place: &Place) -> NodeId {
        let a = self.float(a, place);
        let difference = self.arithmetic(Arithmetic::Subtract, a, b, place);
        self.function(Function::WrapAngle, difference, place)
    }

    fn float(&mut self, number: NodeId, place: &Place) -> NodeId {
        match self.type_of(number) {
            Type::Float => number,
            _ => self.function(Function::Float, number, place),
        }
    }

    /// These fields of a record, as floats.
    fn floats<const N: usize>(
        &mut self,
        record: Operand<'_>,
        names: [&str; N],
    ) -> Result<[NodeId; N]> {
        let mut floats = [self.require(record, "a record", Type::may_be_record)?; N];
        for (float, name) in floats.iter_mut().zip(names) {
            let node = self.field(record.node, name, record.place, record.place)?;
            let kind = self.type_of(node);
            if !kind.may_be_number() {
                return Err(record.place.error(format!(
                    "this record's `{name}` is {kind}, where a number belongs"
                )));
            }
            *float = self.float(node, record.place);
        }
        Ok(floats)
    }

    fn delta_r(&mut self, [a, b]: [Operand<'_>; 2], place: &Place) -> Result {
        let ([eta_a, phi_a], [eta_b, phi_b]) = (
            self.floats(a, ["eta", "phi"])?,
            self.floats(b, ["eta", "phi"])?,
        );
        let along = self.arithmetic(Arithmetic::Subtract, eta_a, eta_b, place);
        let around = self.delta_phi(phi_a, phi_b, place);
        Ok(self.arithmetic(Arithmetic::Hypot, along, around, place))
    }

    fn mass(&mut self, records: &[Operand<'_>], place: &Place) -> Result {
        use Arithmetic::{Add, LibraryHypot, Max, Multiply, Subtract};
        use Function::{Cosh, LibraryCos, LibrarySin, LibrarySquare, Sinh, Sqrt};
        let zero = self.constant(Constant::Float(0.0), place);
        let mut total = [zero; 4];
        for &record in records {
            let [pt, eta, phi, mass] = self.floats(record, ["pt", "eta", "phi", "mass"])?;
            let [x, y, z, momentum] = [
                (LibraryCos, phi),
                (LibrarySin, phi),
                (Sinh, eta),
                (Cosh, eta),
            ]
            .map(|(function, angle)| {
                let factor = self.function(function, angle, place);
                self.arithmetic(Multiply, pt, factor, place)
            });
            let energy = self.arithmetic(LibraryHypot, momentum, mass, place);
            for (sum, part) in total.iter_mut().zip([energy, x, y, z]) {
                *sum = self.arithmetic(Add, *sum, part, place);
            }
        }
        let [energy, momenta @ ..] = total;
        let energy = self.function(LibrarySquare, energy, place);
        let momenta = momenta.map(|sum| self.arithmetic(Multiply, sum, sum, place));
        let momentum = momenta
            .into_iter()
            .fold(zero, |sum, part| self.arithmetic(Add, sum, part, place));
        let square = self.arithmetic(Subtract, energy, momentum, place);
        let square = self.arithmetic(Max, square, zero, place);
        Ok(self.function(Sqrt, square, place))
    }
}

fn check_arguments(call: &Call<'_, '_>, name_place: &Place) -> Result<()> {
    let simple = OF_ONE_NUMBER
        .iter()
        .map(|&(name, _)| (name, 1..=1, &[][..]));
    let mut functions = simple.chain(OTHERS.iter().cloned());
    let (names, name) = (functions.clone().map(|(name, ..)| name), quoted(call.name));
    let Some((_, counts, keywords)) = functions.find(|(own, ..)| *own == call.name) else {
        return Err(name_place
            .error(format!("there is no function {name}"))
            .help(suggest(call.name, names)));
    };
    let mut seen = Vec::new();
    for Name { text, place } in call.arguments.iter().filter_map(|own| own.keyword.as_ref()) {
        if !keywords.contains(&text.as_str()) {
            let error = place.error(format!("{name} has no keyword {}", quoted(text)));
            return Err(match keywords {
                [] => error.help("give its arguments in their order"),
                _ => error.help(suggest(text, keywords.iter().copied())),
            });
        } else if seen.contains(&text) || (text == "value" && call.plain.len() == 3) {
            return Err(place.error(format!("{} is given twice", quoted(text))));
        }
        seen.push(text);
    }
    let wanted = match (*counts.start(), *counts.end()) {
        _ if counts.contains(&call.plain.len()) => return Ok(()),
        (least, MANY) => format!("at least {}", count(least, "argument")),
        (least, most) if least == most => count(least, "argument"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(call.place.error(format!(
        "{name} takes {wanted}, but has {}",
        call.plain.len()
    )))
}
