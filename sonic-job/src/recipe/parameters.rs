//! Lays the settings' `[producer]` over a recipe's `[parameters]`.

use std::fmt::Write;

use sonic_client::settings::{Item, Value};
use sonic_client::{Error, Result};
use sonic_schema::Source;
use sonic_schema::recipe::Recipe;

pub(super) fn set(recipe: Recipe, producer: Option<&Item>) -> Result<Recipe> {
    let mut text = String::new();
    for item in producer.map(Item::table).transpose()?.into_iter().flatten() {
        let name = toml::Value::from(&*item.key);
        _ = writeln!(text, "parameters.{name} = {}", spelling(item));
    }
    let laid = recipe.with(&Source::new("the settings", &text));
    laid.map_err(|problems| Error::settings(super::fitter::Mistakes(problems).to_string()))
}

/// `toml::Value` has no room for the largest integers.
fn spelling(item: &Item) -> String {
    match &item.value {
        Value::Text(text) => toml::Value::from(&**text).to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => toml::Value::from(*number).to_string(),
        Value::Bool(on) => on.to_string(),
        Value::List(items) => format!(
            "[{}]",
            items.iter().map(spelling).collect::<Vec<_>>().join(", ")
        ),
        // The recipe refuses any table.
        Value::Table(_) => "{}".to_owned(),
    }
}
