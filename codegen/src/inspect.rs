//! `sonic-codegen inspect`, which shows whatever parses, be it fit for typing or not.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use sonic_proto::{DIMS_PREFIX, split_converter};
use sonic_repository::Found;
use sonic_schema::{Config, Datatype, DeclaredTensor, Diagnostic, Side};

use crate::args::{InspectArgs, ModelArgs};
use crate::console::{self, printable};
use crate::error::{Error, Result};
use crate::{graph, repository, server};

/// Longer names are not lined up, so that one cannot widen every row.
const MAX_NAME_WIDTH: usize = 60;

#[derive(Serialize)]
struct Summary<'a> {
    parses: bool,
    name: &'a str,
    platform: &'a str,
    backend: &'a str,
    max_batch_size: i64,
    inputs: Vec<Tensor<'a>>,
    outputs: Vec<Tensor<'a>>,
}

#[derive(Serialize)]
struct Tensor<'a> {
    name: &'a str,
    datatype: &'static str,
    dims: Vec<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    optional: Option<bool>,
}

#[derive(Serialize)]
struct Refusal<'a> {
    parses: bool,
    line: usize,
    column: usize,
    message: &'a str,
}

pub(crate) fn run(arguments: &InspectArgs, out: &mut impl Write) -> Result {
    let model = &arguments.model;
    let mut configs = Vec::new();
    let mut show = |found: Result<Found>| {
        let config = found.and_then(|found| complete(found, model));
        if arguments.graph {
            configs.push(config?);
            return Ok(());
        }
        print(config, arguments, out)
    };
    // Several configs in one text would be none.
    match (!arguments.pbtxt).then(|| model.repository()).flatten() {
        None => show(model.find(None))?,
        Some(folders) => repository::for_each(&folders, "cannot be read", |folder| {
            show(Found::at(folder, (&model.reading).into(), None).map_err(Error::from))
        })?,
    }
    if arguments.graph {
        configs.retain(Config::is_ensemble);
        if configs.is_empty() {
            return Err(Error::new("there is no ensemble to draw"));
        }
        let chart = graph::flowchart(&configs, |ensemble, step| {
            step_config(ensemble, step, model)
        });
        out.write_all(chart.as_bytes())?;
    }
    Ok(())
}

/// The config of a step's model, from where the ensemble's came.
fn step_config(ensemble: &Config, step: &str, model: &ModelArgs) -> Option<Config> {
    let found = if let Some(address) = &model.from_server {
        server::fetch_model(address, model.config.as_deref(), step).ok()?
    } else {
        let folder = Path::new(step).file_name().filter(|&own| own == step)?;
        Found::at(
            &ensemble.repository().join(folder),
            (&model.reading).into(),
            None,
        )
        .ok()?
    };
    complete(found, model).ok()
}

fn print(config: Result<Config>, arguments: &InspectArgs, out: &mut impl Write) -> Result {
    let config = config.inspect_err(|error| {
        if arguments.json
            && let Error::Problems(problems) = error
            && let Some((line, column)) = problems[0].line_and_column()
        {
            let refusal = Refusal {
                parses: false,
                line,
                column,
                message: &problems[0].message,
            };
            // The config's error is the one to report.
            _ = print_json(&refusal, out);
        }
    })?;
    if arguments.json {
        print_json(&summary(&config), out)?;
    } else if arguments.pbtxt {
        out.write_all(config.to_text().as_bytes())?;
    } else {
        print_table(&config, out)?;
    }
    Ok(())
}

/// A config that cannot be completed is shown as it is written.
fn complete(found: Found, model: &ModelArgs) -> Result<Config> {
    match found.complete((&model.reading).into()) {
        Err(problems) if found.has_config => {
            let warning = format!("the config is not completed: {}", problems[0].message);
            console::show(&Diagnostic::warning(warning));
            Ok(found.config)
        }
        completed => Ok(completed?.config),
    }
}

fn summary<'a>(config: &'a Config) -> Summary<'a> {
    let tensor = |tensor: DeclaredTensor<'a>| Tensor {
        name: tensor.name,
        datatype: datatype(&tensor),
        optional: (tensor.side == Side::Input).then_some(tensor.optional),
        dims: tensor.dims,
    };
    Summary {
        parses: true,
        name: config.name(),
        platform: config.platform(),
        backend: config.backend(),
        max_batch_size: config.max_batch_size(),
        inputs: config.inputs().into_iter().map(tensor).collect(),
        outputs: config.outputs().into_iter().map(tensor).collect(),
    }
}

fn datatype(tensor: &DeclaredTensor<'_>) -> &'static str {
    tensor.datatype.map_or("INVALID", Datatype::wire_name)
}

fn print_json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", serde_json::to_string(value)?)
}

fn print_table(config: &Config, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}: ", printable(config.name()))?;
    for runner in [config.platform(), config.backend()] {
        if !runner.is_empty() {
            write!(out, "{}, ", printable(runner))?;
        }
    }
    writeln!(out, "max_batch_size {}", config.max_batch_size())?;

    let tensors = [config.inputs(), config.outputs()].concat();
    let widths = tensors.iter().map(|t| printable(t.name).chars().count());
    let width = widths.max().unwrap_or(0).min(MAX_NAME_WIDTH);
    let parameters = config.parameters();
    for tensor in &tensors {
        let (side, name, dims) = (tensor.side, printable(tensor.name), &tensor.dims);
        let datatype = datatype(tensor);
        write!(out, "  {side:6}  {name:width$}  {datatype:7}  {dims:?}")?;
        let links = format!("{DIMS_PREFIX}{}", split_converter(tensor.name).0);
        let notes = [
            (parameters.get(&*links)).map(|names| format!("linked as [{}]", printable(names))),
            tensor.optional.then(|| "optional".to_owned()),
            tensor.allow_ragged_batch.then(|| "ragged".to_owned()),
            (tensor.reshape.as_ref()).map(|shape| format!("reshaped to {shape:?}")),
            (tensor.label_filename).map(|file| format!("labels in {}", printable(file))),
        ];
        for note in notes.into_iter().flatten() {
            write!(out, ", {note}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}
