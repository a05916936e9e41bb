//! Names that SONIC adds to Triton's protocol.

/// Separates a tensor's name from the converter that its server asks for.
pub const CONVERTER_MARKER: &str = "_DataConverter:";

/// The config parameter by which a server says, with `"true"`, that its network is a stand-in.
pub const STAND_IN_PARAMETER: &str = "sonic.stand_in";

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
