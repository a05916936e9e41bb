//! Checks a recipe against each set of columns that a job meets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use arrow_schema::Fields;
use parking_lot::Mutex;
use sonic_recipe::{Evaluator, kind_of};
use sonic_schema::recipe::{Kind, Program, Recipe};
use sonic_schema::{Diagnostics, Model};
use sonic_text::{count, printable};

use super::dotted::{alias, with_aliases};
use super::guess;
use super::names::{Names, prefixes};
use super::text::Start;
use crate::event::{Chooser, ColumnPath, Fit, Problem, Result, TextStart};
use crate::identity::lasting;

/// JSON can have other types in every event, and the job must not grow with them.
const MOST_CACHED: usize = 256;

pub(super) type Columns = Vec<(String, Kind)>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the recipe has {}\n\n{}", count(.0.len(), "mistake"), .0)]
pub(super) struct Mistakes(pub(super) Diagnostics);

pub(super) struct Fitter {
    recipe: Recipe,
    model: Model,
    pub(super) names: Names,
    /// The recipe as it is checked against no columns.
    alone: Result<Program, Mistakes>,
    cache: Mutex<HashMap<Columns, Result<Arc<Fitted>, Mistakes>>>,
    /// What the latest file was fitted with.
    latest: Mutex<Option<Arc<Fitted>>>,
}

/// A recipe that fits some columns.
pub(super) struct Fitted {
    pub(super) evaluator: Evaluator,
    /// The evaluator's reads, under the file's names.
    pub(super) reads: Vec<ColumnPath>,
    /// The type of each of the reads.
    kinds: Vec<Kind>,
    /// The name of each result. One that lines up with a collection has the file's name for that.
    results: &'static [&'static str],
}

impl Fitter {
    pub(super) fn new(
        recipe: Recipe,
        model: Model,
        bindings: &BTreeMap<String, String>,
    ) -> sonic_client::Result<Self> {
        let alone = recipe.check(&model, None).map_err(Mistakes);
        let used = match &alone {
            Ok(program) => {
                // A result's prefix may be a collection, which it then has to line up with.
                let results = program.results.iter();
                let claimed = results.flat_map(|own| prefixes(&own.name).rev().skip(1));
                let named = program.file_names.iter().map(String::as_str);
                named.chain(claimed).collect()
            }
            Err(_) => guess::words(&recipe),
        };
        let names = Names::new(used.into_iter().map(str::to_owned).collect(), bindings);
        if alone.is_ok() {
            names.refuse_idle_bindings()?;
        }
        Ok(Self {
            recipe,
            model,
            names,
            alone,
            cache: Mutex::default(),
            latest: Mutex::default(),
        })
    }

    /// Fails if the recipe has mistakes that need no file to be seen.
    pub(super) fn require_sound(&self) -> Result<(), &Mistakes> {
        self.alone.as_ref().map(drop)
    }

    /// The names of the outputs that results use.
    pub(super) fn outputs(&self) -> impl Iterator<Item = &str> {
        let used = self.alone.iter().flat_map(Program::outputs);
        used.map(|position| &*self.model.outputs[position].name)
    }

    /// `columns` have the file's names.
    pub(super) fn fit(&self, columns: &Columns) -> Result<Arc<Fitted>, Mistakes> {
        if let Some(known) = self.cache.lock().get(columns) {
            return known.clone();
        }
        let (all, originals) = with_aliases(columns);
        let renamed = all.iter().flat_map(|(column, kind)| {
            let names = self.names.in_recipe(column).into_iter();
            // Records would go on giving their own member, in place of the one that is bound.
            let has_records = matches!(kind.innermost(), Kind::Record(_));
            let names = names.filter(move |name| !(has_records && self.names.binds_within(name)));
            names.map(|name| (name, kind.clone()))
        });
        let fitted = self.check(&renamed.collect(), &originals);
        let mut cache = self.cache.lock();
        if cache.len() == MOST_CACHED {
            cache.clear();
        }
        cache.insert(columns.clone(), fitted.clone());
        fitted
    }

    /// Fits the columns of a whole file, and not those of one event.
    pub(super) fn fit_file(&self, columns: &Columns) -> Result<Arc<Fitted>> {
        let aliases: Vec<_> = columns.iter().filter_map(|(name, _)| alias(name)).collect();
        let names = columns.iter().map(|(name, _)| name).chain(&aliases);
        self.names.require_bound(&names.map(String::as_str))?;
        let fitted = self.fit(columns).map_err(Problem::new)?;
        *self.latest.lock() = Some(Arc::clone(&fitted));
        Ok(fitted)
    }

    /// `columns` have the recipe's names. `originals` has the file's column for each alias.
    fn check(
        &self,
        columns: &Columns,
        originals: &HashMap<String, String>,
    ) -> Result<Arc<Fitted>, Mistakes> {
        let mut evaluator = Evaluator::new(&self.recipe, &self.model, columns).map_err(Mistakes)?;
        let in_file = |path: &ColumnPath| {
            let name = self.names.in_file(&path[0]);
            [&[originals.get(&name).cloned().unwrap_or(name)], &path[1..]].concat()
        };
        let results = evaluator
            .program()
            .results
            .iter()
            .map(|own| match own.collection {
                Some(_) => self.names.in_file(&own.name),
                None => own.name.clone(),
            });
        let results = lasting(results.collect::<Vec<_>>().iter().map(String::as_str));
        evaluator.rename_results(results);
        let reads = evaluator.reads().iter();
        Ok(Arc::new(Fitted {
            kinds: reads.clone().map(|path| kind_at(columns, path)).collect(),
            reads: reads.map(in_file).collect(),
            results,
            evaluator,
        }))
    }

    /// What the latest file was fitted with, or else made-up columns are.
    pub(super) fn typical(&self) -> Option<Arc<Fitted>> {
        let latest = self.latest.lock().clone();
        latest.or_else(|| self.guessed())
    }

    fn guessed(&self) -> Option<Arc<Fitted>> {
        let names = &self.alone.as_ref().ok()?.file_names;
        let columns = guess::columns(&self.recipe, &self.model, names);
        self.check(&columns, &HashMap::new()).ok()
    }
}

impl Chooser for Fitter {
    fn may_use(&self, column: &str) -> bool {
        self.names.may_use(column)
    }

    fn likely_columns(&self) -> Vec<String> {
        let reads = self.guessed().map(|own| own.reads.clone());
        let names: BTreeSet<_> = reads.into_iter().flatten().flatten().collect();
        names.into_iter().collect()
    }

    fn choose(&self, columns: &Fields) -> Result<(Vec<ColumnPath>, Fit)> {
        let kinds = (columns.iter()).map(|own| (own.name().clone(), kind_of(own.data_type())));
        let fitted = self.fit_file(&kinds.collect())?;
        Ok((fitted.reads.clone(), fitted))
    }

    fn survey(&self, start: TextStart<'_>) -> Result<Option<Fit>> {
        Ok(Start::of(start, self)?.map(|start| Arc::new(start) as Fit))
    }

    fn collections(&self) -> BTreeMap<String, String> {
        let Some(fitted) = self.typical() else {
            return BTreeMap::new();
        };
        let results = fitted
            .results
            .iter()
            .zip(&fitted.evaluator.program().results);
        let lined_up = results.filter_map(|(&name, own)| {
            Some((
                name.to_owned(),
                self.names.in_file(own.collection.as_ref()?),
            ))
        });
        lined_up.collect()
    }
}

impl Fitted {
    pub(super) fn describe(&self) -> String {
        let program = self.evaluator.program();
        let columns = self.reads.iter().zip(&self.kinds).map(|(path, kind)| {
            let is_known = *kind.innermost() != Kind::Unknown;
            (path.join("."), is_known.then(|| kind.to_string()))
        });
        let results = self
            .results
            .iter()
            .zip(&program.results)
            .map(|(&name, own)| {
                let lists = if program.each.is_some() { "var * " } else { "" };
                let bits = match own.kind.innermost() {
                    Kind::Float if own.is_single => "32",
                    Kind::Float => "64",
                    _ => "",
                };
                (name.to_owned(), Some(format!("{lists}{}{bits}", own.kind)))
            });
        let tables = [
            ("columns", columns.collect::<Vec<_>>()),
            ("results", results.collect()),
        ];
        let rows = tables.iter().flat_map(|(_, rows)| rows);
        let width = rows
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or(0);
        let mut text = String::new();
        for (heading, rows) in tables {
            _ = writeln!(text, "{heading}");
            for (name, kind) in rows {
                let line = format!("  {name:width$}  {}", kind.unwrap_or_default());
                _ = writeln!(text, "{}", printable(line.trim_end()));
            }
        }
        text
    }
}

/// The type of the values at `path`, within all the lists on the way.
fn kind_at(members: &[(String, Kind)], path: &[String]) -> Kind {
    fn within(kind: &Kind, path: &[String]) -> Kind {
        match kind {
            Kind::List(item, len) => Kind::List(within(item, path).into(), *len),
            Kind::Record(members) if !path.is_empty() => kind_at(members, path),
            other => other.clone(),
        }
    }
    let found = members.iter().find(|(name, _)| *name == path[0]);
    found.map_or(Kind::Unknown, |(_, kind)| within(kind, &path[1..]))
}
