//! A CMS tagger's `preprocess.json`, checked against its config.

use std::collections::HashMap;

use super::ident::Language;
use super::json::{Json, Object};
use super::{Dim, Tensor};
use crate::diagnostic::{Report, quoted, suggest};
use crate::{
    Config, ConverterChoice, Datatype, DeclaredTensor, Diagnostic, Diagnostics, Source, Target,
};

/// How a model's inputs are made from named features.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Preprocess {
    /// Each feature once, in the order of first use by the config's inputs.
    pub features: Vec<Feature>,
    /// One for each of the model's inputs, in the same order.
    pub inputs: Vec<PreprocessedInput>,
}

/// A quantity that each particle, or each vertex, has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Feature {
    /// The feature's name in the file.
    pub name: String,
    /// The name of the feature's field.
    pub identifier: String,
    /// The index of a feature that must be as long as this one; perhaps its own.
    pub same_length_as: usize,
}

/// An input of shape `[rows, length]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PreprocessedInput {
    /// Shorter entries are padded to this length.
    pub min_length: usize,
    /// Longer entries are cut to this length.
    pub max_length: usize,
    /// Each row's index in [`Preprocess::features`], and what is done to its values.
    pub rows: Vec<(usize, Normalisation)>,
}

/// The constants of one row, named as in the file.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Normalisation {
    /// Stands in for a value that is not finite.
    pub replace_inf_value: f32,
    /// Subtracted from each value.
    pub median: f32,
    /// Multiplies what is left after the median.
    pub norm_factor: f32,
    /// The least result.
    pub lower_bound: f32,
    /// The greatest result.
    pub upper_bound: f32,
    /// Fills the row behind its values, as it is.
    pub pad: f32,
}

impl Normalisation {
    /// The constants, in the order of the fields. Stored hashes and the C++ library depend on that.
    #[must_use]
    pub fn constants(&self) -> [f32; 6] {
        [
            self.replace_inf_value,
            self.median,
            self.norm_factor,
            self.lower_bound,
            self.upper_bound,
            self.pad,
        ]
    }
}

impl Preprocess {
    pub(super) fn parse(
        source: &Source,
        config: &Config,
        inputs: &[Tensor],
        target: Target,
    ) -> Result<Self, Diagnostics> {
        let mut reader = Reader {
            language: Language::of(target),
            preprocess: Self::default(),
            known: HashMap::new(),
            collections: HashMap::new(),
            report: Report::default(),
        };
        reader.file(&Json::parse(source)?.object()?, inputs, &config.inputs())?;
        reader.report.finish()?;
        Ok(reader.preprocess)
    }
}

struct Reader<'a> {
    language: &'static Language,
    preprocess: Preprocess,
    /// Each feature's index and first mention, by its identifier.
    known: HashMap<String, (usize, Json<'a>)>,
    /// A feature of each collection, such as `pf`, that the inputs' names reveal.
    collections: HashMap<&'a str, usize>,
    report: Report,
}

impl<'a> Reader<'a> {
    fn file(
        &mut self,
        file: &Object<'a>,
        inputs: &'a [Tensor],
        declared: &[DeclaredTensor<'_>],
    ) -> Result<(), Diagnostic> {
        let list = file.require("input_names")?;
        let mut listed: HashMap<_, _> = list.strings()?.into_iter().collect();
        for (tensor, written) in inputs.iter().zip(declared) {
            if self.report.is_full() {
                break;
            }
            let read = if let Some(mention) = listed.remove(&tensor.name) {
                let group = file.resolve(&tensor.name, mention).and_then(Json::object);
                group.and_then(|group| self.input(&group, tensor, written))
            } else {
                let error = list.error(format!("`input_names` lacks the config's {written}"));
                Err(written.label(error, "name", "declared here"))
            };
            self.preprocess.inputs.extend(self.report.check(read));
        }
        for (name, mention) in listed {
            if self.report.is_full() {
                break;
            }
            let error = mention.error(format!("the config has no input {}", quoted(&name)));
            let error = declared[0].label(error, "name", "its inputs start here");
            let names = inputs.iter().map(|input| input.name.as_str());
            self.report.push(error.help(suggest(&name, names)));
        }
        Ok(())
    }

    fn input(
        &mut self,
        group: &Object<'a>,
        tensor: &'a Tensor,
        written: &DeclaredTensor<'_>,
    ) -> Result<PreprocessedInput, Diagnostic> {
        let list = group.require("var_names")?;
        let names = list.strings()?;
        let (min_length, max_length) = check_shape(group, list, names.len(), tensor, written)?;

        let infos = group.require("var_infos")?.object()?;
        let mut rows = Vec::new();
        for (name, mention) in names {
            if self.report.is_full() {
                break;
            }
            let row = infos
                .resolve(&name, mention)
                .and_then(|info| normalisation(&info.object()?))
                .and_then(|constants| Ok((self.feature(name, mention)?, constants)));
            rows.extend(self.report.check(row));
        }

        // A tensor is rectangular, so the features in it have one length.
        if let Some(&(first, _)) = rows.first() {
            let leader = match collection(&tensor.name) {
                Some(collection) => *self.collections.entry(collection).or_insert(first),
                None => first,
            };
            for &(index, _) in &rows {
                let feature = &mut self.preprocess.features[index];
                if feature.same_length_as == index {
                    feature.same_length_as = leader;
                }
            }
        }
        Ok(PreprocessedInput {
            min_length,
            max_length,
            rows,
        })
    }

    /// The index of the feature, which is added if it is new.
    fn feature(&mut self, name: String, mention: Json<'a>) -> Result<usize, Diagnostic> {
        let features = &mut self.preprocess.features;
        let identifier = self.language.member(&name, "feature", &[]);
        let known = self.known.entry(identifier.clone());
        let (index, first) = *known.or_insert((features.len(), mention));
        match features.get(index) {
            None => features.push(Feature {
                name,
                identifier,
                same_length_as: index,
            }),
            Some(other) if other.name == name => {}
            Some(other) => {
                let (other, name) = (quoted(&other.name), quoted(&name));
                let language = self.language.name;
                let clash =
                    format!("{other} and {name} both get the {language} name `{identifier}`");
                return Err(first.label(mention.error(clash), "the other one"));
            }
        }
        Ok(index)
    }
}

/// The least and the greatest length, if the group and the config agree on type and shape.
fn check_shape(
    group: &Object<'_>,
    list: Json<'_>,
    rows: usize,
    tensor: &Tensor,
    written: &DeclaredTensor<'_>,
) -> Result<(usize, usize), Diagnostic> {
    let is_fixed_point = matches!(tensor.converter, Some((ConverterChoice::FixedPoint(_), _)));
    if tensor.element != Datatype::Fp32 || is_fixed_point {
        let error = list.error(format!("features are `f32`, but {written} is not"));
        return Err(written.label(error, "data_type", "declared here"));
    }
    let misfit = |place: Json<'_>, need: String| {
        let error = place.error(format!("{need}, but {written} is {}", tensor.dims_text()));
        Err(written.label(error, "dims", "declared here"))
    };
    let length = match tensor.dims[..] {
        [first, length] if rows > 0 && first.size().is_none_or(|size| size == rows) => length,
        _ => {
            let need = format!("{rows} variables need the shape [{rows}, length]");
            return misfit(list, need);
        }
    };

    let (least, greatest) = match group.get("var_length") {
        Some(length) => (length, length),
        None => (group.require("min_length")?, group.require("max_length")?),
    };
    let (min, max) = (least.length()?, greatest.length()?);
    if min > max {
        let message = format!("`min_length` is above `max_length`, which is {max}");
        return Err(least.error(message));
    }
    if max.saturating_mul(rows).saturating_mul(size_of::<f32>()) > i32::MAX as usize {
        let message = format!("at this length, {written} passes the limit of 2 GiB an entry");
        return Err(greatest.error(message));
    }
    match length {
        Dim::Fixed(size) if max != size => misfit(greatest, format!("the length can be {max}")),
        Dim::Fixed(size) if min != size => misfit(least, format!("the length can be {min}")),
        _ => Ok((min, max)),
    }
}

/// `pf` for `pf_mask` or `pf_points__0`: taggers describe one collection in several such inputs.
fn collection(input: &str) -> Option<&str> {
    let (collection, role) = input.split("__").next()?.rsplit_once('_')?;
    matches!(role, "points" | "features" | "vectors" | "mask").then_some(collection)
}

fn normalisation(info: &Object<'_>) -> Result<Normalisation, Diagnostic> {
    let number = |key| info.require(key)?.number();
    let constants = Normalisation {
        replace_inf_value: number("replace_inf_value")?,
        median: number("median")?,
        norm_factor: number("norm_factor")?,
        lower_bound: number("lower_bound")?,
        upper_bound: number("upper_bound")?,
        pad: info.get("pad").map_or(Ok(0.0), Json::number)?,
    };
    if constants.lower_bound > constants.upper_bound {
        let bound = info.require("lower_bound")?;
        return Err(bound.error("`lower_bound` is above `upper_bound`"));
    }
    Ok(constants)
}
