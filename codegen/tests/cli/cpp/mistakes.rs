//! What does not compile. Each mistake has a twin that does, so it fails for its own reason.

use std::fmt::Write;

use super::area::{Area, diagnose};
use crate::support::{Ran, run};

const PRELUDE: &str = r#"
#include "DeepMet.h"
#include "Linked.h"
#include "Optional.h"
#include "ParticleNet.h"
#define PARAMETERS sonic::DeepMetEntry& met, sonic::DeepMetOutputs& metOut, sonic::OptionalEntry& ints, \
    sonic::ParticleNetEntry& jet, sonic::ParticleNetOutputs& jetOut, sonic::ParticleNetFeatures& features, \
    sonic::LinkedInputs& texts
"#;

/// A statement in which `<wrong|right>` is the choice, and what the error has to say.
const MISTAKES: &[(&str, &str)] = &[
    (
        "met.input[0] = {1, 2, 3, 4, 5, 6, <7|7, 8>};",
        "too few values for this row",
    ),
    (
        "met.input[0] = {1, 2, 3, 4, 5, 6, 7, <8, 9|8>};",
        "too many values for this row",
    ),
    (
        "met.input[0] = std::array<float, <7|8>>{};",
        "the array is not as long as this row",
    ),
    ("met.input_cat0<|[0]> = {1};", "only a row can be assigned"),
    (
        "met.<input_cat3|input_cat2>[0] = {1};",
        "no member named 'input_cat3'",
    ),
    (
        "metOut.<output|output_bias_add>();",
        "no member named 'output'",
    ),
    (
        "jetOut.softmax_scores()[0].<top|bb>();",
        "no member named 'top'",
    ),
    (
        "features.<pfcand_eta|pfcand_etarel>.clear();",
        "no member named 'pfcand_eta'",
    ),
    ("met.input.get<<4500|4499>>();", "index out of range"),
    (
        "[[maybe_unused]] auto [px, py<, pz|>] = metOut.output_bias_add()[0];",
        "2 elements",
    ),
    (
        "jet.pf_points.shape(<2, 5|5>);",
        "give one size for each variable dimension",
    ),
    ("jet.pf_points.shape(<5.5|5>);", "a size is an integer"),
    ("jet.pf_points<|.shape(5)>[0][0] = 1;", "Slot<float, 2, -1>"),
    ("ints.base = {<1.5|1>};", "narrow"),
    (
        "ints.base.assign(std::vector<<float|int>>(1));",
        "this tensor holds integers",
    ),
    (
        "metOut.output_bias_add()[0]< = {1, 2}|>;",
        "an output cannot be changed",
    ),
    ("texts.pushShaped(3, 5).mask.shape(<4|>);", "shape"),
    ("met.input[1]< = |.assign>(met.input[0]);", "deleted"),
];

/// The mistakes that clang goes on from, to report them once more in other words.
const REPEATED_BY_CLANG: [&str; 3] = [
    "met.input.get<<4500|4499>>();",
    "ints.base = {<1.5|1>};",
    "metOut.output_bias_add()[0]< = {1, 2}|>;",
];

fn area() -> Option<Area> {
    let area = Area::new()?;
    area.header("DeepMet", "models/deepmet")
        .header("Linked", "tests/configs/linked")
        .header("Optional", "tests/configs/optional")
        .header("ParticleNet", "models/particlenet_AK4");
    area.0.write("prelude.h", PRELUDE);
    Some(area)
}

/// Parsing the headers is most of a compiler's work on a mistake, so it is done once.
fn precompile(area: &Area, compiler: &str) {
    let mut command = area.compiler(compiler, "c++17");
    run(command.args(["-xc++-header", "prelude.h", "-o", "prelude.h.gch"])).success();
}

fn diagnose_with_prelude(area: &Area, compiler: &str, file: &str) -> Ran {
    let mut command = area.compiler(compiler, "c++17");
    command.args(["-Winvalid-pch", "-include", "prelude.h"]);
    diagnose(command, file)
}

/// The wrong statement and the right one.
fn twins(choice: &str) -> [String; 2] {
    let (before, after) = choice.split_once('|').unwrap();
    let (start, wrong) = before.rsplit_once('<').unwrap();
    let (right, end) = after.split_once('>').unwrap();
    [wrong, right].map(|part| format!("{start}{part}{end}"))
}

fn source(statements: impl IntoIterator<Item = String>) -> String {
    let mut source = String::new();
    for (index, statement) in statements.into_iter().enumerate() {
        writeln!(source, "void use{index}(PARAMETERS) {{ {statement} }}").unwrap();
    }
    source
}

fn assert_refused(area: &Area, compiler: &str, choice: &str, reason: &str) {
    let [wrong, _] = twins(choice);
    area.0.write("wrong.cc", source([wrong]));
    let errors = diagnose_with_prelude(area, compiler, "wrong.cc").failure(&[]);
    let is_error = |line: &&str| line.contains(" error: ");
    let count = errors.stderr.lines().filter(is_error).count();
    let may_repeat = compiler == "clang++" && REPEATED_BY_CLANG.contains(&choice);
    assert!(
        count == 1 || (count == 2 && may_repeat),
        "{count} errors from {compiler} on {choice}:\n{}",
        errors.stderr
    );
    // Quoted source does not count, as it might hold the reason by chance.
    let mut lines = errors.stderr.lines();
    let first = lines.find(is_error).unwrap();
    let note = lines
        .find(|line| line.contains(" note: "))
        .unwrap_or_default();
    let says = first.contains(reason) || note.contains(reason);
    assert!(says, "{compiler} on {choice}:\n{}", errors.stderr);
}

#[test]
fn each_mistake_fails_for_its_own_reason() {
    let Some(area) = area() else { return };
    let right = MISTAKES.iter().map(|(choice, _)| twins(choice)[1].clone());
    area.0.write("right.cc", source(right));
    for compiler in ["g++", "clang++"] {
        precompile(&area, compiler);
        diagnose_with_prelude(&area, compiler, "right.cc").success();
        for (choice, reason) in MISTAKES {
            assert_refused(&area, compiler, choice, reason);
        }
    }
}

#[test]
fn clang_also_checks_a_constant_in_square_brackets() {
    let Some(area) = area() else { return };
    let choices = ["met.input[<4500|4499>];", "met.input[0][<-1|7>] = 1;"];
    area.0.write(
        "right.cc",
        source(choices.map(|choice| twins(choice)[1].clone())),
    );
    precompile(&area, "clang++");
    diagnose_with_prelude(&area, "clang++", "right.cc").success();
    for choice in choices {
        assert_refused(&area, "clang++", choice, "index out of range");
    }
}
