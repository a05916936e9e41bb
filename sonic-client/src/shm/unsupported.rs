//! Triton runs on Linux, so elsewhere a server on the same host is in a virtual machine.

use std::io;

pub(crate) struct Segment {
    pub(super) name: String,
    pub(super) map: Box<[u8]>,
}

impl Segment {
    pub(crate) fn create(_: u32, _: usize) -> io::Result<(Self, ())> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"))
    }
}

pub(crate) fn is_of(_: u32, _: &str) -> bool {
    false
}

pub(crate) fn is_orphan(_: &str) -> bool {
    false
}

pub(crate) fn remove_orphan_files() {}
