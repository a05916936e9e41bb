//! Reads a project's text, and the few facts that hls4ml writes only into C++.

use std::path::Path;

use crate::error::Error;

pub(super) fn read_text(path: &Path) -> Result<String, Error> {
    // Room for the weights of a layer that is far larger than any FPGA.
    sonic_text::read_file(path, 1024).map_err(|error| Error::at(path, error))
}

/// A call such as `nnet::convert_data<double, input_t, 47>(x, x_ap)`.
pub(super) struct Call<'a> {
    pub function: &'a str,
    pub template: Vec<&'a str>,
    pub arguments: Vec<&'a str>,
}

/// The calls of function templates in `nnet::`. hls4ml writes each on a line of its own.
pub(super) fn calls(source: &str) -> impl Iterator<Item = Call<'_>> {
    source.lines().filter_map(|line| {
        let (function, rest) = line.trim().strip_prefix("nnet::")?.split_once('<')?;
        let (template, rest) = rest.split_once(">(")?;
        Some(Call {
            function,
            template: list(template),
            arguments: list(rest.split_once(");")?.0),
        })
    })
}

/// The layer that makes the array `name`. hls4ml names each in a comment after its call.
pub(super) fn layer<'a>(network: &'a str, name: &str) -> Option<&'a str> {
    network.lines().find_map(|line| {
        let (code, comment) = line.split_once("; // ")?;
        let (_, arguments) = code.strip_suffix(')')?.rsplit_once('(')?;
        list(arguments).contains(&name).then(|| comment.trim())
    })
}

/// The parameters and the body of a `void` function.
pub(super) fn function<'a>(source: &'a str, name: &str) -> Option<(Vec<&'a str>, &'a str)> {
    let (_, rest) = source.split_once(&format!("void {name}("))?;
    let (parameters, rest) = rest.split_once(')')?;
    Some((list(parameters), rest.split_once("\n}")?.0))
}

/// What the type `name` stands for. For the arrays that streams carry, it is their element.
pub(super) fn precision<'a>(defines: &'a str, name: &str) -> Option<&'a str> {
    let definition = defines.lines().find_map(|line| {
        let (typedef, _) = line.trim().strip_prefix("typedef ")?.split_once(';')?;
        let (definition, alias) = typedef.trim().rsplit_once(' ')?;
        (alias == name).then(|| definition.trim())
    })?;
    match definition.strip_prefix("nnet::array<") {
        Some(array) => Some(array.rsplit_once(',')?.0.trim()),
        None => Some(definition),
    }
}

/// A size, which may be a product such as `8*8*3`.
pub(super) fn size(expression: &str) -> Option<usize> {
    let mut factors = expression.split('*').map(|own| own.trim().parse().ok());
    factors.try_fold(1_usize, |size, factor| size.checked_mul(factor?))
}

fn list(text: &str) -> Vec<&str> {
    text.split(',').map(str::trim).collect()
}
