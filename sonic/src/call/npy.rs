//! Reads the `.npy` files that `numpy.save` writes.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, TypeChar};
use sonic_client::tensor::f16;
use sonic_job::data::Scalar;

const MAGIC: &[u8] = b"\x93NUMPY";

/// The limits of numpy's own reader.
const MOST_HEADER_BYTES: usize = 10_000;
const MOST_DIMENSIONS: usize = 64;

/// gRPC's limit on a request.
const MOST_BYTES: u64 = 2 << 30;

/// The most rows of an array with no data, whose file's size bounds nothing.
const MOST_EMPTY_ROWS: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum NpyError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is no .npy file; write it with `numpy.save`")]
    NotNpy,
    #[error("its header is damaged")]
    Damaged,
    #[error("its header claims {0} bytes, past the limit of {MOST_HEADER_BYTES}")]
    LongHeader(usize),
    #[error("its shape is too large for a request")]
    TooLarge,
    #[error("its header promises {0} bytes of data, but it has only {1}")]
    Truncated(u64, u64),
    #[error("it has more data than the {0} bytes that its header promises")]
    Overlong(u64),
    #[error("it holds pickled objects, which are never read; save text as `array.astype(str)`")]
    Pickle,
    #[error("it holds records or times, and not numbers or text")]
    Compound,
    #[error("no tensor has its dtype, {0}; convert it first, as by `array.astype('float32')`")]
    Unsupported(String),
}

pub(super) struct Array {
    pub(super) shape: Vec<usize>,
    /// How far apart the file has the neighbours along each axis.
    strides: Vec<usize>,
    elements: Elements,
}

enum Elements {
    Numbers(Box<dyn Fn(usize) -> Scalar<'static>>),
    Strings(Vec<Vec<u8>>),
}

impl Array {
    pub(super) fn read(path: &Path) -> Result<Self, NpyError> {
        let mut file = BufReader::new(File::open(path)?);
        let header = header(&mut file)?;
        let dtype = header.dtype();
        let DType::Plain(kind) = &dtype else {
            return Err(NpyError::Compound);
        };
        let item_bytes = kind.num_bytes().ok_or(NpyError::Pickle)?;
        let data = data(file, &header, item_bytes as u64)?;

        let sizes = |sizes: &[u64]| -> Result<Vec<usize>, NpyError> {
            let narrow = |&size| usize::try_from(size).map_err(|_| NpyError::TooLarge);
            sizes.iter().map(narrow).collect()
        };
        let (shape, strides) = (sizes(header.shape())?, sizes(header.strides())?);
        let file = NpyFile::with_header(header, &data[..]);
        let elements = match (kind.type_char(), item_bytes) {
            (TypeChar::Bool, _) => numbers::<bool, _>(file, Scalar::Bool),
            (TypeChar::Int, 1) => numbers::<i8, _>(file, Scalar::Integer),
            (TypeChar::Int, 2) => numbers::<i16, _>(file, Scalar::Integer),
            (TypeChar::Int, 4) => numbers::<i32, _>(file, Scalar::Integer),
            (TypeChar::Int, 8) => numbers::<i64, _>(file, Scalar::Integer),
            (TypeChar::Uint, 1) => numbers::<u8, _>(file, Scalar::Integer),
            (TypeChar::Uint, 2) => numbers::<u16, _>(file, Scalar::Integer),
            (TypeChar::Uint, 4) => numbers::<u32, _>(file, Scalar::Integer),
            (TypeChar::Uint, 8) => numbers::<u64, _>(file, Scalar::Integer),
            (TypeChar::Float, 2) => numbers::<f16, _>(file, Scalar::Float),
            (TypeChar::Float, 4) => numbers::<f32, _>(file, Scalar::Float),
            (TypeChar::Float, 8) => numbers::<f64, _>(file, Scalar::Float),
            (TypeChar::ByteStr, _) => file.into_vec().map(Elements::Strings),
            (TypeChar::UnicodeStr, _) => (file.into_vec())
                .map(|texts| texts.into_iter().map(String::into_bytes).collect())
                .map(Elements::Strings),
            _ => return Err(NpyError::Unsupported(kind.to_string())),
        };
        Ok(Self {
            shape,
            strides,
            elements: elements?,
        })
    }

    /// The element at `index` in row-major order, whatever the file's order is.
    pub(super) fn element(&self, mut index: usize) -> Scalar<'_> {
        let mut position = 0;
        for (size, stride) in self.shape.iter().zip(&self.strides).rev() {
            position += index % size * stride;
            index /= size;
        }
        match &self.elements {
            Elements::Numbers(number) => number(position),
            Elements::Strings(strings) => Scalar::Bytes(&strings[position]),
        }
    }
}

fn numbers<T: npyz::Deserialize + Copy + Into<Wide> + 'static, Wide: 'static>(
    file: NpyFile<&[u8]>,
    scalar: fn(Wide) -> Scalar<'static>,
) -> io::Result<Elements> {
    let values: Vec<T> = file.into_vec()?;
    let number = move |position: usize| scalar(values[position].into());
    Ok(Elements::Numbers(Box::new(number)))
}

/// `npyz` allocates whatever length a header claims, so it gets only one that has been looked at.
fn header(file: &mut impl Read) -> Result<NpyHeader, NpyError> {
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64 + 2).read_to_end(&mut start)?;
    let width = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some(_) => return Err(NpyError::Damaged),
        None => return Err(NpyError::NotNpy),
    };
    let mut length = [0; size_of::<usize>()];
    (file.read_exact(&mut length[..width])).map_err(|_| NpyError::Damaged)?;
    start.extend(&length[..width]);
    let mut text = match usize::from_le_bytes(length) {
        length @ ..=MOST_HEADER_BYTES => vec![0; length],
        length => return Err(NpyError::LongHeader(length)),
    };
    file.read_exact(&mut text).map_err(|_| NpyError::Damaged)?;
    check_text(str::from_utf8(&text).map_err(|_| NpyError::Damaged)?)?;
    NpyHeader::from_reader(start.chain(&text[..])).map_err(|_| NpyError::Damaged)
}

/// `npyz` takes exponential time over nested brackets, and multiplies the sizes unchecked.
fn check_text(text: &str) -> Result<(), NpyError> {
    if text.contains('[') {
        return Err(NpyError::Compound);
    }
    let is_flat = |bracket| text.matches(bracket).count() == 1;
    let shape = (text.split(['(', ')']).nth(1)).filter(|_| is_flat('(') && is_flat('{'));
    let sizes = shape.ok_or(NpyError::Damaged)?.split(',').map(str::trim);
    let mut product = 1_u64;
    for (axis, size) in sizes.filter(|size| !size.is_empty()).enumerate() {
        let size: u64 = size.parse().map_err(|_| NpyError::Damaged)?;
        product = product.saturating_mul(size.max(1));
        if product > MOST_BYTES || axis >= MOST_DIMENSIONS {
            return Err(NpyError::TooLarge);
        }
    }
    Ok(())
}

/// The memory grows with what the file has, and not with what it claims.
fn data(file: impl Read, header: &NpyHeader, item_bytes: u64) -> Result<Vec<u8>, NpyError> {
    let promised = header.len().saturating_mul(item_bytes);
    let rows: u64 = header.shape().iter().filter(|&&size| size > 0).product();
    if promised > MOST_BYTES || (promised == 0 && rows > MOST_EMPTY_ROWS) {
        return Err(NpyError::TooLarge);
    }
    let mut data = Vec::new();
    match file.take(promised + 1).read_to_end(&mut data)? as u64 {
        found if found < promised => Err(NpyError::Truncated(promised, found)),
        found if found > promised => Err(NpyError::Overlong(promised)),
        _ => Ok(data),
    }
}
