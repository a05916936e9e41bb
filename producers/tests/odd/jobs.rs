//! Jobs with events and products of odd types, for the tests. The first argument chooses one.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sonic_runtime::job::data::{Input, Text};
use sonic_runtime::job::{Job, Setup};
use sonic_server::LocalServer;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    keep: bool,
}

#[derive(Deserialize)]
struct Numbers {
    integer: Option<i64>,
    single: Option<f32>,
    double: Option<f64>,
    integers: Option<Input<[i64]>>,
    doubles: Option<Input<[f64]>>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Nested {
    id: u16,
    #[serde(alias = "title")]
    name: Option<String>,
    #[serde(default)]
    weight: f32,
    met: Point,
    jets: Vec<Jet>,
    #[serde(default)]
    labels: BTreeMap<String, bool>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Clone, Deserialize, Serialize)]
struct Jet {
    pt: f32,
    axis: [i8; 2],
    kind: Kind,
}

#[derive(Clone, Deserialize, Serialize)]
enum Kind {
    Light,
    Heavy,
}

#[derive(Clone, Deserialize, Serialize)]
struct Flattened {
    id: u8,
    #[serde(flatten)]
    point: Point,
}

/// A field of each kind that a cell of CSV can fill.
#[derive(Deserialize)]
struct Cells {
    id: u64,
    count: Option<i64>,
    x: Option<f64>,
    on: Option<bool>,
    name: Option<String>,
    word: Option<Input<[Text; 1]>>,
    grid: Option<Vec<Vec<f32>>>,
    tags: Option<Vec<String>>,
}

/// The cells that are not empty.
#[derive(Serialize)]
struct Filled {
    id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    x: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    word: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<Vec<Vec<f32>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
}

fn filled(cells: &Cells) -> Filled {
    Filled {
        id: cells.id,
        count: cells.count,
        x: cells.x,
        on: cells.on,
        name: cells.name.clone(),
        word: cells.word.as_ref().map(|word| word.flat(0)[0].clone()),
        grid: cells.grid.clone(),
        tags: cells.tags.clone(),
    }
}

#[derive(Deserialize)]
struct Numbered {
    event: u32,
}

/// A product whose type shows only in the late events.
#[derive(Serialize)]
struct Late {
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<u8>,
    best: Vec<(&'static str, f32)>,
    corners: [[i16; 2]; 1],
    bytes: Text,
    inverse: f64,
}

fn late(Numbered { event }: &Numbered) -> Late {
    let is_late = *event >= 9000;
    Late {
        tag: is_late.then_some(7),
        best: vec![("b", 0.5); is_late.into()],
        corners: [[-1, 1]],
        bytes: Text(if is_late { vec![0xff] } else { b"a".into() }),
        inverse: 1.0 / f64::from(*event),
    }
}

/// Takes a while, and gives the most calls that it has seen at once.
fn slow(_: &Numbered) -> usize {
    static BUSY: AtomicUsize = AtomicUsize::new(0);
    let at_once = BUSY.fetch_add(1, Ordering::SeqCst) + 1;
    thread::sleep(Duration::from_millis(10));
    at_once.max(BUSY.fetch_sub(1, Ordering::SeqCst))
}

fn run<Event: DeserializeOwned + Send + 'static, Product: Serialize>(
    job: Job,
    produce: fn(&Event) -> Product,
) -> ExitCode {
    job.run_in_parallel(async |_: &Setup, _: Parameters| {
        Ok(async |event: &Event| Ok(Some(produce(event))))
    })
}

/// Keeps one event in `every`, and gives its number times `scale`.
fn filter(job: Job, every: u32, scale: f64) -> ExitCode {
    job.run_with(async |_: &Setup, _: Parameters| {
        Ok(async move |&Numbered { event }: &Numbered| {
            Ok((event % every == 0).then_some(f64::from(event) * scale))
        })
    })
}

fn main() -> ExitCode {
    let mut args = std::env::args().skip(1);
    let name = args.next().unwrap();
    let job = Job::new("odd")
        .args(args)
        .models(sonic_producers::MODELS)
        .fallback(LocalServer::new);
    match name.as_str() {
        "numbers" => run(job, |event: &Numbers| {
            let integers = event.integers.as_ref().map(|input| input.flat(0)[0]);
            let doubles = event.doubles.as_ref().map(|input| input.flat(0)[0]);
            (
                event.integer.or(integers),
                event.single,
                event.double.or(doubles),
            )
        }),
        "nested" => run(job, Nested::clone),
        "flattened" => run(job, Flattened::clone),
        "lists" => run(job, Vec::<[f32; 2]>::clone),
        "tensor" => run(job, Input::<[f32; 2]>::len),
        "cells" => run(job, filled),
        "late" => run(job, late),
        "point" => run(job, |_: &Numbered| vec![Point { x: 1.0, y: 2.0 }]),
        "other-point" => run(job, |_: &Numbered| {
            vec![BTreeMap::from([("x", 1.0), ("z", 2.0)])]
        }),
        "all" => filter(job, 1, 1.0),
        "tenths" => filter(job, 10, 1.0),
        "tenths-in-mev" => filter(job, 10, 1000.0),
        "twentieths" => filter(job, 20, 1.0),
        "slow" => run(job, slow),
        "panic" => run(job, |&Numbered { event }: &Numbered| {
            assert!(event < 3, "too late");
        }),
        // The job has a `--keep` too.
        "switch" => job
            .switch("keep", "")
            .run_with(async |_: &Setup, parameters: Parameters| {
                Ok(async move |_: &Numbered| Ok(Some(parameters.keep)))
            }),
        "copied" => {
            let job = job
                .config("/absent/sonic.toml")
                .built_in_config("keep = 'event'");
            run(job, |_: &Numbered| ())
        }
        "copied-bare" => run(job.config("/absent/sonic.toml"), |_: &Numbered| ()),
        _ => panic!("no such job"),
    }
}
