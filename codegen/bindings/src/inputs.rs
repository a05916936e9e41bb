//! `…Inputs`, `…Entry` and the bulk appends.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::{Datatype, Tensor};

use crate::emitter::Emitter;
use crate::tokens::{code, describe, doc, ident, number};

/// Larger entries are taken only by reference, which keeps them off the stack.
const MAX_ELEMENTS_BY_VALUE: usize = 1024;

impl Emitter<'_> {
    pub(crate) fn inputs(&self) -> TokenStream {
        let (inputs, entry) = (self.type_name("Inputs"), self.type_name("Entry"));
        let model = code(&self.model.name);
        let debug = quote!(#[derive(Debug)]);
        let inputs_head = self.struct_head(&format!("A batch of entries for {model}."), &debug);
        let entry_head = self.struct_head(&format!("One entry's inputs to {model}."), &debug);

        let (fields, takes): (Vec<_>, Vec<_>) = self
            .model
            .inputs
            .iter()
            .map(|t| self.entry_field(t))
            .unzip();
        let counts = counts();
        let (bulk_method, bulk_items) = match &self.model.inputs[..] {
            [only] if only.is_array() => self.bulk_of_one(only),
            all if all.iter().all(Tensor::is_array) => self.bulk_of_several(),
            _ => Default::default(),
        };
        let from_features = self.extend_from_features();
        quote! {
            #inputs_head #inputs(::sonic_runtime::__private::InputBatch);

            #[allow(dead_code, clippy::type_complexity)]
            impl #inputs {
                #[doc = " Appends an entry, whose arrays start as zeros."]
                #[inline]
                pub fn push(&mut self) -> #entry<'_> {
                    let mut entry = self.0.push();
                    #entry { #(#takes),* }
                }
                #bulk_method
                #from_features
                #counts
            }

            #entry_head #entry<'a> { #(#fields),* }

            #bulk_items
        }
    }

    /// The field's declaration, and its initialiser in `push`.
    pub(crate) fn entry_field(&self, tensor: &Tensor) -> (TokenStream, TokenStream) {
        let variable = number(tensor.variable_dims());
        let (ty, take) = match (tensor.element, tensor.fixed_elements().map(number)) {
            (Datatype::Bytes, Some(len)) => (
                quote!(::sonic_runtime::tensor::StringSlot<'a, #len>),
                quote!(strings),
            ),
            (Datatype::Bytes, None) => (
                quote!(::sonic_runtime::tensor::ShapedStringSlot<'a, #variable>),
                quote!(shaped_strings),
            ),
            _ => {
                let shape = self.shape_type(tensor);
                if tensor.is_array() {
                    (quote!(&'a mut #shape), quote!(fixed))
                } else {
                    (
                        quote!(::sonic_runtime::tensor::Slot<'a, #shape, #variable>),
                        quote!(slot),
                    )
                }
            }
        };
        let (name, doc) = (ident(&tensor.identifier), doc(&describe(tensor)));
        (quote!(#doc pub #name: #ty), quote!(#name: entry.#take()))
    }

    /// A method of the inputs, and the items that go with it.
    fn bulk_of_one(&self, tensor: &Tensor) -> (TokenStream, TokenStream) {
        let (inputs, row) = (self.type_name("Inputs"), self.shape_type(tensor));
        let extend = |generics: TokenStream, item: TokenStream| {
            quote! {
                #[automatically_derived]
                impl #generics ::core::iter::Extend<#item> for #inputs {
                    fn extend<I: ::core::iter::IntoIterator<Item = #item>>(&mut self, entries: I) {
                        self.0.extend::<#row>(entries);
                    }
                }
            }
        };
        let mut impls = extend(quote!(<'a>), quote!(&'a #row));
        if tensor.fixed_elements() <= Some(MAX_ELEMENTS_BY_VALUE) {
            impls.extend(extend(quote!(), row.clone()));
        }
        let method = quote! {
            #[doc = " Appends a copy of each entry, without zeroing it first."]
            #[inline]
            pub fn extend_from_slice(&mut self, entries: &[#row]) {
                self.0.extend_from_slice(entries);
            }
        };
        (method, impls)
    }

    /// A method of the inputs, and the items that go with it.
    fn bulk_of_several(&self) -> (TokenStream, TokenStream) {
        let slices = self.type_name("Slices");
        let summary = format!(
            "Any number of entries for {}, as one slice for each input.",
            code(&self.model.name)
        );
        let head = self.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug)]));
        let tensors = &self.model.inputs;
        let names: Vec<_> = tensors
            .iter()
            .map(|tensor| ident(&tensor.identifier))
            .collect();
        let docs = tensors.iter().map(|tensor| doc(&describe(tensor)));
        let rows = tensors.iter().map(|tensor| self.shape_type(tensor));
        let doc = doc(
            "Appends a copy of each entry, without zeroing it first.\n\n\
             # Errors\n\n\
             If the slices differ in length. Nothing is appended then.",
        );
        let method = quote! {
            #doc
            #[inline]
            pub fn extend_from_slices(&mut self, entries: &#slices<'_>) -> ::sonic_runtime::Result<()> {
                self.0.extend_from_slices(&[#(::sonic_runtime::__private::bytes_of(entries.#names)),*])
            }
        };
        (
            method,
            quote!(#head #slices<'a> { #(#docs pub #names: &'a [#rows]),* }),
        )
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
