//! The files of `cpp/`, joined so that a header needs nothing beside it.

use std::collections::BTreeSet;

use super::digest;

/// Each file comes after those that it includes.
const CORE: &[&str] = &[
    include_str!("../../cpp/Error.h"),
    include_str!("../../cpp/Half.h"),
    include_str!("../../cpp/View.h"),
    include_str!("../../cpp/Column.h"),
    include_str!("../../cpp/Lengths.h"),
    include_str!("../../cpp/InputColumn.h"),
    include_str!("../../cpp/OutputColumn.h"),
    include_str!("../../cpp/Scores.h"),
    include_str!("../../cpp/Preprocessor.h"),
    include_str!("../../cpp/FixedPoint.h"),
    include_str!("../../cpp/Converter.h"),
];

const ADAPTER: &[&str] = &[
    include_str!("../../cpp/Binding.h"),
    include_str!("../../cpp/Adapter.h"),
];

/// A part of the library, which any number of headers in a translation unit define once.
pub(super) struct Part {
    pub(super) guard: String,
    pub(super) includes: BTreeSet<&'static str>,
    pub(super) code: String,
}

/// The name that takes the place of `library`, the files' own inline namespace.
pub(super) fn namespace() -> String {
    format!("core_{}", digest([CORE, ADAPTER].concat()))
}

pub(super) fn parts(namespace: &str, has_adapter: bool) -> Vec<Part> {
    let mut parts = vec![join(CORE, format!("Sonic_{namespace}"), namespace)];
    if has_adapter {
        parts.push(join(ADAPTER, format!("Sonic_{namespace}_cmssw"), namespace));
    }
    parts
}

fn join(files: &[&'static str], guard: String, namespace: &str) -> Part {
    let mut includes = BTreeSet::new();
    let mut bodies = Vec::new();
    for file in files {
        let is_preamble = |line: &&str| line.is_empty() || line.starts_with('#');
        // The library's own files are included by their bare names.
        let is_foreign = |line: &&str| line.contains(['<', '/']);
        includes.extend(file.lines().take_while(is_preamble).filter(is_foreign));
        let body: Vec<_> = file.lines().skip_while(is_preamble).collect();
        bodies.push(body.join("\n"));
    }
    let code = bodies
        .join("\n\n")
        .replace("namespace library", &format!("namespace {namespace}"))
        .replace("::library::", &format!("::{namespace}::"));
    Part {
        guard,
        includes,
        code,
    }
}
