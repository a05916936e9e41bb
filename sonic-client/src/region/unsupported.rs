//! Triton runs on Linux, so elsewhere a server on the same host is in a virtual machine.

use std::convert::Infallible;
use std::io;

pub(crate) struct Segment {
    pub(crate) name: String,
    never: Infallible,
}

impl Segment {
    pub(crate) fn create(_: u32, _: usize) -> io::Result<(Self, ())> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"))
    }
}

impl AsRef<[u8]> for Segment {
    fn as_ref(&self) -> &[u8] {
        match self.never {}
    }
}

impl AsMut<[u8]> for Segment {
    fn as_mut(&mut self) -> &mut [u8] {
        match self.never {}
    }
}

pub(crate) fn is_of(_: u32, _: &str) -> bool {
    false
}

pub(crate) fn is_orphan(_: &str) -> bool {
    false
}

pub(crate) fn remove_orphan_files() {}
