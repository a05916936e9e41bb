//! Makes up columns that fit a recipe, for when there is no file to go by.

use std::collections::BTreeSet;

use sonic_schema::Model;
use sonic_schema::recipe::{Kind, Recipe};

use super::fitter::Columns;

/// The fields that `delta_r` and `mass` read without naming them.
const IMPLIED: [&str; 4] = ["pt", "eta", "phi", "mass"];

/// The most columns that are tried, for all names together.
const MOST_TRIED: usize = 1 << 14;

/// Every word of a recipe, and so every name in it that needs no quotes.
pub(super) fn words(recipe: &Recipe) -> BTreeSet<&str> {
    let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let words = (recipe.sources.iter()).flat_map(|source| source.text().split(is_gap));
    words.filter(|word| !word.is_empty()).collect()
}

/// Flat columns of unknown types, as NanoAOD would have them for the recipe's `names`.
///
/// A name is tried as a list of records and then as one record, with every word as a field. If the
/// recipe takes no field of either, the name is a column itself.
pub(super) fn columns(recipe: &Recipe, model: &Model, names: &BTreeSet<String>) -> Columns {
    let plain = |name: &String| (name.clone(), Kind::Unknown);
    let mut columns: Columns = names.iter().map(plain).collect();
    let fields: BTreeSet<_> = words(recipe).into_iter().chain(IMPLIED).collect();
    for name in names.iter().take(MOST_TRIED / fields.len()) {
        let prefix = format!("{name}_");
        for kind in [Kind::List(Kind::Unknown.into(), None), Kind::Unknown] {
            let members = (fields.iter()).map(|field| (format!("{prefix}{field}"), kind.clone()));
            let others = columns.iter().filter(|(own, _)| own != name).cloned();
            let mut tried: Columns = members.chain(others).collect();
            let Ok(program) = recipe.check(model, Some(&tried)) else {
                continue;
            };
            let mut seen = BTreeSet::new();
            tried.retain(|(own, _)| program.file_names.contains(own) && seen.insert(own.clone()));
            if tried.iter().any(|(own, _)| own.starts_with(&prefix)) {
                columns = tried;
                break;
            }
        }
    }
    columns
}
