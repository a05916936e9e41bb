//! The files of a package.

#![expect(clippy::ref_binding_to_reference, reason = "in askama's code")]

use std::collections::HashSet;
use std::fmt::Write;

use askama::Template;
use heck::ToLowerCamelCase;
use sonic_schema::{CONFIG_FILE, Config, Datatype, ParseOptions, Source, Target, Tensor};

use super::CmsswPackage;
use crate::cmssw::ModuleKind;
use crate::cpp::{self, text};
use crate::scaffold::folder::{Page, page};
use crate::scaffold::quote;

/// The size of a variable dimension in the entries that the module makes up.
const SAMPLE_SIZE: usize = 16;

/// A made-up entry with more values than this has variable dimensions of 1 instead.
const MAX_SAMPLE_VALUES: usize = 1 << 20;

#[derive(Template)]
#[template(escape = "none")]
enum Text<'a> {
    #[template(path = "cmssw/module.cc.j2")]
    Module { scaffold: &'a CmsswPackage<'a> },
    #[template(path = "cmssw/plugins.xml.j2")]
    Plugins { scaffold: &'a CmsswPackage<'a> },
    #[template(path = "cmssw/cff.py.j2")]
    Fragment { scaffold: &'a CmsswPackage<'a> },
    #[template(path = "cmssw/cfg.py.j2")]
    TestJob { scaffold: &'a CmsswPackage<'a> },
    #[template(path = "cmssw/test.xml.j2")]
    Tests { scaffold: &'a CmsswPackage<'a> },
    #[template(path = "cmssw/README.md.j2")]
    Readme { scaffold: &'a CmsswPackage<'a> },
}

/// What a producer puts in the event for one output.
struct Product<'a> {
    method: &'a str,
    /// The product's instance name, in which CMSSW allows no `_`.
    instance: String,
    element: String,
}

pub(super) fn all(scaffold: &CmsswPackage<'_>) -> [Page; 8] {
    let header = cpp::header(scaffold.model, Target::Cmssw, Some(scaffold.package));
    let module = format!("plugins/{}.cc", scaffold.class());
    let fragment = format!("python/{}_cff.py", scaffold.label());
    [
        config(scaffold),
        (scaffold.header_path().into(), header.into()),
        page(module, &Text::Module { scaffold }),
        page("plugins/BuildFile.xml", &Text::Plugins { scaffold }),
        page(fragment, &Text::Fragment { scaffold }),
        page(scaffold.test_path(), &Text::TestJob { scaffold }),
        page("test/BuildFile.xml", &Text::Tests { scaffold }),
        page("README.md", &Text::Readme { scaffold }),
    ]
}

/// A config without a `name` takes its folder's, so a copy in a folder of another name needs one.
fn config(scaffold: &CmsswPackage<'_>) -> Page {
    let path = format!("{}/{CONFIG_FILE}", scaffold.model_folder());
    let mut contents = scaffold.typed.loaded.config.source().text().to_owned();
    let copy = Config::parse(Source::new(&path, &contents), ParseOptions::LENIENT);
    if copy.is_ok_and(|copy| copy.name() != scaffold.model.name) {
        // Protobuf's text format has the string literals of C++.
        _ = writeln!(contents, "\nname: {}", text::string(&scaffold.model.name));
    }
    (path.into(), contents.into())
}

fn products<'a>(scaffold: &CmsswPackage<'a>) -> Vec<Product<'a>> {
    if scaffold.kind != ModuleKind::Producer {
        return Vec::new();
    }
    let mut taken = HashSet::new();
    let mut products = Vec::new();
    for (index, output) in scaffold.model.outputs.iter().enumerate() {
        let mut instance = output.identifier.to_lower_camel_case();
        while !taken.insert(instance.clone()) {
            _ = write!(instance, "Output{index}");
        }
        // CMSSW has dictionaries for vectors of neither halves nor signed bytes.
        let datatype = match output.element {
            Datatype::Fp16 => Datatype::Fp32,
            Datatype::Int8 => Datatype::Int16,
            other => other,
        };
        products.push(Product {
            method: &output.identifier,
            instance,
            element: text::element(datatype),
        });
    }
    products
}

/// The call that gives a made-up entry its shape, if this input needs one.
fn sample_shape(input: &Tensor) -> String {
    let is_small = input.elements_with(SAMPLE_SIZE) <= MAX_SAMPLE_VALUES;
    let size = if is_small { SAMPLE_SIZE } else { 1 }.to_string();
    match input.variable_dims() {
        0 if input.optional => ".include()".to_owned(),
        0 => String::new(),
        count => format!(".shape({})", vec![size; count].join(", ")),
    }
}
