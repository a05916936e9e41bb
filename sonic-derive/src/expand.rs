//! From the struct and its attributes to the bindings.

use std::env;
use std::path::{self, Path, PathBuf};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use sonic_bindings::{Implementor, Scope};
use sonic_schema::{Config, Diagnostic, Diagnostics, Model};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Result, parse_quote};

use crate::attr::{Attrs, combine};
use crate::fallback;

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut attrs = Attrs::default();
    let read = attrs.read(&input.attrs);
    let prefix = &mut attrs.options.prefix;
    let prefix = prefix.get_or_insert_with(|| default_prefix(input)).clone();
    read.and_then(|()| refuse_field_attributes(input))
        .and_then(|()| try_expand(input, attrs))
        .unwrap_or_else(|error| fallback::expand(&prefix, &input.vis, &implementor(input), &error))
}

fn try_expand(input: &DeriveInput, mut attrs: Attrs) -> Result<TokenStream> {
    let path = attrs.config.as_ref().ok_or_else(|| {
        let message = "name the model's config: `#[sonic(config = \"models/NAME/config.pbtxt\")]`";
        Error::new(input.ident.span(), message)
    })?;
    attrs.options.preprocess = attrs.options.preprocess.as_deref().map(locate);
    let to_error = |errors: Diagnostics| {
        let errors = errors.iter().map(|error| {
            let option = error.option.and_then(|option| attrs.spans.get(&option));
            Error::new(option.copied().unwrap_or(path.span()), untitled(error))
        });
        combine(errors).expect("diagnostics are never empty")
    };
    let config = Config::load(locate(Path::new(&path.value())), attrs.parse).map_err(to_error)?;
    let model = Model::new(&config, &attrs.options).map_err(to_error)?;

    let scope = Scope {
        implementor: Some(implementor(input)),
        visibility: input.vis.to_token_stream(),
        spans: attrs.spans,
    };
    let mut tokens = sonic_bindings::expand(&model, &scope);
    tokens.extend(model.files.iter().filter_map(|file| track(file)));
    let warning = config.source().byte_order_mark_warning();
    tokens.extend(warning.map(|warning| warn(&warning, path.span())));
    Ok(tokens)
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

/// Resolves a path from the crate's folder, and spells it from rustc's, as rustc's messages do.
fn locate(written: &Path) -> PathBuf {
    let path = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(written);
    match env::current_dir().map(|here| path.strip_prefix(here)) {
        Ok(Ok(shorter)) if shorter.file_name().is_some() => shorter.to_owned(),
        _ => path,
    }
}

/// Makes cargo rebuild the crate when the file changes.
fn track(file: &Path) -> Option<TokenStream> {
    let file = path::absolute(file).ok()?;
    let file = file.to_str()?;
    Some(quote!(
        const _: &[u8] = ::core::include_bytes!(#file);
    ))
}

/// The drawing less its first word, which rustc adds itself.
fn untitled(diagnostic: &Diagnostic) -> String {
    let drawn = diagnostic.to_string();
    let parts = drawn.split_once(": ");
    parts.map_or(&*drawn, |(_, rest)| rest).to_owned()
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
