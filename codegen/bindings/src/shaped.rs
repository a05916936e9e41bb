//! `push_shaped` and `…ShapedEntry`, for a model with linked dimensions.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::{Datatype, Dim, Tensor};

use crate::emitter::Emitter;
use crate::tokens::{code, doc, field, ident, number, tensor_module};

impl Emitter<'_> {
    /// The inputs' method, and the struct that it returns.
    pub(crate) fn push_shaped(&self) -> (TokenStream, TokenStream) {
        let Some(shaping) = &self.model.shaping else {
            return Default::default();
        };
        let entry = self.type_name("ShapedEntry");
        let model = code(&self.model.name);
        let summary = format!("One entry's inputs to {model}, whose linked dimensions agree.");
        let head = self.struct_head(&summary, &quote!(#[derive(Debug)]));
        let inputs = self.model.inputs.iter().zip(&shaping.inputs);
        let (fields, values): (Vec<_>, Vec<_>) =
            inputs.map(|(own, sizes)| self.shaped(own, sizes)).unzip();
        let arguments = shaping.arguments.iter().map(|name| ident(name));
        let doc = doc(
            "Appends an entry with these lengths, whose arrays start as zeros.\n\n\
             # Errors\n\n\
             If an input would be larger than 2 GiB. The batch cannot be sent then.",
        );
        let method = quote! {
            #doc
            #[inline]
            #[allow(clippy::style, clippy::pedantic, clippy::too_many_arguments)]
            pub fn push_shaped(&mut self, #(#arguments: usize),*) -> ::sonic_runtime::Result<#entry<'_>> {
                let entry = self.push();
                ::core::result::Result::Ok(#entry { #(#values),* })
            }
        };
        (method, quote!(#head #entry<'a> { #(#fields),* }))
    }

    /// The declaration of an input's field, and its initialiser from the `entry` of `push`.
    fn shaped(&self, tensor: &Tensor, sizes: &[String]) -> (TokenStream, TokenStream) {
        let (module, name) = (tensor_module(), ident(&tensor.identifier));
        let (slot, _) = self.slot(tensor);
        let count = number(sizes.len());
        let listed = sizes.iter().map(|size| ident(size));
        let listed = quote!([#(#listed),*]);
        let (ty, value) = if sizes.is_empty() {
            (slot, quote!(entry.#name))
        } else if tensor.optional || tensor.element == Datatype::Bytes {
            let value = quote!(#module Linked::new(entry.#name, #listed));
            (quote!(#module Linked<#slot, #count>), value)
        } else {
            let shape = self.shape_type(tensor);
            let ty = if tensor.dims[1..].contains(&Dim::Variable) {
                quote!(#module ViewMut<'a, #shape>)
            } else {
                quote!(&'a mut #shape)
            };
            (ty, quote!(entry.#name.shape(#listed)?))
        };
        (field(tensor, &ty), quote!(#name: #value))
    }
}
