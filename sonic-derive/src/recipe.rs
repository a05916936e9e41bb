//! `#[sonic(recipe = "…")]`: checks a recipe against its model, and embeds both in a producer.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use sonic_schema::recipe::Recipe;
use sonic_schema::{Config, Diagnostic, Diagnostics, Model, OptionKey, Scores, Source};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, LitStr, Result};

use crate::attr::{Attrs, combine};
use crate::files::{locate, track};

const PREPROCESS_FILE: &str = "preprocess.json";

/// A recipe that fits its model, as far as that shows with no file of events.
pub(crate) struct Checked {
    pub(crate) config: Config,
    pub(crate) model: Model,
    recipe: Recipe,
    preprocess: Option<Source>,
}

impl Checked {
    pub(crate) fn read(path: &LitStr, attrs: &mut Attrs) -> Result<Self> {
        if let Some(&span) = attrs.spans.get(&OptionKey::Tensor(0)) {
            let message =
                "a recipe takes no options for a tensor; the settings can choose a converter";
            return Err(Error::new(span, message));
        }
        let recipe = Recipe::read(&locate(Path::new(&path.value())));
        let recipe = recipe.map_err(|errors| attrs.error(&errors, path))?;
        let config = match &attrs.config {
            Some(own) => Config::load(locate(Path::new(&own.value())), attrs.parse)
                .map_err(|errors| attrs.error(&errors, own))?,
            None => config_of(&recipe, attrs).map_err(|errors| attrs.error(&errors, path))?,
        };

        let options = &mut attrs.options;
        options.version = options.version.take().or(recipe.model_version.clone());
        let beside = config.folder().join(PREPROCESS_FILE);
        if options.preprocess.is_none() && recipe.has_features() && beside.is_file() {
            options.preprocess = Some(beside);
        }
        Self::new(recipe, config, attrs).map_err(|errors| attrs.error(&errors, path))
    }

    fn new(
        recipe: Recipe,
        config: Config,
        attrs: &Attrs,
    ) -> std::result::Result<Self, Diagnostics> {
        let model = Model::new(&config, &attrs.options)?;
        if let Some(kind) = model.kind.description() {
            let problem = format!("this is a {kind} model, which a recipe cannot call");
            return Err(Diagnostic::error(problem).into());
        }
        recipe.check(&model, None)?;
        let preprocess = attrs.options.preprocess.as_deref().map(Source::read_utf8);
        Ok(Self {
            preprocess: preprocess.transpose()?,
            config,
            model,
            recipe,
        })
    }

    /// `impl Producer` and `impl Deserialize`, which go beside the model's bindings.
    pub(crate) fn expand(&self, input: &DeriveInput, path: &LitStr) -> Result<TokenStream> {
        let fields = self.parameters(input)?;
        let idents: Vec<_> = fields.iter().flat_map(|field| &field.ident).collect();
        let names: Vec<_> = idents.iter().map(|own| own.unraw().to_string()).collect();
        let types = fields.iter().map(|field| &field.ty);
        let (producer, texts) = (&input.ident, self.texts(path));
        let inputs = format_ident!("{}Inputs", self.model.prefix);
        let outputs = format_ident!("{}Outputs", self.model.prefix);
        let tracked = track(self.recipe.sources[0].path());
        Ok(quote! {
            #tracked
            const _: () = {
                use ::core::{option::Option, result::Result};
                use ::sonic_runtime::{__private::serde, job as __job};

                static RECIPE: __job::EmbeddedRecipe = __job::EmbeddedRecipe::new(#texts);

                #[automatically_derived]
                impl ::sonic_runtime::Producer for #producer {
                    type Event = __job::RecipeEvent;
                    type State = __job::RecipeState;
                    type Product = __job::RecipeResults;

                    fn acquire(&self, event: &Self::Event, inputs: &mut #inputs) -> ::sonic_runtime::Result<Self::State> {
                        let settings = [#(__job::EmbeddedRecipe::setting(#names, &self.#idents)?),*];
                        RECIPE.acquire(&settings, event, &mut inputs.0)
                    }

                    fn produce(&self, _: &Self::Event, state: Self::State, outputs: &#outputs) -> ::sonic_runtime::Result<Self::Product> {
                        state.produce(&outputs.0)
                    }

                    fn embedded_recipe() -> Option<&'static dyn ::core::any::Any> {
                        Option::Some(&RECIPE)
                    }
                }

                #[derive(serde::Deserialize)]
                #[serde(crate = "::sonic_runtime::__private::serde", expecting = "parameters")]
                struct __Given {
                    #(#idents: Option<#types>),*
                }

                #[automatically_derived]
                impl<'de> serde::Deserialize<'de> for #producer {
                    fn deserialize<D: serde::Deserializer<'de>>(parameters: D) -> Result<Self, D::Error> {
                        let __Given { #(#idents),* } = serde::Deserialize::deserialize(parameters)?;
                        Result::Ok(Self { #(#idents: RECIPE.or_default::<_, D::Error>(#names, #idents)?),* })
                    }
                }
            };
        })
    }

    /// The struct's fields, each of which sets the parameter of its name.
    fn parameters<'a>(&self, input: &'a DeriveInput) -> Result<Vec<&'a Field>> {
        let fields = match &input.data {
            Data::Struct(DataStruct {
                fields: fields @ (Fields::Named(_) | Fields::Unit),
                ..
            }) if input.generics.params.is_empty() => fields,
            _ => {
                let message = "a recipe's producer is a struct with no generics, and with named fields or none";
                return Err(Error::new(input.ident.span(), message));
            }
        };
        let idents = fields.iter().flat_map(|field| &field.ident);
        let unknown =
            idents.filter(|ident| self.recipe.parameters().all(|own| ident.unraw() != own));
        let error = |ident: &syn::Ident| {
            let message = format!(
                "the recipe has no `{}` in its `[parameters]`",
                ident.unraw()
            );
            Error::new(ident.span(), message)
        };
        combine(unknown.map(error)).map_or_else(|| Ok(fields.iter().collect()), Err)
    }

    fn texts(&self, path: &LitStr) -> TokenStream {
        let (recipe, config) = (self.recipe.sources[0].text(), self.config.source().text());
        let outputs = self.model.outputs.iter().map(|output| &output.name);
        let labels = self.model.outputs.iter().map(|output| {
            let labels = output.scores.iter().flat_map(Scores::labels);
            let texts = labels.map(|label| &label.text);
            quote!(&[#(#texts),*])
        });
        let preprocess = self.preprocess.as_ref().map(Source::text);
        let preprocess = preprocess.map_or(quote!(None), |text| quote!(Some(#text)));
        quote!(__job::RecipeTexts {
            path: #path,
            recipe: #recipe,
            config: #config,
            outputs: &[#(#outputs),*],
            labels: &[#(#labels),*],
            preprocess: Option::#preprocess,
        })
    }
}

/// The config of the recipe's `model`.
fn config_of(recipe: &Recipe, attrs: &Attrs) -> std::result::Result<Config, Diagnostics> {
    let Some((model, place)) = &recipe.model else {
        let error = Diagnostic::error("the recipe names no model").at(&recipe.sources[0], 0..0);
        return Err(error
            .help("give it a `model`, or add `config = \"…\"` here")
            .into());
    };
    let path: PathBuf = recipe.folder().join(model);
    Config::load(path, attrs.parse).map_err(|errors| match &errors[0] {
        // A file that cannot be read has no place of its own.
        error if error.places.is_empty() => {
            error.clone().at(&place.source, place.span.clone()).into()
        }
        _ => errors,
    })
}
