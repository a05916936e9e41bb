//! Literals, comments and types. Text from a config enters the bindings only through here.

use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use sonic_schema::{Datatype, Dim, Tensor};

/// A doc comment. `text` is ours, with any of the config's in it passed through [`code`].
pub(crate) fn doc(text: &str) -> TokenStream {
    let indent = |line| format!(" {line}").trim_end().to_owned();
    let lines = text.lines().map(indent);
    quote!(#(#[doc = #lines])*)
}

/// Free text as a Markdown code span on one line, which nothing in it can close.
#[must_use]
pub fn code(text: &str) -> String {
    let escaped = text.escape_debug().to_string();
    match escaped.replace('`', "\\u{60}").replace("*/", "*\\u{2f}") {
        blank if blank.trim().is_empty() => format!("`\"{blank}\"`"),
        escaped => format!("`{escaped}`"),
    }
}

/// A tensor's doc: its name, datatype and shape.
#[must_use]
pub fn describe(tensor: &Tensor) -> String {
    let optional = if tensor.optional { ", optional" } else { "" };
    let dims = tensor.named_dims().unwrap_or_else(|| tensor.dims_text());
    let (name, dims) = (code(&tensor.name), code(&dims));
    format!("{name}: {} {dims}{optional}.", tensor.datatype)
}

/// The declaration of a tensor's field, with its doc.
pub(crate) fn field(tensor: &Tensor, ty: &TokenStream) -> TokenStream {
    let (doc, name) = (doc(&describe(tensor)), ident(&tensor.identifier));
    quote!(#doc pub #name: #ty)
}

pub(crate) fn ident(identifier: &str) -> Ident {
    Ident::new(identifier, Span::call_site())
}

/// An integer as one would write it: no suffix, and a long one in groups of three digits.
pub(crate) fn number(value: usize) -> Literal {
    let mut digits = value.to_string();
    if digits.len() > 5 {
        for index in (1..=digits.len() - 3).rev().step_by(3) {
            digits.insert(index, '_');
        }
    }
    digits.parse().expect("digits are a literal")
}

pub(crate) fn float(value: f32) -> TokenStream {
    let sign = value.is_sign_negative().then(|| quote!(-));
    if value.is_infinite() {
        return quote!(#sign f32::INFINITY);
    }
    let digits = format!("{:?}", value.abs());
    let digits: Literal = digits.parse().expect("JSON has no NaN");
    quote!(#sign #digits)
}

/// The name of the datatype's variant, in the runtime as here.
pub(crate) fn variant(datatype: Datatype) -> Ident {
    format_ident!("{datatype:?}")
}

/// A path that the user wrote, placed so that rustc's complaints about it point there.
pub(crate) fn user_path(path: &str, span: Span) -> TokenStream {
    let Ok(tokens) = path.parse::<TokenStream>() else {
        return quote_spanned!(span=> ::core::compile_error!("expected a Rust path"));
    };
    let place = |mut token: TokenTree| {
        token.set_span(span);
        token
    };
    tokens.into_iter().map(place).collect()
}

/// The Rust type of a datatype other than `BYTES`. `module` goes in front of the runtime's types.
#[must_use]
pub fn element_type(datatype: Datatype, module: &TokenStream) -> TokenStream {
    match datatype {
        Datatype::Fp16 => quote!(#module f16),
        Datatype::Bf16 => quote!(#module bf16),
        plain => {
            let name = plain.wire_name().to_lowercase();
            let name = name.replace("uint", "u").replace("int", "i");
            ident(&name.replace("fp", "f")).into_token_stream()
        }
    }
}

/// Arrays for the fixed dimensions at the end, a slice for the last variable one, and the
/// runtime's `Fixed` and `Var` for any in front of that.
#[must_use]
pub fn shape_type(dims: &[Dim], element: TokenStream, module: &TokenStream) -> TokenStream {
    let mut shape = element;
    let mut is_sized = true;
    for dim in dims.iter().rev() {
        shape = match (dim.size().map(number), is_sized) {
            (Some(size), true) => quote!([#shape; #size]),
            (None, true) => quote!([#shape]),
            (Some(size), false) => quote!(#module Fixed<#size, #shape>),
            (None, false) => quote!(#module Var<#shape>),
        };
        is_sized &= *dim != Dim::Variable;
    }
    shape
}

pub(crate) fn tensor_module() -> TokenStream {
    quote!(::sonic_runtime::tensor::)
}
