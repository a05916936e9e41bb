//! The fields of a scaffold's event and product.

use std::collections::{BTreeSet, HashSet};

use proc_macro2::TokenStream;
use sonic_schema::{Datatype, Model, Preprocess, Tensor};

use super::quote;

/// Names that `acquire` needs while the entry's fields are in scope.
const LOCALS: &[&str] = &["event", "index", "given", "f16", "bf16"];

/// From this rank on, clippy can find an event's field too complex.
const DEEP_RANK: usize = 4;

/// A tensor as a field.
pub(super) struct Field<'a> {
    pub(super) tensor: &'a Tensor,
    pub(super) name: &'a str,
    /// The key in JSON, as a literal.
    pub(super) key: String,
    pub(super) attribute: Option<String>,
    pub(super) ty: String,
    /// The variable for the tensor's place in an entry.
    pub(super) local: String,
}

impl<'a> Field<'a> {
    /// What binds [`local`](Self::local) when an entry is taken apart.
    pub(super) fn pattern(&self) -> String {
        if self.local == self.name {
            self.local.clone()
        } else {
            format!("{}: {}", self.name, self.local)
        }
    }

    /// The call that tells a `Batch` how many entries the event has for this input.
    pub(super) fn batch_call(&self) -> String {
        let (key, name) = (&self.key, self.name);
        if self.tensor.optional {
            format!("with_optional({key}, event.{name}.as_ref())?")
        } else {
            format!("with({key}, &event.{name})?")
        }
    }

    /// The method for the output's named scores, and their type, if serde can write that.
    pub(super) fn scores(&self) -> Option<(&'a str, String)> {
        let is_half = matches!(self.tensor.element, Datatype::Fp16 | Datatype::Bf16);
        let scores = self.tensor.scores.as_ref().filter(|_| !is_half)?;
        Some((&scores.method, element(self.tensor).to_string()))
    }
}

/// The event has no field for an input that is made from named features.
pub(super) fn inputs(model: &Model) -> Vec<Field<'_>> {
    if model.preprocess.is_some() {
        return Vec::new();
    }
    let keys: HashSet<_> = model.inputs.iter().map(|tensor| &tensor.name).collect();
    let mut locals: HashSet<_> = model.inputs.iter().map(|t| t.identifier.clone()).collect();
    let input = |tensor| {
        let mut field = field(tensor, format!("Input<{}>", shape(tensor)));
        if !keys.contains(&tensor.identifier) {
            let alias = quote::rust(field.name);
            field.attribute = Some(format!("serde(rename = {}, alias = {alias})", field.key));
        }
        while LOCALS.contains(&field.name) && !locals.insert(field.local.clone()) {
            field.local.push_str("_input");
        }
        field
    };
    model.inputs.iter().map(input).collect()
}

pub(super) fn outputs(model: &Model) -> Vec<Field<'_>> {
    let output = |tensor| field(tensor, format!("Output<{}>", element(tensor)));
    model.outputs.iter().map(output).collect()
}

pub(super) fn has_scores(outputs: &[Field<'_>]) -> bool {
    outputs.iter().any(|field| field.scores().is_some())
}

pub(super) fn has_deep_shapes(model: &Model) -> bool {
    model.inputs.iter().any(|own| own.dims.len() >= DEEP_RANK)
}

/// The condition under which `jet` has nothing in any collection, such as particles or vertices.
pub(super) fn is_empty_jet(Preprocess { features, .. }: &Preprocess) -> String {
    let collections: BTreeSet<_> = features.iter().map(|own| own.same_length_as).collect();
    let is_empty = |first: usize| format!("jet.{}.is_empty()", features[first].identifier);
    let conditions: Vec<_> = collections.into_iter().map(is_empty).collect();
    conditions.join(" && ")
}

fn field(tensor: &Tensor, mut ty: String) -> Field<'_> {
    if tensor.optional {
        ty = format!("Option<{ty}>");
    }
    let key = quote::rust(&tensor.name);
    Field {
        tensor,
        name: &tensor.identifier,
        attribute: (tensor.name != tensor.identifier).then(|| format!("serde(rename = {key})")),
        local: tensor.identifier.clone(),
        key,
        ty,
    }
}

/// The `use` paths of the items from the runtime that these fields' types name.
pub(super) fn imports(inputs: &[Field<'_>], outputs: &[Field<'_>]) -> [String; 2] {
    let types = inputs.iter().chain(outputs).map(|field| &field.ty);
    let words: BTreeSet<_> = types
        .flat_map(|ty| ty.split(|c: char| !c.is_alphanumeric()))
        .collect();
    let is_used = |name: &&str| *name == "Batch" || words.contains(name);
    let used = |names: [&str; 4]| match names.into_iter().filter(is_used).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [only] => only.to_owned(),
        ref several => format!("{{{}}}", several.join(", ")),
    };
    [
        used(["Batch", "Input", "Output", "Text"]),
        used(["Fixed", "Var", "bf16", "f16"]),
    ]
}

fn element(tensor: &Tensor) -> TokenStream {
    match tensor.element {
        Datatype::Bytes => ::quote::quote!(Text),
        plain => sonic_bindings::element_type(plain, &TokenStream::new()),
    }
}

fn shape(tensor: &Tensor) -> String {
    let shape = sonic_bindings::shape_type(&tensor.dims, element(tensor), &TokenStream::new());
    let packed = shape.to_string().replace(' ', "");
    packed.replace(';', "; ").replace(',', ", ")
}
