//! Converters: the values that they give, and how a client chooses one for each server.

mod headers;
mod losses;
mod mixing;
mod own_types;
mod precedence;
mod servers;
mod support;
mod values;
