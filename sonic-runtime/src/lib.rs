//! A typed, fault-tolerant client for Triton and FPGA inference servers.

pub mod convert;

pub use sonic_proto::Datatype;
