//! `sonic-codegen bindings`.

use std::io::Write;

use sonic_schema::Model;

use crate::args::BindingsArgs;
use crate::error::Result;

pub(crate) fn run(arguments: &BindingsArgs, out: &mut impl Write) -> Result {
    let config = arguments.model.load()?;
    let model = Model::new(&config, &arguments.model.options(&arguments.types, &config))?;
    let source = sonic_bindings::source(&model, arguments.implement_for.as_deref());
    Ok(out.write_all(source.as_bytes())?)
}
