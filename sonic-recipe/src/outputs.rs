//! From an answer's tensors to columns.

use std::iter::repeat_n;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use sonic_client::by_datatype;
use sonic_client::tensor::Element;
use sonic_client::untyped::{OutputBatch, TensorSpec};

use crate::column::{Column, Span, Values};
use crate::elements::Number;

/// These entries of an output, as nested lists. One that the reply left out is None.
pub(crate) fn read(outputs: &OutputBatch, position: usize, entries: Range<usize>) -> Column {
    let output = &outputs.columns()[position];
    if let Some(stride) = output.spec.stride()
        && let Some(bytes) = output
            .bytes()
            .get(entries.start * stride..entries.end * stride)
    {
        return fixed(output.spec, entries.len(), bytes);
    }
    let (spec, given) = (
        output.spec,
        entries.clone().filter(|&entry| output.has(entry)),
    );
    let values = by_datatype!(
        spec.datatype,
        |E| E::values(
            &given
                .flat_map(|entry| E::cast(output.entry(entry).1))
                .copied()
                .collect::<Vec<_>>()
        ),
        {
            let texts = given.flat_map(|entry| outputs.strings(position).at(entry).iter());
            Values::Text(texts.map(Bytes::copy_from_slice).collect())
        }
    );
    let size = |entry: usize, axis: usize| match usize::try_from(spec.dims[axis]) {
        _ if !output.has(entry) => 0,
        Ok(size) => size,
        Err(_) => output.entry(entry).0[axis],
    };
    let nest = |items, axis: usize| {
        let lists = |entry| (0..axis).map(|outer| size(entry, outer)).product();
        let lengths = entries
            .clone()
            .flat_map(|entry| repeat_n(size(entry, axis), lists(entry)));
        Column::list(Span::all(lengths), items)
    };
    let missing: Rc<[bool]> = entries.clone().map(|entry| !output.has(entry)).collect();
    (0..spec.dims.len())
        .rfold(Column::from(values), nest)
        .or_null(Some(&missing))
}

/// So many entries of an output that has numbers in a fixed shape.
fn fixed(spec: &TensorSpec, entries: usize, bytes: &[u8]) -> Column {
    let values = by_datatype!(
        spec.datatype,
        |E| E::values(E::cast(bytes)),
        Values::Null(0)
    );
    let dims: Vec<usize> = spec.dims.iter().flat_map(|&dim| dim.try_into()).collect();
    let nest = |items, axis: usize| {
        let lists = entries * dims[..axis].iter().product::<usize>();
        Column::list(Span::all(repeat_n(dims[axis], lists)), items)
    };
    (0..dims.len()).rfold(Column::from(values), nest)
}
