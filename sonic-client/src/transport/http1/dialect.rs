//! What one server's HTTP API takes, beyond the JSON that all do.

use sonic_proto::inference::ServerMetadataResponse;

use crate::{Compression, Datatype};

/// Trying would not show it, since servers refuse what they lack as if the event were bad.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) has_binary_tensors: bool,
    pub(crate) has_shared_memory: bool,
    /// Whether the server has not said what it is. If it is Triton, it refuses `FP16` in JSON, and
    /// changes the last bit of many an `FP64`.
    is_unknown: bool,
    /// The nearest to what the settings ask for.
    pub(crate) compression: Compression,
}

impl Dialect {
    /// The protocol has no JSON for `BF16`.
    pub(crate) fn carries(self, datatype: Datatype, is_input: bool) -> bool {
        match datatype {
            _ if self.has_binary_tensors => true,
            Datatype::Bf16 => false,
            Datatype::Fp16 | Datatype::Fp64 => !(is_input && self.is_unknown),
            _ => true,
        }
    }

    pub(crate) fn of(server: &ServerMetadataResponse, wanted: Compression) -> Self {
        let lists = |extension| server.extensions.iter().any(|own| own == extension);
        Self {
            // KServe has the extension, but does not list it.
            has_binary_tensors: lists("binary_tensor_data") || server.name == "kserve",
            has_shared_memory: lists("system_shared_memory"),
            is_unknown: server.name.is_empty(),
            compression: match (&*server.name, wanted) {
                ("kserve", _) => Compression::None,
                ("mlserver", Compression::Deflate) => Compression::Gzip,
                _ => wanted,
            },
        }
    }
}
