// The example needs the runtime, so `tests/src/manual.rs` compiles it.
#![cfg_attr(not(doctest), doc = include_str!("overview.md"))]

mod attr;
mod expand;
mod fallback;
mod files;
#[cfg(feature = "recipe")]
mod recipe;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Generates a model's `…Inputs`, `…Entry` and `…Outputs` from its `config.pbtxt`.
///
/// The types' prefix is the struct's name less `SonicProducer` or `Producer`, and they have its
/// visibility. Paths start at the folder of the crate's `Cargo.toml`.
///
/// | In `#[sonic(…)]` | Meaning |
/// |---|---|
/// | `config = "models/deepmet/config.pbtxt"` | The config, or its folder. Required, unless a recipe names it |
/// | `recipe = "muons.toml"` | Implement `Producer` and `Deserialize` too, from this recipe. It needs the feature `recipe` |
/// | `prefix = "DeepMet"` | The start of each generated type's name |
/// | `version = "1"` | The model version to use unless the settings name one, or `"latest"` |
/// | `outputs = ["softmax"]` | Ask for these outputs only |
/// | `preprocess = "models/tagger/preprocess.json"` | Generate `…Features` and its normalisation |
/// | `no_labels` | Leave label files unread |
/// | `sequence`, `decoupled` | The model is of that kind, although its config does not say so |
/// | `sequence = "STRING"` | The same, with the type of its correlation ids |
/// | `testing` | Generate `…Sent` and `…Reply`, for tests with no server |
/// | `allow_unknown_fields` | Ignore fields that only a newer Triton knows |
/// | `input("name", …)`, `output("name", …)` | Options for one tensor; `tensor("name", …)` means either |
///
/// | For one tensor | Meaning |
/// |---|---|
/// | `rename = "points"` | Its Rust name |
/// | `converter = "ap_fixed<16,6>"` | A built-in converter; the tensor holds `f32` |
/// | `converter = my::Converter` | Your own, which must be `Default`; the tensor holds `f32` |
/// | `fixed = fixed::types::I6F10` | The tensor holds this type, and passes through |
/// | `optional` | A reply may omit this output, whose accessor gives an `Option` |
#[proc_macro_derive(SonicModel, attributes(sonic))]
pub fn derive_sonic_model(input: TokenStream) -> TokenStream {
    expand::derive(&parse_macro_input!(input as DeriveInput)).into()
}
