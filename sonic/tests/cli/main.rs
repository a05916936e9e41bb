//! The `sonic` program, as a user runs it.

mod bench;
mod call;
mod cms;
mod columns;
mod engines;
mod links;
mod manual;
mod models;
mod recipe_columns;
mod recipe_examples;
mod recipe_inputs;
mod recipes;
mod requests;
mod served;
mod support;
mod triton;
