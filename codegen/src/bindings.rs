//! `sonic-codegen bindings`.

use std::io::Write;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use sonic_schema::{Diagnostic, Model};

use crate::args::{BindingsArgs, Language};
use crate::error::{Error, Result};
use crate::scaffold::recipe;
use crate::{cpp, pyi};

pub(crate) fn run(arguments: &BindingsArgs, out: &mut impl Write) -> Result {
    let config = arguments.model.load(&arguments.types)?.config;
    let mut options = arguments.model.options(&arguments.types, &config);
    options.testing = arguments.testing;
    let model = Model::new(&config, &options)?;
    let bindings = match arguments.types.target {
        Language::Rust | Language::Python => {
            sonic_bindings::source(&model, arguments.implement_for.as_deref())
        }
        Language::Cpp | Language::Cmssw => {
            cpp::header(&model, options.target, arguments.package.as_ref())
        }
        Language::Pyi => pyi::stub(&model),
        Language::Recipe => recipe::starter(&model, &arguments.model)?,
    };
    match &arguments.check {
        None => Ok(out.write_all(bindings.as_bytes())?),
        Some(path) => check(path, &bindings, arguments.types.target),
    }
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
