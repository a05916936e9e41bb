//! The producer of `#[sonic(recipe = "…")]`, whose recipe and model are texts in the program.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Serialize};
use sonic_client::untyped::{InputBatch, OutputBatch};
use sonic_client::{Error, Producer, Result};
use sonic_schema::recipe::Recipe;
use sonic_schema::{Config, Diagnostics, Model, Options, ParseOptions, Source};
use sonic_text::quoted;

use super::fitter::{Fitter, Mistakes};
use super::{ByRecipe, Part};
use crate::product::Datum;
use crate::read::Decoded;
use crate::stage::{Mapping, Run};

/// How many sets of parameters stay ready, as for the variations of an analysis.
const MOST_CACHED: usize = 64;

/// One event for a [recipe's producer](sonic_client::Producer). It is deserialised from any map of
/// columns to values, such as a JSON object.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct RecipeEvent(BTreeMap<String, Datum>);

/// A recipe's results for one event. They are serialised as a map, in the recipe's order.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct RecipeResults(Datum);

/// What the derive has read, and has found to be sound.
pub struct RecipeTexts {
    /// The recipe's path, as messages show it.
    pub path: &'static str,
    /// The recipe.
    pub recipe: &'static str,
    /// The model's config.
    pub config: &'static str,
    /// The names of the outputs that are asked for.
    pub outputs: &'static [&'static str],
    /// The labels of each of those outputs.
    pub labels: &'static [&'static [&'static str]],
    /// The model's `preprocess.json`.
    pub preprocess: Option<&'static str>,
}

/// A recipe and its model, which are parsed when they are first used.
pub struct EmbeddedRecipe {
    texts: RecipeTexts,
    parsed: OnceLock<(Recipe, Model)>,
    /// By the text of the parameters' values.
    mappings: Mutex<BTreeMap<String, ByRecipe>>,
}

/// What `acquire` leaves for `produce`.
pub struct RecipeState {
    mapping: ByRecipe,
    parts: Vec<Part>,
    entries: usize,
}

impl RecipeTexts {
    fn parse(&self) -> Result<(Recipe, Model), Diagnostics> {
        let lenient = ParseOptions {
            allow_unknown_fields: true,
        };
        // The folder names a model whose config does not. Requests take their name from elsewhere.
        let config = Config::parse(Source::new("model/config.pbtxt", self.config), lenient)?;
        let options = Options {
            outputs: Some(self.outputs.iter().map(|&own| own.to_owned()).collect()),
            no_labels: true,
            ..Options::default()
        };
        let preprocess = (self.preprocess).map(|text| Source::new("preprocess.json", text));
        let model = Model::new(&config, &options)?;
        let model = model.with_embedded(&config, self.labels, preprocess.as_ref())?;
        Ok((Recipe::parse(&Source::new(self.path, self.recipe))?, model))
    }
}

impl EmbeddedRecipe {
    /// For a `static`.
    #[must_use]
    pub const fn new(texts: RecipeTexts) -> Self {
        Self {
            texts,
            parsed: OnceLock::new(),
            mappings: Mutex::new(BTreeMap::new()),
        }
    }

    pub(crate) fn of<P: Producer>() -> Option<&'static Self> {
        P::embedded_recipe()?.downcast_ref()
    }

    pub(crate) fn parsed(&self) -> &(Recipe, Model) {
        let parse = || {
            self.texts
                .parse()
                .expect("the derive has read the same texts")
        };
        self.parsed.get_or_init(parse)
    }

    /// The value of a parameter's field: the one that is `given`, or else the recipe's.
    ///
    /// # Errors
    ///
    /// If the field's type cannot hold the recipe's value.
    pub fn or_default<T: DeserializeOwned, E: de::Error>(
        &self,
        name: &str,
        given: Option<T>,
    ) -> Result<T, E> {
        let default = || {
            let file: toml::Table = self.parsed().0.sources[0].text().parse()?;
            file["parameters"][name].clone().try_into()
        };
        let unfit = |error: toml::de::Error| {
            let (name, why) = (quoted(name), error.message());
            E::custom(format!("the field {name} cannot hold its default: {why}"))
        };
        given.map_or_else(default, Ok).map_err(unfit)
    }

    /// The line of TOML that sets a parameter to its field's value.
    ///
    /// # Errors
    ///
    /// If TOML has no such value.
    pub fn setting(name: &str, value: &impl Serialize) -> Result<String> {
        let unfit = |why| Error::settings(format!("the parameter {}: {why}", quoted(name)));
        let value = toml::Value::try_from(value).map_err(unfit)?;
        Ok(format!(
            "parameters.{} = {value}\n",
            toml::Value::from(name)
        ))
    }

    fn mapping(&self, settings: &[String]) -> Result<ByRecipe> {
        let (text, mut mappings) = (settings.concat(), self.mappings.lock());
        if let Some(known) = mappings.get(&text) {
            return Ok(known.clone());
        }
        let (recipe, model) = self.parsed().clone();
        let recipe = recipe.with(&Source::new("the producer's fields", &text));
        let recipe = recipe.map_err(|all| Error::settings(Mistakes(all).to_string()))?;
        let mapping = ByRecipe(Fitter::new(recipe, model, &BTreeMap::new())?.into());
        mapping.check()?;
        if mappings.len() == MOST_CACHED {
            mappings.clear();
        }
        mappings.insert(text, mapping.clone());
        Ok(mapping)
    }

    /// As [`Producer::acquire`], with a [`setting`](Self::setting) for each of its fields.
    ///
    /// # Errors
    ///
    /// If the event is a bad one, or a parameter is of another type than the recipe's.
    pub fn acquire(
        &self,
        settings: &[String],
        event: &RecipeEvent,
        inputs: &mut InputBatch,
    ) -> Result<RecipeState> {
        let mapping = self.mapping(settings)?;
        let used = (event.0.iter()).filter(|(name, _)| mapping.0.names.may_use(name));
        let members = used.map(|(name, value)| (name.clone().into(), value.clone()));
        let parts = mapping.gather(Decoded::Each(vec![Ok(members.collect())], None));
        let entries = mapping.fill(&parts, inputs).1.swap_remove(0)?;
        Ok(RecipeState {
            mapping,
            parts,
            entries,
        })
    }
}

impl RecipeState {
    /// As [`Producer::produce`].
    ///
    /// # Errors
    ///
    /// If a result cannot be computed.
    pub fn produce(self, outputs: &OutputBatch) -> Result<RecipeResults> {
        let bounds = [0, self.entries];
        let run = Run::whole(&bounds);
        let mut products = (self.mapping).results(&self.parts, &vec![true], run, outputs);
        let product = products.swap_remove(0)?;
        Ok(RecipeResults(product.unwrap_or(Datum::Null)))
    }
}
