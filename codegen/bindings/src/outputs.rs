//! `…Outputs` and the named scores.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::{Label, Scores, Tensor};

use crate::batch::counts;
use crate::emitter::Emitter;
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
        let model = code(&self.model.name);
        let summary = format!("What {model} answered, for each entry in turn.");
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

    fn accessor(&self, index: usize, tensor: &Tensor) -> TokenStream {
        let (name, index) = (ident(&tensor.identifier), number(index));
        let doc = doc(&describe(tensor));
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
        let is_by_row = !tensor.is_array() && scores.width.is_some();
        let body = if tensor.is_array() {
            quote!(self.0.fixed(#index).iter().map(#ty))
        } else if is_by_row {
            quote! {
                let entries = #entries;
                (0..entries.len()).flat_map(move |index| entries.flat(index).as_chunks().0).map(#ty)
            }
        } else {
            quote! {
                let entries = #entries;
                (0..entries.len()).map(move |index| #ty(entries.flat(index)))
            }
        };
        // `Iterator` is `#[must_use]` itself, and clippy wants the attribute exactly once.
        let (each, iterator, must_use) = if is_by_row {
            ("row of each entry", quote!(Iterator), quote!())
        } else {
            ("entry", quote!(ExactSizeIterator), quote!(#[must_use]))
        };
        let name = code(&tensor.name);
        let doc = doc(&format!("{name} by label, for each {each}."));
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
        let ty = self.type_name(&scores.type_suffix);
        let element = self.element_type(tensor);
        let summary = format!("One set of {} values, by label.", code(&tensor.name));
        let head = self.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug)]));
        let width = scores.width.map(number).map(|width| quote!(; #width));
        let labels = scores.labels().iter().map(|label| &label.text);
        let getter = |(index, label): (usize, &Label)| {
            let name = ident(label.identifier.as_ref()?);
            let doc = doc(&format!("{}, at index {index}.", code(&label.text)));
            let index = number(index);
            let rest = if width.is_some() {
                quote!(#element { self.0[#index] })
            } else {
                quote!(::core::option::Option<#element> { self.0.get(#index).copied() })
            };
            Some(quote!(#doc #[must_use] #[inline] pub fn #name(self) -> #rest))
        };
        let getters = scores.labels().iter().enumerate().filter_map(getter);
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
