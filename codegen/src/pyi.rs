//! `--target pyi`: the types of a model's calls through Python's `sonic.Model`.

use askama::Template;
use sonic_schema::{Datatype, Model, Tensor};

use crate::scaffold::quote;
use crate::template;

#[derive(Template)]
#[template(path = "python/model.pyi.j2", escape = "none")]
struct Stub<'a> {
    model: &'a Model,
    /// The start of each class's name. The model's own class ends in `Model`, so it is no keyword.
    prefix: &'a str,
    required: Vec<Key>,
    optional: Vec<Key>,
    outputs: Vec<Key>,
    /// What a request gives.
    answer: String,
    /// The methods that make a request, each of which also has a form for `await`.
    methods: &'a [(&'a str, &'a str)],
}

/// One key of a `TypedDict`.
struct Key {
    name: String,
    annotation: String,
    shape: String,
}

pub(crate) fn stub(model: &Model) -> String {
    let inputs = |optional| {
        let chosen = model
            .inputs
            .iter()
            .filter(move |own| own.optional == optional);
        chosen.map(|tensor| key(tensor, true)).collect()
    };
    let prefix = &model.prefix;
    template::render(&Stub {
        model,
        prefix,
        required: inputs(false),
        optional: inputs(true),
        outputs: model.outputs.iter().map(|own| key(own, false)).collect(),
        answer: if model.kind.decoupled {
            format!("sonic.Responses[{prefix}Outputs]")
        } else {
            format!("{prefix}Outputs")
        },
        methods: match (model.kind.sequence, model.kind.decoupled) {
            (Some(_), _) => &[("step", "step_async"), ("end", "end_async")],
            (None, true) => &[("stream", "stream_async")],
            (None, false) => &[("__call__", "call_async")],
        },
    })
}

fn key(tensor: &Tensor, is_input: bool) -> Key {
    let annotation = match tensor.element {
        Datatype::Bytes if is_input => "sonic.Strings".to_owned(),
        Datatype::Bytes => "npt.NDArray[np.object_]".to_owned(),
        Datatype::Bool => "npt.NDArray[np.bool_]".to_owned(),
        // numpy has no such type of its own.
        Datatype::Bf16 => "npt.NDArray[typing.Any]".to_owned(),
        number => {
            let name = number.wire_name().to_lowercase().replace("fp", "float");
            format!("npt.NDArray[np.{name}]")
        }
    };
    Key {
        name: quote::python(&tensor.name),
        annotation,
        shape: format!("{} {}", tensor.element, tensor.dims_text()),
    }
}
