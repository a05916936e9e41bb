//! The model's side of the types, for tests with no server: `…Sent`, `…Reply` and `…ReplyEntry`.

use proc_macro2::TokenStream;
use quote::quote;

use crate::batch::counts;
use crate::emitter::Emitter;
use crate::tokens::{code, field, ident, number};

impl Emitter<'_> {
    pub(crate) fn testing(&self) -> TokenStream {
        if !self.model.testing {
            return TokenStream::new();
        }
        [self.sent(), self.reply()].into_iter().collect()
    }

    fn sent(&self) -> TokenStream {
        let (inputs, sent) = (self.type_name("Inputs"), self.type_name("Sent"));
        let summary = format!("The inputs to {} as it sees them.", code(&self.model.name));
        let head = self.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug)]));
        let fields = self.model.inputs.iter().enumerate().map(|(index, tensor)| {
            let (name, index) = (ident(&tensor.identifier), number(index));
            let (ty, read) = self.column(tensor, Some(&quote!('a)));
            (field(tensor, &ty), quote!(#name: batch.#read(#index)))
        });
        let (fields, reads): (Vec<_>, Vec<_>) = fields.unzip();
        quote! {
            #head #sent<'a> { #(#fields),* }

            #[allow(dead_code)]
            impl #inputs {
                #[doc = " Every entry so far, by input."]
                #[must_use]
                #[inline]
                pub fn read(&self) -> #sent<'_> {
                    let batch = self.0.read();
                    #sent { #(#reads),* }
                }
            }
        }
    }

    fn reply(&self) -> TokenStream {
        let (reply, entry) = (self.type_name("Reply"), self.type_name("ReplyEntry"));
        let (model, debug) = (code(&self.model.name), quote!(#[derive(Debug)]));
        let reply_head = self.struct_head(&format!("What a test has {model} answer."), &debug);
        let entry_head = self.struct_head(&format!("One entry's outputs of {model}."), &debug);
        let (push, entry) = self.push(&entry, &self.model.outputs);
        let (counts, testable) = (counts(), self.impl_head(&quote!(testing::Testable)));
        quote! {
            #reply_head #reply(::sonic_runtime::__private::InputBatch);

            #[allow(dead_code)]
            impl #reply {
                #push
                #counts
            }

            #entry_head #entry

            #testable {
                type Reply = #reply;

                #[inline]
                fn wrap_reply(batch: ::sonic_runtime::__private::InputBatch) -> #reply {
                    #reply(batch)
                }

                #[inline]
                fn unwrap_reply(reply: #reply) -> ::sonic_runtime::__private::InputBatch {
                    reply.0
                }
            }
        }
    }
}
