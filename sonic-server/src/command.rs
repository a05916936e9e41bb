//! The command line of the `sonic-server` program.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use clap::{Parser, ValueEnum};
use sonic_client::BoxError;
use sonic_client::convert::{Registry, UnknownConverter};

use crate::{Emulation, LocalServer};

const EXAMPLES: &str = "\
Examples:
  sonic-server --models models --port 8001
  sonic-server --models models --fpga
  sonic-server --models models --fpga=server --converter 'ap_fixed<16,6>'
  sonic-server --models models --hls4ml facile_all_v2=my-hls-project";

/// Serves a Triton model repository's ONNX networks, and prints the address.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    /// The model repository: a folder with MODEL/config.pbtxt and MODEL/VERSION/model.onnx
    #[arg(long, value_name = "DIR")]
    models: PathBuf,

    /// Serve this model only, and fail if it does not load. Repeatable
    #[arg(long, value_name = "NAME")]
    model: Vec<String>,

    /// The port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// The address to listen on, such as 0.0.0.0 in a container [default: 127.0.0.1]
    ///
    /// There is no TLS and no token: whoever can reach that address can use the server.
    #[arg(long, value_name = "IP")]
    host: Option<IpAddr>,

    /// How many threads compute [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Emulate an FPGA server, with conversion on this side [default: client]
    ///
    /// Without --hls4ml, inputs and outputs are quantised, not the layers between them. Each
    /// tensor's converter then comes from --converter, or else from the config's parameter
    /// `sonic.converter.TENSOR`.
    #[arg(long, value_name = "SIDE", num_args = 0..=1, default_missing_value = "client")]
    fpga: Option<Side>,

    /// The converter of one tensor, or of every FP32 tensor. Repeatable; implies --fpga
    #[arg(long, value_name = "[TENSOR=]NAME", value_parser = converter)]
    converter: Vec<(Option<String>, String)>,

    /// Serve a model from its compiled hls4ml project. Repeatable; implies --fpga
    ///
    /// Every layer is quantised as on the chip, and the project's types are the converters. This
    /// runs the project's native code, so name only a project that you trust.
    #[arg(long, value_name = "MODEL=PROJECT_DIR", value_parser = project)]
    hls4ml: Vec<(String, PathBuf)>,
}

fn project(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((model, folder)) if !model.is_empty() && !folder.is_empty() => {
            Ok((model.to_owned(), folder.into()))
        }
        _ => Err("expected MODEL=PROJECT_DIR"),
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    /// Announce each converter in the tensor's name, and take fixed point
    Client,
    /// Announce FP32, and convert here
    Server,
}

/// A converter's name, after that of the one tensor that it is for.
fn converter(text: &str) -> Result<(Option<String>, String), UnknownConverter> {
    // A tensor's name may hold `=`; a built-in converter's may not.
    let (tensor, converter) = match text.rsplit_once('=') {
        Some((tensor, converter)) => (Some(tensor.to_owned()), converter),
        None => (None, text),
    };
    Registry::default().find(converter)?;
    Ok((tensor, converter.to_owned()))
}

impl Arguments {
    fn emulation(&self) -> Option<Emulation> {
        let mut emulation = match self.fpga {
            None if self.converter.is_empty() && self.hls4ml.is_empty() => return None,
            None | Some(Side::Client) => Emulation::client_converts(),
            Some(Side::Server) => Emulation::server_converts(),
        };
        for (model, folder) in &self.hls4ml {
            emulation = emulation.hls4ml(model, folder);
        }
        for (tensor, converter) in &self.converter {
            emulation = match tensor {
                Some(tensor) => emulation.tensor_converter(tensor, converter),
                None => emulation.converter(converter),
            };
        }
        Some(emulation)
    }
}

fn start(arguments: &Arguments) -> Result<LocalServer, BoxError> {
    let mut server = LocalServer::new(&arguments.models).port(arguments.port.unwrap_or(0));
    if let Some(host) = arguments.host {
        server = server.host(host);
    }
    if let Some(threads) = arguments.threads {
        server = server.threads(threads);
    }
    if let Some(emulation) = arguments.emulation() {
        server = server.emulate(emulation);
    }

    // A model that is named in any flag has to load.
    let mut serving = BTreeSet::new();
    for (model, _) in &arguments.hls4ml {
        if !serving.insert(model.clone()) {
            return Err(format!("--hls4ml gives `{model}` two projects").into());
        }
        server.load(model)?;
    }
    if arguments.model.is_empty() {
        for model in server.models()? {
            match server.load(&model) {
                Ok(()) => _ = serving.insert(model),
                Err(error) => tracing::warn!("cannot serve `{model}`: {error}"),
            }
        }
    }
    for model in &arguments.model {
        server.load(model)?;
        serving.insert(model.clone());
    }
    if serving.is_empty() {
        return Err(format!("{}: no model could be loaded", arguments.models.display()).into());
    }

    let address = server.start()?;
    tracing::info!("serving {}", Vec::from_iter(serving).join(", "));
    writeln!(io::stdout(), "{address}")?;
    Ok(server)
}

/// Runs the program with `args`, which start with its name. It returns only a failure's status.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Arguments::parse_from(args);
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .without_time()
        .init();
    match start(&arguments) {
        // The server holds no state worth saving, so a signal is all that it takes to stop it.
        Ok(_server) => loop {
            thread::park();
        },
        Err(error) => {
            eprintln!("error: {error}");
            1
        }
    }
}
