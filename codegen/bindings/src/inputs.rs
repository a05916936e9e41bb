//! `…Inputs`, `…Entry` and the bulk appends.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::Tensor;

use crate::batch::counts;
use crate::emitter::Emitter;
use crate::tokens::{code, doc, field, ident};

/// Larger entries are taken only by reference, which keeps them off the stack.
const MAX_ELEMENTS_BY_VALUE: usize = 1024;

impl Emitter<'_> {
    pub(crate) fn inputs(&self) -> TokenStream {
        let (inputs, entry) = (self.type_name("Inputs"), self.type_name("Entry"));
        let model = code(&self.model.name);
        let debug = quote!(#[derive(Debug)]);
        let inputs_head = self.struct_head(&format!("A batch of entries for {model}."), &debug);
        let entry_head = self.struct_head(&format!("One entry's inputs to {model}."), &debug);

        let (push, entry) = self.push(&entry, &self.model.inputs);
        let (push_shaped, shaped_entry) = self.push_shaped();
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
                #push
                #push_shaped
                #bulk_method
                #from_features
                #counts
            }

            #entry_head #entry

            #shaped_entry

            #bulk_items
        }
    }

    /// The inputs' method `extend_from_slice`, and their `impl Extend`.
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

    /// The inputs' method `extend_from_slices`, and the struct that it takes.
    fn bulk_of_several(&self) -> (TokenStream, TokenStream) {
        let slices = self.type_name("Slices");
        let model = code(&self.model.name);
        let summary = format!("Any number of entries for {model}, as one slice for each input.");
        let head = self.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug)]));
        let tensors = &self.model.inputs;
        let names = tensors.iter().map(|tensor| ident(&tensor.identifier));
        let fields = tensors.iter().map(|tensor| {
            let row = self.shape_type(tensor);
            field(tensor, &quote!(&'a [#row]))
        });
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
        (method, quote!(#head #slices<'a> { #(#fields),* }))
    }
}
