//! Headers and scaffolded modules compile without a warning, and their types do as they say.

use std::path::PathBuf;

use sonic_tests::{Edit, root};

use super::area::{Area, diagnose};
use crate::repository::cms_repository;
use crate::support::{SMALL, assert_has, run};

const DIALECTS: [(&str, &str); 4] = [
    ("g++", "c++17"),
    ("g++", "c++20"),
    ("clang++", "c++17"),
    ("clang++", "c++20"),
];

/// A module uses every tensor of its header, so the templates are compiled and not only parsed.
#[test]
fn the_40_cms_configs_compile_with_both_compilers_and_standards() {
    let Some(area) = Area::new() else { return };
    let Some(models) = cms_repository(&area.0) else {
        return;
    };
    let header = area.0.codegen(&["bindings", "cms", "--target=cpp"]);
    let header = header.success().stdout;
    assert_eq!(header.matches("\nnamespace sonic::models::").count(), 40);
    area.0.write("Cms.h", header);
    for (index, model) in models.iter().enumerate() {
        let kind = ["producer", "filter", "analyzer"][index % 3];
        area.package(&format!("Test/Full{index}"), model, &["--module", kind]);
    }
    area.unite([PathBuf::from("Cms.h")].into_iter().chain(area.modules()));
    for (compiler, standard) in DIALECTS {
        diagnose(area.cmssw_compiler(compiler, standard), "all.cc").success();
    }
}

#[test]
fn the_types_hold_what_they_are_given_and_refuse_what_does_not_fit() {
    let Some(area) = Area::new() else { return };
    for name in "Awkward Datatypes Labelled Linked Optional Rows Shapes Tagger Tau".split(' ') {
        area.header(name, format!("tests/configs/{}", name.to_lowercase()));
    }
    run(&mut area.program("types.cc", &["-Wframe-larger-than=65536"])).success();
    let source = root().join("tests/cpp/types.cc");
    let mut clang = area.compiler("clang++", "c++20");
    clang.arg("-Wpedantic");
    diagnose(clang, source.to_str().unwrap()).success();
}

/// Some of CMSSW's warnings come only from the optimiser.
#[test]
fn the_example_compiles_at_the_optimisation_of_cmssw() {
    let Some(area) = Area::new() else { return };
    area.package("RecoMET/DeepMet", "models/deepmet", &[]);
    let mut compiler = area.cmssw_compiler("g++", "c++20");
    compiler.args(["-O3", "-Wframe-larger-than=16384", "-S"]);
    run(compiler.arg(root().join("examples/cmssw/DeepMetProducer.cc"))).success();
}

#[test]
fn two_configs_with_one_prefix_never_pass_for_each_other() {
    let Some(area) = Area::new() else { return };
    for (name, dims) in [("three", "dims: 3"), ("four", "dims: 4")] {
        area.0
            .write("m/config.pbtxt", SMALL.edited("dims: 3", dims));
        area.header("Same", area.0.path("m"));
        area.0.write(format!("{name}.h"), area.0.read("Same.h"));
        let function =
            format!("int {name}() {{ return sonic::SameInputs().push().x.shape()[0]; }}");
        area.0.write(
            format!("{name}.cc"),
            format!("#include \"{name}.h\"\n{function}"),
        );
    }
    let main = "int three(), four(); int main() { return three() != 3 || four() != 4; }";
    area.0.write("main.cc", main);
    run(area
        .compiler("g++", "c++17")
        .args(["three.cc", "four.cc", "main.cc"]))
    .success();
    run(&mut std::process::Command::new(area.0.path("a.out"))).success();

    area.unite(["three.h", "three.h", "four.cc"]);
    let errors = diagnose(area.compiler("g++", "c++17"), "all.cc").failure(&[]);
    assert_has(&errors.stderr, &["'SameInputs' is ambiguous"]);
}

#[test]
fn headers_of_different_releases_share_a_file() {
    let Some(area) = Area::new() else { return };
    area.package("Test/New", "tests/configs/rows", &[]);
    area.package("Test/Old", "tests/configs/rows", &[]);
    let path = "src/Test/Old/plugins/OldModel.h";
    area.0
        .write(path, area.0.read(path).edited("core_", "core_old_"));
    area.unite(area.modules());
    diagnose(area.cmssw_compiler("g++", "c++17"), "all.cc").success();
}
