//! The `sonic-server` program and library, as their clients see them.

mod emulation;
mod help;
mod hls4ml;
mod limits;
mod loading;
mod pairing;
mod python;
mod refusals;
mod support;
