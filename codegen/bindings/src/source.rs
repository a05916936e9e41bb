//! The bindings as a file.

use std::fmt::Write;

use sonic_schema::Model;

use crate::emitter::{Implementor, Scope};
use crate::expand::expand;
use crate::tokens::code;

/// Formats the bindings under an `@generated` header, to be a module's file or to be included.
///
/// `implementor` is the path of the type that gets `impl SonicModel`, as in `super::Tagger`.
/// Without one, `{prefix}Model` is declared for it.
///
/// # Panics
///
/// If `implementor`, or a Rust path in the model's options, is not a type.
#[must_use]
pub fn source(model: &Model, implementor: Option<&str>) -> String {
    let (name, items) = (code(&model.name), items(model, implementor));
    format!("// @generated from the config of the model {name}. Do not edit.\n{items}")
}

/// Like [`source`], for a repository. Each model comes with the name of its module.
#[must_use]
pub fn modules(models: &[(String, Model)]) -> String {
    let mut file =
        "// @generated from the configs of a model repository. Do not edit.\n".to_owned();
    for (module, model) in models {
        let name = code(&model.name);
        _ = write!(
            file,
            "\n/// The types of the model {name}.\npub mod {module} {{\n"
        );
        for line in items(model, None).trim_start().lines() {
            file.extend([if line.is_empty() { "" } else { "    " }, line, "\n"]);
        }
        file.push_str("}\n");
    }
    file
}

fn items(model: &Model, implementor: Option<&str>) -> String {
    const CHECKED: &str = "callers check the paths, and the rest is ours";
    let scope = Scope {
        implementor: implementor.map(|path| Implementor {
            ty: path.parse().expect(CHECKED),
            ..Implementor::default()
        }),
        ..Scope::default()
    };
    let file = syn::parse2(expand(model, &scope)).expect(CHECKED);
    space_out(&prettyplease::unparse(&file))
}

/// prettyplease leaves no blank lines, so one goes between items and between methods.
fn space_out(text: &str) -> String {
    let mut spaced = String::new();
    let mut item_ended = true;
    for line in text.lines() {
        if item_ended && line != "}" && line != "};" {
            spaced.push('\n');
        }
        spaced.extend([line, "\n"]);
        let depth = line.len() - line.trim_start().len();
        item_ended = matches!((depth, line.trim_start()), (0 | 4, "}" | "};" | "];"))
            || (depth == 0 && line.ends_with(';'))
            || (line.starts_with("    pub const ") && line.ends_with(';'));
    }
    spaced
}
