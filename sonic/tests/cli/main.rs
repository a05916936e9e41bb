//! The `sonic` program, as a user runs it.

mod cms;
mod columns;
mod engines;
mod manual;
mod models;
mod requests;
mod support;
mod triton;
