//! Generates typed Triton clients from config.pbtxt.
