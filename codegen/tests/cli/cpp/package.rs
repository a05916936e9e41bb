//! The files of a CMSSW package, and the flags that ask for one.

use std::process::Command;

use sonic_tests::{Edit, python, root};

use super::area::{Area, diagnose};
use crate::support::{Ran, SMALL, Sandbox, assert_has, code_blocks, codegen, run, shell};

const CMSSW: [&str; 3] = ["--target=cmssw", "--package", "Reco/Tag"];

fn scaffold(sandbox: &Sandbox, model: &str, flags: &[&str]) -> Ran {
    run(codegen(CMSSW)
        .arg(root().join(model))
        .args(flags)
        .current_dir(sandbox.path("")))
}

#[test]
fn a_package_has_the_layout_of_cmssw() {
    let sandbox = Sandbox::new();
    let ran = scaffold(&sandbox, "models/deepmet", &["--model-version=1"]).success();
    assert_eq!(
        ran.stdout,
        "cd Reco/Tag && scram b && cmsRun test/deepMetProducer_cfg.py --address HOST\n"
    );
    let pages = [
        "README.md",
        "plugins/BuildFile.xml",
        "plugins/DeepMetProducer.cc",
        "python/deepMetProducer_cff.py",
        "test/BuildFile.xml",
        "test/deepMetProducer_cfg.py",
    ];
    let mut expected = [
        &pages[..],
        &["data/models/deepmet/config.pbtxt", "plugins/DeepMetModel.h"],
    ]
    .concat();
    expected.sort_unstable();
    assert_eq!(sandbox.files("Reco/Tag"), expected);
    let read = |file| sandbox.read(&format!("Reco/Tag/{file}"));
    assert_has(
        &read("plugins/DeepMetModel.h"),
        &["#ifndef Reco_Tag_DeepMetModel_h\n"],
    );
    let all = pages.map(|page| format!("==> {page}\n{}", read(page)));
    insta::assert_snapshot!(all.join("\n"));

    scaffold(&sandbox, "models/deepmet", &[]).failure(&["Reco/Tag already exists"]);
    let check = [
        "bindings",
        "Reco/Tag/data/models/deepmet",
        "--target=cmssw",
        "--model-version=1",
    ];
    sandbox
        .codegen(&[&check[..], &["--check=Reco/Tag/plugins/DeepMetModel.h"]].concat())
        .success();
}

#[test]
fn the_command_in_the_readme_writes_the_same_header() {
    let sandbox = Sandbox::new();
    let flags = [
        "--name=HGCal",
        "--rename=softmax=p",
        "--outputs=softmax",
        "--model-version=2",
    ];
    scaffold(&sandbox, "models/particlenet_AK4", &flags).success();
    let (header, readme) = (
        sandbox.read("Reco/Tag/plugins/HGCalModel.h"),
        sandbox.read("Reco/Tag/README.md"),
    );
    assert_has(&header, &["extendFromFeatures", "p_scores()"]);
    assert_has(
        &sandbox.read("Reco/Tag/python/hgCalProducer_cff.py"),
        &["outputs = [\n            \"softmax\",\n"],
    );

    let command = readme
        .lines()
        .find(|line| line.starts_with("sonic-codegen"))
        .unwrap();
    sandbox.write("Reco/Tag/plugins/HGCalModel.h", "");
    for command in [command, &command.edited(">", "--check")] {
        run(shell(command).current_dir(sandbox.path("Reco/Tag"))).success();
    }
    assert_eq!(sandbox.read("Reco/Tag/plugins/HGCalModel.h"), header);
}

#[test]
fn modules_are_formatted_as_cmssw_wants() {
    let Some(python) = python() else { return };
    for (model, kind) in [
        ("deepmet", "producer"),
        ("particlenet_AK4", "filter"),
        ("facile_all_v2", "analyzer"),
    ] {
        let sandbox = Sandbox::new();
        scaffold(&sandbox, &format!("models/{model}"), &["--module", kind]).success();
        let mut command = Command::new(python.with_file_name("clang-format"));
        command.arg(format!(
            "--style=file:{}",
            root().join(".clang-format").display()
        ));
        let sources = sandbox
            .files("Reco/Tag/plugins")
            .into_iter()
            .filter(|file| file != "BuildFile.xml");
        run(command
            .args(["--dry-run", "--Werror"])
            .args(sources)
            .current_dir(sandbox.path("Reco/Tag/plugins")))
        .success();
    }
}

#[test]
fn a_type_that_cmssw_cannot_send_is_refused_by_name() {
    let sandbox = Sandbox::new();
    scaffold(&sandbox, "tests/configs/datatypes", &[]).failure(&[
        "input `bf16` is BF16",
        "input `string` is BYTES",
        "output `string_out` is BYTES",
        "config.pbtxt:18:",
    ]);
    assert_eq!(sandbox.files(""), [""; 0]);

    let words = "output { name: 'words' data_type: TYPE_STRING dims: 1 }";
    sandbox.write("m/config.pbtxt", [SMALL, words].concat());
    sandbox
        .codegen(&["check", "m/config.pbtxt", "--target=cmssw"])
        .failure(&["output `words`", "--outputs"]);
    sandbox
        .codegen(&["check", "m/config.pbtxt", "--target=cmssw", "--outputs=y"])
        .success();
    sandbox
        .codegen(&["check", "m/config.pbtxt", "--target=cpp"])
        .success();
}

#[test]
fn flags_that_do_not_go_together_are_a_wrong_command_line() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", SMALL);
    for (line, reason) in [
        ("m --target=cmssw", "--package"),
        (
            "m --target=cpp",
            "sonic-codegen bindings MODEL --target cpp",
        ),
        ("m --package=A/B", "needs `--target cmssw`"),
        ("m --module=filter", "--package"),
        ("m --target=cmssw --package=A/B --no-derive", "--no-derive"),
        (
            "m --target=cmssw --package=A/B --runtime-path=.",
            "--runtime-path",
        ),
        ("m --target=cmssw --package=A", "expected Subsystem/Package"),
        (
            "m --target=cmssw --package=A/B/C",
            "expected Subsystem/Package",
        ),
        (
            "m --target=cmssw --package=../B",
            "expected Subsystem/Package",
        ),
        (
            "m --target=cmssw --package=A/B\"<",
            "expected Subsystem/Package",
        ),
        (
            "m --target=cmssw --package=A/None",
            "expected Subsystem/Package",
        ),
        (
            "bindings m --target=cpp --package=A/B",
            "needs `--target cmssw`",
        ),
        (
            "bindings m --target=cpp --implement-for=T",
            "needs `--target rust`",
        ),
    ] {
        let output = codegen(line.split(' '))
            .current_dir(sandbox.path(""))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2), "{line}");
        assert_has(&String::from_utf8_lossy(&output.stderr), &[reason]);
    }
    assert_eq!(sandbox.files(""), ["m/config.pbtxt"]);
}

#[test]
fn the_cpp_in_the_manual_compiles() {
    let Some(area) = Area::new() else { return };
    area.package("Test/Facile", "models/facile_all_v2", &[]);
    area.header("DeepMet", "models/deepmet")
        .header("ParticleNet", "models/particlenet_AK4");
    let blocks = ["docs/cpp.md", "docs/cmssw.md"]
        .into_iter()
        .flat_map(code_blocks);
    let blocks: Vec<_> = blocks
        .filter(|(info, _)| info == "cpp")
        .map(|(_, text)| text)
        .collect();
    assert!(blocks.len() >= 4);
    area.0.write("manual.cc", blocks.concat());
    let includes = [
        "DeepMet.h",
        "ParticleNet.h",
        "Test/Facile/plugins/FacileModel.h",
        "Modules.h",
    ];
    area.unite(includes.into_iter().chain(["manual.cc"]));
    diagnose(area.cmssw_compiler("g++", "c++17"), "all.cc").success();
}
