//! `sonic-codegen MODEL`, which makes a producer: a Rust crate, a CMSSW package or a recipe.

mod cargo_package;
mod choices;
mod cmssw;
mod fields;
mod folder;
mod pages;
mod python;
pub(crate) mod quote;
pub(crate) mod recipe;
mod sample;
mod typed;
mod upstream;
mod workspace;

use std::io::Write;

use self::cargo_package::CargoPackage;
use self::cmssw::CmsswPackage;
use self::typed::TypedModel;
use crate::args::{Language, ModelArgs, ScaffoldArgs};
use crate::error::Result;

pub(crate) fn run(model: &ModelArgs, arguments: &ScaffoldArgs, out: &mut impl Write) -> Result {
    let typed = TypedModel::load(model, arguments)?;
    if arguments.types.target == Language::Recipe {
        return Ok(out.write_all(recipe::starter(&typed.model, model)?.as_bytes())?);
    }
    // A package is named if, and only if, the target is CMSSW.
    match &arguments.package {
        None => CargoPackage::new(&typed, arguments)?.write(out),
        Some(package) => CmsswPackage::new(&typed, package, arguments).write(out),
    }
}
