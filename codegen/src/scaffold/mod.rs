//! `sonic-codegen MODEL`, which makes a producer: a Rust crate, or a CMSSW package.

mod cmssw;
mod copies;
mod fields;
mod folder;
mod origin;
mod pages;
mod plan;
mod python;
mod quote;
mod sample;
mod workspace;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use sonic_schema::{Config, Diagnostic, Model, OptionKey, Options};

pub(crate) use self::cmssw::{Kind, PackageName};
use self::plan::Plan;
use crate::args::{ModelArgs, ScaffoldArgs, Target};
use crate::console;
use crate::error::Result;

/// The name under which CMS taggers keep their features, beside the config.
const PREPROCESS_FILE: &str = "preprocess.json";

pub(crate) fn run(source: &ModelArgs, arguments: &ScaffoldArgs, out: &mut impl Write) -> Result {
    let loaded = source.load(&arguments.types)?;
    let mut options = source.options(&arguments.types, &loaded.config);
    if options.preprocess.is_none() && !arguments.no_preprocess {
        let path = loaded
            .folder
            .as_ref()
            .map(|folder| folder.join(PREPROCESS_FILE));
        options.preprocess = path.filter(|path| path.is_file());
    }
    options.testing = matches!(arguments.types.target, Target::Rust | Target::Python);
    let model = type_model(&loaded.config, &options)?;

    match arguments.types.target {
        Target::Rust | Target::Python => write_crate(
            &Plan::new(source, arguments, &loaded, &options, &model)?,
            out,
        ),
        Target::Cmssw => cmssw::write(
            &cmssw::Plan::new(source, arguments, &loaded, &options, &model),
            out,
        ),
        Target::Cpp => unreachable!("the arguments were checked as they were read"),
    }
}

fn write_crate(plan: &Plan<'_>, out: &mut impl Write) -> Result {
    let networks = copies::networks(plan.loaded, &plan.model_folder);
    folder::write(&plan.folder, &networks, &pages::files(plan)?)?;
    format_sources(&plan.folder);

    let (package, folder) = (&plan.package, plan.folder.display());
    console::say(&format!("Created {package} in {folder}"));
    copies::announce(plan.loaded, &plan.folder.join(&plan.model_folder));
    plan.warnings().for_each(|warning| console::show(&warning));
    let (enter, run) = (quote::cd(&plan.folder), plan.first_command());
    Ok(writeln!(out, "{enter} && {run}")?)
}

/// A file that nobody asked for may be to blame, so an error in it says how to do without.
fn type_model(config: &Config, options: &Options) -> Result<Model> {
    Ok(Model::new(config, options).inspect_err(|problems| {
        if problems[0].option == Some(OptionKey::Preprocess) {
            let warning = Diagnostic::warning("the model's named features cannot be generated");
            console::show(&warning.help("`--no-preprocess` scaffolds plain tensors instead"));
        }
    })?)
}

/// The templates are laid out for short names. As for `cargo new`, rustfmt is not required.
fn format_sources(folder: &Path) {
    _ = Command::new("rustfmt")
        .args([
            "--edition",
            "2024",
            "src/lib.rs",
            "src/main.rs",
            "tests/sample.rs",
        ])
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
}
