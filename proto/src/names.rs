//! Names that SONIC adds to Triton's protocol.

/// Separates a tensor's name from the converter that its server asks for.
pub const CONVERTER_MARKER: &str = "_DataConverter:";

/// The config parameter by which a server says, with `"true"`, that its network is a stand-in.
pub const STAND_IN_PARAMETER: &str = "sonic.stand_in";

/// Begins the config parameter that names the converter which a server itself applies to the `FP32`
/// tensor whose name follows.
pub const SERVER_CONVERTER_PREFIX: &str = "sonic.server_converter.";

/// Begins the config parameter that repeats the `dims` of the tensor whose name follows, with names
/// for variable ones. Dimensions of one name have one length in an entry.
pub const DIMS_PREFIX: &str = "sonic.dims.";

/// The config parameter that names the design in which a server computes, if that is not the
/// network in floats. Servers with the same design give the same results.
pub const DESIGN_PARAMETER: &str = "sonic.design";

/// The config parameter by which a server names what runs its network, such as `ONNX Runtime 1.32.0`.
pub const ENGINE_PARAMETER: &str = "sonic.engine";

/// The model version that follows rollouts. It never reaches a server.
pub const LATEST_VERSION: &str = "latest";

/// Splits a wire name at the first [`CONVERTER_MARKER`] into the bare name and the converter.
#[must_use]
pub fn split_converter(name: &str) -> (&str, Option<&str>) {
    match name.split_once(CONVERTER_MARKER) {
        Some((bare, converter)) => (bare, Some(converter)),
        None => (name, None),
    }
}
