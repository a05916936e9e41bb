//! The `sonic-codegen` program, run as a user would.

mod against;
mod bindings;
mod check;
mod convert;
mod cpp;
mod help;
mod inert;
mod inspect;
mod kinds;
mod load_rules;
mod metadata;
mod minimal;
mod network;
mod recipe;
mod repository;
mod round_trip;
mod scaffold;
mod signature;
mod support;
mod tutorial;
