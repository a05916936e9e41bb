//! How a batch is filled and read, be it one of inputs or of outputs.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use sonic_schema::{Datatype, Tensor};

use crate::emitter::Emitter;
use crate::tokens::{field, ident, number, tensor_module};

impl Emitter<'_> {
    /// A batch's method `push`, and the struct `entry` that it returns, less its head.
    pub(crate) fn push(&self, entry: &Ident, tensors: &[Tensor]) -> (TokenStream, TokenStream) {
        let member = |tensor: &Tensor| {
            let (name, (ty, take)) = (ident(&tensor.identifier), self.slot(tensor));
            (field(tensor, &ty), quote!(#name: entry.#take()))
        };
        let (fields, takes): (Vec<_>, Vec<_>) = tensors.iter().map(member).unzip();
        let method = quote! {
            #[doc = " Appends an entry, whose arrays start as zeros."]
            #[inline]
            pub fn push(&mut self) -> #entry<'_> {
                let mut entry = self.0.push();
                #entry { #(#takes),* }
            }
        };
        (method, quote!(#entry<'a> { #(#fields),* }))
    }

    /// The type of a tensor's field in an entry, and the method of a cursor that gives it.
    pub(crate) fn slot(&self, tensor: &Tensor) -> (TokenStream, Ident) {
        let (module, variable) = (tensor_module(), number(tensor.variable_dims()));
        let (ty, take) = if tensor.element == Datatype::Bytes {
            match tensor.fixed_elements().map(number) {
                Some(len) => (quote!(#module StringSlot<'a, #len>), "strings"),
                None => (
                    quote!(#module ShapedStringSlot<'a, #variable>),
                    "shaped_strings",
                ),
            }
        } else {
            let shape = self.shape_type(tensor);
            if tensor.is_array() {
                (quote!(&'a mut #shape), "fixed")
            } else {
                (quote!(#module Slot<'a, #shape, #variable>), "slot")
            }
        };
        (ty, ident(take))
    }

    /// The type in which all entries of a tensor are read, and the method of a batch that gives it.
    /// With no `lifetime`, the type's is elided.
    pub(crate) fn column(
        &self,
        tensor: &Tensor,
        lifetime: Option<&TokenStream>,
    ) -> (TokenStream, TokenStream) {
        let named = lifetime.cloned().unwrap_or_else(|| quote!('_));
        if tensor.element == Datatype::Bytes {
            let ty = quote!(::sonic_runtime::tensor::StringEntries<#named>);
            return (ty, quote!(strings));
        }
        let shape = self.shape_type(tensor);
        if tensor.is_array() {
            (quote!(&#lifetime [#shape]), quote!(fixed))
        } else {
            let ty = quote!(::sonic_runtime::tensor::Entries<#named, #shape>);
            (ty, quote!(shaped))
        }
    }
}

/// `len` and `is_empty`, for a struct that wraps a batch.
pub(crate) fn counts() -> TokenStream {
    quote! {
        #[doc = " The number of entries."]
        #[must_use]
        #[inline]
        pub fn len(&self) -> usize {
            self.0.len()
        }

        #[doc = " Whether there are no entries."]
        #[must_use]
        #[inline]
        pub fn is_empty(&self) -> bool {
            self.0.is_empty()
        }
    }
}
