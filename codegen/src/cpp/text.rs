//! C++ literals and types. Text from a config enters C++, comments too, only through [`string`].

use std::fmt::Write;

use sonic_schema::{Datatype, Dim, Normalisation, Scores, Tensor};

/// A string literal in printable ASCII, so that it also cannot end or extend a `//` comment.
pub(crate) fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for byte in text.bytes() {
        match byte {
            // Two question marks would start a trigraph.
            b'"' | b'\\' | b'?' => quoted.extend(['\\', byte.into()]),
            b' '..=b'~' => quoted.push(byte.into()),
            _ => _ = write!(quoted, "\\{byte:03o}"),
        }
    }
    quoted + "\""
}

/// What initialises a `std::string_view`, which would end a bare literal at its first NUL.
pub(super) fn view(text: &str) -> String {
    if text.contains('\0') {
        format!("std::string_view({}, {})", string(text), text.len())
    } else {
        string(text)
    }
}

/// The constants of a `core::detail::FeatureRow`, in the order of its fields.
pub(super) fn constants(row: &Normalisation) -> String {
    row.constants().map(float).join(", ")
}

fn float(value: f32) -> String {
    if value.is_finite() {
        format!("{value:?}f")
    } else {
        let sign = if value < 0.0 { "-" } else { "" };
        format!("{sign}core::detail::kInfinity")
    }
}

/// A tensor's name, datatype and shape, for a comment.
pub(crate) fn describe(tensor: &Tensor) -> String {
    let optional = if tensor.optional { ", optional" } else { "" };
    let dims = (tensor.named_dims()).map_or_else(|| tensor.dims_text(), |named| string(&named));
    let name = string(&tensor.name);
    format!("{name}: {} {dims}{optional}.", tensor.element)
}

pub(crate) fn element(datatype: Datatype) -> String {
    match datatype {
        Datatype::Bool => "char".to_owned(),
        Datatype::Fp16 => "core::Half".to_owned(),
        Datatype::Bf16 => "core::BFloat16".to_owned(),
        Datatype::Fp32 => "float".to_owned(),
        Datatype::Fp64 => "double".to_owned(),
        Datatype::Bytes => "std::string".to_owned(),
        integer => format!("std::{}_t", integer.wire_name().to_lowercase()),
    }
}

/// One of the library's templates for this tensor, such as `core::View<float, 2, -1>`.
pub(super) fn typed(template: &str, tensor: &Tensor) -> String {
    let dims: Vec<_> = tensor.dims.iter().map(Dim::to_string).collect();
    let element = element(tensor.element);
    format!("core::{template}<{element}, {}>", dims.join(", "))
}

pub(super) fn declaration(tensor: &Tensor) -> String {
    let converter = tensor.config_converter.as_deref().unwrap_or_default();
    let (name, converter) = (view(&tensor.name), view(converter));
    let dim_names: Vec<_> = tensor.dim_names.iter().map(|own| view(own)).collect();
    let dim_names = match &dim_names[..] {
        [] => String::new(),
        // With no type, two literals would be taken for the ends of a range.
        names => format!(
            ", {{std::string_view({})}}",
            names.join("), std::string_view(")
        ),
    };
    format!(
        "core::Tensor{{{name}, {converter}, {}{dim_names}}}",
        tensor.optional
    )
}

/// The type of an input's field in an entry.
pub(super) fn field(input: &Tensor) -> String {
    typed(if has_slot(input) { "Slot" } else { "View" }, input)
}

/// The type of an input's field in an entry from `pushShaped`.
pub(super) fn shaped_field(input: &Tensor) -> String {
    match (input.dim_names.is_empty(), input.optional) {
        (true, _) => field(input),
        (false, true) => typed("Linked", input),
        (false, false) => typed("View", input),
    }
}

/// What initialises that field, from the `entry` of `push` and the arguments for its `sizes`.
pub(super) fn shaped_value(input: &Tensor, sizes: &[String]) -> String {
    let (slot, listed) = (format!("entry.{}", input.identifier), sizes.join(", "));
    match (sizes, input.optional) {
        ([], _) => slot,
        (_, true) => format!("{{{slot}, {listed}}}"),
        (_, false) => format!("{slot}.shape({listed})"),
    }
}

pub(super) fn scores_base(output: &Tensor, scores: &Scores) -> String {
    let width = scores.width.map_or(Dim::Variable, Dim::Fixed);
    format!("core::Scores<{}, {width}>", element(output.element))
}

/// Whether an entry has a `Slot` for this input, and not the values at once.
pub(crate) fn has_slot(tensor: &Tensor) -> bool {
    tensor.optional || tensor.variable_dims() > 0
}
