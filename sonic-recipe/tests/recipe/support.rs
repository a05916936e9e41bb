//! Models that give their inputs back, and a few events.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float32Array, ListArray, RecordBatch, StringArray,
    UInt64Array,
};
use arrow_schema::DataType;
use ciborium::Value;
use sonic_client::untyped::{InputBatch, Signature};
use sonic_recipe::{Answer, BadEvent, Evaluator, Events, kind_of};
use sonic_schema::recipe::Recipe;
use sonic_schema::{Config, Diagnostics, Model, Options, ParseOptions, Source};

/// A model with these inputs, each of which is a name, a datatype and dimensions, and the same outputs.
pub(crate) fn echo(tensors: &[(&str, &str, &str)]) -> Model {
    let declare = |side: &str| {
        let tensor = |(name, datatype, dims): &(&str, &str, &str)| {
            format!("{side} {{ name: '{name}' data_type: TYPE_{datatype} dims: {dims} }}")
        };
        tensors.iter().map(tensor).collect::<Vec<_>>().join("\n")
    };
    let text = format!(
        "name: 'echo' max_batch_size: 8 {} {}",
        declare("input"),
        declare("output")
    );
    let config = Config::parse(Source::new("config.pbtxt", &text), ParseOptions::default());
    Model::new(&config.unwrap(), &Options::default()).unwrap()
}

/// Each event's results, which must also be those of the columns.
pub(crate) fn run(
    recipe: &str,
    model: &Model,
    table: &RecordBatch,
) -> Result<Vec<Result<Value, BadEvent>>, Diagnostics> {
    let fields = table.schema_ref().fields().iter();
    let columns: Vec<_> = fields
        .map(|own| (own.name().clone(), kind_of(own.data_type())))
        .collect();
    let evaluator = Evaluator::new(
        &Recipe::parse(&Source::new("recipe.toml", recipe))?,
        model,
        &columns,
    )?;
    let arrays = evaluator
        .reads()
        .iter()
        .map(|path| Arc::clone(&table[&path[0]]));
    let events = Events {
        arrays: arrays.collect(),
        len: table.num_rows(),
    };
    let signature = Signature::of(model.interface());
    let mut inputs = InputBatch::unpooled(signature, signature.inputs);
    let counts = evaluator.fill(&events, &mut inputs);

    let first_entry = |event| counts[..event].iter().flatten().sum();
    let make = |answer: &Answer<'_>| Value::serialized(answer).unwrap();
    let mut results = Vec::new();
    for run in counts.chunk_by(|a, b| a.is_ok() && b.is_ok()) {
        let range = results.len()..results.len() + run.len();
        match &run[0] {
            Ok(_) => {
                results.extend(evaluator.results(&events, range, inputs.read(), first_entry, make));
            }
            Err(bad) => results.push(Err(bad.clone())),
        }
    }
    if counts.iter().all(Result::is_ok) && !counts.is_empty() {
        let columns = evaluator.result_columns(&events, inputs.read(), first_entry);
        let rows = columns.map(|all| (0..events.len).map(|row| cell(&all, row)).collect());
        let plain = |result: &Result<Value, _>| result.clone().ok().filter(is_plain);
        let expected: Option<Vec<_>> = results.iter().map(plain).collect();
        // Text has no column, even where no event shows any.
        let mut kinds = evaluator
            .program()
            .results
            .iter()
            .map(|own| own.kind.to_string());
        if rows.is_some() || !kinds.any(|kind| kind.contains("text")) {
            assert_eq!(rows, expected, "{recipe}");
        }
    }
    Ok(results)
}

/// Whether a result can be in a column.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Float(float) => float.is_finite(),
        Value::Integer(integer) => i64::try_from(*integer).is_ok(),
        Value::Array(items) => items.iter().all(is_plain),
        Value::Map(members) => members.iter().all(|(_, own)| is_plain(own)),
        other => other.is_null() || other.is_bool(),
    }
}

fn cell(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        _ if array.logical_nulls().is_some_and(|own| own.is_null(row)) => Value::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float32 => array.as_primitive::<Float32Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            Value::Map(
                members
                    .map(|(field, own)| (field.name().as_str().into(), cell(own, row)))
                    .collect(),
            )
        }
        _ => {
            let items = array.as_list::<i32>().value(row);
            Value::Array((0..items.len()).map(|row| cell(&items, row)).collect())
        }
    }
}

fn floats(lists: [&[f32]; 3]) -> ArrayRef {
    let lists = lists.map(|list| Some(list.iter().copied().map(Some)));
    Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists))
}

pub(crate) fn integers<L: IntoIterator<Item = i32>>(
    lists: impl IntoIterator<Item = L>,
) -> ArrayRef {
    let lists = lists
        .into_iter()
        .map(|list| Some(list.into_iter().map(Some)));
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
}

/// Three events, as NanoAOD has them. The second has no particles.
pub(crate) fn events() -> RecordBatch {
    let columns: [(_, ArrayRef); 13] = [
        ("event", Arc::new(UInt64Array::from(vec![1, 2, u64::MAX]))),
        ("day", Arc::new(Date32Array::from(vec![1, 2, 3]))),
        ("era", Arc::new(StringArray::from(vec!["A", "B", "A"]))),
        (
            "passed",
            Arc::new(BooleanArray::from(vec![Some(true), Some(false), None])),
        ),
        (
            "MET_pt",
            Arc::new(Float32Array::from(vec![10.0, 0.0, 30.0])),
        ),
        ("Jet_pt", floats([&[50.0, 20.0], &[], &[40.0]])),
        ("Jet_eta", floats([&[0.5, -3.0], &[], &[1.0]])),
        ("Jet_phi", floats([&[3.0, 0.0], &[], &[1.0]])),
        ("Jet_short", floats([&[1.0], &[], &[1.0]])),
        ("Muon_pt", floats([&[25.0, 4.0, 8.0], &[], &[10.0]])),
        ("Muon_eta", floats([&[0.5, 2.0, 1.0], &[], &[4.0]])),
        ("Muon_phi", floats([&[-3.0, 1.0, 1.0], &[], &[1.0]])),
        ("Muon_jetIdx", integers([vec![0, 1, -1], vec![], vec![7]])),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}
