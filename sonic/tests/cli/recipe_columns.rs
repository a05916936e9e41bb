//! Recipes on so many rows that their results stay in columns.

use serde_json::{Value, json};

use crate::recipes::Muons;
use crate::support::parse;

const EVENTS: u32 = 3500;

/// Event `n` has `n % 3` muons. Their `pt` is `n` and `n + 1`, and the first `eta` of `bad` is 0.
fn many_muons(bad: Option<u32>) -> Option<Muons> {
    sonic_tests::analysis_python()?;
    let job = Muons::new();
    let bad = bad.unwrap_or(EVENTS);
    job.folder.python(&format!(
        "ids = range({EVENTS})
pt = [[n, n + 1.0][: n % 3] for n in ids]
eta = [[float(n != {bad}), 0.5][: n % 3] for n in ids]
pq.write_table(pa.table(dict(id=ids, Muon_pt=pt, Muon_eta=eta)), 'in.parquet')"
    ));
    Some(job)
}

fn expected(n: u32) -> Value {
    let sum = |pt: u32, inverse: u32| (pt > 5).then_some(f64::from(pt + inverse));
    let sums = [sum(n, 1), sum(n + 1, 2)];
    json!({"id": n, "Muon_sum": sums[..n as usize % 3]})
}

fn rows(job: &Muons, file: &str) -> Vec<Value> {
    job.folder.python(&format!(
        "import json\nfor row in pq.read_table('{file}').to_pylist(): print(json.dumps(row))"
    ))
}

#[test]
fn every_format_has_the_same_rows() {
    let Some(job) = many_muons(None) else { return };
    let all: Vec<_> = (0..EVENTS).map(expected).collect();
    assert_eq!(job.run("r/muon.toml in.parquet --keep id").ok(), all);
    job.run("r/muon.toml in.parquet --keep id --out out.parquet")
        .ok();
    assert_eq!(rows(&job, "out.parquet"), all);
}

#[test]
fn a_job_goes_on_from_a_bad_event_among_them() {
    let Some(job) = many_muons(Some(2500)) else {
        return;
    };
    let resume = "r/muon.toml in.parquet --keep id --out out.parquet --resume";
    job.run(resume).fails(&["in.parquet: row 2501"]);
    job.run(&format!("{resume} --on-error skip")).ok();
    let good: Vec<_> = (0..EVENTS).filter(|&n| n != 2500).map(expected).collect();
    assert_eq!(rows(&job, "out.parquet"), good);
    assert_eq!(
        parse(&job.folder.read("_out.parquet.rejects.jsonl"))[0]["line"],
        2501
    );
}

#[test]
fn other_weights_are_noticed_on_resuming() {
    let Some(job) = many_muons(Some(2500)) else {
        return;
    };
    let resume = "r/muon.toml in.parquet --out out.parquet --resume";
    job.run(resume).fails(&["in.parquet: row 2501"]);
    job.mock.always(sonic_tests::Act::Zeros);
    job.run(&format!("{resume} --on-error skip"))
        .fails(&["Muon_sum"]);
}

#[test]
fn each_event_is_still_looked_at_where_that_matters() {
    let Some(job) = many_muons(None) else { return };
    let run = |result| job.run_with("r/muon.toml in.parquet --keep id", &["--result", result]);
    run("id=outputs.y[0]").fails(&["in.parquet: row 1:", "a `id` of its own"]);
    run("ratio=1 / (outputs.y[0] - 2000)").says(&["some results (1) have a number that is NaN"]);
}
