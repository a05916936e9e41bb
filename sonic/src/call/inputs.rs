//! From the words `NAME=VALUE` to the inputs of a request.

use std::path::{Path, PathBuf};

use sonic_client::settings::without_tokens;
use sonic_client::untyped::{Signature, TensorSpec};
use sonic_job::host::tool::Argument;
use sonic_text::{printable, quoted, shown, suggest};

use super::npy::{Array, NpyError};

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("expected NAME=FILE.npy or NAME=JSON, found {}", quoted(&without_tokens(.0)))]
    Unnamed(String),
    #[error("the model has no input {}; {}", quoted(&without_tokens(.0)), .1)]
    Unknown(String, String),
    #[error("input {} is given twice", quoted(.0))]
    Twice(&'static str),
    #[error("no value is given for {0}")]
    Missing(String),
    #[error("input {}: cannot read {}: {}", quoted(.0), shown(.1), .2)]
    File(&'static str, PathBuf, NpyError),
    #[error("input {}: {} is a file, but only one whose name ends in .npy is read", quoted(.0), shown(.1))]
    OtherFile(&'static str, PathBuf),
    #[error("input {}: {}", quoted(.0), printable(&without_tokens(&.1.to_string())))]
    Value(&'static str, Box<sonic_client::Error>),
    #[error("{0}")]
    Uneven(Box<sonic_client::Error>),
}

/// What `words` give for each input, in the signature's order.
pub(super) fn read(
    signature: &'static Signature,
    words: &[String],
) -> Result<Vec<Option<Argument>>, InputError> {
    let mut given: Vec<_> = signature.inputs.iter().map(|_| None).collect();
    for word in words {
        let (index, value) = split(signature, word)?;
        let spec = &signature.inputs[index];
        if given[index].replace(argument(spec, value)?).is_some() {
            return Err(InputError::Twice(spec.name));
        }
    }
    Ok(given)
}

pub(super) fn require_all(
    signature: &Signature,
    given: &[Option<Argument>],
) -> Result<(), InputError> {
    let inputs = signature.inputs.iter().zip(given);
    let missing = inputs.filter(|(spec, argument)| argument.is_none() && !spec.optional);
    let names: Vec<_> = missing.map(|(spec, _)| quoted(spec.name)).collect();
    if names.is_empty() {
        Ok(())
    } else {
        Err(InputError::Missing(names.join(", ")))
    }
}

/// The input's index and its value. A name may have a `=` of its own, so the longest is taken.
fn split<'a>(signature: &Signature, word: &'a str) -> Result<(usize, &'a str), InputError> {
    let names = signature.inputs.iter().map(|spec| spec.name);
    let value_after = |(index, name)| Some((index, word.strip_prefix(name)?.strip_prefix('=')?));
    let fitting = names.clone().enumerate().filter_map(value_after);
    let found = fitting.min_by_key(|(_, value): &(_, &str)| value.len());
    found.ok_or_else(|| match word.split_once('=') {
        Some((name, _)) => InputError::Unknown(name.to_owned(), suggest(name, names)),
        None => InputError::Unnamed(word.to_owned()),
    })
}

fn argument(spec: &'static TensorSpec, value: &str) -> Result<Argument, InputError> {
    let (name, path) = (spec.name, Path::new(value));
    if (path.extension()).is_some_and(|ending| ending.eq_ignore_ascii_case("npy")) {
        let array = Array::read(path).map_err(|why| InputError::File(name, path.into(), why))?;
        let argument = Argument::from_array(spec, &array.shape, &mut |at| array.element(at));
        return argument.map_err(|why| InputError::Value(name, why.into()));
    }
    Argument::from_json(spec, value).map_err(|why| {
        if path.exists() {
            InputError::OtherFile(name, path.into())
        } else {
            InputError::Value(name, why.into())
        }
    })
}
