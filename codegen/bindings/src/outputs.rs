//! `…Outputs` and the named scores.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::{Datatype, Scores, Tensor};

use crate::emitter::Emitter;
use crate::inputs::counts;
use crate::tokens::{code, describe, doc, ident, number};

/// The config names these methods, so it may call one `next`, `new` or `to_grid`.
fn allow_any_method_name() -> TokenStream {
    quote! {
        #[allow(dead_code, clippy::iter_not_returning_iterator, clippy::style, clippy::type_complexity)]
    }
}

impl Emitter<'_> {
    pub(crate) fn outputs(&self) -> TokenStream {
        let outputs = self.type_name("Outputs");
        let summary = format!(
            "What {} answered, for each entry in turn.",
            code(&self.model.name)
        );
        let head = self.struct_head(&summary, &quote!(#[derive(Debug)]));
        let mut methods = TokenStream::new();
        let mut score_types = TokenStream::new();
        for (index, tensor) in self.model.outputs.iter().enumerate() {
            methods.extend(self.accessor(index, tensor));
            if let Some(scores) = &tensor.scores {
                methods.extend(self.scores_accessor(index, tensor, scores));
                score_types.extend(self.scores_type(tensor, scores));
            }
        }
        let (allow, counts) = (allow_any_method_name(), counts());
        quote! {
            #head #outputs(::sonic_runtime::__private::OutputBatch);

            #allow
            impl #outputs {
                #methods
                #counts
            }

            #score_types
        }
    }

    /// The type in which all entries of a tensor are read, and the method of a batch that gives it.
    /// With no `lifetime`, it is elided.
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

    fn accessor(&self, index: usize, tensor: &Tensor) -> TokenStream {
        let (name, doc, index) = (
            ident(&tensor.identifier),
            doc(&describe(tensor)),
            number(index),
        );
        let (mut ty, read) = self.column(&tensor.required(), None);
        let mut body = quote!(self.0.#read(#index));
        if tensor.optional {
            ty = quote!(::core::option::Option<#ty>);
            body = quote!(self.0.has(#index).then(|| #body));
        }
        quote! {
            #doc
            #[must_use]
            #[inline]
            pub fn #name(&self) -> #ty {
                #body
            }
        }
    }

    fn scores_accessor(&self, index: usize, tensor: &Tensor, scores: &Scores) -> TokenStream {
        let (method, ty) = (ident(&scores.method), self.type_name(&scores.type_suffix));
        let (accessor, index) = (ident(&tensor.identifier), number(index));
        // An output that was omitted has no entries, and so no scores.
        let entries = if tensor.optional {
            let shape = self.shape_type(tensor);
            quote!(self.0.shaped::<#shape>(#index))
        } else {
            quote!(self.#accessor())
        };
        let tensor = &tensor.required();
        let (each, iterator, body) = if tensor.is_array() {
            (
                "entry",
                quote!(ExactSizeIterator),
                quote!(self.0.fixed(#index).iter().map(#ty)),
            )
        } else if scores.width.is_some() {
            let body = quote! {
                let entries = #entries;
                (0..entries.len()).flat_map(move |index| entries.flat(index).as_chunks().0).map(#ty)
            };
            ("row of each entry", quote!(Iterator), body)
        } else {
            let body = quote! {
                let entries = #entries;
                (0..entries.len()).map(move |index| #ty(entries.flat(index)))
            };
            ("entry", quote!(ExactSizeIterator), body)
        };
        let doc = doc(&format!(
            "{} by label, for each {each}.",
            code(&tensor.name)
        ));
        // `Iterator` is `#[must_use]` itself, and clippy wants the attribute exactly once.
        let must_use = (tensor.is_array() || scores.width.is_none()).then(|| quote!(#[must_use]));
        quote! {
            #doc
            #must_use
            #[inline]
            pub fn #method(&self) -> impl ::core::iter::#iterator<Item = #ty<'_>> {
                #body
            }
        }
    }

    fn scores_type(&self, tensor: &Tensor, scores: &Scores) -> TokenStream {
        let (ty, element) = (
            self.type_name(&scores.type_suffix),
            self.element_type(tensor),
        );
        let summary = format!("One set of {} values, by label.", code(&tensor.name));
        let head = self.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug)]));
        let width = scores.width.map(number).map(|width| quote!(; #width));
        let labels = scores.labels().iter().map(|label| &label.text);
        let getters = scores
            .labels()
            .iter()
            .enumerate()
            .filter_map(|(index, label)| {
                let name = ident(label.identifier.as_ref()?);
                let (doc, index) = (
                    doc(&format!("{}, at index {index}.", code(&label.text))),
                    number(index),
                );
                let (ty, body) = match scores.width {
                    Some(_) => (quote!(#element), quote!(self.0[#index])),
                    None => (
                        quote!(::core::option::Option<#element>),
                        quote!(self.0.get(#index).copied()),
                    ),
                };
                Some(quote!(#doc #[must_use] #[inline] pub fn #name(self) -> #ty { #body }))
            });
        let allow = allow_any_method_name();
        quote! {
            #head #ty<'a>(pub &'a [#element #width]);

            #allow
            impl<'a> #ty<'a> {
                #[doc = " The lines of the label file."]
                pub const LABELS: &'static [&'static str] = &[#(#labels),*];

                #[doc = " Every value, with a label or without."]
                #[must_use]
                #[inline]
                pub fn as_slice(self) -> &'a [#element] {
                    self.0
                }

                #[doc = " Each label with its value, in order."]
                #[inline]
                pub fn iter(self) -> impl ::core::iter::Iterator<Item = (&'static str, #element)> + 'a {
                    Self::LABELS.iter().copied().zip(self.0.iter().copied())
                }

                #[doc = " The value of the first label that is spelled so."]
                #[must_use]
                #[inline]
                pub fn get(self, label: &str) -> ::core::option::Option<#element> {
                    self.iter().find(|found| found.0 == label).map(|found| found.1)
                }

                #(#getters)*
            }
        }
    }
}
