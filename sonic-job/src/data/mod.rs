//! Fields for events and products that hold whole tensors, as a scaffolded producer's do.
//!
//! An [`Input`] reads nested lists: one batch entry, or a list of entries. Its type is the shape of
//! one entry, spelt as in [`tensor`](sonic_client::tensor), with [`Text`] as the element of `BYTES`. An
//! optional input is an `Option<Input<_>>`. An [`Output`] writes nested lists in the same form.
//!
//! ```
//! use sonic_runtime::job::data::{Batch, Input, Output, Text};
//!
//! #[derive(serde::Deserialize)]
//! struct Event {
//!     image: Input<[[f32; 2]; 2]>,
//!     tokens: Option<Input<[i64]>>,
//!     title: Input<[Text; 1]>,
//! }
//!
//! let event: Event = sonic_runtime::job::parse_event(r#"{"image": [[1, 2], [3, 4]], "title": ["a"]}"#)?;
//! let batch = Batch::new()
//!     .with("image", &event.image)?
//!     .with_optional("tokens", event.tokens.as_ref())?
//!     .with("title", &event.title)?;
//!
//! // In `acquire`, the places to fill are the fields of `inputs.push()`.
//! let mut image = [[0.0_f32; 2]; 2];
//! for index in batch.indices() {
//!     event.image.fill(index, &mut image)?;
//! }
//! assert_eq!(image, [[1.0, 2.0], [3.0, 4.0]]);
//!
//! // In `produce`, the source is an accessor of the outputs.
//! let scores: Output<f32> = batch.output(&[[0.25_f32, 0.75]][..]);
//! assert_eq!(serde_json::to_string(&scores)?, "[0.25,0.75]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "host")]
mod dense;
mod input;
mod nesting;
mod output;
#[cfg(test)]
mod tests;
mod value;

use std::ops::Range;

use sonic_client::tensor::Shape;
use sonic_client::{Error, Result};

pub use self::input::{Destination, Input};
pub(crate) use self::nesting::Tensor;
#[cfg(feature = "host")]
pub(crate) use self::output::Lists;
pub use self::output::{Output, Source};
#[doc(hidden)]
pub use self::value::Scalar;
pub use self::value::Value;
pub use crate::product::Text;

/// How many entries an event has, and whether it gave them as a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Batch {
    /// The first input's name and number of entries.
    first: Option<(&'static str, usize)>,
    is_list: bool,
}

impl Batch {
    /// A batch to which no input has been added. It counts as one entry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`new`](Self::new), but its outputs are a list of entries even if there is just one.
    pub fn list() -> Self {
        Self {
            is_list: true,
            ..Self::default()
        }
    }

    /// Adds the event's field `name`.
    ///
    /// # Errors
    ///
    /// If the field has another number of entries than those before it.
    pub fn with<S: Shape<Element: Value> + ?Sized>(
        self,
        name: &'static str,
        input: &Input<S>,
    ) -> Result<Self> {
        self.add(name, input.len(), input.tensor.is_list)
    }

    pub(crate) fn add(self, name: &'static str, entries: usize, is_list: bool) -> Result<Self> {
        let (first, len) = self.first.unwrap_or((name, entries));
        if len != entries {
            return Err(Error::event(format!(
                "the fields differ in their number of entries: `{first}` has {len}, `{name}` has {entries}"
            )));
        }
        Ok(Self {
            first: Some((first, len)),
            is_list: self.is_list || is_list,
        })
    }

    /// Like [`with`](Self::with), for a field that the event may leave out.
    ///
    /// # Errors
    ///
    /// As for [`with`](Self::with).
    pub fn with_optional<S: Shape<Element: Value> + ?Sized>(
        self,
        name: &'static str,
        input: Option<&Input<S>>,
    ) -> Result<Self> {
        input.map_or(Ok(self), |input| self.with(name, input))
    }

    pub(crate) fn is_list(&self) -> bool {
        self.is_list
    }

    /// The index of each entry.
    #[must_use]
    pub fn indices(&self) -> Range<usize> {
        0..self.first.map_or(1, |(_, len)| len)
    }

    /// Copies an output, to be written as a list of entries only if the event gave a list.
    #[must_use]
    pub fn output<S: Source>(&self, source: S) -> Output<S::Element> {
        Output::new(source, self.is_list)
    }
}

mod sealed {
    pub trait Sealed {}
}
