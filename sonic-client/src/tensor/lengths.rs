//! Linked dimensions: those of one name have one length in an entry, be they of inputs or outputs.

use sonic_text::quoted;

use super::TensorSpec;

/// The named lengths of one entry. It stays empty for a model with no linked dimensions.
#[derive(Clone, Default)]
pub(crate) struct Lengths(Vec<Length>);

#[derive(Clone, Copy)]
struct Length {
    name: &'static str,
    size: usize,
    /// The first tensor that had this length.
    tensor: &'static str,
}

impl Lengths {
    /// Notes the lengths in an entry's `dims`. The error tells of one that is known to be another.
    pub(crate) fn add(&mut self, spec: &TensorSpec, dims: &[usize]) -> Result<(), String> {
        let named = spec.dim_names.iter().zip(dims);
        for (&name, &size) in named.filter(|(name, _)| !name.is_empty()) {
            match self.0.iter().find(|known| known.name == name) {
                None => self.0.push(Length {
                    name,
                    size,
                    tensor: spec.name,
                }),
                Some(known) if known.size == size => {}
                Some(known) => {
                    let (name, other, expected) = (quoted(name), quoted(known.tensor), known.size);
                    return Err(format!(
                        "has {size} for the linked dimension {name}, but {other} has {expected}"
                    ));
                }
            }
        }
        Ok(())
    }
}
