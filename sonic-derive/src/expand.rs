//! From the struct and its attributes to the bindings.

use std::path::Path;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use sonic_bindings::{Implementor, Scope};
use sonic_schema::{Config, Diagnostic, Model};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, LitStr, Result, parse_quote};

use crate::attr::{Attrs, untitled};
use crate::fallback;
use crate::files::{locate, track};

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut attrs = Attrs::default();
    let read = attrs.read(&input.attrs);
    let prefix = &mut attrs.options.prefix;
    let prefix = prefix.get_or_insert_with(|| default_prefix(input)).clone();
    attrs.options.preprocess = attrs.options.preprocess.as_deref().map(locate);
    let recipe = attrs.recipe.clone();
    let expanded = read.and_then(|()| refuse_field_attributes(input));
    let expanded = expanded.and_then(|()| match &recipe {
        Some(path) => from_recipe(input, attrs, path),
        None => from_config(input, attrs),
    });
    expanded.unwrap_or_else(|error| {
        fallback::expand(
            &prefix,
            &input.vis,
            &implementor(input),
            recipe.is_some(),
            &error,
        )
    })
}

fn from_config(input: &DeriveInput, attrs: Attrs) -> Result<TokenStream> {
    let path = &attrs.config.clone().ok_or_else(|| {
        let message = "name the model's config: `#[sonic(config = \"models/NAME/config.pbtxt\")]`";
        Error::new(input.ident.span(), message)
    })?;
    let to_error = |errors| attrs.error(&errors, path);
    let config = Config::load(locate(Path::new(&path.value())), attrs.parse).map_err(to_error)?;
    let model = Model::new(&config, &attrs.options).map_err(to_error)?;
    Ok(bindings(input, attrs, &config, &model, path))
}

#[cfg(feature = "recipe")]
fn from_recipe(input: &DeriveInput, mut attrs: Attrs, path: &LitStr) -> Result<TokenStream> {
    let checked = crate::recipe::Checked::read(path, &mut attrs)?;
    let mut tokens = bindings(input, attrs, &checked.config, &checked.model, path);
    tokens.extend(checked.expand(input, path)?);
    Ok(tokens)
}

#[cfg(not(feature = "recipe"))]
fn from_recipe(_: &DeriveInput, _: Attrs, path: &LitStr) -> Result<TokenStream> {
    let message =
        "a recipe needs a feature: add `features = [\"recipe\"]` to `sonic-runtime` in Cargo.toml";
    Err(Error::new(path.span(), message))
}

fn bindings(
    input: &DeriveInput,
    attrs: Attrs,
    config: &Config,
    model: &Model,
    path: &LitStr,
) -> TokenStream {
    let scope = Scope {
        implementor: Some(implementor(input)),
        visibility: input.vis.to_token_stream(),
        spans: attrs.spans,
    };
    let mut tokens = sonic_bindings::expand(model, &scope);
    tokens.extend(model.files.iter().filter_map(|file| track(file)));
    let warning = config.source().byte_order_mark_warning();
    tokens.extend(warning.map(|warning| warn(&warning, path.span())));
    tokens
}

/// Empty for a struct that is called just `Producer`, which leaves the choice to the config.
fn default_prefix(input: &DeriveInput) -> String {
    let name = input.ident.unraw().to_string();
    let stem = name
        .strip_suffix("SonicProducer")
        .or(name.strip_suffix("Producer"));
    stem.unwrap_or(&name).to_owned()
}

fn refuse_field_attributes(input: &DeriveInput) -> Result<()> {
    let Data::Struct(data) = &input.data else {
        return Ok(());
    };
    let mut attributes = data.fields.iter().flat_map(|field| &field.attrs);
    let message = "`#[sonic(…)]` goes on the struct: its fields are not tensors";
    let ours = attributes.find(|attribute| attribute.path().is_ident("sonic"));
    ours.map_or(Ok(()), |ours| Err(Error::new_spanned(ours, message)))
}

fn implementor(input: &DeriveInput) -> Implementor {
    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        let clause = generics.make_where_clause();
        clause.predicates.push(parse_quote!(Self: 'static));
    }
    let (name, (parameters, arguments, where_clause)) = (&input.ident, generics.split_for_impl());
    Implementor {
        generics: parameters.into_token_stream(),
        ty: quote!(#name #arguments),
        where_clause: where_clause.into_token_stream(),
    }
}

/// Stable Rust lets a macro warn only by using something deprecated.
fn warn(warning: &Diagnostic, span: Span) -> TokenStream {
    let note = untitled(warning);
    quote_spanned! {span=>
        const _: () = {
            #[deprecated(note = #note)]
            const CONFIG: () = ();
            CONFIG
        };
    }
}
