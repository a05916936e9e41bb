//! Times each converter against a `memcpy` of its input: `cargo bench --bench convert`.
//!
//! Fails if a converter takes longer than its limit.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use sonic_runtime::convert::{Conversion, Registry};

/// One FACILE event.
const VALUES: usize = 16_000 * 47;
const ROUNDS: usize = 301;

/// Each converter, and how many times as long as `memcpy` its encoding may take.
const CASES: [(&str, Option<f64>); 8] = [
    ("ap_fixed<16,6>", Some(1.5)),
    ("ap_fixed<16,6,AP_RND,AP_SAT>", Some(3.0)),
    ("ap_fixed<16,6,AP_RND_CONV,AP_SAT>", Some(3.0)),
    ("ap_fixed<8,3>", None),
    ("ap_fixed<18,8>", None),
    // Truncating to steps above 1 uses the portable encoder.
    ("ap_fixed<8,10>", None),
    ("fp16", None),
    ("bf16", None),
];

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> ExitCode {
    // A fifth of these overflow `ap_fixed<16,6>`, so the counting has work to do.
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<f32> = (0..VALUES).map(|_| (rng.f32() - 0.5) * 80.0).collect();
    let mut copy = values.clone();
    let mut status = ExitCode::SUCCESS;

    println!("| Converter | memcpy, ns a value | Encode / memcpy | Decode / memcpy |");
    println!("|---|---|---|---|");
    for (name, limit) in CASES {
        let Ok(Conversion::Converted(converter)) = Registry::default().find(name) else {
            panic!("{name} is not a built-in converter");
        };
        let size = converter
            .wire_type()
            .size()
            .expect("wire types have a size");
        let mut wire = vec![0; VALUES * size];

        // The three take turns, so that a change in the machine's load meets them alike.
        let rounds: Vec<_> = (0..ROUNDS)
            .map(|_| {
                [
                    seconds(|| black_box(&mut copy).copy_from_slice(black_box(&values))),
                    seconds(|| {
                        black_box(converter.encode(black_box(&values), &mut wire));
                    }),
                    seconds(|| converter.decode(&wire, black_box(&mut copy))),
                ]
            })
            .collect();
        let [memcpy, encode, decode] =
            [0, 1, 2].map(|i| median(rounds.iter().map(|round| round[i])));

        #[expect(clippy::cast_precision_loss, reason = "the count is small")]
        let nanoseconds = memcpy * 1e9 / VALUES as f64;
        let (encode, decode) = (encode / memcpy, decode / memcpy);
        println!("| `{name}` | {nanoseconds:.2} | {encode:.2} | {decode:.2} |");
        if let Some(limit) = limit.filter(|&limit| encode > limit) {
            eprintln!("{name} takes more than {limit} times as long as memcpy");
            status = ExitCode::FAILURE;
        }
    }
    status
}
