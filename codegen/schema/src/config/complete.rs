//! Adds to a sparse config what was learned from its network.

use std::collections::BTreeMap;

use sonic_proto::schema::MODEL_CONFIG;

use super::Config;
use crate::value::{Entry, Message, Value};
use crate::{Diagnostics, ParseOptions, Source, text, wire};

const HEADING: &str = "# Completed by sonic-codegen from the model's ONNX network.\n";

impl Config {
    /// The config with `max_batch_size`, and with the fields of an encoded `ModelConfig`. The text
    /// keeps its comments and line numbers: a value that is written is replaced where it stands,
    /// and the rest follows at the end.
    ///
    /// # Errors
    ///
    /// If the bytes are malformed, or make a text that is too large.
    pub fn completed(&self, max_batch_size: i32, fields: &[u8]) -> Result<Self, Diagnostics> {
        let mut added = wire::decode_config(fields)?;
        // An encoding leaves out a 0, which here may have to overrule what is written.
        let size = MODEL_CONFIG.field("max_batch_size");
        let size = size.map(|field| Entry::unwritten(field, Value::Integer(max_batch_size.into())));
        let before_tensors = added
            .entries
            .partition_point(|entry| matches!(entry.value, Value::Text(_)));
        added.entries.splice(before_tensors..before_tensors, size);

        let (mut replaced, mut entries) = (Vec::new(), Vec::new());
        for entry in added.entries {
            match self.root.get(entry.field.name) {
                Some(written) if !matches!(entry.value, Value::Message(_)) => {
                    replaced.push((written.span.clone(), text::scalar(&entry)));
                }
                _ => entries.push(entry),
            }
        }
        replaced.sort_by_key(|(span, _)| span.start);
        let mut whole = self.source.text().to_owned();
        for (span, value) in replaced.into_iter().rev() {
            whole.replace_range(span, &value);
        }
        whole.truncate(whole.trim_end().len());
        let gap = if whole.is_empty() { "" } else { "\n\n" };
        whole.extend([gap, HEADING, &text::print(&Message { entries })]);
        let source = Source::new(self.source.path(), &whole);
        Self::parse(source, ParseOptions::LENIENT)
    }

    /// The config with labels for the outputs of these names, which count where no label file does.
    #[must_use]
    pub fn with_labels(mut self, labels: BTreeMap<String, Vec<String>>) -> Self {
        self.labels = labels;
        self
    }
}
