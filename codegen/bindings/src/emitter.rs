//! The entry point, and what the parts of the bindings share.

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use sonic_schema::{Model, OptionKey};

use crate::tokens::{code, doc};

/// Where the bindings go.
#[derive(Clone, Debug)]
pub struct Target {
    /// The type that gets `impl SonicModel`. Without one, `{prefix}Model` is declared for it.
    pub implementor: Option<Implementor>,
    /// The visibility of the generated types.
    pub visibility: TokenStream,
    /// Where the user wrote each option, for the errors that only rustc can find.
    pub spans: HashMap<OptionKey, Span>,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            implementor: None,
            visibility: quote!(pub),
            spans: HashMap::new(),
        }
    }
}

/// The parts of `impl<generics> SonicModel for ty where …` that are the user's.
#[derive(Clone, Debug, Default)]
pub struct Implementor {
    /// With their angle brackets, if there are any.
    pub generics: TokenStream,
    /// The type.
    pub ty: TokenStream,
    /// With its keyword, if there is one.
    pub where_clause: TokenStream,
}

/// The bindings of a model.
///
/// Their functions are `#[inline]`, so that rustc generates machine code only for those in use.
#[must_use]
pub fn expand(model: &Model, target: &Target) -> TokenStream {
    let emitter = Emitter { model, target };
    let parts = [
        emitter.model_struct(),
        emitter.inputs(),
        emitter.features(),
        emitter.outputs(),
        emitter.model_impl(),
        emitter.testing(),
        emitter.assertions(),
    ];
    parts.into_iter().collect()
}

pub(crate) struct Emitter<'a> {
    pub(crate) model: &'a Model,
    pub(crate) target: &'a Target,
}

impl Emitter<'_> {
    pub(crate) fn type_name(&self, suffix: &str) -> Ident {
        format_ident!("{}{suffix}", self.model.prefix)
    }

    /// Everything up to a struct's name. A crate seldom uses all of its bindings, and has no say
    /// in the names and shapes that lints object to.
    pub(crate) fn struct_head(&self, summary: &str, attributes: &TokenStream) -> TokenStream {
        let (summary, visibility) = (doc(summary), &self.target.visibility);
        quote! {
            #summary
            #attributes
            #[allow(dead_code, clippy::struct_field_names, clippy::type_complexity)]
            #visibility struct
        }
    }

    /// `impl Trait for …`, up to its opening brace.
    pub(crate) fn impl_head(&self, name: &TokenStream) -> TokenStream {
        let declared = || Implementor {
            ty: self.type_name("Model").into_token_stream(),
            ..Implementor::default()
        };
        let Implementor {
            generics,
            ty,
            where_clause,
        } = self.target.implementor.clone().unwrap_or_else(declared);
        quote! {
            #[automatically_derived]
            impl #generics ::sonic_runtime::#name for #ty #where_clause
        }
    }

    pub(crate) fn span(&self, option: OptionKey) -> Span {
        self.target
            .spans
            .get(&option)
            .copied()
            .unwrap_or_else(Span::call_site)
    }

    fn model_struct(&self) -> TokenStream {
        if self.target.implementor.is_some() {
            return TokenStream::new();
        }
        let summary = format!("The model {}.", code(&self.model.name));
        let head = self.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug, Default)]));
        let name = self.type_name("Model");
        quote!(#head #name;)
    }
}
