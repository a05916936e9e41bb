//! The sample event, whose values are all 1: a valid index, mask, weight and scale.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use sonic_schema::{Datatype, Dim, Model};

/// A larger sample is compressed, to keep the source tree small.
const MAX_PLAIN_BYTES: usize = 200_000;

/// Variable dimensions shrink until the sample has no more values than this.
const PREFERRED_VALUES: usize = 1_000_000;

/// With more values, an event could pass the 256 MiB that a job allows one line.
const MAX_VALUES: usize = 1 << 25;

/// The size of a variable dimension, which is enough for a convolution or for nearest neighbours.
const VARIABLE_SIZE: usize = 16;

pub(super) struct Sample {
    pub(super) is_compressed: bool,
    /// Empty if the model's smallest entry is too large for an event file.
    pub(super) contents: Vec<u8>,
}

impl Sample {
    pub(super) fn new(model: &Model) -> Self {
        // Variable dimensions share one size, as a model often needs them to agree.
        let is_small = |size: &usize| values(model, *size) <= PREFERRED_VALUES;
        let size = (1..=VARIABLE_SIZE).rfind(is_small).unwrap_or(1);
        let mut contents = Vec::from(match model.kind.sequence {
            _ if values(model, size) > MAX_VALUES => String::new(),
            Some(_) => format!("{{\"steps\":[{0},{0}]}}\n", request(model, size)),
            None => request(model, size) + "\n",
        });
        let is_compressed = contents.len() > MAX_PLAIN_BYTES;
        if is_compressed {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            let compressed = encoder.write_all(&contents).and_then(|()| encoder.finish());
            contents = compressed.expect("writing to memory cannot fail");
        }
        Self {
            is_compressed,
            contents,
        }
    }

    pub(super) fn file(&self) -> &'static str {
        if self.is_compressed {
            "sample.jsonl.gz"
        } else {
            "sample.jsonl"
        }
    }
}

fn values(model: &Model, size: usize) -> usize {
    let each = model.inputs.iter().map(|input| input.elements_with(size));
    each.fold(0, usize::saturating_add)
}

fn request(model: &Model, size: usize) -> String {
    if let Some(preprocess) = &model.preprocess {
        let features = preprocess.features.iter();
        let jet = object(features.map(|feature| (&feature.name, list("1", size))));
        return format!("{{\"jets\":[{jet}]}}");
    }
    let fields = model.inputs.iter().map(|tensor| {
        let value = match tensor.element {
            Datatype::Bool => "true",
            Datatype::Bytes => "\"1\"",
            _ => "1",
        };
        let nest = |inner: String, dim: &Dim| list(&inner, dim.size().unwrap_or(size));
        let lists = tensor.dims.iter().rev().fold(value.to_owned(), nest);
        (&tensor.name, lists)
    });
    object(fields)
}

fn object<'a>(fields: impl Iterator<Item = (&'a String, String)>) -> String {
    let member =
        |(key, value): (&String, _)| format!("{}:{value}", serde_json::Value::from(key.as_str()));
    format!("{{{}}}", fields.map(member).collect::<Vec<_>>().join(","))
}

fn list(item: &str, size: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(size - 1))
}
