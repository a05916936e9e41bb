//! A folder of generated C++, and the compilers that build it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use sonic_tests::{root, skip};

use crate::support::{Ran, Sandbox, codegen, run};

/// The warnings of CMSSW 14.2. It makes the named ones errors, and we all of them.
const WARNINGS: &str = "-Werror -Wall -Wextra -Wnon-virtual-dtor -Wno-unused-parameter \
    -Wmissing-braces -Wsign-compare -Wnarrowing -Wtype-limits -Wunused-variable \
    -Wunused-but-set-variable -Wunused-value -Wunused-label -Wreorder -Wstrict-aliasing \
    -Warray-bounds -Wreturn-type -Wswitch -Woverflow -Wformat -Waddress \
    -Wpointer-arith -Wwrite-strings -Woverlength-strings -Wconversion-null \
    -Wdelete-non-virtual-dtor -Wmain";

pub(super) const SANITIZERS: &[&str] =
    &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

/// Each file of the stand-in, and the headers of CMSSW that it stands in for.
const STAND_INS: &[(&str, &str)] = &[
    (
        "Framework.h",
        "FWCore/Framework/Event FWCore/Framework/MakerMacros FWCore/MessageLogger/MessageLogger \
         FWCore/ParameterSet/ConfigurationDescriptions FWCore/ParameterSet/ParameterSet \
         FWCore/ParameterSet/ParameterSetDescription FWCore/Utilities/Exception \
         FWCore/Utilities/InputTag",
    ),
    (
        "Client.h",
        "HeterogeneousCore/SonicTriton/TritonClient HeterogeneousCore/SonicTriton/TritonData",
    ),
    (
        "Modules.h",
        "HeterogeneousCore/SonicTriton/TritonEDFilter HeterogeneousCore/SonicTriton/TritonEDProducer \
         HeterogeneousCore/SonicTriton/TritonOneEDAnalyzer",
    ),
    (
        "Candidates.h",
        "DataFormats/PatCandidates/MET DataFormats/PatCandidates/PackedCandidate",
    ),
];

pub(super) fn fixture(path: &str) -> PathBuf {
    root().join("tests/cpp").join(path)
}

/// Headers lie at its top, and packages in `src`, as in a CMSSW area.
pub(super) struct Area(pub(super) Sandbox);

impl Area {
    /// `None` if the test has to skip for want of a compiler.
    pub(super) fn new() -> Option<Self> {
        for compiler in ["g++", "clang++"] {
            if Command::new(compiler).arg("--version").output().is_err() {
                skip(&format!("{compiler} is absent; see `scripts/setup`"));
                return None;
            }
        }
        Some(Self(Sandbox::new()))
    }

    /// Writes `NAME.h`, with named features if the model has any.
    pub(super) fn header(&self, name: &str, model: impl AsRef<Path>) -> &Self {
        let mut command = codegen(["bindings", "--target=cpp", "--name", name]);
        let preprocess = root().join(&model).join("preprocess.json");
        if preprocess.exists() {
            command.arg("--preprocess").arg(preprocess);
        }
        let header = run(command.arg(model.as_ref())).success().stdout;
        self.0.write(format!("{name}.h"), header);
        self
    }

    /// Scaffolds `src/PACKAGE`, whose types are named by the package's last part.
    pub(super) fn package(&self, package: &str, model: impl AsRef<OsStr>, flags: &[&str]) {
        let (_, name) = package.split_once('/').unwrap();
        let mut command = codegen(["--target=cmssw", "--package", package, "--name", name]);
        let folder = self.0.path("src").join(package);
        run(command.args(flags).arg(model).arg("--out").arg(folder)).success();
    }

    /// Writes `all.cc`, which includes these files, so that one compiler's run serves them all.
    pub(super) fn unite(&self, files: impl IntoIterator<Item = impl AsRef<Path>>) {
        let include = |file: &Path| format!("#include \"{}\"\n", file.display());
        let lines: String = files.into_iter().map(|f| include(f.as_ref())).collect();
        self.0.write("all.cc", lines);
    }

    /// The source of every package's module.
    pub(super) fn modules(&self) -> Vec<PathBuf> {
        let files = self.0.files("src").into_iter().map(PathBuf::from);
        files
            .filter(|file| file.extension() == Some("cc".as_ref()))
            .collect()
    }

    /// A compiler that finds the standard library and this area's headers, and nothing else.
    pub(super) fn compiler(&self, program: &str, standard: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path(""))
            .env("LC_ALL", "C")
            .args([&format!("-std={standard}"), "-I."])
            .args(WARNINGS.split(' '))
            .arg(match program {
                "g++" => "-Wreturn-local-addr",
                _ => "-Wreturn-stack-address",
            });
        command
    }

    /// One that also finds the packages, and the stand-in under the names of CMSSW's headers.
    pub(super) fn cmssw_compiler(&self, program: &str, standard: &str) -> Command {
        for (ours, theirs) in STAND_INS {
            for header in theirs.split(' ') {
                let (package, name) = header.rsplit_once('/').unwrap();
                let path = format!("cmssw/{package}/interface/{name}.h");
                self.0.write(path, format!("#include \"{ours}\"\n"));
            }
        }
        let mut command = self.compiler(program, standard);
        command
            .args(["-Icmssw", "-Isrc", "-I"])
            .arg(fixture("standin"));
        command
    }

    /// Builds one of the fixtures with the sanitizers, and gives the command that runs it.
    pub(super) fn program(&self, source: &str, flags: &[&str]) -> Command {
        let mut compiler = self.compiler("g++", "c++17");
        compiler.args(SANITIZERS).args(flags).arg(fixture(source));
        run(&mut compiler).success();
        Command::new(self.0.path("a.out"))
    }
}

/// Runs a compiler on a file as far as its errors and warnings, without generating code.
pub(super) fn diagnose(mut compiler: Command, file: &str) -> Ran {
    run(compiler.args(["-fsyntax-only", file]))
}
