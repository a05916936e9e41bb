//! The checksum by which inputs and outputs are recognised.

use std::io::{self, BufReader, Read};

use flate2::{Crc, CrcWriter};

const BUFFER_BYTES: usize = 128 << 10;

/// Adds all that `reader` gives to `crc`, and returns the number of bytes.
pub(super) fn add(crc: &mut Crc, reader: impl Read) -> io::Result<u64> {
    let mut sum = CrcWriter::new(io::sink());
    let bytes = io::copy(
        &mut BufReader::with_capacity(BUFFER_BYTES, reader),
        &mut sum,
    )?;
    crc.combine(sum.crc());
    Ok(bytes)
}
