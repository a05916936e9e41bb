//! Whatever a config says stays text in C++, Python and XML, and any name gives code that compiles.

use std::fmt::Write;
use std::process::Command;

use sonic_tests::{BREAKOUTS, octal_literal, python};

use super::area::{Area, diagnose};
use crate::support::{SMALL, codegen, run, shell};

/// Reads the module's `_cff` and the build files, and prints the bytes of the names in the first.
const READER: &str = "
import ast, glob, xml.dom.minidom
for path in glob.glob('*/BuildFile.xml'): xml.dom.minidom.parse(path)
(test,), (fragment,) = glob.glob('test/*.py'), glob.glob('python/*.py')
ast.parse(open(test).read())
_, _, clone = ast.parse(open(fragment).read()).body
client = {key.arg: ast.literal_eval(key.value) for key in clone.value.keywords[0].value.keywords}
open('../../' + client['modelConfigPath'])
print([list(name.encode()) for name in [client['modelName'], *client['outputs']]])
";

#[test]
fn names_and_labels_stay_text() {
    let (Some(area), Some(python)) = (Area::new(), python()) else {
        return;
    };
    let mut checks = String::new();
    for (index, text) in BREAKOUTS.iter().enumerate() {
        let (literal, output) = (octal_literal(text), format!("y{}", text.replace('\0', "")));
        let config = format!(
            "name: {literal} input {{ name: {literal} data_type: TYPE_FP32 dims: [2, -1] }}
             parameters {{ key: 'sonic.dims.' {literal} value {{ string_value: '2, n' {} }} }}
             output {{ name: {} data_type: TYPE_FP32 dims: 9 label_filename: 'labels' }}",
            octal_literal(&text.replace(',', "")),
            octal_literal(&output)
        );
        area.0
            .write("m/config.pbtxt", config)
            .write("m/labels", text);
        let package = format!("Test/Odd{index}");
        area.package(
            &package,
            area.0.path("m"),
            &[&format!("--outputs={output}")],
        );
        let whole = format!("std::string_view({literal}, {})", text.len());
        writeln!(
            checks,
            "static_assert(sonic::Odd{index}Model::kName == {whole});"
        )
        .unwrap();

        let folder = format!("src/{package}");
        for file in area.0.files(&folder) {
            let contents = area.0.read(&format!("{folder}/{file}"));
            let is_plain = contents
                .bytes()
                .all(|byte| matches!(byte, b' '..=b'~' | b'\n'));
            assert!(
                is_plain || file.starts_with("data/") || file == "README.md",
                "{file}"
            );
        }
        let read = run(Command::new(&python)
            .args(["-c", READER])
            .current_dir(area.0.path(&folder)));
        assert_eq!(
            read.success().stdout.trim(),
            format!("{:?}", [text.as_bytes(), output.as_bytes()])
        );

        let readme = area.0.read(&format!("{folder}/README.md"));
        let command = readme
            .lines()
            .find(|line| line.starts_with("sonic-codegen"));
        let (command, header) = command.unwrap().rsplit_once('>').unwrap();
        run(shell(&format!("{command} --check {header}")).current_dir(area.0.path(&folder)))
            .success();
    }
    assert!(!area.0.files("").iter().any(|file| file.contains("ESCAPED")));
    area.0.write("checks.h", checks);
    area.unite(area.modules().into_iter().chain(["checks.h".into()]));
    let mut compiler = area.cmssw_compiler("g++", "c++17");
    compiler.arg("-trigraphs");
    diagnose(compiler, "all.cc").success();
}

/// The words are those of the generated code, and the lower-case macros that the compiler has
/// for values. One with parameters can only cause an error, which `--rename` resolves.
#[test]
fn any_word_can_name_a_tensor_or_a_label() {
    let Some(area) = Area::new() else { return };
    area.package("Test/Plain", "tests/configs/rows", &[]);
    area.unite(area.modules());
    let macros = run(area
        .cmssw_compiler("g++", "gnu++20")
        .args(["-dM", "-E", "all.cc"]))
    .success();
    let macros = macros
        .stdout
        .lines()
        .filter_map(|line| line.split(' ').nth(1));
    let is_plain = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && !word.contains(|c: char| c == '(' || c.is_ascii_uppercase())
    };
    let mut words: Vec<_> = macros.filter(is_plain).collect();
    assert!(words.contains(&"errno"));
    let ours = "class and std core sonic detail size empty clear values get tensor push entry event output \
        outputs log config adapter columns size_t a1 a_1 0";
    words.extend(ours.split(' '));

    let mut config = String::new();
    for side in ["input", "output"] {
        for word in &words {
            writeln!(
                config,
                "{side} {{ name: '{word}' data_type: TYPE_FP32 dims: 1 }}"
            )
            .unwrap();
        }
    }
    config += "output { name: 'last' data_type: TYPE_FP32 dims: 999 label_filename: 'labels' }";
    area.0
        .write("m/config.pbtxt", config)
        .write("m/labels", words.join("\n"));
    area.package("Test/Words", area.0.path("m"), &[]);
    area.unite(area.modules());
    diagnose(area.cmssw_compiler("g++", "gnu++20"), "all.cc").success();
}

#[test]
fn a_name_that_only_the_folder_gave_goes_with_the_copy() {
    let Some(area) = Area::new() else { return };
    area.0.write("my model/config.pbtxt", SMALL);
    area.package("Test/Copy", area.0.path("my model"), &[]);
    let copy = area.0.path("src/Test/Copy/data/models/Copy");
    let shown = run(codegen(["inspect", "--json"]).arg(copy))
        .success()
        .stdout;
    assert_eq!(
        shown.parse::<serde_json::Value>().unwrap()["name"],
        "my model"
    );
}
