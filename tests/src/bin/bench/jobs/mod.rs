//! Whole jobs, from the start of the process to its exit, beside their floors and their peers.

mod case;
mod ratios;

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;
use sonic_tests::{root, shared};

use self::case::{Case, DEEPMET, Events, MUON, PARTICLENET};
use crate::clients::TUNED_ALLOCATOR;
use crate::experiments::beside_this_program;
use crate::report::Report;
use crate::workplace::{Usage, Workplace};

const CASES: [&Case; 3] = [&DEEPMET, &MUON, &PARTICLENET];

/// On how many events a peer's inputs are compared with the recipe's.
const CHECKED_EVENTS: u32 = 200;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Part {
    /// From Parquet, against Triton
    Parquet,
    /// From ROOT, against Triton
    Root,
    /// From Parquet, with no server
    Local,
    /// What ten times the input costs
    Scaling,
}

impl Part {
    fn group(self, case: &Case, figure: &str) -> String {
        let name = self.to_possible_value().expect("none is hidden");
        format!("{}_{}_{figure}", name.get_name(), case.name)
    }
}

pub(crate) struct Jobs {
    place: Workplace,
    /// CMS's events and models.
    cms: PathBuf,
    server: String,
    /// What each number of events is divided by.
    shrink: u32,
}

impl Jobs {
    /// `None` without CMS's events, which the files repeat.
    pub(crate) fn prepare(shrink: u32, server: SocketAddr) -> Option<Self> {
        let jobs = Self {
            cms: shared("cms")?,
            place: Workplace::new()?,
            server: server.to_string(),
            shrink,
        };
        for case in CASES {
            let few = jobs.events(case, CHECKED_EVENTS, "parquet", 0);
            for way in case.peers {
                let entries = jobs.entries(case, &few, "jsonl");
                (jobs.place).run(jobs.peer(case, way, &few).args(["--same-as", &entries]));
            }
        }
        Some(jobs)
    }

    /// One turn of each contender.
    pub(crate) fn compare(&self, part: Part, report: &mut Report) {
        for case in CASES {
            let format = if part == Part::Root {
                "root"
            } else {
                "parquet"
            };
            let events = self.events(case, case.events_for(part) / self.shrink, format, 0);
            let contenders = match part {
                Part::Parquet | Part::Root => self.with_server(case, &events, format),
                Part::Local => self.with_no_server(case, &events),
                Part::Scaling => self.on_more(case, &events),
            };
            for (name, command) in contenders {
                let Usage {
                    cpu,
                    seconds,
                    megabytes,
                } = self.place.measure(&command);
                let mut add = |figure, value| report.add(&part.group(case, figure), &name, value);
                let per_event = 1e6 / f64::from(events.count);
                add(ratios::CPU, cpu * per_event);
                if name.starts_with("sonic") && part == Part::Local {
                    add(ratios::WALL, seconds * per_event);
                }
                if !name.starts_with("floor") {
                    add("peak_megabytes", megabytes);
                }
            }
        }
    }

    pub(crate) fn add_ratios(part: Part, report: &mut Report) {
        for case in CASES {
            ratios::add(report, |figure| part.group(case, figure));
        }
    }

    fn with_server(&self, case: &Case, events: &Events, format: &str) -> Vec<(String, Command)> {
        let (is_root, out) = (format == "root", format!("out.{format}"));
        let mut all = self.readers(case, events, is_root);
        all.push(("floor_socket".into(), self.floor(case, events, &["socket"])));
        let mut ours = self.job(is_root, case, events, &out);
        self.add_server(&mut ours);
        all.push(("sonic".into(), ours));
        for way in case.peers.iter().filter(|_| !is_root) {
            let mut peer = self.peer(case, way, events);
            peer.args([&self.server, &out]);
            all.push((format!("python_{way}"), peer));
        }
        if case.name == DEEPMET.name {
            let mut by_hand = self.program("sonic-producers", is_root);
            by_hand.arg("deepmet-pfnano");
            Self::add_files(&mut by_hand, case, events, &out);
            self.add_server(&mut by_hand);
            all.push(("sonic_hand_written".into(), by_hand));
            for way in ["numpy"].into_iter().chain(is_root.then_some("coffea")) {
                let mut peer = self.tuned("bench_job.py");
                peer.args([&events.file, &self.server, &out]);
                peer.args((way == "coffea").then_some(way));
                all.push((format!("python_{way}"), peer));
            }
        }
        all
    }

    fn with_no_server(&self, case: &Case, events: &Events) -> Vec<(String, Command)> {
        let models = if case.name == MUON.name {
            if !self.place.has("models") {
                self.place.run(self.tuned("bench_forest.py").arg("models"));
            }
            PathBuf::from("models")
        } else {
            self.cms.join("models")
        };
        let network = models.join(case.model).join("1/model.onnx");
        let network = network.to_str().expect("the path is text");
        let mut all = self.readers(case, events, false);
        for size in case.batches {
            let engine = self.floor(case, events, &["engine", network, &size.to_string()]);
            all.push((format!("floor_engine_{size}"), engine));
        }
        let twice = ["engines", network, &case.batches[0].to_string()];
        all.push((
            "floor_with_two_engines".into(),
            self.floor(case, events, &twice),
        ));
        let recipe = fs::read_to_string(root().join(case.recipe)).expect("it is the project's");
        let own = |line: &str| match line.split_once(" = ") {
            Some(("model", _)) => format!("model = '{}'\n", models.join(case.model).display()),
            _ => format!("{line}\n"),
        };
        let file = format!("{}.toml", case.name);
        self.place
            .write(&file, &recipe.lines().map(own).collect::<String>());
        let ours = self.job_of(Path::new(&file), true, case, events, "out.parquet");
        let mut on_one_core = Command::new("taskset");
        on_one_core
            .args(["--cpu-list", "0"])
            .arg(ours.get_program());
        on_one_core.args(ours.get_args());
        all.extend([
            ("sonic".into(), ours),
            ("sonic_on_one_core".into(), on_one_core),
        ]);
        for way in case.peers.iter().filter(|_| case.name == MUON.name) {
            let mut peer = self.peer(case, way, events);
            peer.args([network, "out.parquet"]);
            all.push((format!("python_{way}"), peer));
        }
        all
    }

    /// The figures are all for each of the events of the smallest file.
    fn on_more(&self, case: &Case, events: &Events) -> Vec<(String, Command)> {
        let more = |times, variant| self.events(case, times * events.count, "parquet", variant);
        let mut files = vec![("sonic", more(1, 0)), ("ten_times_the_events", more(10, 0))];
        if case.name == DEEPMET.name {
            files.push(("a_thousand_more_columns", more(1, 1000)));
        } else if case.name == PARTICLENET.name {
            files.push(("ten_times_the_table", more(1, 9)));
        }
        let job = |(name, events): (&str, _)| {
            let mut job = self.job(false, case, &events, "out.parquet");
            self.add_server(&mut job);
            (name.to_owned(), job)
        };
        files.into_iter().map(job).collect()
    }

    fn events(&self, case: &Case, count: u32, format: &str, variant: u32) -> Events {
        let source = self.cms.join("events");
        case.events((&self.place, &source), count, format, variant)
    }

    /// The file of the tensors that the recipe makes of these events.
    fn entries(&self, case: &Case, events: &Events, format: &str) -> String {
        let file = format!("{}.entries.{format}", events.file);
        if !self.place.has(&file) {
            let mut job = self.job(false, case, events, &file);
            self.add_server(&mut job);
            self.place.run(job.arg("--entries"));
        }
        file
    }

    fn readers(&self, case: &Case, events: &Events, is_root: bool) -> Vec<(String, Command)> {
        let reader = |name: &&str| {
            let mut script = self.tuned("bench_floors.py");
            script.args([name, case.name, &events.file]);
            (format!("floor_reader_{name}"), script)
        };
        let names: &[_] = if is_root {
            &["uproot"]
        } else {
            &["pyarrow", "polars", "polars_by_group"]
        };
        names.iter().map(reader).collect()
    }

    /// A floor that takes as many ready tensors as these events have.
    fn floor(&self, case: &Case, events: &Events, arguments: &[&str]) -> Command {
        let few = self.events(case, case.tensor_events.min(events.count), "parquet", 0);
        let mut script = self.tuned("bench_floors.py");
        script
            .args(arguments)
            .arg(self.entries(case, &few, "parquet"));
        script.arg((f64::from(events.count) / f64::from(few.count)).to_string());
        script
    }

    /// One of our programs, as Cargo has built it or from its Python package.
    fn program(&self, name: &str, is_in_python: bool) -> Command {
        if !is_in_python {
            return Command::new(beside_this_program(name));
        }
        let mut python = self.place.python();
        python.args(["-m", &name.replace('-', "_")]);
        python
    }

    fn job(&self, is_in_python: bool, case: &Case, events: &Events, out: &str) -> Command {
        self.job_of(&root().join(case.recipe), is_in_python, case, events, out)
    }

    fn job_of(
        &self,
        recipe: &Path,
        is_in_python: bool,
        case: &Case,
        events: &Events,
        out: &str,
    ) -> Command {
        let mut sonic = self.program("sonic", is_in_python);
        sonic.arg("run").arg(recipe);
        Self::add_files(&mut sonic, case, events, out);
        sonic
    }

    fn add_files(job: &mut Command, case: &Case, events: &Events, out: &str) {
        job.args([&events.file, "--out", out, "--overwrite", "--quiet"]);
        if case.name == DEEPMET.name {
            job.args(["--keep", "run,luminosityBlock,event"]);
        }
    }

    fn add_server(&self, job: &mut Command) {
        job.args(["--server", &self.server, "--set", "use_shared_memory=false"]);
    }

    fn peer(&self, case: &Case, way: &str, events: &Events) -> Command {
        let mut peer = self.tuned("bench_recipes.py");
        peer.args([case.name, way, &events.file]);
        peer
    }

    fn tuned(&self, script: &str) -> Command {
        let mut script = self.place.script(script);
        script.envs(TUNED_ALLOCATOR);
        script
    }
}
