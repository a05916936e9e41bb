//! Generated C++, under real compilers. Its fixtures are in `tests/cpp`.

mod adapter;
mod area;
mod converters;
mod headers;
mod inert;
mod job;
mod mistakes;
mod package;
mod physics;
