//! Named scores from label files.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::ident::{self, Language};
use super::{Dim, Tensor};
use crate::{Config, Datatype, DeclaredTensor, Diagnostic, Source, Target};

/// The scores of an output that has a label file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// The method of the outputs that gives the scores, such as `softmax_scores`.
    pub method: String,
    /// The name of the scores' type less the model's prefix, such as `SoftmaxScores`.
    pub type_suffix: String,
    /// How many elements one set of scores has, or `None` if that varies from entry to entry.
    /// An entry with variable dimensions in front has one set for each of its rows.
    pub width: Option<usize>,
    file: Arc<[Label]>,
}

impl Scores {
    fn new(tensor: &Tensor, file: Arc<[Label]>) -> Self {
        let name = tensor.identifier.trim_end_matches('_');
        Self {
            method: format!("{name}_scores"),
            type_suffix: format!("{}Scores", ident::camel_case(name)),
            width: width(&tensor.dims, file.len()),
            file,
        }
    }

    pub(super) fn of(tensor: &Tensor, texts: &[&str]) -> Self {
        Self::new(
            tensor,
            labels(texts.iter().copied(), Language::of(Target::Rust)),
        )
    }

    /// The labels from index 0, less any that lie past the last element.
    #[must_use]
    pub fn labels(&self) -> &[Label] {
        self.width
            .and_then(|width| self.file.get(..width))
            .unwrap_or(&self.file)
    }
}

/// One line of a label file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Label {
    /// The line, less the space around it.
    pub text: String,
    /// The name of the label's method. A blank line has none.
    pub identifier: Option<String>,
}

/// The label files read so far, since any number of outputs may name the same one.
pub(super) type Files = BTreeMap<PathBuf, Arc<[Label]>>;

pub(super) fn scores(
    files: &mut Files,
    config: &Config,
    written: &DeclaredTensor<'_>,
    tensor: &Tensor,
    language: &Language,
) -> Result<Option<Scores>, Diagnostic> {
    let path = config.label_file(written).map_err(|error| {
        let how = language.no_labels;
        error.help(format!("add the file, or do without named scores: {how}"))
    })?;
    let file = match (path, config.labels.get(written.name)) {
        _ if tensor.element == Datatype::Bytes => return Ok(None),
        (None, None) => return Ok(None),
        (None, Some(given)) => labels(given.iter().map(String::as_str), language),
        (Some(path), _) => {
            if !files.contains_key(&path) {
                let source = Source::read_utf8(&path)
                    .map_err(|error| written.label(error, "label_filename", "named here"))?;
                files.insert(path.clone(), labels(lines(source.text()), language));
            }
            Arc::clone(&files[&path])
        }
    };
    Ok(Some(Scores::new(tensor, file)))
}

/// Labels index the fixed dimensions at the end of a shape, if those have room for them.
fn width(dims: &[Dim], labels: usize) -> Option<usize> {
    let tail = dims.iter().rev().map_while(|dim| dim.size());
    let (rank, width) = (tail.clone().count(), tail.fold(1, usize::saturating_mul));
    (rank == dims.len() || (rank > 0 && width >= labels)).then_some(width)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_end()
        .split_terminator('\n')
        .flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
        .map(str::trim)
}

/// A label whose name an earlier one has taken gets its index behind it, as in `crane_517`.
fn labels<'a>(texts: impl Iterator<Item = &'a str>, language: &Language) -> Arc<[Label]> {
    let mut taken = HashSet::new();
    let label = |(index, text): (usize, &str)| {
        let identifier = (!text.is_empty()).then(|| {
            let mut name = language.member(text, "label", language.score_methods);
            while !taken.insert(name.clone()) {
                name = format!("{}_{index}", name.trim_end_matches('_'));
            }
            name
        });
        Label {
            text: text.to_owned(),
            identifier,
        }
    };
    texts.enumerate().map(label).collect()
}
