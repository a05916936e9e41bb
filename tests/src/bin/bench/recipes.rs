//! Whole jobs of recipes: beside other programs that do the same, and on larger inputs.

use std::net::SocketAddr;
use std::process::Command;

use sonic_tests::{root, shared};

use crate::clients::TUNED_ALLOCATOR;
use crate::experiments::beside_this_program;
use crate::jobs;
use crate::report::Report;
use crate::workplace::{Usage, Workplace};

/// A recipe that has a peer in `bench_recipes.py`.
struct Case {
    name: &'static str,
    recipe: &'static str,
    /// Of its long file. The short one has a tenth.
    events: u32,
    /// The peer's ways to make the inputs.
    peers: &'static [&'static str],
    /// Whether it has a table of indices, which a third file makes ten times as long.
    has_table: bool,
}

const CASES: [Case; 2] = [
    Case {
        name: "muon",
        recipe: "tests/src/bin/bench/muon.toml",
        events: 2_000_000,
        peers: &["numpy", "awkward"],
        has_table: false,
    },
    Case {
        name: "particlenet",
        recipe: "recipes/particlenet.toml",
        events: 20_000,
        peers: &["numpy"],
        has_table: true,
    },
];

/// On how many events a peer's inputs are compared with the recipe's.
const CHECKED_EVENTS: u32 = 200;

pub(crate) struct Recipes {
    place: Workplace,
    server: String,
    /// What each number of events is divided by.
    shrink: u32,
}

impl Recipes {
    /// `None` without CMS's events, which the files repeat.
    pub(crate) fn prepare(shrink: u32, server: SocketAddr) -> Option<Self> {
        let (source, place) = (shared("cms/events")?, Workplace::new()?);
        let mut script = place.script("bench_events.py");
        script.arg(source.join("pfnano.parquet")).arg("deepmet");
        place.run(script.arg((jobs::EVENTS / shrink).to_string()));

        let recipes = Self {
            place,
            server: server.to_string(),
            shrink,
        };
        for case in &CASES {
            let make = |size: &str, events: u32, repeats: &str| {
                let mut script = recipes.place.script("bench_collections.py");
                script.arg(case.name).arg(source.join("pfnano.root"));
                script.args([&case.file(size), &events.to_string(), repeats]);
                recipes.place.run(&mut script);
            };
            let events = case.events / shrink;
            make("checked", CHECKED_EVENTS, "1");
            recipes.check_peers(case);
            make("long", events, "1");
            make("short", events / 10, "1");
            if case.has_table {
                make("crowded", events / 10, "10");
            }
        }
        Some(recipes)
    }

    /// Panics unless each peer gives the model what the recipe does.
    fn check_peers(&self, case: &Case) {
        let (file, entries) = (case.file("checked"), "entries.jsonl");
        let mut job = self.job(case.recipe, &file, entries);
        self.place.run(job.arg("--entries"));
        for way in case.peers {
            let mut peer = self.peer(case, way, &file);
            self.place.run(peer.args(["--same-as", entries]));
        }
    }

    pub(crate) fn compare(&self, report: &mut Report) {
        self.deepmet(report);
        for case in &CASES {
            let ours = |size| {
                let job = self.job(case.recipe, &case.file(size), "sonic.parquet");
                self.place.measure(&job)
            };
            let (events, long, short) = (case.events / self.shrink, ours("long"), ours("short"));
            record(report, case.name, "sonic", long, events);
            for way in case.peers {
                let mut peer = self.peer(case, way, &case.file("long"));
                peer.args([&self.server, "python.parquet"]);
                let usage = self.place.measure(peer.envs(TUNED_ALLOCATOR));
                record(report, case.name, way, usage, events);
            }

            let memory = format!("recipe_{}_peak_megabytes", case.name);
            report.add(&memory, "sonic_tenth_of_events", short.megabytes);
            let mut scaling = |what: &str, larger: Usage| {
                let name = format!("{}_{what}", case.name);
                report.add(
                    "recipe_cpu_ratio_for_ten_times",
                    &name,
                    larger.cpu / short.cpu,
                );
            };
            scaling("events", long);
            if case.has_table {
                let crowded = ours("crowded");
                scaling("table", crowded);
                report.add(&memory, "sonic_tenth_with_long_table", crowded.megabytes);
            }
        }
    }

    fn deepmet(&self, report: &mut Report) {
        let mut by_hand = Command::new(beside_this_program("sonic-producers"));
        by_hand.args(["deepmet-pfnano", "deepmet"]);
        self.add_flags(&mut by_hand, "sonic.parquet");
        let recipe = self.job("recipes/deepmet.toml", "deepmet", "sonic.parquet");
        for (name, mut job) in [("sonic", recipe), ("hand_written", by_hand)] {
            job.args(["--keep", "run,luminosityBlock,event"]);
            let usage = self.place.measure(&job);
            record(report, "deepmet", name, usage, jobs::EVENTS / self.shrink);
        }
    }

    fn job(&self, recipe: &str, file: &str, out: &str) -> Command {
        let mut job = Command::new(beside_this_program("sonic"));
        job.arg("run").arg(root().join(recipe)).arg(file);
        self.add_flags(&mut job, out);
        job
    }

    fn add_flags(&self, job: &mut Command, out: &str) {
        job.args(["--server", &self.server, "--out", out]);
        job.args("--overwrite --quiet --set use_shared_memory=false".split(' '));
    }

    fn peer(&self, case: &Case, way: &str, file: &str) -> Command {
        let mut peer = self.place.script("bench_recipes.py");
        peer.args([case.name, way, file]);
        peer
    }
}

impl Case {
    fn file(&self, size: &str) -> String {
        format!("{}-{size}.parquet", self.name)
    }
}

fn record(report: &mut Report, recipe: &str, name: &str, usage: Usage, events: u32) {
    let group = |figure| format!("recipe_{recipe}_{figure}");
    let nanoseconds = usage.cpu * 1e9 / f64::from(events);
    report.add(&group("cpu_ns_per_event"), name, nanoseconds);
    report.add(&group("peak_megabytes"), name, usage.megabytes);
}
