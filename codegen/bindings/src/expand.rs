//! The entry point.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::Model;

use crate::emitter::{Emitter, Scope};
use crate::tokens::code;

/// The bindings of a model.
///
/// Each function is `#[inline]`, so that rustc generates machine code only for those in use.
#[must_use]
pub fn expand(model: &Model, scope: &Scope) -> TokenStream {
    let emitter = Emitter { model, scope };
    let model_struct = scope.implementor.is_none().then(|| {
        let summary = format!("The model {}.", code(&model.name));
        let head = emitter.struct_head(&summary, &quote!(#[derive(Clone, Copy, Debug, Default)]));
        let name = emitter.type_name("Model");
        quote!(#head #name;)
    });
    let parts = [
        emitter.inputs(),
        emitter.features(),
        emitter.outputs(),
        emitter.model_impl(),
        emitter.testing(),
        emitter.assertions(),
    ];
    model_struct.into_iter().chain(parts).collect()
}
