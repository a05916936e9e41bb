//! The files of a package.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use askama::Template;
use heck::ToLowerCamelCase;
use sonic_schema::{Config, Datatype, ParseOptions, Source, Target, Tensor};

use super::Kind;
use super::plan::Plan;
use crate::cpp::{self, render, text};
use crate::error::Result;
use crate::scaffold::{copies, quote};

/// The size of a variable dimension in the entries that the module makes up.
const SAMPLE_SIZE: usize = 16;

/// A made-up entry with more values than this has variable dimensions of 1 instead.
const MAX_SAMPLE_VALUES: usize = 1 << 20;

#[derive(Template)]
#[template(path = "cmssw/module.cc.j2", escape = "none")]
struct Module<'a> {
    plan: &'a Plan<'a>,
    products: Vec<Product<'a>>,
}

#[derive(Template)]
#[template(path = "cmssw/plugins.xml.j2", escape = "none")]
struct PluginsBuildFile<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "cmssw/cff.py.j2", escape = "none")]
struct Fragment<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "cmssw/cfg.py.j2", escape = "none")]
struct Test<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "cmssw/test.xml.j2", escape = "none")]
struct TestBuildFile<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "cmssw/README.md.j2", escape = "none")]
struct Readme<'a> {
    plan: &'a Plan<'a>,
}

/// What a producer puts in the event for one output.
struct Product<'a> {
    method: &'a str,
    /// CMSSW allows no `_` in it.
    instance: String,
    element: String,
}

/// Each file with its path in the package.
pub(super) fn files(plan: &Plan<'_>) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let header = cpp::header(plan.model, Target::Cmssw, Some(plan.package));
    let products = products(plan);
    let (class, label) = (plan.class(), plan.label());
    let pages = [
        (plan.header_path(), header),
        (
            format!("plugins/{class}.cc"),
            render(&Module { plan, products }),
        ),
        (
            "plugins/BuildFile.xml".to_owned(),
            render(&PluginsBuildFile { plan }),
        ),
        (format!("python/{label}_cff.py"), render(&Fragment { plan })),
        (plan.test_path(), render(&Test { plan })),
        (
            "test/BuildFile.xml".to_owned(),
            render(&TestBuildFile { plan }),
        ),
        ("README.md".to_owned(), render(&Readme { plan })),
    ];
    let mut files = copies::files(
        plan.source,
        &plan.loaded.config,
        plan.options,
        &plan.model_folder(),
    )?;
    let (path, config) = &mut files[0];
    config.extend(missing_name(plan, path).bytes());
    files.extend(pages.map(|(path, text)| (path.into(), text.into())));
    Ok(files)
}

/// A config without a `name` takes its folder's, so a copy in a folder of another name needs one.
fn missing_name(plan: &Plan<'_>, copy: &Path) -> String {
    let source = Source::new(copy, plan.loaded.config.source().text());
    let options = ParseOptions {
        allow_unknown_fields: true,
    };
    match Config::parse(source, options) {
        // Protobuf's text format has the string literals of C++.
        Ok(copy) if copy.name() != plan.model.name => {
            format!("\nname: {}\n", text::string(&plan.model.name))
        }
        _ => String::new(),
    }
}

fn products<'a>(plan: &Plan<'a>) -> Vec<Product<'a>> {
    let mut taken = HashSet::new();
    let product = |(index, output): (usize, &'a Tensor)| {
        let mut instance = output.identifier.to_lower_camel_case();
        while !taken.insert(instance.clone()) {
            _ = write!(instance, "Output{index}");
        }
        // CMSSW has dictionaries for vectors of neither of these.
        let datatype = match output.element {
            Datatype::Fp16 => Datatype::Fp32,
            Datatype::Int8 => Datatype::Int16,
            other => other,
        };
        Product {
            method: &output.identifier,
            instance,
            element: text::element(datatype),
        }
    };
    match plan.kind {
        Kind::Producer => plan.model.outputs.iter().enumerate().map(product).collect(),
        Kind::Filter | Kind::Analyzer => Vec::new(),
    }
}

/// The call that gives a made-up entry its shape, if this input needs one.
fn sample_shape(input: &Tensor) -> String {
    let sizes = input
        .dims
        .iter()
        .map(|dim| dim.size().unwrap_or(SAMPLE_SIZE));
    let is_small = sizes.fold(1, usize::saturating_mul) <= MAX_SAMPLE_VALUES;
    let size = if is_small { SAMPLE_SIZE } else { 1 }.to_string();
    match input.variable_dims() {
        0 if input.optional => ".include()".to_owned(),
        0 => String::new(),
        count => format!(".shape({})", vec![size; count].join(", ")),
    }
}
