//! The Triton inference protocol: schema tables, messages and gRPC stubs.

mod datatype;
mod names;

pub use datatype::Datatype;
pub use names::{CONVERTER_MARKER, STAND_IN_PARAMETER, split_converter};
