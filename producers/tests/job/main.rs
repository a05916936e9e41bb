//! `sonic-producers` and the example, run as a user runs them.

#![cfg(unix)]

mod bad_events;
mod bad_files;
mod binding;
mod columns;
mod compare;
mod csv;
mod damaged;
mod deepmet;
mod each_input;
mod facile;
mod formats;
mod friends;
mod help;
mod limits;
mod lost_events;
mod machines;
mod made_up;
mod naming;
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
