//! Jobs under the stand-in for CMSSW, in one program that has every module and the sanitizers.

use std::fmt::Write;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;
use sonic_tests::{copy_folder, python, root};

use super::area::{Area, SANITIZERS, fixture};
use crate::support::{Ran, Sandbox, run};

/// The model of `EchoProducer`.
pub(super) const ECHO: &str = r#"
    name: "echo" backend: "python" max_batch_size: 3 instance_group { kind: KIND_CPU }
    input { name: "hits" data_type: TYPE_FP32 dims: -1 }
    input { name: "gain" data_type: TYPE_FP32 dims: 1 optional: true }
    output { name: "hits_out" data_type: TYPE_FP32 dims: -1 }
    output { name: "gain_out" data_type: TYPE_FP32 dims: 1 }
"#;

/// The types of a model that has an input and an output of each that CMSSW can send.
pub(super) const SENDABLE: &str =
    "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64";

pub(super) fn types_config() -> String {
    let pair = |datatype| {
        format!(
            "input {{ name: 'x_{datatype}' data_type: TYPE_{datatype} dims: 2 }}
             output {{ name: '{datatype}' data_type: TYPE_{datatype} dims: 2 }}\n"
        )
    };
    let tensors: Vec<_> = SENDABLE.split(' ').map(pair).collect();
    let head =
        r#"name: "types" backend: "python" max_batch_size: 4 instance_group { kind: KIND_CPU }"#;
    format!("{head}\n{}", tensors.concat())
}

/// A config as an FPGA's copy has it, in which the model's tensors are FP32 on a GPU.
pub(super) const SUFFIXED: &str = r#"
    name: "suffixed" backend: "python" max_batch_size: 4 instance_group { kind: KIND_CPU }
    input { name: "x_DataConverter:ap_ufixed<8,4>" data_type: TYPE_UINT8 dims: 2 }
    output { name: "y_DataConverter:ap_ufixed<8,3>" data_type: TYPE_UINT8 dims: 2 }
"#;

/// The folder of `a.out` and `src`.
fn built() -> Option<&'static Path> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    // Each test asks for itself, so that each says if it has to skip.
    let area = Area::new()?;
    Some(BUILT.get_or_init(|| build(&area)))
}

fn build(area: &Area) -> PathBuf {
    let write = |name: &str, config: &str| {
        area.0.write(format!("{name}/config.pbtxt"), config);
        area.0.path(name)
    };
    area.package("Unedited/Types", write("types", &types_config()), &[]);
    area.package("Unedited/Suffixed", write("suffixed", SUFFIXED), &[]);
    area.package(
        "Unedited/Tagger",
        "tests/configs/tagger",
        &["--module=filter"],
    );
    let flags = ["--module=analyzer", "--outputs=nodes_out"];
    area.package("Unedited/Unbatched", "tests/configs/unbatched", &flags);
    let mut modules = area.modules();

    area.package("RecoMET/DeepMet", "models/deepmet", &["--model-version=1"]);
    area.package("Test/Echo", write("echo", ECHO), &[]);
    area.package("Test/Facile", "models/facile_all_v2", &[]);
    area.package("Test/ParticleNet", "models/particlenet_AK4", &[]);
    modules.push(root().join("examples/cmssw/DeepMetProducer.cc"));
    let tested = ["Echo", "Facile", "ParticleNet"];
    modules.extend(tested.map(|name| fixture(&format!("modules/{name}Producer.cc"))));
    modules.extend(["standin/Client.cc", "standin/main.cc"].map(fixture));

    area.unite(modules);
    compile_once(area)
}

/// Keeps the program with its packages for as long as their text stays the same, so that tests in
/// other processes, and later runs, share one build.
fn compile_once(area: &Area) -> PathBuf {
    let compiler = || {
        let mut command = area.cmssw_compiler("g++", "c++17");
        command.args(SANITIZERS).arg("all.cc");
        command
    };
    let mut text = run(compiler().args(["-E", "-P"])).success().stdout;
    let files = area.0.files("src").into_iter();
    text.extend(files.map(|file| area.0.read(&format!("src/{file}"))));

    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cmssw");
    let lock = File::create(kept.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if fs::read_to_string(kept.join("text")).ok().as_ref() != Some(&text) {
        run(&mut compiler()).success();
        _ = fs::remove_dir_all(&kept);
        copy_folder(&area.0.path("src"), &kept.join("src"));
        fs::copy(area.0.path("a.out"), kept.join("a.out")).unwrap();
        fs::write(kept.join("text"), text).unwrap();
    }
    kept
}

/// What happened to one event.
#[derive(Debug, Deserialize)]
pub(super) struct Report {
    /// The shape of each input in each request.
    pub(super) requests: Vec<Value>,
    pub(super) products: Value,
    pub(super) log: Vec<String>,
    /// `passed`, `rejected`, or the text of an exception.
    pub(super) outcome: String,
}

impl Report {
    /// The product that has no instance name.
    #[track_caller]
    pub(super) fn numbers(&self) -> Vec<f64> {
        assert_eq!(self.outcome, "passed");
        Vec::deserialize(&self.products[""]).unwrap()
    }
}

/// A package's own test configuration, with any lines added at its end.
pub(super) struct Job {
    sandbox: Sandbox,
    command: Command,
    configuration: String,
}

impl Job {
    /// `None` if the test has to skip.
    pub(super) fn new(package: &str, server: SocketAddr) -> Option<Self> {
        let (python, built) = (python()?, built()?);
        let tests = built.join("src").join(package).join("test").read_dir();
        let mut tests = tests.unwrap().map(|entry| entry.unwrap().path());
        let test = tests.find(|path| path.extension() == Some("py".as_ref()));

        let sandbox = Sandbox::new();
        let mut command = Command::new(python);
        command
            .current_dir(sandbox.path(""))
            .args(["-B".into(), fixture("standin/cms_run.py")])
            .args([built.join("a.out"), built.join("src"), "cfg.py".into()])
            .arg(format!("--address={}", server.ip()))
            .arg(format!("--port={}", server.port()));
        Some(Self {
            sandbox,
            command,
            configuration: fs::read_to_string(test.unwrap()).unwrap(),
        })
    }

    /// Changes the module's parameters, as the arguments of `clone` in Python.
    pub(super) fn with(mut self, changes: &str) -> Self {
        writeln!(
            self.configuration,
            "process.path = process.path.clone({changes})"
        )
        .unwrap();
        self
    }

    /// Gives the job a copy of its model's config with other text.
    pub(super) fn with_local_config(self, config: &str) -> Self {
        let path = self
            .sandbox
            .write("config.pbtxt", config)
            .path("config.pbtxt");
        self.with(&format!(
            "Client=dict(modelConfigPath='{}')",
            path.display()
        ))
    }

    /// Takes the place of the empty source. `events` is a list of lists of records.
    pub(super) fn reading(mut self, events: &Value) -> Self {
        let lines: Vec<_> = events
            .as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .collect();
        self.sandbox.write("events.jsonl", lines.join("\n"));
        self.configuration += "process.source = cms.Source('JsonSource', file='events.jsonl')\n";
        self
    }

    pub(super) fn attempt(mut self) -> Ran {
        self.sandbox.write("cfg.py", &self.configuration);
        run(&mut self.command)
    }

    #[track_caller]
    pub(super) fn run(self) -> Vec<Report> {
        let printed = self.attempt().success().stdout;
        let report = |line| serde_json::from_str(line).unwrap();
        printed.lines().map(report).collect()
    }
}
