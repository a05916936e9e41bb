//! The files of a Rust crate.

#![expect(clippy::ref_binding_to_reference, reason = "in askama's code")]

use askama::Template;

use super::cargo_package::CargoPackage;
use super::folder::{Page, page};
use super::{fields, python, quote};

/// The packages of the local fallback's inference engine that do the arithmetic.
const ENGINE: &[&str] = &[
    "rten",
    "rten-base",
    "rten-gemm",
    "rten-simd",
    "rten-tensor",
    "rten-vecmath",
];

/// With more inputs, each gets a statement of its own. The memory that rustfmt needs for a chain of
/// calls grows with the square of its length.
const MAX_CHAINED_INPUTS: usize = 16;

#[derive(Template)]
#[template(escape = "none")]
enum Text<'a> {
    #[template(path = "Cargo.toml.j2")]
    Manifest { scaffold: &'a CargoPackage<'a> },
    #[template(path = "lib.rs.j2")]
    Library { scaffold: &'a CargoPackage<'a> },
    #[template(path = "main.rs.j2")]
    Main { scaffold: &'a CargoPackage<'a> },
    #[template(path = "test.rs.j2")]
    Test { scaffold: &'a CargoPackage<'a> },
    #[template(path = "sonic.toml.j2")]
    Settings { scaffold: &'a CargoPackage<'a> },
    #[template(path = "README.md.j2")]
    Readme { scaffold: &'a CargoPackage<'a> },
    #[template(path = "python/pyproject.toml.j2")]
    PythonProject { scaffold: &'a CargoPackage<'a> },
}

/// The manifest is last, so that no part of a scaffold looks like a crate.
pub(super) fn all(scaffold: &CargoPackage<'_>) -> Vec<Page> {
    let config = scaffold.typed.loaded.config.source().text();
    let mut pages = vec![(scaffold.config_path().into(), config.into())];
    if scaffold.python_class.is_some() {
        let stub = format!("{}.pyi", scaffold.library());
        pages.push(page("pyproject.toml", &Text::PythonProject { scaffold }));
        pages.push(page(stub, &python::stub(scaffold.model)));
    }
    if !scaffold.derives {
        let bindings = sonic_bindings::source(scaffold.model, Some(&scaffold.implementor()));
        pages.push(("src/bindings.rs".into(), bindings.into()));
    }
    let sample = &scaffold.sample;
    pages.extend([
        page("src/lib.rs", &Text::Library { scaffold }),
        page("src/main.rs", &Text::Main { scaffold }),
        page("tests/sample.rs", &Text::Test { scaffold }),
        (sample.file().into(), sample.contents.clone()),
        page("sonic.toml", &Text::Settings { scaffold }),
        page("README.md", &Text::Readme { scaffold }),
        (".gitignore".into(), b"/target\n".into()),
        page("Cargo.toml", &Text::Manifest { scaffold }),
    ]);
    pages
}
