//! Mistakes in the choice of columns, which are no single event's fault.

/// Why the settings `columns` and `keep` fit no file at all.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BindError {
    #[error(
        "cannot bind the column `{column}`: `{path}` is not a field that the event's type names"
    )]
    NotInRecord { column: String, path: String },
    #[error("cannot bind the column `{column}`: the event has no field `{path}`; {nearest}")]
    NoField {
        column: String,
        path: String,
        nearest: String,
    },
    #[error("--keep gives two columns the name `{0}`")]
    KeptTwice(String),
}

/// Why the columns of a file, or the keys of a JSON event, do not give what the job needs.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ColumnError {
    #[error(
        "there is no column `{column}` for the field `{field}`; {nearest}; \
         --column {field}=COLUMN binds it to another"
    )]
    NoneForField {
        column: String,
        field: String,
        nearest: String,
    },
    #[error("there is no column `{column}` to keep; {nearest}")]
    NoneToKeep { column: String, nearest: String },
    #[error("no column for `{field}` starts with `{prefix}`")]
    NoneToGather { field: String, prefix: String },
    #[error("the column for `{field}.{member}` is not a list")]
    NotAList { field: String, member: String },
    #[error("two columns are named `{0}`")]
    Repeated(String),
    #[error(
        "the event is one value and not a record, so the file must have one column beside those \
         to keep"
    )]
    NotOne,
}

impl ColumnError {
    pub(crate) fn none_to_keep<'a>(column: &str, known: impl Iterator<Item = &'a str>) -> Self {
        Self::NoneToKeep {
            column: column.to_owned(),
            nearest: sonic_text::nearest(column, known),
        }
    }
}
