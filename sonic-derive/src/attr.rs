//! Reads `#[sonic(…)]`, keeping the place of each option so that errors can underline it.

use std::collections::HashMap;

use proc_macro2::Span;
use quote::ToTokens;
use sonic_schema::{
    ConverterChoice, Diagnostic, Diagnostics, Kind, OptionKey, Options, ParseOptions, Side,
    TensorOptions,
};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, Error, Ident, LitInt, LitStr, Result, Token, TypePath, bracketed, parenthesized,
};

#[derive(Default)]
pub(crate) struct Attrs {
    pub(crate) config: Option<LitStr>,
    pub(crate) recipe: Option<LitStr>,
    pub(crate) parse: ParseOptions,
    pub(crate) options: Options,
    pub(crate) spans: HashMap<OptionKey, Span>,
}

impl Attrs {
    /// On an error, `self` keeps what the attributes before it, and those after it, have said.
    pub(crate) fn read(&mut self, attributes: &[Attribute]) -> Result<()> {
        let is_ours = |attribute: &&Attribute| attribute.path().is_ident("sonic");
        let read = |attribute: &Attribute| attribute.parse_nested_meta(|meta| self.option(&meta));
        let errors = (attributes.iter().filter(is_ours).map(read)).filter_map(Result::err);
        combine(errors).map_or(Ok(()), Err)
    }

    /// Each diagnostic underlines the option that caused it, or else `path`.
    pub(crate) fn error(&self, errors: &Diagnostics, path: &LitStr) -> Error {
        let errors = errors.iter().map(|error| {
            let option = error.option.and_then(|option| self.spans.get(&option));
            Error::new(option.copied().unwrap_or(path.span()), untitled(error))
        });
        combine(errors).expect("diagnostics are never empty")
    }

    fn option(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let key = meta.path.require_ident()?;
        match key.to_string().as_str() {
            "config" => set_once(&mut self.config, key, meta.value()?.parse()?)?,
            "recipe" => set_once(&mut self.recipe, key, meta.value()?.parse()?)?,
            "prefix" => {
                let prefix: LitStr = meta.value()?.parse()?;
                set_once(&mut self.options.prefix, key, prefix.value())?;
            }
            "version" => {
                let input = meta.value()?;
                self.spans.insert(OptionKey::Version, input.span());
                let version = if input.peek(LitInt) {
                    input.parse::<LitInt>()?.base10_digits().to_owned()
                } else {
                    input.parse::<LitStr>()?.value()
                };
                set_once(&mut self.options.version, key, version)?;
            }
            "preprocess" => {
                let path = self.string(meta.value()?, OptionKey::Preprocess)?;
                set_once(&mut self.options.preprocess, key, path.into())?;
            }
            "sequence" => {
                let id = if meta.input.peek(Token![=]) {
                    self.string(meta.value()?, OptionKey::Sequence)?
                } else {
                    Kind::DEFAULT_ID.to_owned()
                };
                set_once(&mut self.options.sequence, key, id)?;
            }
            "outputs" => self.outputs(key, meta.value()?)?,
            "no_labels" => self.options.no_labels = true,
            "decoupled" => self.options.decoupled = true,
            "testing" => self.options.testing = true,
            "allow_unknown_fields" => self.parse.allow_unknown_fields = true,
            "input" => self.tensor(Some(Side::Input), meta.input)?,
            "output" => self.tensor(Some(Side::Output), meta.input)?,
            "tensor" => self.tensor(None, meta.input)?,
            other => return Err(meta.error(refusal_of(other))),
        }
        Ok(())
    }

    fn string(&mut self, input: ParseStream<'_>, option: OptionKey) -> Result<String> {
        let literal: LitStr = input.parse()?;
        self.spans.insert(option, literal.span());
        Ok(literal.value())
    }

    fn outputs(&mut self, key: &Ident, input: ParseStream<'_>) -> Result<()> {
        let list;
        bracketed!(list in input);
        let names = list.parse_terminated(<LitStr as Parse>::parse, Token![,])?;
        self.spans.insert(OptionKey::Outputs, key.span());
        for (index, name) in names.iter().enumerate() {
            self.spans.insert(OptionKey::Output(index), name.span());
        }
        let names = names.iter().map(LitStr::value).collect();
        set_once(&mut self.options.outputs, key, names)
    }

    fn tensor(&mut self, side: Option<Side>, input: ParseStream<'_>) -> Result<()> {
        let index = self.options.tensors.len();
        let list;
        parenthesized!(list in input);
        let mut tensor = TensorOptions {
            name: self.string(&list, OptionKey::Tensor(index))?,
            side,
            ..TensorOptions::default()
        };
        while !list.is_empty() {
            list.parse::<Token![,]>()?;
            if list.is_empty() {
                break;
            }
            let key: Ident = list.parse()?;
            if key == "optional" {
                tensor.optional = true;
                continue;
            }
            list.parse::<Token![=]>()?;
            if key == "rename" {
                let name = self.string(&list, OptionKey::Rename(index))?;
                set_once(&mut tensor.rename, &key, name)?;
                continue;
            }
            let converter = self.converter(&key, &list, index)?;
            if tensor.converter.replace(converter).is_some() {
                let message = "a tensor has one `converter` or one `fixed`, not more";
                return Err(Error::new(key.span(), message));
            }
        }
        self.options.tensors.push(tensor);
        Ok(())
    }

    fn converter(
        &mut self,
        key: &Ident,
        input: ParseStream<'_>,
        index: usize,
    ) -> Result<ConverterChoice> {
        self.spans.insert(OptionKey::Converter(index), input.span());
        let path = || Ok::<_, Error>(input.parse::<TypePath>()?.into_token_stream().to_string());
        match (key.to_string().as_str(), input.peek(LitStr)) {
            ("converter", true) => Ok(ConverterChoice::BuiltIn(input.parse::<LitStr>()?.value())),
            ("converter", false) => Ok(ConverterChoice::Custom(path()?)),
            ("fixed", true) => {
                let message = "`fixed` takes a type, without quotes, such as `fixed::types::I6F10`";
                Err(input.error(message))
            }
            ("fixed", false) => Ok(ConverterChoice::FixedPoint(path()?)),
            _ => {
                let message = format!(
                    "unknown option `{key}`; a tensor takes `rename`, `converter`, `fixed` and `optional`"
                );
                Err(Error::new(key.span(), message))
            }
        }
    }
}

pub(crate) fn combine(errors: impl Iterator<Item = Error>) -> Option<Error> {
    errors.reduce(|mut all, next| {
        all.combine(next);
        all
    })
}

/// The drawing less its first word, which rustc adds itself.
pub(crate) fn untitled(diagnostic: &Diagnostic) -> String {
    let drawn = diagnostic.to_string();
    let parts = drawn.split_once(": ");
    parts.map_or(&*drawn, |(_, rest)| rest).to_owned()
}

/// What to say of a key that is no option of a model.
fn refusal_of(key: &str) -> String {
    match key {
        "optional" => "`optional` belongs to an output: write `output(\"name\", optional)`".into(),
        "rename" | "converter" | "fixed" => format!(
            "`{key}` belongs to a tensor: write `input(\"name\", {key} = …)` or `output(…)`"
        ),
        _ => format!(
            "unknown option `{key}`; the choices are `config`, `recipe`, `prefix`, `version`, \
             `outputs`, `preprocess`, `no_labels`, `sequence`, `decoupled`, `testing`, \
             `allow_unknown_fields`, `input`, `output` and `tensor`"
        ),
    }
}

fn set_once<T>(slot: &mut Option<T>, key: &Ident, value: T) -> Result<()> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(Error::new(key.span(), format!("`{key}` is given twice"))),
    }
}
