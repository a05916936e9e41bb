//! `sonic-codegen bindings`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use sonic_repository::Found;
use sonic_repository::network::Reading;
use sonic_schema::{Config, Diagnostic, Model, Options, Target, module_name};
use sonic_text::shown;

use crate::args::{BindingsArgs, Language};
use crate::error::{Error, Result};
use crate::scaffold::recipe;
use crate::{console, cpp, pyi, repository};

pub(crate) fn run(arguments: &BindingsArgs, out: &mut impl Write) -> Result {
    let language = arguments.types.target;
    let has_modules = !matches!(language, Language::Pyi | Language::Recipe);
    let bindings = match has_modules.then(|| arguments.model.repository()).flatten() {
        Some(folders) => of_repository(&folders, arguments)?,
        None => of_model(arguments)?,
    };
    match &arguments.check {
        None => Ok(out.write_all(bindings.as_bytes())?),
        Some(path) => check(path, &bindings, language),
    }
}

fn options(arguments: &BindingsArgs, config: &Config) -> Options {
    Options {
        testing: arguments.testing,
        ..arguments.model.options(&arguments.types, config)
    }
}

fn of_model(arguments: &BindingsArgs) -> Result<String> {
    let config = arguments.model.load(&arguments.types)?.config;
    let options = options(arguments, &config);
    let model = Model::new(&config, &options)?;
    Ok(match arguments.types.target {
        Language::Rust | Language::Python => {
            sonic_bindings::source(&model, arguments.implement_for.as_deref())
        }
        Language::Cpp | Language::Cmssw => {
            cpp::header(&model, options.target, arguments.package.as_ref())
        }
        Language::Pyi => pyi::stub(&model),
        Language::Recipe => recipe::starter(&model, &arguments.model)?,
    })
}

/// A module or a namespace for each model, named by its folder.
fn of_repository(folders: &[PathBuf], arguments: &BindingsArgs) -> Result<String> {
    if let Some(flag) = flag_for_one_model(arguments) {
        let problem = format!("`--{flag}` is for one model, but this is a model repository");
        return Err(Diagnostic::error(problem)
            .help("name one model in it")
            .into());
    }
    let target = Target::from(arguments.types.target);
    let (mut models, mut owners) = (Vec::new(), HashMap::new());
    repository::for_each(folders, "cannot be typed", |folder| {
        let module = module_name(&repository::name_of(folder), target);
        if let Some(first) = owners.insert(module.clone(), shown(folder)) {
            let problem = format!("{first} and {} both get the name `{module}`", shown(folder));
            let help = "rename a folder, or print the bindings of each model by itself";
            return Err(Diagnostic::error(problem).help(help).into());
        }
        models.push((module, member(folder, arguments)?));
        Ok(())
    })?;
    Ok(match arguments.types.target {
        Language::Cpp | Language::Cmssw => {
            cpp::namespaces(&models, target, arguments.package.as_ref())
        }
        _ => sonic_bindings::modules(&models),
    })
}

/// One model of a repository, with the named features of its own `preprocess.json`.
fn member(folder: &Path, arguments: &BindingsArgs) -> Result<Model> {
    let reading = Reading::from(&arguments.model.reading);
    let loaded = Found::at(folder, reading, None)?.complete(reading)?;
    let mut options = options(arguments, &loaded.config);
    let plain = Model::new(&loaded.config, &options)?;
    let Some(file) = loaded.preprocess_file() else {
        return Ok(plain);
    };
    options.preprocess = Some(file);
    // Another tool may have a file of that name.
    Ok(
        Model::new(&loaded.config, &options).unwrap_or_else(|problems| {
            let (model, why) = (shown(folder), &problems[0].message);
            console::show(&Diagnostic::warning(format!(
                "{model} gets no named features: {why}"
            )));
            plain
        }),
    )
}

fn flag_for_one_model(arguments: &BindingsArgs) -> Option<&'static str> {
    let types = &arguments.types;
    let flags = [
        ("implement-for", arguments.implement_for.is_some()),
        ("name", types.name.is_some()),
        ("rename", !types.rename.is_empty()),
        ("outputs", !types.outputs.is_empty()),
        ("model-version", types.pinned_version().is_some()),
        ("preprocess", types.preprocess.is_some()),
        ("optional-output", !types.optional_output.is_empty()),
        ("sequence", types.sequence.is_some()),
        ("decoupled", types.decoupled),
    ];
    flags
        .into_iter()
        .find_map(|(flag, is_given)| is_given.then_some(flag))
}

/// Line ends and a byte-order mark make no difference, and in Rust neither does rustfmt.
fn check(path: &Path, fresh: &str, language: Language) -> Result {
    let stored = &sonic_text::read_file(path, 256).map_err(Error::cannot("read", path))?;
    let is_fresh = match language {
        Language::Rust | Language::Python => {
            let tokens = |text: &str| text.parse().ok().map(rust_tokens);
            tokens(stored) == tokens(fresh)
        }
        Language::Cpp | Language::Cmssw => cpp::unguarded(stored).eq(cpp::unguarded(fresh)),
        Language::Pyi | Language::Recipe => stored.lines().eq(fresh.lines()),
    };
    if is_fresh {
        return Ok(());
    }
    let problem = format!("the bindings in {} are stale", path.display());
    let help = "if these are the flags that made them, write them again with `>` for `--check`";
    Err(Diagnostic::error(problem).help(help).into())
}

/// The tokens, less the commas and braces that rustfmt adds and removes as it breaks lines.
fn rust_tokens(tokens: TokenStream) -> Vec<String> {
    let mut spelled = Vec::new();
    let mut open = vec![(Delimiter::Brace, tokens.into_iter())];
    while let Some((delimiter, tokens)) = open.last_mut() {
        let edge = |delimiter| (delimiter != Delimiter::Brace).then(|| format!("{delimiter:?}"));
        match tokens.next() {
            Some(TokenTree::Punct(mark)) if mark.as_char() == ',' => {}
            Some(TokenTree::Group(group)) => {
                spelled.extend(edge(group.delimiter()));
                open.push((group.delimiter(), group.stream().into_iter()));
            }
            Some(other) => spelled.push(other.to_string()),
            None => {
                spelled.extend(edge(*delimiter));
                open.pop();
            }
        }
    }
    spelled
}
