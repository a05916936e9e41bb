//! What goes out with an error, so that one mistake does not cause a page of others.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_bindings::Implementor;
use syn::{Error, Ident, Visibility};

/// Declares the usual types as the item of an array whose length is the first error. That makes
/// each rustc's own error type, about whose uses it says nothing.
pub(crate) fn expand(
    prefix: &str,
    visibility: &Visibility,
    implementor: &Implementor,
    is_producer: bool,
    error: &Error,
) -> TokenStream {
    let names = ["Inputs", "Entry", "Slices", "Features", "Outputs"];
    let names = names.map(|suffix| syn::parse_str::<Ident>(&format!("{prefix}{suffix}")));
    let [Ok(inputs), Ok(entry), Ok(slices), Ok(features), Ok(outputs)] = names else {
        return error.to_compile_error();
    };
    let mut errors = error.into_iter().map(Error::into_compile_error);
    let first = errors.next();
    let head = implementor.head(&quote!(SonicModel));
    let producer = is_producer.then(|| producer(implementor, &inputs));
    quote! {
        #producer
        #visibility type #inputs = <[(); #first] as ::core::iter::IntoIterator>::Item;
        #(#errors)*
        #visibility type #entry<'a> = #inputs;
        #visibility type #slices<'a> = #inputs;
        #visibility type #features<S = ()> = <::core::result::Result<#inputs, S> as ::core::iter::IntoIterator>::Item;
        #visibility type #outputs = #inputs;

        #head {
            type Inputs = #inputs;
            type Outputs = #outputs;

            const SIGNATURE: &'static ::sonic_runtime::__private::Signature =
                &::sonic_runtime::__private::Signature::new("", 0, &[], &[]);

            fn wrap_inputs(_: ::sonic_runtime::__private::InputBatch) -> #inputs {
                ::core::unreachable!()
            }

            fn unwrap_inputs(_: #inputs) -> ::sonic_runtime::__private::InputBatch {
                ::core::unreachable!()
            }

            fn wrap_outputs(_: ::sonic_runtime::__private::OutputBatch) -> #outputs {
                ::core::unreachable!()
            }
        }
    }
}

/// What a recipe would have implemented, in terms of the error type `unknown`.
fn producer(implementor: &Implementor, unknown: &Ident) -> TokenStream {
    let (head, ty) = (implementor.head(&quote!(Producer)), &implementor.ty);
    let deserialize = implementor.generics.is_empty().then(|| {
        quote! {
            impl<'de> ::sonic_runtime::__private::serde::Deserialize<'de> for #ty {
                fn deserialize<D>(_: D) -> ::core::result::Result<Self, D::Error>
                where
                    D: ::sonic_runtime::__private::serde::Deserializer<'de>,
                {
                    ::core::unreachable!()
                }
            }
        }
    });
    quote! {
        #deserialize
        #head {
            type Event = #unknown;
            type State = ();
            type Product = #unknown;

            fn acquire(&self, _: &#unknown, _: &mut #unknown) -> ::sonic_runtime::Result<()> {
                ::core::unreachable!()
            }

            fn produce(&self, _: &#unknown, (): (), _: &#unknown) -> ::sonic_runtime::Result<#unknown> {
                ::core::unreachable!()
            }
        }
    }
}
