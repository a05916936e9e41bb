//! Recipes as data, each with all that its user sees. `SONIC_BLESS=1` writes that into the files.

use std::path::Path;
use std::{env, fs};

use crate::support::{echo, events, run};

const INPUTS: &str = "\n[inputs]\nx = '[1, 2, 3]'";

/// A recipe that has no inputs of its own gets some.
fn outcome(recipe: &str) -> String {
    let model = echo(&[("x", "FP32", "[3]")]);
    let has_inputs = recipe.contains("inputs") || recipe.contains("features");
    let recipe = format!("{recipe}{}", if has_inputs { "" } else { INPUTS });
    let line = |result| match result {
        Ok(results) => serde_json::to_string::<ciborium::Value>(&results).unwrap(),
        Err(bad) => format!("bad: {bad}"),
    };
    match run(&recipe, &model, &events()) {
        Ok(results) => results.into_iter().map(line).collect::<Vec<_>>().join("\n"),
        Err(mistakes) => mistakes.to_string(),
    }
}

/// Gives the outcome of each case. A case is a heading, a recipe, a line of dashes and the outcome.
fn check(file: &str) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(file);
    let text = fs::read_to_string(&path).unwrap();
    let (mut now, mut outcomes) = (Vec::new(), Vec::new());
    for case in text.split("### ").skip(1) {
        let (heading, rest) = case.split_once('\n').unwrap();
        let (recipe, expected) = rest.split_once("\n----\n").unwrap_or((rest.trim_end(), ""));
        let found = outcome(recipe);
        if env::var_os("SONIC_BLESS").is_none() {
            assert!(
                found == expected.trim_end(),
                "{file}, {heading}:\n{found}\n\nand not\n{expected}"
            );
        }
        now.push(format!("### {heading}\n{recipe}\n----\n{found}\n"));
        outcomes.push(found);
    }
    if env::var_os("SONIC_BLESS").is_some() {
        fs::write(path, now.join("\n")).unwrap();
    }
    outcomes
}

#[test]
fn each_mistake_has_its_message_before_any_event() {
    let outcomes = check("mistakes.txt");
    assert!(outcomes.len() >= 40);
    for outcome in outcomes {
        assert!(
            outcome.starts_with("error: ") && outcome.contains("--> recipe.toml:"),
            "{outcome}"
        );
    }
}

#[test]
fn each_event_has_its_results_or_its_fault() {
    for outcome in check("events.txt") {
        assert_eq!(outcome.lines().count(), 3, "{outcome}");
    }
}
