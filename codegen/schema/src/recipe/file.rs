//! A recipe's TOML file.

use std::borrow::Cow;
use std::mem::discriminant;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::parse::Written;
use super::syntax::{Expr, Form, Loop, Name};
use super::{Constant, MAX_BYTES};
use crate::diagnostic::{quoted, suggest};
use crate::{Diagnostic, Diagnostics, Place, Source};

const KEYS: [&str; 5] = [
    "where",
    "each",
    "allow_nan",
    "model_version",
    "max_batch_size",
];
const TABLES: [&str; 5] = ["parameters", "let", "inputs", "features", "results"];

/// A recipe as it was written. [`check`](Self::check) reports its mistakes all at once.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// The file, and then whatever was laid over it.
    pub sources: Vec<Source>,
    /// The model's path from the recipe's folder, or its name on a server.
    pub model: Option<(String, Place)>,
    /// The version to use unless the settings name one.
    pub model_version: Option<String>,
    /// The most entries in a request, for a config that is completed from a network.
    pub max_batch_size: Option<i32>,
    pub(super) allow_nan: bool,
    pub(super) filter: Option<Expr>,
    pub(super) each: Option<Loop>,
    /// Whether there is an `each` that does not parse, and so a name that is not known.
    pub(super) is_each_lost: bool,
    pub(super) parameters: Vec<Definition>,
    pub(super) lets: Vec<Definition>,
    pub(super) inputs: Vec<Definition>,
    pub(super) features: Vec<Definition>,
    pub(super) results: Vec<Definition>,
    /// What can be seen to be wrong without the model and the columns.
    pub mistakes: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub(super) name: Name,
    pub(super) value: Expr,
}

/// A key of a table, with its value.
struct Item<'a> {
    name: Name,
    value: DeValue<'a>,
    place: Place,
}

impl Recipe {
    /// Reads a recipe's file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or as for [`parse`](Self::parse).
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(&Source::read_utf8(path)?)
    }

    /// Parses a recipe's text.
    ///
    /// # Errors
    ///
    /// If the text is too long, or is not TOML.
    pub fn parse(source: &Source) -> Result<Self, Diagnostics> {
        Self::default().with(source)
    }

    /// Lays more TOML on top, as flags do. It replaces keys, and may set only known parameters.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse).
    pub fn with(mut self, source: &Source) -> Result<Self, Diagnostics> {
        if source.text().len() > MAX_BYTES {
            let problem = format!("a recipe may have at most {} KiB", MAX_BYTES >> 10);
            return Err(Diagnostic::error(problem)
                .at(&Source::new(source.path(), ""), 0..0)
                .into());
        }
        let table = DeTable::parse(source.text()).map_err(|error| {
            let place = Place::new(source, error.span().unwrap_or_default());
            place.error(format!("this is not TOML: {}", error.message()))
        })?;
        for item in items(table.into_inner(), source) {
            if let Err(mistake) = self.set(item) {
                self.mistakes.push(mistake);
            }
        }
        self.sources.push(source.clone());
        Ok(self)
    }

    /// The recipe with no `[results]`, so that each output is one.
    #[must_use]
    pub fn without_results(mut self) -> Self {
        self.results.clear();
        self
    }

    /// The folder from which the model's path starts.
    #[must_use]
    pub fn folder(&self) -> &Path {
        let folder = self.sources.first().and_then(|file| file.path().parent());
        folder.unwrap_or(Path::new(""))
    }

    /// Whether the recipe gives the features of a `preprocess.json`, and not the inputs.
    #[must_use]
    pub fn has_features(&self) -> bool {
        !self.features.is_empty()
    }

    /// The names of the parameters, in the file's order.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|own| own.name.text.as_str())
    }

    /// Whether a table's key of this name needs quotes, lest it be taken for a misplaced one.
    #[must_use]
    pub fn is_top_level_key(name: &str) -> bool {
        KEYS.contains(&name)
    }

    fn set(&mut self, item: Item<'_>) -> Result<(), Diagnostic> {
        match item.name.text.as_str() {
            "model" => self.model = Some((item.text("a path")?.to_owned(), item.place)),
            "model_version" => {
                let text = item.text("a number").map(str::to_owned);
                self.model_version = Some(item.count().map(|own| own.to_string()).or(text)?);
            }
            "max_batch_size" => self.max_batch_size = Some(item.count()?),
            "allow_nan" => {
                let given = item.value.as_bool();
                self.allow_nan = given.ok_or_else(|| item.expected("true or false"))?;
            }
            "where" => self.filter = Some(self.expression(&item)),
            "each" => {
                let each = item.written().and_then(|text| text.each());
                (self.each, self.is_each_lost) = (None, each.is_err());
                self.each = Some(each?);
            }
            "parameters" => {
                for item in item.table()? {
                    let mistake = self.set_parameter(item).err();
                    self.mistakes.extend(mistake);
                }
            }
            "let" => self.define(item, |recipe| &mut recipe.lets)?,
            "inputs" => self.define(item, |recipe| &mut recipe.inputs)?,
            "features" => self.define(item, |recipe| &mut recipe.features)?,
            "results" => self.define(item, |recipe| &mut recipe.results)?,
            key => {
                let error = item
                    .name
                    .place
                    .error(format!("a recipe has no key {}", quoted(key)));
                return Err(error.help(suggest(key, [&["model"][..], &KEYS, &TABLES].concat())));
            }
        }
        Ok(())
    }

    fn expression(&mut self, item: &Item<'_>) -> Expr {
        let parsed = item.written().and_then(|text| text.expression());
        parsed.unwrap_or_else(|mistake| {
            self.mistakes.push(mistake);
            Expr::new(item.place.clone(), Form::Mistake)
        })
    }

    fn define(
        &mut self,
        table: Item<'_>,
        definitions: fn(&mut Self) -> &mut Vec<Definition>,
    ) -> Result<(), Diagnostic> {
        let earlier = definitions(self).len();
        for item in table.table()? {
            if let Err(mistake) = item.require_own_name() {
                self.mistakes.push(mistake);
                continue;
            }
            let (value, name) = (self.expression(&item), item.name);
            let all = definitions(self);
            match all[..earlier]
                .iter()
                .position(|own| own.name.text == name.text)
            {
                Some(position) => all[position] = Definition { name, value },
                None => all.push(Definition { name, value }),
            }
        }
        Ok(())
    }

    fn set_parameter(&mut self, item: Item<'_>) -> Result<(), Diagnostic> {
        item.require_own_name()?;
        let (given, name) = (constant(&item.value, &item.place), item.name);
        if self.sources.is_empty() {
            let value = given
                .clone()
                .unwrap_or(Expr::new(item.place, Form::Mistake));
            self.parameters.push(Definition { name, value });
            return given.map(drop);
        }
        let Some(position) = self.parameters().position(|own| own == name.text) else {
            let problem = format!("the recipe has no parameter {}", quoted(&name.text));
            return Err(name
                .place
                .error(problem)
                .help(suggest(&name.text, self.parameters())));
        };
        let (mut value, default) = (given?, &mut self.parameters[position].value);
        if !conform(&mut value.form, &default.form) {
            let problem = format!(
                "{} cannot be set to a value of another type",
                quoted(&name.text)
            );
            return Err(value
                .place
                .error(problem)
                .and_at(&default.place, "its default"));
        }
        *default = value;
        Ok(())
    }
}

/// Whether a parameter's new value is of its default's type. An integer becomes a float if need be.
fn conform(value: &mut Form, default: &Form) -> bool {
    match (value, default) {
        (Form::Constant(own @ Constant::Integer(_)), Form::Constant(Constant::Float(_))) => {
            *own = own.as_float().map_or(Constant::None, Constant::Float);
            true
        }
        (Form::Constant(Constant::Float(_)), Form::Constant(Constant::Integer(_))) => true,
        (Form::Constant(own), Form::Constant(default)) => {
            discriminant(own) == discriminant(default)
        }
        (own, _) => discriminant(own) == discriminant(default),
    }
}

/// The items of a table, in the order of the text.
fn items<'a>(table: DeTable<'a>, source: &Source) -> Vec<Item<'a>> {
    let item = |(key, value): (Spanned<Cow<'a, str>>, Spanned<DeValue<'a>>)| Item {
        name: Name {
            place: Place::new(source, key.span()),
            text: key.into_inner().into_owned(),
        },
        place: Place::new(source, value.span()),
        value: value.into_inner(),
    };
    let mut items: Vec<_> = table.into_iter().map(item).collect();
    items.sort_by_key(|item| item.name.place.span.start);
    items
}

/// A TOML value as the expression that spells it.
fn constant(value: &DeValue<'_>, place: &Place) -> Result<Expr, Diagnostic> {
    let constant = match value {
        DeValue::String(text) => Some(Constant::Text(text.as_ref().into())),
        DeValue::Boolean(on) => Some(Constant::Bool(*on)),
        DeValue::Float(number) => number.as_str().parse().ok().map(Constant::Float),
        DeValue::Integer(number) => {
            (i128::from_str_radix(number.as_str(), number.radix()).ok()).and_then(Constant::integer)
        }
        DeValue::Array(items) => {
            let item = |item: &Spanned<DeValue<'_>>| {
                constant(item.get_ref(), &Place::new(&place.source, item.span()))
            };
            let items = items.iter().map(item).collect::<Result<_, _>>()?;
            return Ok(Expr::new(place.clone(), Form::List(items)));
        }
        DeValue::Datetime(_) | DeValue::Table(_) => None,
    };
    let problem = "a parameter is a number of up to 64 bits, a boolean, text, or a list of those";
    let constant = constant.ok_or_else(|| place.error(problem))?;
    Ok(Expr::new(place.clone(), Form::Constant(constant)))
}

impl<'a> Item<'a> {
    fn expected(&self, what: &str) -> Diagnostic {
        self.place
            .error(format!("{} must be {what}", quoted(&self.name.text)))
    }

    fn text(&self, what: &str) -> Result<&str, Diagnostic> {
        self.value.as_str().ok_or_else(|| self.expected(what))
    }

    fn count(&self) -> Result<i32, Diagnostic> {
        let number = self
            .value
            .as_integer()
            .and_then(|own| i32::from_str_radix(own.as_str(), own.radix()).ok());
        number
            .filter(|&own| own >= 0)
            .ok_or_else(|| self.expected("a count"))
    }

    fn written(&self) -> Result<Written<'_>, Diagnostic> {
        let text = self
            .text("an expression in quotes")
            .map_err(|error| match self.value {
                DeValue::Table(_) => error.help("a name that has a dot needs quotes too"),
                _ => error,
            })?;
        let text = if text.trim().is_empty() { "..." } else { text };
        Ok(Written::new(text, self.place.clone()))
    }

    fn table(self) -> Result<Vec<Item<'a>>, Diagnostic> {
        match self.value {
            DeValue::Table(table) => Ok(items(table, &self.place.source)),
            _ => Err(self.expected("a table")),
        }
    }

    /// TOML gives a table all the keys below its heading, so a `where` there would choose nothing.
    fn require_own_name(&self) -> Result<(), Diagnostic> {
        let key = self.name.place.text();
        if !Recipe::is_top_level_key(key) {
            return Ok(());
        }
        let error = self
            .name
            .place
            .error(format!("`{key}` stands in a table, where it has no effect"));
        Err(error.help(
            "move it above the first heading; or put it in quotes, if it is a name of your own",
        ))
    }
}
