//! FACILE, as it is compiled with no word about converters.

use std::path::Path;

use sonic_runtime::{Client, Datatype, Model, Result, Settings, SonicModel};
use sonic_server::{Emulation, LocalServer};
use sonic_tests::Faast;

pub(crate) const FACILE: &str = "facile_all_v2";

#[derive(SonicModel)]
#[sonic(config = "../models/facile_all_v2/config.pbtxt")]
pub(crate) struct Facile;

/// The same model, compiled from a config whose names have converter suffixes.
#[derive(SonicModel)]
#[sonic(config = "tests/converters/configs/facile_fpga.pbtxt")]
pub(crate) struct Suffixed;

pub(crate) fn connect<M: SonicModel>(settings: Settings) -> Result<Model<M>> {
    Client::new(settings)?.model_blocking()
}

pub(crate) fn infer(model: &Model<Facile>, rows: &[[f32; 47]]) -> Result<Vec<f32>> {
    let mut inputs = model.inputs();
    inputs.extend_from_slice(rows);
    Ok(model
        .infer_blocking(inputs)?
        .output_bias_add()
        .as_flattened()
        .to_vec())
}

/// A mock whose FACILE has this datatype, and this converter in its names.
pub(crate) fn announcing(datatype: Datatype, converter: Option<&str>) -> Faast {
    Faast::start(FACILE, &[("input", 47)], datatype, converter)
}

/// Settings with one server.
pub(crate) fn at(server: &Faast) -> Settings {
    Settings::new().server(server.address())
}

pub(crate) fn serve(repository: &Path, emulation: Option<Emulation>) -> LocalServer {
    let mut server = LocalServer::new(repository);
    if let Some(emulation) = emulation {
        server = server.emulate(emulation);
    }
    server.load(FACILE).unwrap();
    server
}

#[track_caller]
pub(crate) fn assert_mentions(error: &dyn ToString, parts: &[&str]) {
    let text = error.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}
