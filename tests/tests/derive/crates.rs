//! Bindings in crates of their own, as cargo and clippy judge them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use sonic_bindings::{Build, Tensor};
use sonic_tests::{Edit, cargo, copy_folder, root, share_builds, workspace_features};

/// A library that depends on the runtime alone.
struct UserCrate(PathBuf);

impl UserCrate {
    fn new(name: &str, more_manifest: &str) -> Self {
        let user = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        _ = fs::remove_dir_all(&user.0);
        let manifest = format!(
            "[workspace]\n[package]\nname = '{name}'\nedition = '2024'\n\
             [profile.dev.package]\n'*' = {{ debug = false }}\n\
             [dependencies]\nsonic-runtime = {{ path = '{}', default-features = false }}\n{more_manifest}{}",
            root().join("sonic-runtime").display(),
            workspace_features()
        );
        user.write("Cargo.toml", &manifest);
        user.write("clippy.toml", "");
        fs::copy(root().join("Cargo.lock"), user.0.join("Cargo.lock")).unwrap();
        user
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.0.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// What clippy printed, as an error unless it had nothing to object to.
    fn clippy(&self) -> Result<(), String> {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let output = share_builds(&mut cargo(), target)
            .args([
                "clippy",
                "--offline",
                "--quiet",
                "--",
                "-Dwarnings",
                "-Dmissing_docs",
                "-Dclippy::pedantic",
            ])
            .current_dir(&self.0)
            .output()
            .unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr).into_owned();
        output.status.success().then_some(()).ok_or(complaints)
    }

    fn assert_clean(&self) {
        self.clippy()
            .unwrap_or_else(|complaints| panic!("{complaints}"));
    }

    /// Edits a file, expects the next build to notice, and undoes the edit.
    fn assert_edit_breaks(&self, file: &str, from: &str, to: &str, complaint: &str) {
        self.assert_clean();
        let text = fs::read_to_string(self.0.join(file)).unwrap();
        self.write(file, &text.edited(from, to));
        let complaints = self.clippy().expect_err(file);
        assert!(complaints.contains(complaint), "{complaints}");
        self.write(file, &text);
    }
}

/// Each model three times: derived, as a public module, and as a private one that nothing uses, with
/// the types for tests.
fn assert_bindings_are_clean(name: &str, folders: impl IntoIterator<Item = PathBuf>) -> usize {
    let user = UserCrate::new(name, "");
    let mut library = String::from("//! Bindings.\n");
    let mut count = 0;
    for folder in folders {
        let preprocess = Some(folder.join("preprocess.json")).filter(|path| path.exists());
        let build = preprocess
            .iter()
            .fold(Build::new(&folder), Build::preprocess);
        let Ok(source) = build.generate() else {
            continue;
        };
        count += 1;
        user.write(&format!("src/public_{count}.rs"), &source);
        let for_tests = build.testing().generate().unwrap();
        user.write(&format!("src/private_{count}.rs"), &for_tests);
        writeln!(
            library,
            "/// A file.\npub mod public_{count};\nmod private_{count};"
        )
        .unwrap();
        // The derive warns of a byte-order mark.
        if !folder.ends_with("utf8_bom") {
            let folder = folder.to_str().unwrap();
            writeln!(
                library,
                "/// A derive.\n#[derive(sonic_runtime::SonicModel)]"
            )
            .unwrap();
            writeln!(
                library,
                "#[sonic(config = {folder:?})]\npub struct Derived{count};"
            )
            .unwrap();
        }
    }
    user.write("src/lib.rs", &library);
    user.assert_clean();
    count
}

#[test]
fn the_bindings_of_the_whole_corpus_satisfy_pedantic_clippy() {
    let Some(cases) = crate::corpus::cases() else {
        return;
    };
    let refused = include_str!("refused.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let expected = cases.len() - refused.count();
    assert_eq!(
        assert_bindings_are_clean("corpus", cases.into_values()),
        expected
    );
}

#[test]
fn the_bindings_of_our_own_models_satisfy_pedantic_clippy() {
    let parents =
        ["models", "tests/configs"].map(|parent| fs::read_dir(root().join(parent)).unwrap());
    let paths = parents
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths
        .filter(|path| path.join("config.pbtxt").exists())
        .collect();
    assert_eq!(
        assert_bindings_are_clean("own-models", folders.clone()),
        folders.len()
    );
}

const USES_LABELS: &str = "
    /// Uses a label.
    #[must_use]
    pub fn bb(scores: LabelledJetOutScores<'_>) -> f32 { scores.bb() }";

#[test]
fn editing_any_file_that_the_derive_read_triggers_a_rebuild() {
    let user = UserCrate::new("derive-rebuilds", "");
    copy_folder(&root().join("tests/configs"), &user.0.join("models"));
    let library = r#"//! Two models in one module.
        /// One.
        #[derive(sonic_runtime::SonicModel)]
        #[sonic(config = "models/labelled/config.pbtxt")]
        pub struct LabelledSonicProducer;
        /// Another.
        #[derive(sonic_runtime::SonicModel)]
        #[sonic(config = "models/tagger", preprocess = "models/tagger/preprocess.json")]
        pub struct TaggerProducer<'a, T>(pub &'a T);"#;
    user.write("src/lib.rs", &[library, USES_LABELS].concat());

    user.assert_edit_breaks(
        "models/labelled/config.pbtxt",
        "FP32",
        "FP64",
        "expected `f32`, found `f64`",
    );
    user.assert_edit_breaks(
        "models/labelled/labels.txt",
        "bb",
        "cc",
        "no method named `bb`",
    );
    user.assert_edit_breaks(
        "models/tagger/preprocess.json",
        "h\": 2\n",
        "h\": 3\n",
        "the length can be 3",
    );
}

#[test]
fn a_build_script_writes_bindings_and_follows_edits() {
    let bindings = root().join("codegen/bindings");
    let manifest = format!(
        "[build-dependencies]\nsonic-bindings = {{ path = '{}', features = ['source'] }}",
        bindings.display()
    );
    let user = UserCrate::new("build-script", &manifest);
    copy_folder(
        &root().join("tests/configs/labelled"),
        &user.0.join("labelled"),
    );
    let script = r#"//! Generates.
        fn main() -> Result<(), sonic_bindings::BuildError> {
            sonic_bindings::Build::new("labelled").implement_for("Mine").converter("jet", "fp16").write("model.rs")
        }"#;
    user.write("build.rs", script);
    let library = r#"//! Includes.
        /// The model.
        pub struct Mine;
        include!(concat!(env!("OUT_DIR"), "/model.rs"));"#;
    user.write("src/lib.rs", &[library, USES_LABELS].concat());

    user.assert_edit_breaks("labelled/labels.txt", "bb", "cc", "no method named `bb`");
    user.assert_edit_breaks(
        "labelled/config.pbtxt",
        "TYPE_FP32",
        "FP32",
        "labelled/config.pbtxt:6:32",
    );
}

#[test]
fn a_build_script_has_the_options_of_the_derive() {
    let build = Build::new(root().join("tests/configs/unbatched"))
        .prefix("graph net")
        .version("3")
        .outputs(["nodes_out"])
        .rename(Tensor::input("flags"), "mask")
        .custom_converter("nodes", "crate::Mine")
        .fixed(Tensor::output("nodes_out"), "fixed::types::I6F10");
    insta::assert_snapshot!(build.generate().unwrap());

    let error = build.implement_for("not a path").generate().unwrap_err();
    assert!(
        error
            .to_string()
            .contains("\"not a path\" is not a Rust path"),
        "{error}"
    );
}
