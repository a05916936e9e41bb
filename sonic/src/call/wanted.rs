//! Says what a model wants, to a user whose inputs do not fit it.

use std::fmt::Write;

use sonic_client::Datatype;
use sonic_client::untyped::{Signature, TensorSpec};
use sonic_text::{printable, quoted, shell_word};

/// Inputs of more elements in all make too long an example.
const MOST_SPELT_OUT: usize = 32;

/// Each input with its type and shape, and commands that would work. `command` is the user's own,
/// without its inputs.
pub(super) fn describe(signature: &Signature, command: &str) -> String {
    let mut text = format!(
        "Model {} takes one entry of each input, or a batch of entries along a first axis:\n",
        quoted(signature.name)
    );
    let inputs = signature.inputs.iter();
    let widths = inputs
        .clone()
        .map(|spec| printable(spec.name).chars().count());
    let width = widths.max().unwrap_or(0);
    for spec in inputs.clone() {
        let (name, datatype) = (printable(spec.name), spec.datatype.wire_name());
        let optional = if spec.optional { ", optional" } else { "" };
        _ = writeln!(
            text,
            "  {name:width$}  {datatype:6}  {:?}{optional}",
            spec.dims
        );
    }
    if inputs.clone().any(|spec| spec.dims.contains(&-1)) {
        text.push_str("A dimension of -1 may have any size.\n");
    }
    let required = inputs.filter(|spec| !spec.optional);
    let elements = |spec| least_shape(spec).fold(1, usize::saturating_mul);
    let are_few = required
        .clone()
        .map(elements)
        .fold(0, usize::saturating_add)
        <= MOST_SPELT_OUT;
    let word = |spec: &TensorSpec| {
        let value = if are_few {
            zeros(spec)
        } else {
            file_name(spec)
        };
        shell_word(&format!("{}={value}", spec.name))
    };
    let words: Vec<_> = required.map(word).collect();
    // After `--`, a name that starts with a dash is no flag.
    let has_dash = (signature.inputs.iter()).any(|spec| spec.name.starts_with('-'));
    let (end_of_flags, words) = (if has_dash { " --" } else { "" }, words.join(" "));
    _ = write!(
        text,
        "With values of your own, or with made-up ones:\n  \
         {command}{end_of_flags} {words}\n  {command} --random"
    );
    text
}

fn least_shape(spec: &TensorSpec) -> impl DoubleEndedIterator<Item = usize> {
    (spec.dims.iter()).map(|&dim| usize::try_from(dim).unwrap_or(1))
}

fn zeros(spec: &TensorSpec) -> String {
    let element = match spec.datatype {
        Datatype::Bool => "false",
        Datatype::Bytes => "\"text\"",
        _ => "0",
    };
    let list = |inner: String, size| format!("[{}]", vec![inner; size].join(","));
    least_shape(spec).rfold(element.to_owned(), list)
}

fn file_name(spec: &TensorSpec) -> String {
    let is_plain = |letter: &char| letter.is_alphanumeric() || *letter == '_';
    let stem: String = spec.name.chars().filter(is_plain).collect();
    format!("{}.npy", if stem.is_empty() { "input" } else { &stem })
}
