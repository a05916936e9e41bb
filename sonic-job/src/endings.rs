//! What a file's name says of its format.

use std::ffi::OsStr;
use std::path::Path;

const OTHER_THAN_JSON: &[&str] = &[
    "arrow", "arrows", "avro", "br", "bz2", "csv", "db", "feather", "gz", "h5", "hdf", "hdf5",
    "ipc", "lz4", "npy", "npz", "onnx", "orc", "parq", "parquet", "pickle", "pkl", "pq", "root",
    "sqlite", "tab", "tar", "toml", "tsv", "xls", "xlsx", "xml", "xz", "yaml", "yml", "zip", "zst",
];

const TEXT: &[&str] = &["json", "jsonl", "list", "ndjson", "svg", "txt"];

/// Whether this ending promises another format than plain JSON.
pub(crate) fn is_other_than_json(ending: &OsStr) -> bool {
    (OTHER_THAN_JSON.iter()).any(|other| ending.eq_ignore_ascii_case(other))
}

/// The delimiter of the table that this ending promises.
pub(crate) fn delimiter(ending: &OsStr) -> Option<u8> {
    match ending.to_ascii_lowercase().to_str()? {
        "csv" => Some(b','),
        "tab" | "tsv" => Some(b'\t'),
        _ => None,
    }
}

/// The delimiter of the table that this name promises, gzipped or not.
pub(crate) fn delimiter_within(path: &Path) -> Option<u8> {
    match path.extension()? {
        ending if ending.eq_ignore_ascii_case("gz") => delimiter_within(path.file_stem()?.as_ref()),
        ending => delimiter(ending),
    }
}

/// The last ending of another format that none of JSON follows, as in `a.root.1`.
pub(crate) fn other_format(path: &Path) -> Option<&str> {
    let (_, endings) = path.file_name()?.to_str()?.split_once('.')?;
    (endings.rsplit('.'))
        .take_while(|ending| !ending.to_ascii_lowercase().contains("json"))
        .find(|ending| is_other_than_json(ending.as_ref()))
}

/// The [`other_format`], if a job reads it and it is not text.
pub(crate) fn columnar_format(path: &Path) -> Option<&str> {
    let mut all = "arrow arrows feather ipc parq parquet pq root".split(' ');
    other_format(path).filter(|ending| all.any(|own| ending.eq_ignore_ascii_case(own)))
}

/// Whether `name` has an ending of any format, which no token has.
pub(crate) fn has_any(name: &str) -> bool {
    let mut endings = name.split('.').skip(1).map(str::to_ascii_lowercase);
    endings.any(|ending| OTHER_THAN_JSON.contains(&&*ending) || TEXT.contains(&&*ending))
}
