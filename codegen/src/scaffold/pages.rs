//! The files of a scaffold.

use std::path::PathBuf;

use askama::Template;

use super::fields::{self, Field};
use super::plan::Plan;
use super::{copies, python, quote};
use crate::error::Result;

/// The packages of the local fallback's inference engine that do the arithmetic.
const ENGINE: &[&str] = &[
    "rten",
    "rten-base",
    "rten-gemm",
    "rten-simd",
    "rten-tensor",
    "rten-vecmath",
];

/// From this rank on, clippy can find an event's field too complex.
const DEEP_RANK: usize = 4;

/// With more inputs, each gets a statement of its own. The memory that rustfmt needs for a chain of
/// calls grows with the square of its length.
const MAX_CHAINED_INPUTS: usize = 16;

#[derive(Template)]
#[template(path = "Cargo.toml.j2", escape = "none")]
struct Manifest<'a> {
    plan: &'a Plan<'a>,
    runtime: String,
    server: String,
    python: String,
    /// Comments the profile out where cargo would warn of it.
    profile_lead: &'static str,
}

#[derive(Template)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "the template asks each in turn"
)]
#[template(path = "lib.rs.j2", escape = "none")]
struct Library<'a> {
    plan: &'a Plan<'a>,
    prefix: &'a str,
    is_sequence: bool,
    is_decoupled: bool,
    /// The structs that hold one request's inputs and one answer's outputs.
    request: &'static str,
    answer: &'static str,
    inputs: Vec<Field<'a>>,
    outputs: Vec<Field<'a>>,
    data_imports: String,
    tensor_imports: String,
    has_features: bool,
    is_empty_jet: String,
    has_scores: bool,
    has_deep_shapes: bool,
}

#[derive(Template)]
#[template(path = "main.rs.j2", escape = "none")]
struct Main<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "test.rs.j2", escape = "none")]
struct Test<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "sonic.toml.j2", escape = "none")]
struct Settings<'a> {
    plan: &'a Plan<'a>,
}

#[derive(Template)]
#[template(path = "README.md.j2", escape = "none")]
struct Readme<'a> {
    plan: &'a Plan<'a>,
}

/// Each file with its path in the crate. The manifest is last, so that no part looks like a crate.
pub(super) fn files(plan: &Plan<'_>) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = copies::files(
        plan.source,
        &plan.loaded.config,
        plan.options,
        &plan.model_folder,
    )?;
    if plan.python_class.is_some() {
        files.extend(python::files(plan));
    }
    let mut add = |path: &str, contents: Vec<u8>| files.push((path.into(), contents));
    if !plan.derives {
        let bindings = sonic_bindings::source(plan.model, Some(&plan.implementor()));
        add("src/bindings.rs", bindings.into());
    }
    add("src/lib.rs", render(&Library::new(plan)));
    add("src/main.rs", render(&Main { plan }));
    add("tests/sample.rs", render(&Test { plan }));
    add(plan.sample.file, plan.sample.contents.clone());
    add("sonic.toml", render(&Settings { plan }));
    add("README.md", render(&Readme { plan }));
    add(".gitignore", b"/target\n".into());
    add("Cargo.toml", render(&Manifest::new(plan)?));
    Ok(files)
}

pub(super) fn render(template: &impl Template) -> Vec<u8> {
    template
        .render()
        .expect("the templates only print strings")
        .into()
}

impl<'a> Manifest<'a> {
    fn new(plan: &'a Plan<'a>) -> Result<Self> {
        Ok(Self {
            plan,
            runtime: plan.origin.keys("sonic-runtime")?,
            server: plan.origin.keys("sonic-server")?,
            python: plan.origin.keys("sonic-python")?,
            profile_lead: if plan.outer_workspace.is_some() {
                "# "
            } else {
                ""
            },
        })
    }
}

impl<'a> Library<'a> {
    fn new(plan: &'a Plan<'a>) -> Self {
        let model = plan.model;
        let is_sequence = model.kind.sequence.is_some();
        let has_features = model.preprocess.is_some();
        let inputs = if has_features {
            Vec::new()
        } else {
            fields::inputs(model)
        };
        let outputs = fields::outputs(model);
        let [data_imports, tensor_imports] = fields::imports(&inputs, &outputs);
        Self {
            plan,
            prefix: &model.prefix,
            is_sequence,
            is_decoupled: model.kind.decoupled,
            request: if is_sequence { "Step" } else { "Event" },
            answer: if plan.is_plain() {
                "Product"
            } else {
                "Response"
            },
            data_imports,
            tensor_imports,
            has_features,
            is_empty_jet: fields::is_empty_jet(model),
            has_scores: outputs.iter().any(|field| field.scores().is_some()),
            has_deep_shapes: model
                .inputs
                .iter()
                .any(|tensor| tensor.dims.len() >= DEEP_RANK),
            inputs,
            outputs,
        }
    }
}
