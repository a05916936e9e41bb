//! What the parts of the bindings share.

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use sonic_schema::{ConverterChoice, Model, OptionKey, Tensor};

use crate::tokens::{doc, element_type, shape_type, tensor_module, user_path};

/// The user's code that the bindings go into.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The type that gets `impl SonicModel`. Without one, `{prefix}Model` is declared for it.
    pub implementor: Option<Implementor>,
    /// The visibility of the generated types.
    pub visibility: TokenStream,
    /// Where the user wrote each option, for the errors that only rustc can find.
    pub spans: HashMap<OptionKey, Span>,
}

impl Default for Scope {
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
    /// The parameters, with their angle brackets, if there are any.
    pub generics: TokenStream,
    /// The type.
    pub ty: TokenStream,
    /// The clause, with its keyword, if there is one.
    pub where_clause: TokenStream,
}

impl Implementor {
    /// The `impl` of the runtime's trait `name`, up to its opening brace.
    #[must_use]
    pub fn head(&self, name: &TokenStream) -> TokenStream {
        let (generics, ty, where_clause) = (&self.generics, &self.ty, &self.where_clause);
        quote!(impl #generics ::sonic_runtime::#name for #ty #where_clause)
    }
}

pub(crate) struct Emitter<'a> {
    pub(crate) model: &'a Model,
    pub(crate) scope: &'a Scope,
}

impl Emitter<'_> {
    pub(crate) fn type_name(&self, suffix: &str) -> Ident {
        format_ident!("{}{suffix}", self.model.prefix)
    }

    /// Everything up to a struct's name. A crate seldom uses all of its bindings, and has no say
    /// in the names and shapes that lints object to.
    pub(crate) fn struct_head(&self, summary: &str, attributes: &TokenStream) -> TokenStream {
        let (summary, visibility) = (doc(summary), &self.scope.visibility);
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
        let implementor = self.scope.implementor.clone().unwrap_or_else(declared);
        let head = implementor.head(name);
        quote!(#[automatically_derived] #head)
    }

    pub(crate) fn span(&self, option: OptionKey) -> Span {
        let written = self.scope.spans.get(&option);
        written.copied().unwrap_or_else(Span::call_site)
    }

    pub(crate) fn element_type(&self, tensor: &Tensor) -> TokenStream {
        match &tensor.converter {
            Some((ConverterChoice::FixedPoint(path), option)) => {
                user_path(path, self.span(*option))
            }
            _ => element_type(tensor.element, &tensor_module()),
        }
    }

    pub(crate) fn shape_type(&self, tensor: &Tensor) -> TokenStream {
        shape_type(&tensor.dims, self.element_type(tensor), &tensor_module())
    }
}
