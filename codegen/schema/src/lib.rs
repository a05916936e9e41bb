//! Parses and checks Triton model configs.
