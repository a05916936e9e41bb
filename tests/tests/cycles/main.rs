//! Modules depend one way: no crate has a cycle among its top-level modules.

mod graph;
mod mentions;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sonic_tests::{cargo, root};
use tempfile::TempDir;

use crate::graph::cycles;
use crate::mentions::Source;

/// The `lib.rs` or `main.rs` of each library and program of the workspace.
fn crate_roots() -> Vec<PathBuf> {
    let arguments = ["metadata", "--no-deps", "--format-version=1"];
    let output = cargo().args(arguments).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .flat_map(|package| package["targets"].as_array().unwrap())
        .filter(|target| !matches!(target["kind"][0].as_str(), Some("test" | "bench")))
        .map(|target| target["src_path"].as_str().unwrap().into())
        .collect()
}

#[test]
fn no_crate_has_a_cycle_among_its_top_level_modules() {
    let roots = crate_roots();
    assert!(roots.contains(&root().join("sonic-job/src/lib.rs")));
    let short = |file: &Path| file.strip_prefix(root()).unwrap().display().to_string();
    let mut report = String::new();
    for file in roots {
        for ((user, used), mentions) in cycles(&Source::read(&file)) {
            writeln!(report, "{}: `{user}` uses `{used}`", short(&file)).unwrap();
            for mention in mentions.iter().take(3) {
                let path = mention.path.join("::");
                writeln!(report, "    {}: {path}", short(&mention.file)).unwrap();
            }
        }
    }
    assert!(report.is_empty(), "these uses lie on cycles:\n{report}");
}

/// The uses on cycles in a crate in which `top` uses `middle`, which uses `bottom`. `bottom` and
/// its child `inner` hold the given code.
fn cycles_with(bottom: &str, inner: &str) -> Vec<String> {
    let root = "
        mod bottom; mod middle; mod top; mod aside { pub struct Aside; }
        pub use aside::Aside;
        pub use self::top::{Top, Top as Renamed};
        pub struct Wrapper(Renamed);";
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("bottom")).unwrap();
    for (file, code) in [
        ("lib.rs", root),
        ("top.rs", "pub struct Top(crate::middle::Middle);"),
        ("middle.rs", "use crate::{Aside, bottom::Bottom};"),
        ("bottom/mod.rs", &format!("mod inner; {bottom}")),
        ("bottom/inner.rs", inner),
    ] {
        fs::write(folder.path().join(file), code).unwrap();
    }
    let source = Source::read(&folder.path().join("lib.rs"));
    let uses = cycles(&source).into_keys();
    uses.map(|(user, used)| format!("{user} {used}")).collect()
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let cycle = ["bottom top", "middle bottom", "top middle"];
    for code in [
        "use crate::top::Top;",
        "use crate::{Aside, top::{self}};",
        "use super::top;",
        "use crate::Top;",
        "use crate::Renamed as Again;",
        "use crate::Wrapper;",
        "fn f() { use crate::top::*; }",
        "fn f(_: Vec<crate::Top>) {}",
        "fn f() { println!(\"{:?}\", (crate::top::f(), 1)); }",
        "macro_rules! m { () => { use $crate::{Aside, Top}; } }",
        "mod deeper { type T = super::super::Top; }",
        "#[cfg(test)] fn t() {} fn f(_: crate::Top) {}",
        "#[cfg(any(test, unix))] use crate::Top;",
        "#[cfg(not(test))] use crate::Top;",
    ] {
        assert_eq!(cycles_with(code, ""), cycle, "{code}");
    }
    assert_eq!(cycles_with("", "use super::super::Top;"), cycle);
    assert!(cycles_with("use super::*;", "").contains(&cycle[0].to_owned()));
}

#[test]
fn tests_doc_links_and_other_things_of_the_same_name_make_no_cycle() {
    for code in [
        "use crate::Aside;",
        "/// See [`crate::Top`].\npub struct Bottom;",
        "#[cfg(test)] mod tests;",
        "#[cfg(all(test, unix))] mod tests { use crate::Top; }",
        "impl Bottom { #[cfg(test)] fn t(_: crate::Top) {} }",
        "fn f() { #[cfg(test)] crate::top::t(); }",
        "use other::top::Top;",
        "mod top {} use self::top::Top;",
    ] {
        assert_eq!(cycles_with(code, "use super::top;"), [""; 0], "{code}");
    }
}
