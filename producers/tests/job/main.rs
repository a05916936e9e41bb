//! `sonic-producers` and the example, run as a user runs them.

#![cfg(unix)]

mod bad_events;
mod deepmet;
mod facile;
mod formats;
mod help;
mod output;
mod particlenet;
mod resume;
mod settings;
mod skim;
mod streaming;
mod support;
