//! `impl SonicModel` or `impl AnyModel`, and the checks of options that only the runtime can make.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use sonic_schema::{ConverterChoice, Datatype, Dim, Side, Tensor};

use crate::emitter::Emitter;
use crate::tokens::{code, number, user_path, variant};

const BUILT_IN_CONVERTERS: &str = "the built-in ones are `ap_fixed<W,I[,Q,O]>` and `ap_ufixed<…>` of 1 to 32 bits, \
    `fp16`, `bf16`, and CMSSW's, such as `FloatApFixed16F6Converter` and `FloatStandardConverter`; \
    name your own by its Rust path, without quotes";

impl Emitter<'_> {
    pub(crate) fn model_impl(&self) -> TokenStream {
        let kind = match (self.model.kind.sequence, self.model.kind.decoupled) {
            (None, false) => None,
            (None, true) => Some(quote!(Decoupled)),
            (Some(_), false) => Some(quote!(Stateful)),
            (Some(_), true) => Some(quote!(StatefulDecoupled)),
        };
        let name = kind
            .as_ref()
            .map_or(quote!(SonicModel), |_| quote!(AnyModel));
        let head = self.impl_head(&name);
        let kind = kind.map(|kind| quote!(type Kind = ::sonic_runtime::kind::#kind;));
        let (inputs, outputs) = (self.type_name("Inputs"), self.type_name("Outputs"));
        let signature = self.signature();
        quote! {
            #head {
                type Inputs = #inputs;
                type Outputs = #outputs;
                #kind

                const SIGNATURE: &'static ::sonic_runtime::__private::Signature = {
                    use ::sonic_runtime::{__private::{Signature, TensorSpec}, Datatype};
                    &#signature
                };

                #[inline]
                fn wrap_inputs(batch: ::sonic_runtime::__private::InputBatch) -> #inputs {
                    #inputs(batch)
                }

                #[inline]
                fn unwrap_inputs(inputs: #inputs) -> ::sonic_runtime::__private::InputBatch {
                    inputs.0
                }

                #[inline]
                fn wrap_outputs(batch: ::sonic_runtime::__private::OutputBatch) -> #outputs {
                    #outputs(batch)
                }
            }
        }
    }

    fn signature(&self) -> TokenStream {
        let interface = self.model.interface();
        let (name, max_batch_size) = (&interface.name, number(interface.max_batch_size));
        let inputs = self.model.inputs.iter().map(|tensor| self.spec(tensor));
        let outputs = self.model.outputs.iter().map(|tensor| self.spec(tensor));
        let checksums = (interface.checksums.iter()).map(|(key, digest)| quote!((#key, #digest)));
        let calls = [
            (!interface.checksums.is_empty()).then(|| quote!(.checksums(&[#(#checksums),*]))),
            interface.version.map(|version| quote!(.version(#version))),
            interface.preprocess.map(|hash| quote!(.preprocess(#hash))),
            (interface.sequence.map(variant)).map(|id| quote!(.sequence(Datatype::#id))),
            interface.decoupled.then(|| quote!(.decoupled())),
        ];
        quote!(Signature::new(#name, #max_batch_size, &[#(#inputs),*], &[#(#outputs),*]) #(#calls)*)
    }

    fn spec(&self, tensor: &Tensor) -> TokenStream {
        let (name, datatype) = (&tensor.name, variant(tensor.element));
        let dims = tensor.dims.iter().map(|dim| match dim {
            Dim::Fixed(size) => number(*size).into_token_stream(),
            Dim::Variable => quote!(-1),
        });
        let names = &tensor.dim_names;
        let calls = [
            (!names.is_empty()).then(|| quote!(.dim_names(&[#(#names),*]))),
            tensor.optional.then(|| quote!(.optional())),
            (tensor.config_converter.as_ref()).map(|name| quote!(.config_converter(#name))),
            self.converter_call(tensor),
        ];
        quote!(TensorSpec::new(#name, Datatype::#datatype, &[#(#dims),*]) #(#calls)*)
    }

    /// The call that gives a tensor's spec the converter that an option chose.
    fn converter_call(&self, tensor: &Tensor) -> Option<TokenStream> {
        let (choice, option) = tensor.converter.as_ref()?;
        let (method, path) = match choice {
            ConverterChoice::BuiltIn(name) => return Some(quote!(.converter(#name))),
            ConverterChoice::Custom(path) => (quote!(custom_converter), path),
            ConverterChoice::FixedPoint(path) => (quote!(fixed_point), path),
        };
        let path = user_path(path, self.span(*option));
        Some(quote!(.#method::<#path>()))
    }

    pub(crate) fn assertions(&self) -> TokenStream {
        let (inputs, outputs) = (self.model.inputs.iter(), self.model.outputs.iter());
        let inputs = inputs.filter_map(|tensor| self.assertion(Side::Input, tensor));
        let outputs = outputs.filter_map(|tensor| self.assertion(Side::Output, tensor));
        inputs.chain(outputs).collect()
    }

    /// Asserts that a built-in converter exists, and that the chosen wire type suits the tensor.
    fn assertion(&self, side: Side, tensor: &Tensor) -> Option<TokenStream> {
        let (choice, option) = tensor.converter.as_ref()?;
        let span = self.span(*option);
        let declared = format!("{side} {} is {}", code(&tensor.name), tensor.datatype);
        let datatype = variant(tensor.datatype);
        let datatype = quote!(::sonic_runtime::Datatype::#datatype);
        let is_float = tensor.datatype == Datatype::Fp32;

        let checks = match choice {
            ConverterChoice::BuiltIn(name) => {
                let shown = code(name);
                let unknown = format!("there is no converter {shown}; {BUILT_IN_CONVERTERS}");
                let wire_type = quote!(::sonic_runtime::__private::builtin_wire_type(#name));
                // Values that are `f32` to begin with can go through any converter that takes them.
                let takes_any = !name.ends_with("StandardConverter")
                    && (is_float || tensor.config_converter.is_some());
                let mismatch =
                    format!("{declared}, but the converter {shown} has another wire type");
                let fits = (!takes_any).then(|| {
                    quote_spanned!(span=> ::core::assert!(::core::matches!(#wire_type, Some(#datatype)), "{}", #mismatch);)
                });
                quote_spanned!(span=> ::core::assert!(#wire_type.is_some(), "{}", #unknown); #fits)
            }
            ConverterChoice::FixedPoint(path) if !is_float => {
                let mismatch = format!(
                    "{declared}, but this fixed-point type travels as the unsigned integer of its own width"
                );
                let element = user_path(path, span);
                let wire_type = quote!(<#element as ::sonic_runtime::tensor::Element>::DATATYPE);
                quote_spanned!(span=> ::core::assert!(::core::matches!(#wire_type, #datatype), "{}", #mismatch);)
            }
            _ => return None,
        };
        Some(quote!(const _: () = { #checks };))
    }
}
