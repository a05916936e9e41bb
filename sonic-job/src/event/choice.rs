//! An event that has no fields of its own, but chooses what to read once it has seen a file.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Result;

/// What a [`Chooser`] has made of one file, in a form that only its stage knows.
pub(crate) type Fit = Arc<dyn Any + Send + Sync>;

/// The way to a column, and on through the members of its records.
pub(crate) type ColumnPath = Vec<String>;

pub(crate) trait Chooser: Send + Sync {
    /// Whether the column could be needed, whatever its type.
    fn may_use(&self, column: &str) -> bool;

    /// The columns that are needed, as well as that can be told with no file.
    fn likely_columns(&self) -> Vec<String>;

    /// What to read of a file with these columns. Only those that may be used need their types.
    #[cfg(feature = "parquet")]
    fn choose(&self, columns: &arrow_schema::Fields) -> Result<(Vec<ColumnPath>, Fit)>;

    /// Checks a text by its start. It gives `None` if there is no sound event to go by.
    fn survey(&self, start: TextStart<'_>) -> Result<Option<Fit>>;

    /// For each result that has an item for each item of a collection, the name of that collection.
    fn collections(&self) -> BTreeMap<String, String>;
}

/// The first events of JSON or CSV, which are read only as far as they are asked for.
pub(crate) struct TextStart<'a> {
    /// Each event, as JSON.
    pub(crate) events: &'a mut dyn Iterator<Item = String>,
    /// The names of all columns, if this is CSV.
    pub(crate) header: Option<Vec<String>>,
    /// Whether it is chance how many events have arrived.
    pub(crate) is_piped: bool,
}
