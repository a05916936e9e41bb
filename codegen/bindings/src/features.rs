//! `…Features`, and the constants of `preprocess.json`.

use proc_macro2::TokenStream;
use quote::quote;
use sonic_schema::{Normalisation, PreprocessedInput};

use crate::emitter::Emitter;
use crate::tokens::{code, doc, float, ident, number};

impl Emitter<'_> {
    pub(crate) fn features(&self) -> TokenStream {
        let Some(preprocess) = &self.model.preprocess else {
            return TokenStream::new();
        };
        let summary = format!(
            "The raw features of one entry for {}, each with a value for every particle or vertex.\n\n\
             `S` holds the values: `&[f32]` to borrow them, `Vec<f32>` to read them with serde.",
            code(&self.model.name)
        );
        let attributes = quote! {
            #[derive(Clone, Debug, Default, ::sonic_runtime::__private::serde::Deserialize)]
            #[serde(crate = "::sonic_runtime::__private::serde")]
        };
        let head = self.struct_head(&summary, &attributes);
        let name = self.type_name("Features");
        let fields = preprocess.features.iter().map(|feature| {
            let (written, field) = (&feature.name, ident(&feature.identifier));
            let doc = doc(&format!("{}.", code(written)));
            let rename =
                (*written != feature.identifier).then(|| quote!(#[serde(rename = #written)]));
            quote!(#doc #rename pub #field: S)
        });
        quote!(#head #name<S = ::std::vec::Vec<f32>> { #(#fields),* })
    }

    /// The inputs' method `extend_from_features`, if there is a `preprocess.json`.
    pub(crate) fn extend_from_features(&self) -> TokenStream {
        let Some(preprocess) = &self.model.preprocess else {
            return TokenStream::new();
        };
        let features = self.type_name("Features");
        let count = number(preprocess.features.len());
        let fields = preprocess.features.iter().map(|own| ident(&own.identifier));
        let specs = preprocess.features.iter().map(|feature| {
            let (name, leader) = (&feature.name, number(feature.same_length_as));
            quote!((#name, #leader))
        });
        let inputs = preprocess.inputs.iter().map(input);
        let doc = doc(
            "Appends one entry for each set of features: normalised, cut and padded.\n\n\
             Each input is as long as its longest entry in this call, within the file's limits.\n\n\
             # Errors\n\n\
             If the features of one collection differ in length. Nothing is appended then.",
        );
        quote! {
            #doc
            #[allow(clippy::approx_constant, clippy::too_many_lines, clippy::unreadable_literal)]
            pub fn extend_from_features<'a, S, I>(&mut self, entries: I) -> ::sonic_runtime::Result<()>
            where
                S: ::core::convert::AsRef<[f32]> + 'a,
                I: ::core::iter::IntoIterator<Item = &'a #features<S>, IntoIter: ::core::clone::Clone>,
            {
                use ::sonic_runtime::__private::{FeatureInput, FeatureRow, Preprocess};
                const PREPROCESS: Preprocess<#count> = Preprocess::new([#(#specs),*], &[#(#inputs),*]);
                let entries = entries.into_iter().map(|entry| [#(entry.#fields.as_ref()),*]);
                PREPROCESS.extend(&mut self.0, entries)
            }
        }
    }
}

fn input(input: &PreprocessedInput) -> TokenStream {
    let (min, max) = (number(input.min_length), number(input.max_length));
    let rows = input.rows.iter().map(row);
    quote!(FeatureInput::new(#min..=#max, &[#(#rows),*]))
}

fn row((feature, constants): &(usize, Normalisation)) -> TokenStream {
    let feature = number(*feature);
    let (median, factor) = (float(constants.median), float(constants.norm_factor));
    let (lower, upper) = (float(constants.lower_bound), float(constants.upper_bound));
    let nonzero = |value: f32| (value.to_bits() != 0).then(|| float(value));
    let calls = [
        nonzero(constants.replace_inf_value).map(|value| quote!(.replace_inf(#value))),
        nonzero(constants.pad).map(|value| quote!(.pad(#value))),
    ];
    quote!(FeatureRow::new(#feature, #median, #factor, #lower..=#upper) #(#calls)*)
}
