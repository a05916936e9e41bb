//! From the argument RECIPE, or from MODEL and flags, to a recipe and its model.

use std::fmt::Write;
use std::path::Path;

use sonic_client::Settings;
use sonic_job::host::RecipeFlags;
use sonic_schema::recipe::Recipe;
use sonic_schema::{Diagnostic, Diagnostics, Model, Report, Source};
use toml::Value;

use crate::model::{Choices, Located};

/// Whether the argument names a recipe, and not a model.
pub(crate) fn is_a_recipe(path: &Path) -> bool {
    let ending = path.extension();
    ending.is_some_and(|own| own.eq_ignore_ascii_case("toml")) && !path.is_dir()
}

/// Reads a recipe, and finds its model. `flags`, `choices` and `settings` override its keys.
pub(crate) fn read(
    path: &Path,
    flags: &RecipeFlags,
    choices: Choices,
    settings: &Settings,
) -> Result<(Recipe, Located), Diagnostics> {
    let recipe = Recipe::read(path)?;
    let has_features = recipe.has_features();
    let recipe = with_flags(recipe, flags, has_features)?;
    if choices.preprocess.is_some() && !has_features {
        let problem = "--preprocess applies to nothing, since the recipe has no `[features]`";
        return Err(Diagnostic::error(problem).into());
    }
    let Some((model, place)) = &recipe.model else {
        let error = Diagnostic::error("the recipe names no model").at(&recipe.sources[0], 0..0);
        let help = "start it with `model = \"PATH\"`, for a model's folder or an ONNX file";
        return Err(with_mistakes(&recipe, [error.help(help)]));
    };
    let choices = Choices {
        folder: recipe.folder().into(),
        version: recipe.model_version.clone(),
        max_batch_size: choices.max_batch_size.or(recipe.max_batch_size),
        no_preprocess: choices.no_preprocess || !has_features,
        ..choices
    };
    match Located::find(Path::new(model), settings, &choices) {
        Ok(located) => Ok((recipe, located)),
        Err(problems) => {
            let placed = |own: &Diagnostic| own.clone().at(&place.source, place.span.clone());
            Err(with_mistakes(&recipe, problems.iter().map(placed)))
        }
    }
}

/// The recipe that flags make for a model, if there are any. What they leave out of its inputs or
/// features comes from the column of that name.
pub(crate) fn of_flags(flags: &RecipeFlags, model: &Model) -> Result<Option<Recipe>, Diagnostics> {
    if as_toml(flags, false).is_empty() {
        return Ok(None);
    }
    let inputs: Vec<_> = model.inputs.iter().map(|own| &own.name).collect();
    let all_features = model.preprocess.iter().flat_map(|own| &own.features);
    let features: Vec<_> = all_features.map(|own| &own.name).collect();
    let is_a_tensor = |(name, _): &(String, _)| inputs.contains(&name) && !features.contains(&name);
    let has_features = !features.is_empty() && !flags.input.iter().any(is_a_tensor);

    let mut defaults = String::new();
    for name in if has_features { features } else { inputs } {
        // JSON's strings are Python's too.
        let column = format!("columns[{}]", serde_json::Value::from(&**name));
        define(&mut defaults, table(has_features), name, &column);
    }
    let recipe = Recipe::parse(&Source::new("the default of --input", &defaults))?;
    with_flags(recipe, flags, has_features).map(Some)
}

fn with_flags(
    recipe: Recipe,
    flags: &RecipeFlags,
    has_features: bool,
) -> Result<Recipe, Diagnostics> {
    match &*as_toml(flags, has_features) {
        "" => Ok(recipe),
        text => recipe.with(&Source::new("the command line", text)),
    }
}

/// A line for each flag, since a table of `toml` would lose the order of the results.
fn as_toml(flags: &RecipeFlags, has_features: bool) -> String {
    let mut text = String::new();
    for (key, given) in [("where", &flags.filter), ("each", &flags.each)] {
        if let Some(expression) = given {
            _ = writeln!(text, "{key} = {}", Value::from(&**expression));
        }
    }
    for (table, given) in [
        (table(has_features), &flags.input),
        ("results", &flags.result),
    ] {
        for (name, expression) in given {
            define(&mut text, table, name, expression);
        }
    }
    text
}

fn table(has_features: bool) -> &'static str {
    if has_features { "features" } else { "inputs" }
}

fn define(text: &mut String, table: &str, name: &str, expression: &str) {
    let [name, expression] = [name, expression].map(Value::from);
    _ = writeln!(text, "{table}.{name} = {expression}");
}

/// The `errors`, of which there is at least one, and what else is wrong with the recipe.
fn with_mistakes(recipe: &Recipe, errors: impl IntoIterator<Item = Diagnostic>) -> Diagnostics {
    let mut report = Report::default();
    for error in errors.into_iter().chain(recipe.mistakes.iter().cloned()) {
        report.push(error);
    }
    report.finish().expect_err("there is an error")
}
