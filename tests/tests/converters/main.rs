//! Converters: the values that they give, and how a client chooses one for each server.

mod values;
