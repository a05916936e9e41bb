//! `sonic-producers` and the example, run as a user runs them.

#![cfg(unix)]

mod bad_events;
mod binding;
mod columns;
mod compare;
mod csv;
mod damaged;
mod deepmet;
mod facile;
mod formats;
mod help;
mod lost_events;
mod machines;
mod made_up;
mod numbers;
mod output;
mod particlenet;
mod pool;
mod replay;
mod results;
mod resume;
mod safety;
mod settings;
mod skim;
mod streaming;
mod support;
