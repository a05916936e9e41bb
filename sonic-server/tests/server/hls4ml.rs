//! Models that are served from projects which real hls4ml has converted and compiled.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use sonic_runtime::{Client, Producer, Result, Settings, SonicModel};
use sonic_server::{Emulation, LocalServer};
use sonic_tests::{Edit, copy_folder, python, root, run_python};
use tempfile::TempDir;

use crate::support::{Program, announced, assert_mentions};

#[derive(Default, SonicModel)]
#[sonic(config = "tests/models/plain/config.pbtxt")]
struct PlainProducer;

impl Producer for PlainProducer {
    type Event = Vec<Vec<f32>>;
    type State = ();
    type Product = Vec<Vec<f32>>;

    fn acquire(&self, rows: &Self::Event, inputs: &mut PlainInputs) -> Result<()> {
        for row in rows {
            inputs.push().input.copy_from_slice(&row[..8]);
        }
        Ok(())
    }

    fn produce(&self, rows: &Self::Event, (): (), outputs: &PlainOutputs) -> Result<Self::Product> {
        let rows = rows.iter().zip(outputs.scores());
        Ok(rows
            .map(|(row, scores)| [&row[..8], scores].concat())
            .collect())
    }
}

#[derive(Default, SonicModel)]
#[sonic(config = "tests/models/mixed/config.pbtxt")]
struct MixedProducer;

impl Producer for MixedProducer {
    type Event = Vec<Vec<f32>>;
    type State = ();
    type Product = Vec<Vec<f32>>;

    fn acquire(&self, rows: &Self::Event, inputs: &mut MixedInputs) -> Result<()> {
        for row in rows {
            let entry = inputs.push();
            entry.tracks.copy_from_slice(&row[..6]);
            entry.hits.copy_from_slice(&row[6..10]);
        }
        Ok(())
    }

    fn produce(&self, rows: &Self::Event, (): (), outputs: &MixedOutputs) -> Result<Self::Product> {
        let rows = rows.iter().zip(outputs.energy()).zip(outputs.wide());
        Ok(rows
            .map(|((row, energy), wide)| [&row[..10], energy, wide].concat())
            .collect())
    }
}

fn models() -> PathBuf {
    root().join("sonic-server/tests/models")
}

/// A compiled project, and rows of its inputs followed by what `predict` makes of them.
struct Converted {
    folder: TempDir,
    rows: Vec<Vec<f32>>,
}

impl Converted {
    fn new(model: &str, backend: &str, io_type: &str) -> Option<Self> {
        let folder = TempDir::new().unwrap();
        let arguments = [
            folder.path().as_os_str(),
            model.as_ref(),
            backend.as_ref(),
            OsStr::new(io_type),
        ];
        run_python(
            &python()?,
            "sonic-server/tests/python/hls_project.py",
            &arguments,
        );
        let bytes = fs::read(folder.path().join("rows.f32")).unwrap();
        let values: Vec<f32> = bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect();
        let rows = values
            .chunks(values.len() / 1000)
            .map(<[f32]>::to_vec)
            .collect();
        Some(Self { folder, rows })
    }

    fn project(&self) -> PathBuf {
        self.folder.path().join("project")
    }

    /// Each of four clients sends every row, at once and in events of its own size. Gives how
    /// many values they counted as overflowed.
    fn assert_predicts<P>(&self, servers: &[SocketAddr]) -> u64
    where
        P: Producer<Event = Vec<Vec<f32>>, Product = Vec<Vec<f32>>> + Default,
    {
        let bits = |row: &Vec<f32>| row.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
        let run = |(size, server): (usize, &SocketAddr)| {
            let client = Client::new(Settings::new().server(*server).allow_wrapping(true)).unwrap();
            let producer = client.connect_blocking(P::default()).unwrap();
            for rows in self.rows.chunks(size) {
                let found = producer.process_blocking(&rows.to_vec()).unwrap();
                assert_eq!(found.len(), rows.len());
                for (found, expected) in found.iter().zip(rows) {
                    assert!(bits(found) == bits(expected), "{found:?}, not {expected:?}");
                }
            }
            client
                .stats()
                .losses
                .values()
                .map(|losses| losses.overflowed)
                .sum::<u64>()
        };
        thread::scope(|scope| {
            let clients = [3, 17, 64, 1000].into_iter().zip(servers.iter().cycle());
            let running: Vec<_> = clients
                .map(|client| scope.spawn(move || run(client)))
                .collect();
            running
                .into_iter()
                .map(|client| client.join().unwrap())
                .sum()
        })
    }

    fn start(&self, model: &str, side: &str) -> Program {
        let project = format!("{model}={}", self.project().display());
        Program::start(&models(), &["--hls4ml", &project, side, "--threads", "4"]).unwrap()
    }
}

fn serve(models: &Path, emulation: Emulation, project: &Path) -> Result<LocalServer, String> {
    let server = LocalServer::new(models).emulate(emulation.hls4ml("plain", project));
    server.load("plain").map_err(|error| error.to_string())?;
    Ok(server)
}

#[test]
fn one_precision_gives_what_predict_gives_in_both_modes() {
    let Some(converted) = Converted::new("plain", "Vitis", "io_parallel") else {
        return;
    };
    let client_converts = converted.start("plain", "--fpga=client");
    assert!(converted.assert_predicts::<PlainProducer>(&[client_converts.address]) > 1000);

    let server_converts = converted.start("plain", "--fpga=server");
    assert!(converted.assert_predicts::<PlainProducer>(&[server_converts.address]) > 1000);

    // A client takes the two modes for one function, and a project with other weights for another.
    let arithmetic = |program: &Program| {
        let settings = Settings::new().server(program.address).allow_wrapping(true);
        let client = Client::new(settings).unwrap();
        let plain = client.connect_blocking(PlainProducer).unwrap();
        plain
            .process_blocking(&converted.rows[..1].to_vec())
            .unwrap();
        let stats = client.stats();
        stats.converters["plain"]
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(arithmetic(&client_converts), arithmetic(&server_converts));
    let weights = converted.project().join("firmware/weights");
    let mut files = fs::read_dir(weights)
        .unwrap()
        .map(|own| own.unwrap().path());
    let file = (files.find(|path| path.extension() == Some("txt".as_ref()))).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    fs::write(file, format!("0.4375,{}", text.split_once(',').unwrap().1)).unwrap();
    let retrained = converted.start("plain", "--fpga=client");
    assert_ne!(arithmetic(&client_converts), arithmetic(&retrained));

    assert_mentions(
        &server_converts.stop(),
        &["tensor `input` of `plain`", "overflowed"],
    );
}

#[tokio::test]
async fn two_inputs_of_mixed_precisions_give_what_predict_gives_in_both_modes() {
    let Some(converted) = Converted::new("mixed", "Vivado", "io_parallel") else {
        return;
    };
    let program = converted.start("mixed", "--fpga=client");
    assert_eq!(
        announced(&program, "mixed").await,
        [
            "hits_DataConverter:ap_int<6> UINT8",
            "tracks_DataConverter:ap_ufixed<32,5> UINT32",
            "energy_DataConverter:ap_fixed<30,4,AP_RND,AP_SAT> UINT32",
            "wide FP32",
        ]
    );
    assert!(converted.assert_predicts::<MixedProducer>(&[program.address]) > 1000);
    assert_mentions(
        &program.stop(),
        &["ap_fixed<40,12>, which no converter has"],
    );

    let program = converted.start("mixed", "--fpga=server");
    assert_eq!(
        announced(&program, "mixed").await,
        ["hits FP32", "tracks FP32", "energy FP32", "wide FP32"]
    );
    converted.assert_predicts::<MixedProducer>(&[program.address]);
}

/// Two servers in one process share the library's statics, and a stream is such a static.
#[test]
fn streams_and_ac_types_give_what_predict_gives_from_two_servers_in_one_process() {
    for (backend, io_type) in [("Vitis", "io_stream"), ("Quartus", "io_parallel")] {
        let Some(converted) = Converted::new("plain", backend, io_type) else {
            return;
        };
        let servers = [Emulation::client_converts(), Emulation::server_converts()]
            .map(|emulation| serve(&models(), emulation, &converted.project()).unwrap());
        let addresses = servers.each_ref().map(|server| server.start().unwrap());
        assert!(converted.assert_predicts::<PlainProducer>(&addresses) > 1000);
    }
}

#[test]
fn a_project_that_is_damaged_moved_or_for_another_config_is_an_error() {
    let Some(converted) = Converted::new("plain", "Vitis", "io_parallel") else {
        return;
    };
    // First, since the system's loader does not read again a library that it has loaded.
    refuses_damage(&converted.project());
    refuses_other_configs(&converted);

    let error =
        |project: &Path| serve(&models(), Emulation::client_converts(), project).unwrap_err();
    let (project, copy) = (converted.project(), converted.folder.path().join("copy"));
    copy_folder(&project, &copy);
    assert_mentions(
        &error(&copy),
        &["copy: this project has been moved or copied"],
    );

    // A server that has loaded a project no longer needs its folder.
    let running = serve(&models(), Emulation::client_converts(), &project).unwrap();
    fs::remove_dir_all(&project).unwrap();
    assert_mentions(&error(&copy), &["has been moved", "Compile it again"]);
    assert_mentions(
        &error(&project),
        &["project: there is no hls4ml_config.yml"],
    );
    converted.assert_predicts::<PlainProducer>(&[running.start().unwrap()]);
}

fn refuses_other_configs(converted: &Converted) {
    let config = fs::read_to_string(models().join("plain/config.pbtxt")).unwrap();
    let repository = TempDir::new().unwrap();
    let model = repository.path().join("plain");
    fs::create_dir_all(model.join("1")).unwrap();
    let serve_edited = |from: &str, to: &str, emulation| {
        fs::write(model.join("config.pbtxt"), config.edited(from, to)).unwrap();
        serve(repository.path(), emulation, &converted.project())
    };
    let input = r#""input", data_type: TYPE_FP32"#;
    for (from, to, reason) in [
        ("[8]", "[9]", "its shape is [9] here and [8] there"),
        ("[8]", "[2, 4]", "its shape is [2, 4] here"),
        ("[3]", "[-1]", "output `scores` is `layer"),
        (
            "output {",
            "input { name: 'more' data_type: TYPE_FP32 dims: 1 } output {",
            "its inputs must pair with",
        ),
        (
            &format!("max_batch_size: 64\ninput {{ name: {input}, dims: ["),
            &format!("input {{ name: {input}, dims: [-1, "),
            "all tensors or none",
        ),
        ("[8]", "[8], optional: true", "optional"),
        (input, "'input', data_type: TYPE_INT32", "it is INT32 here"),
        (
            input,
            "'input_DataConverter:ap_fixed<16,7>', data_type: TYPE_UINT16",
            "`ap_fixed<16,6>` there",
        ),
    ] {
        let error = serve_edited(from, to, Emulation::client_converts()).unwrap_err();
        assert_mentions(&error, &["config.pbtxt: ", reason]);
    }
    let error = serve_edited("", "", Emulation::client_converts().converter("fp16")).unwrap_err();
    assert_mentions(&error, &["`fp16`", "only the project"]);
    let misspelt = Emulation::client_converts().hls4ml("plane", "project");
    assert_mentions(
        &serve_edited("", "", misspelt).unwrap_err(),
        &["no model `plane`"],
    );

    let fpga_copy = "'input_DataConverter:FloatApFixed16F6Converter', data_type: TYPE_UINT16";
    let server = serve_edited(input, fpga_copy, Emulation::server_converts()).unwrap();
    converted.assert_predicts::<PlainProducer>(&[server.start().unwrap()]);

    // Being in the repository is not enough for a project to be loaded.
    copy_folder(&converted.project(), &model.join("1"));
    let unasked = LocalServer::new(repository.path()).emulate(Emulation::client_converts());
    assert_mentions(
        &unasked.load("plain").unwrap_err().to_string(),
        &["only ONNX networks"],
    );
}

/// Most of these would end the process, or corrupt its memory, if the library were called.
fn refuses_damage(project: &Path) {
    let find = |folder: &str, start: &str, end: &str| {
        let paths = fs::read_dir(project.join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut named = paths.filter(|path| {
            let name = path.file_name().unwrap().to_str().unwrap();
            name.starts_with(start) && name.ends_with(end)
        });
        named.next().unwrap()
    };
    let (library, weights) = (
        find("firmware", "", ".so"),
        find("firmware/weights", "w", ".txt"),
    );
    let (settings, bridge) = (
        project.join("hls4ml_config.yml"),
        project.join("myproject_bridge.cpp"),
    );
    let replaced = |path: &Path, from: &str, to: &str| {
        Some(
            fs::read_to_string(path)
                .unwrap()
                .edited(from, to)
                .into_bytes(),
        )
    };
    let image = fs::read(&library).unwrap();
    for (path, damaged, reason) in [
        (&library, None, "the project is not compiled"),
        (
            &library,
            Some(image[..image.len() / 4].to_vec()),
            "cut short",
        ),
        (
            &library,
            Some([b"text", &image[4..]].concat()),
            "cannot be loaded",
        ),
        (&weights, None, ".txt: No such file"),
        (
            &weights,
            replaced(&weights, ",", ", 1,"),
            "but the network reads",
        ),
        (&weights, replaced(&weights, ", ", ", x"), "is not a weight"),
        (
            &settings,
            replaced(&settings, "  - 8", "  - 4"),
            "`x` has 8 values",
        ),
        (
            &settings,
            replaced(&settings, "  - 8", "  - many"),
            "hls4ml_config.yml: ",
        ),
        (
            &settings,
            replaced(&settings, "ProjectName: ", "ProjectName: ../"),
            "is not one word",
        ),
        (
            &bridge,
            replaced(&bridge, "double *x,", "double *x, double *y,"),
            "not those that it converts",
        ),
    ] {
        let sound = fs::read(path).unwrap();
        fs::remove_file(path).unwrap();
        if let Some(damaged) = damaged {
            fs::write(path, damaged).unwrap();
        }
        assert_mentions(
            &serve(&models(), Emulation::client_converts(), project).unwrap_err(),
            &[reason],
        );
        fs::write(path, sound).unwrap();
    }
}

#[test]
fn a_project_that_does_not_load_stops_the_program_though_other_models_load() {
    let error = |flag| Program::start(&crate::support::models(), &["--hls4ml", flag]).unwrap_err();
    assert_mentions(
        &error("facile_all_v2=absent"),
        &["absent: there is no hls4ml_config.yml"],
    );
    assert_mentions(
        &error("facile=absent"),
        &["no model `facile`", "facile_all_v2"],
    );
    assert_mentions(&error("absent"), &["expected MODEL=PROJECT_DIR"]);
}
