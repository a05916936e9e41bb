//! Numbers, dates and nulls, from JSON and from columns.

use serde_json::{Value, json};

use crate::columns::nested_events;
use crate::support::{Folder, lines, parse};

/// The field, its value, its column's type, and the result or a part of the reason.
type NumberCase = (
    &'static str,
    &'static str,
    &'static str,
    Result<Value, &'static str>,
);

fn number_cases() -> [NumberCase; 16] {
    let big = (1_i64 << 53) + 1;
    [
        (
            "integer",
            "211.0",
            "float32()",
            Ok(json!([211, null, null])),
        ),
        (
            "integer",
            "9007199254740994.0",
            "float64()",
            Ok(json!([big + 1, null, null])),
        ),
        (
            "integer",
            "9007199254740993.0",
            "decimal128(20, 1)",
            Ok(json!([big, null, null])),
        ),
        (
            "integer",
            "211.5",
            "float64()",
            Err("expected an integer, found 211.5"),
        ),
        (
            "integer",
            "9223372036854775808",
            "uint64()",
            Err("expected i64"),
        ),
        (
            "integers",
            "[9007199254740994.0]",
            "list_(pa.float64())",
            Ok(json!([big + 1, null, null])),
        ),
        (
            "integers",
            "[9007199254740993.0]",
            "list_(pa.decimal128(20, 1))",
            Ok(json!([big, null, null])),
        ),
        (
            "integers",
            "[0.5]",
            "list_(pa.float32())",
            Err("expected an integer, found 0.5"),
        ),
        ("single", "0.1", "float64()", Ok(json!([null, 0.1, null]))),
        (
            "single",
            "1.25",
            "decimal128(5, 2)",
            Ok(json!([null, 1.25, null])),
        ),
        ("single", "1e39", "float64()", Err("a number that fits f32")),
        ("single", "3", "int8()", Ok(json!([null, 3.0, null]))),
        (
            "single",
            "\"3\"",
            "string()",
            Err("expected a number, found the string"),
        ),
        (
            "double",
            "9007199254740993",
            "int64()",
            Err("that f64 holds exactly"),
        ),
        (
            "doubles",
            "[9007199254740993]",
            "list_(pa.int64())",
            Err("that f64 holds exactly"),
        ),
        (
            "doubles",
            "[4]",
            "list_(pa.uint16(), 1)",
            Ok(json!([null, null, 4.0])),
        ),
    ]
}

#[test]
fn numbers_follow_one_rule_in_every_format() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let cases = number_cases();
    let mut code = "import decimal, json".to_owned();
    for (index, (field, value, kind, _)) in cases.iter().enumerate() {
        let float = if kind.contains("decimal") {
            "decimal.Decimal"
        } else {
            "float"
        };
        let column = format!("pa.array([json.loads('{value}', parse_float={float})], pa.{kind})");
        code =
            format!("{code}\npq.write_table(pa.table({{'{field}': {column}}}), '{index}.parquet')");
        folder.write(
            &format!("{index}.jsonl"),
            format!("{{\"{field}\": {value}}}"),
        );
    }
    folder.python(&code);
    for (index, (.., expected)) in cases.into_iter().enumerate() {
        for format in ["jsonl", "parquet"] {
            let run = folder.run(&format!("odd numbers {index}.{format}"));
            match &expected {
                Ok(result) => {
                    assert_eq!(run.ok(), std::slice::from_ref(result), "{index}.{format}");
                }
                Err(reason) => _ = run.fails(&[reason]),
            }
        }
    }
}

#[test]
fn a_null_in_a_column_is_a_bad_event_unless_its_field_is_optional() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    let nested = |pointer: &str| {
        let mut events = vec![nested_events().remove(0); 2];
        events[0]["name"] = Value::Null;
        *events[1].pointer_mut(pointer).unwrap() = Value::Null;
        events
    };
    let row = |last: Value| {
        let mut event = json!({"input": vec![vec![1.5; 47]; 2]});
        event["input"][1][46] = last;
        event
    };
    let doubles = |first: Value| json!({"single": null, "doubles": [first, 1.5]});
    let cases = [
        ("odd nested", nested("/weight"), "weight"),
        ("odd nested", nested("/met/y"), "met.y"),
        ("odd nested", nested("/met"), "met"),
        ("odd nested", nested("/jets/1/pt"), "jets[1].pt"),
        ("odd nested", nested("/jets"), "jets"),
        (
            "facile",
            vec![row(json!(1.5)), row(Value::Null)],
            "input[1][46]",
        ),
        (
            "odd numbers",
            vec![doubles(json!(1.5)), doubles(Value::Null)],
            "doubles[0]",
        ),
    ];
    for (index, (_, events, _)) in cases.iter().enumerate() {
        folder.write(&format!("{index}.jsonl"), lines(events.clone()));
    }
    folder.python(
        "import glob, json
for name in glob.glob('*.jsonl'):
    table = pa.Table.from_pylist([json.loads(line) for line in open(name)])
    pq.write_table(table, name.replace('jsonl', 'parquet'))
    with pa.ipc.new_file(name.replace('jsonl', 'arrow'), table.schema) as file: file.write(table)",
    );
    for (index, (job, _, field)) in cases.into_iter().enumerate() {
        for format in ["parquet", "arrow"] {
            let run = folder.run(&format!("{job} {index}.{format}"));
            run.fails(&[&format!("row 2: field `{field}`"), "found null"]);
            assert_eq!(parse(&run.stdout).len(), 1);
        }
    }
}

#[test]
fn dates_and_old_timestamps_have_the_units_of_the_first_release() {
    let Some(folder) = Folder::with_python() else {
        return;
    };
    folder.python(
        "def save(name, value, kind, **options): pq.write_table(pa.table({'integer': pa.array([value], kind)}), name, **options)
save('a', 1700000000000, pa.timestamp('ms'), use_deprecated_int96_timestamps=True, store_schema=False)
save('b', 5 * 86400000, pa.date64())
save('c', 6, pa.decimal256(50, 1))",
    );
    let found = folder.run("odd numbers a b c").ok();
    assert!(
        found
            .iter()
            .map(|result| &result[0])
            .eq(&[1_700_000_000_000_i64, 5, 6]),
        "{found:?}"
    );
}
