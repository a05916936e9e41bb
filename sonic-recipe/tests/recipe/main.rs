//! Recipes from their text to their results, with a model that gives its inputs back.

mod angles;
mod cases;
mod differential;
mod limits;
mod support;
