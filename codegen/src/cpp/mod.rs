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
    model: &'a Model,
    guard: String,
    parts: Vec<library::Part>,
    core: &'a str,
    namespace: String,
    types: String,
}

/// The types of one model.
#[derive(Template)]
#[template(path = "cpp/model.h.j2", escape = "none")]
struct Types<'a> {
    model: &'a Model,
    has_adapter: bool,
}

/// The header of a model. For CMSSW it has the adapter too, and `package` names its guard.
///
/// The library and the model each sit in an inline namespace that is named by a digest of their
/// text. So headers of different releases, or of different configs with one prefix, can meet in a
/// program without the linker taking one's functions for the other's.
pub(crate) fn header(model: &Model, target: Target, package: Option<&PackageName>) -> String {
    let has_adapter = target == Target::Cmssw;
    let core = library::namespace();
    let types = render(&Types { model, has_adapter });
    let namespace = format!("model_{}", digest([core.as_str(), &types]));
    let guard = match package {
        Some(package) => format!("{}_{}Model_h", package.joined_by("_"), model.prefix),
        None => format!("Sonic_{namespace}"),
    };
    render(&Header {
        model,
        guard,
        parts: library::parts(&core, has_adapter),
        core: &core,
        namespace,
        types,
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
