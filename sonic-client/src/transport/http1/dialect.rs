//! What one server's HTTP API takes, beyond the JSON that all do.

use sonic_proto::inference::ServerMetadataResponse;

use crate::Compression;

/// Trying would not show it, since servers refuse what they lack as if the event were bad.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) has_binary_tensors: bool,
    pub(crate) has_shared_memory: bool,
    /// The nearest to what the settings ask for.
    pub(crate) compression: Compression,
}

impl Dialect {
    pub(crate) fn of(server: &ServerMetadataResponse, wanted: Compression) -> Self {
        let lists = |extension| server.extensions.iter().any(|own| own == extension);
        Self {
            // KServe has the extension, but does not list it.
            has_binary_tensors: lists("binary_tensor_data") || server.name == "kserve",
            has_shared_memory: lists("system_shared_memory"),
            compression: match (&*server.name, wanted) {
                ("kserve", _) => Compression::None,
                ("mlserver", Compression::Deflate) => Compression::Gzip,
                _ => wanted,
            },
        }
    }
}
