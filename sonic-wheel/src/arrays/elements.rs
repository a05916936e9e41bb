//! An array's elements as the bytes of a tensor. Numbers change type by the rules of a job.

use std::slice;

use bytemuck::Pod;
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};
use sonic_client::tensor::Element;
use sonic_client::{Datatype, by_datatype};
use sonic_job::data::{Scalar, Value};
use sonic_text::printable;

use super::{dtype, helpers};

type Array<'py> = Bound<'py, PyUntypedArray>;

/// How much of a wrong element a message shows.
const SHOWN_LETTERS: usize = 40;

pub(super) enum Refusal {
    /// What is wrong with the array, in words that follow "but".
    Unfit(String),
    Raised(PyErr),
}

impl<E: Into<PyErr>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Raised(error.into())
    }
}

/// Hands `copy` the elements in row-major order, as the wire has them. It must run no Python code.
pub(super) fn encode<T>(
    array: &Array<'_>,
    datatype: Datatype,
    copy: impl FnOnce(&[u8]) -> T,
) -> Result<T, Refusal> {
    if has_datatype(array, datatype)? {
        if is_in_wire_order(array) {
            return Ok(with_bytes(array, copy));
        }
        return Ok(with_bytes(
            &in_rows(array, dtype(array.py(), datatype)?)?,
            copy,
        ));
    }
    by_datatype!(
        datatype,
        |E| convert::<E, T>(array, copy),
        Ok(copy(&strings(array)?))
    )
}

pub(super) fn has_datatype(array: &Array<'_>, datatype: Datatype) -> PyResult<bool> {
    let wanted = dtype(array.py(), datatype)?;
    // A view can put any byte in a boolean, and without `ml_dtypes` a BF16 is held in 4 bytes.
    let is_plain = datatype != Datatype::Bool && datatype.size() == Some(wanted.itemsize());
    Ok(is_plain && array.dtype().typeobj().is(wanted.typeobj()))
}

pub(super) fn is_in_wire_order(array: &Array<'_>) -> bool {
    array.is_c_contiguous() && array.dtype().is_native_byteorder() != Some(false)
}

/// The array with this dtype and in row-major order, which is itself if it has both.
fn in_rows<'py>(array: &Array<'py>, dtype: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let arguments = (dtype, "C", "unsafe", false, false);
    let converted = array.call_method1(intern!(array.py(), "astype"), arguments)?;
    Ok(converted.cast_into()?)
}

#[expect(unsafe_code, reason = "a foreign struct")]
pub(super) fn with_bytes<T>(array: &Array<'_>, read: impl FnOnce(&[u8]) -> T) -> T {
    assert!(array.is_c_contiguous());
    let size = array.len() * array.dtype().itemsize();
    if size == 0 {
        return read(&[]);
    }
    // SAFETY: A contiguous array has `size` bytes at `data`. It cannot be freed or resized
    // meanwhile, since this thread has the interpreter's lock and `read` runs no Python code.
    read(unsafe {
        let data = (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data;
        slice::from_raw_parts(data.cast(), size)
    })
}

fn convert<E: Value + Element, T>(
    array: &Array<'_>,
    copy: impl FnOnce(&[u8]) -> T,
) -> Result<T, Refusal> {
    let own = array.dtype();
    let is_bf16 = || own.typeobj().name().is_ok_and(|name| name == "bfloat16");
    let integer = |number: i128| Scalar::Integer(number);
    let values: Vec<E> = match own.kind() {
        b'b' => numbers(array, Datatype::Bool, |byte: u8| Scalar::Bool(byte != 0)),
        b'i' => numbers(array, Datatype::Int64, |own: i64| integer(own.into())),
        b'u' => numbers(array, Datatype::Uint64, |own: u64| integer(own.into())),
        b'f' if own.itemsize() <= size_of::<f64>() => numbers(array, Datatype::Fp64, Scalar::Float),
        b'V' if is_bf16() => numbers(array, Datatype::Fp64, Scalar::Float),
        b'O' => objects(array),
        _ => Err(wrong_dtype(array)),
    }?;
    Ok(copy(bytemuck::cast_slice(&values)))
}

/// Converts by way of `wide`, which holds every element of the array exactly, as a `W`.
fn numbers<W: Pod, E: Value>(
    array: &Array<'_>,
    wide: Datatype,
    scalar: impl Fn(W) -> Scalar<'static>,
) -> Result<Vec<E>, Refusal> {
    // numpy goes first, since it raises an exception for a broadcast array that memory cannot hold.
    let widened = in_rows(array, dtype(array.py(), wide)?)?;
    let mut values = Vec::with_capacity(array.len());
    with_bytes(&widened, |bytes| {
        let wide = bytes.chunks_exact(size_of::<W>());
        values.extend(wide.map_while(|own| E::read(scalar(bytemuck::pod_read_unaligned(own)))));
    });
    if values.len() < array.len() {
        return Err(wrong_element(array, values.len(), E::EXPECTED)?);
    }
    Ok(values)
}

fn objects<E: Value>(array: &Array<'_>) -> Result<Vec<E>, Refusal> {
    let mut values = Vec::new();
    for item in array.getattr("flat")?.try_iter()? {
        let mut item = item?;
        if !item.is_instance_of::<PyFloat>() && !item.is_instance_of::<PyInt>() {
            item = helpers(array.py())?.call_method1("as_builtin", (item,))?;
        }
        let scalar = if item.is_instance_of::<PyBool>() {
            item.extract().ok().map(Scalar::Bool)
        } else if item.is_instance_of::<PyFloat>() {
            item.extract().ok().map(Scalar::Float)
        } else {
            item.extract().ok().map(Scalar::Integer)
        };
        match scalar.and_then(E::read) {
            Some(value) => values.push(value),
            None => return Err(wrong_element(array, values.len(), E::EXPECTED)?),
        }
    }
    Ok(values)
}

/// Each element's bytes, after their number.
fn strings(array: &Array<'_>) -> Result<Vec<u8>, Refusal> {
    if !b"OSTU".contains(&array.dtype().kind()) {
        return Err(wrong_dtype(array));
    }
    let mut encoded = Vec::new();
    let mut push = |bytes: &[u8]| {
        let len = i32::try_from(bytes.len()).ok()?;
        encoded.extend(len.to_le_bytes());
        encoded.extend_from_slice(bytes);
        Some(())
    };
    for (index, item) in array.getattr("flat")?.try_iter()?.enumerate() {
        let item = item?;
        let pushed = if let Ok(text) = item.cast::<PyString>() {
            text.to_cow().ok().and_then(|text| push(text.as_bytes()))
        } else {
            (item.cast::<PyBytes>().ok()).and_then(|bytes| push(bytes.as_bytes()))
        };
        if pushed.is_none() {
            let expected = "bytes, or text that UTF-8 can encode, of less than 2 GiB";
            return Err(wrong_element(array, index, expected)?);
        }
    }
    Ok(encoded)
}

fn wrong_dtype(array: &Array<'_>) -> Refusal {
    let dtype = printable(&array.dtype().to_string());
    Refusal::Unfit(format!("the array's dtype is {dtype}"))
}

fn wrong_element(array: &Array<'_>, index: usize, expected: &str) -> PyResult<Refusal> {
    let item = array.call_method1("item", (index,))?.repr()?.to_string();
    let shown = printable(&item.chars().take(SHOWN_LETTERS).collect::<String>());
    let mut place = array.shape().to_vec();
    let mut rest = index;
    for size in place.iter_mut().rev() {
        (*size, rest) = (rest % *size, rest / *size);
    }
    let problem = format!("the element at {place:?} is {shown}; expected {expected}");
    Ok(Refusal::Unfit(problem))
}
