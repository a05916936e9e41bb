//! The C++ emitter: one header that holds a model's types and the library under them.

mod library;
pub(crate) mod text;

use askama::Template;
use md5::{Digest, Md5};
use sonic_schema::{Model, Target};

use crate::cmssw::PackageName;
use crate::template::render;

#[derive(Template)]
#[template(path = "cpp/header.h.j2", escape = "none")]
struct Header<'a> {
    origin: &'a str,
    guard: &'a str,
    parts: Vec<library::Part>,
    core: &'a str,
    models: Vec<Section>,
}

/// The types of one model.
#[derive(Template)]
#[template(path = "cpp/model.h.j2", escape = "none")]
struct Types<'a> {
    model: &'a Model,
    has_adapter: bool,
}

/// A model's types in their namespaces.
struct Section {
    outer: String,
    inner: String,
    types: String,
}

impl Section {
    /// The library and each model sit in an inline namespace that is named by a digest of their
    /// text. So headers of different releases, or of different configs with one prefix, can meet in
    /// a program without the linker taking one's functions for the other's.
    fn new(outer: String, model: &Model, target: Target) -> Self {
        let has_adapter = target == Target::Cmssw;
        let types = render(&Types { model, has_adapter });
        let inner = format!("model_{}", digest([library::namespace().as_str(), &types]));
        Self {
            outer,
            inner,
            types,
        }
    }
}

/// The header of a model. For CMSSW it has the adapter too, and `package` names its guard.
pub(crate) fn header(model: &Model, target: Target, package: Option<&PackageName>) -> String {
    let section = Section::new("sonic".to_owned(), model, target);
    let guard = match package {
        Some(package) => format!("{}_{}Model_h", package.joined_by("_"), model.prefix),
        None => format!("Sonic_{}", section.inner),
    };
    let origin = format!("the config of the model {}", text::string(&model.name));
    assemble(&origin, &guard, vec![section], target)
}

/// Like [`header`], for a repository. Each model comes with the name of its namespace.
pub(crate) fn namespaces(
    models: &[(String, Model)],
    target: Target,
    package: Option<&PackageName>,
) -> String {
    let section = |(name, model): &_| Section::new(format!("sonic::models::{name}"), model, target);
    let sections: Vec<_> = models.iter().map(section).collect();
    let names = digest(sections.iter().flat_map(|own| [&*own.outer, &own.inner]));
    let guard = match package {
        Some(package) => format!("{}_Models_h", package.joined_by("_")),
        None => format!("Sonic_models_{names}"),
    };
    assemble(
        "the configs of a model repository",
        &guard,
        sections,
        target,
    )
}

fn assemble(origin: &str, guard: &str, models: Vec<Section>, target: Target) -> String {
    let core = &library::namespace();
    let parts = library::parts(core, target == Target::Cmssw);
    render(&Header {
        origin,
        guard,
        parts,
        core,
        models,
    })
}

/// A header's lines less the two of its include guard, which says only where the file is kept.
pub(crate) fn unguarded(header: &str) -> impl Iterator<Item = &str> {
    let guard = header.lines().position(|line| line.starts_with("#ifndef "));
    let guard = guard.map_or(0..0, |first| first..first + 2);
    let lines = header.lines().enumerate();
    lines.filter_map(move |(index, line)| (!guard.contains(&index)).then_some(line))
}

/// Eight hex digits, whatever line ends a checkout gave the texts.
fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Md5::new();
    for line in texts.into_iter().flat_map(str::lines) {
        hasher.update(line);
        hasher.update("\n");
    }
    let [a, b, c, d, ..]: [u8; 16] = hasher.finalize().into();
    format!("{:08x}", u32::from_be_bytes([a, b, c, d]))
}
