//! Recipes and events that are too much, and text that is no recipe.

use arrow_array::RecordBatch;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{echo, events, integers, run};

fn result_of(expression: &str, lets: &str, table: &RecordBatch) -> Result<Vec<String>, String> {
    let recipe = format!("inputs.x = '1'\nresults.r = {expression:?}\n[let]\n{lets}");
    let results =
        run(&recipe, &echo(&[("x", "FP32", "[1]")]), table).map_err(|errors| errors.to_string())?;
    let line = |result: Result<_, _>| {
        result.map_or_else(
            |bad| format!("{bad}"),
            |own| serde_json::to_string(&own).unwrap(),
        )
    };
    Ok(results.into_iter().map(line).collect())
}

#[test]
fn every_way_to_nest_is_refused_past_the_limit_and_works_within_it() {
    let chain = |start: &str, link: &str, count: usize| format!("{}{start}", link.repeat(count));
    for link in [
        "-",
        "1 + ",
        "1 ** ",
        "1 if True else ",
        "not ",
        "True and ",
        "1 <= ",
    ] {
        let start = if link.contains("not") || link.contains("and") {
            "True"
        } else {
            "1"
        };
        result_of(&chain(start, link, 190), "", &events()).unwrap();
        let refusal = result_of(&chain(start, link, 10_000), "", &events()).unwrap_err();
        assert!(refusal.contains("more than 200 operations deep"), "{link}");
    }
    for suffix in [" for a in [1]", " if True"] {
        let loops = |count| format!("[1 for a in [1]{}]", suffix.repeat(count));
        assert_eq!(
            result_of(&loops(90), "", &events()).unwrap()[0],
            r#"{"r":[1]}"#
        );
        assert!(
            result_of(&loops(10_000), "", &events())
                .unwrap_err()
                .contains("operations deep")
        );
    }
    let brackets = |count| format!("{}1{}", "abs(".repeat(count), ")".repeat(count));
    result_of(&brackets(32), "", &events()).unwrap();
    assert!(
        result_of(&brackets(10_000), "", &events())
            .unwrap_err()
            .contains("32 brackets")
    );
    assert!(
        result_of(&"1 ".repeat(200_000), "", &events())
            .unwrap_err()
            .contains("256 KiB")
    );
}

#[test]
fn values_that_build_on_one_another_cannot_grow_without_bound() {
    let last_of = |first: &str, next: &str, count: usize| {
        let line = |number: usize| {
            format!(
                "a{} = '{}'\n",
                number + 1,
                next.replace('#', &format!("a{number}"))
            )
        };
        let lets = format!(
            "a0 = '{first}'\n{}",
            (0..count).map(line).collect::<String>()
        );
        result_of(&format!("a{count} is None"), &lets, &events().slice(0, 1))
    };
    assert_eq!(last_of("MET_pt", "# + #", 300).unwrap(), [r#"{"r":false}"#]);
    assert!(
        last_of("MET_pt", "# + #", 1000)
            .unwrap_err()
            .contains("operations deep")
    );
    assert!(
        last_of("MET_pt", "[#, #]", 100)
            .unwrap_err()
            .contains("too large")
    );
    for doubling in [
        "[*#, *#]",
        "# if passed else #",
        "[x for x in # for y in #]",
    ] {
        let outcome = last_of("[p > 0 for p in Jet_pt]", doubling, 60).unwrap();
        assert!(
            outcome[0].contains("which is the limit"),
            "{doubling}: {outcome:?}"
        );
    }
}

#[test]
fn too_much_work_costs_only_its_event_and_a_condition_can_prevent_it() {
    let table = RecordBatch::try_from_iter([("n", integers([0..3, 0..100_000, 0..4]))]).unwrap();
    for (large, small) in [
        ("len(combinations(n, 3))", [1, 4]),
        ("len([a + b for a in n for b in n])", [9, 16]),
        ("len(range(len(n) ** 3))", [27, 64]),
        ("len(pad(n, len(n) ** 2))", [9, 16]),
        ("sum(sum(n[:i]) for i in n)", [1, 4]),
    ] {
        let small = small.map(|value| format!(r#"{{"r":{value}}}"#));
        let found = result_of(large, "", &table).unwrap();
        assert_eq!([&found[0], &found[2]], small.each_ref());
        assert!(
            found[1].starts_with("recipe.toml:2:") && found[1].contains("more than 8388608 values"),
            "{found:?}"
        );
        let guarded = result_of(&format!("{large} if len(n) < 10 else -1"), "", &table);
        assert_eq!(guarded.unwrap()[1], r#"{"r":-1}"#);
    }
}

/// Trying every pair would be 100 times past the limit.
#[test]
fn a_table_of_indices_is_grouped_and_not_searched_for_each_item() {
    let links = integers([(0..90_000).map(|link| link * 7 % 10_000)]);
    let table = RecordBatch::try_from_iter([("Link_owner", links)]).unwrap();
    let counts =
        "sum(len([l for l in Link if l.owner >= 0 and l.owner == i]) == 9 for i in range(10000))";
    assert_eq!(result_of(counts, "", &table).unwrap(), [r#"{"r":10000}"#]);
}

const WORDS: &[&str] = &[
    "Jet",
    "Muon",
    "MET",
    "j",
    ".pt",
    ".jetIdx",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    ",",
    ":",
    " for j in ",
    " if ",
    " else ",
    " and ",
    "not ",
    " in ",
    " is ",
    "None",
    "0",
    "1",
    "-",
    "+",
    "*",
    "**",
    "//",
    "<",
    "==",
    "&",
    "<<",
    "0.5",
    "'a'",
    "era",
    "event",
    "passed",
    "pad(",
    "zip(",
    "max(",
    "sorted(",
    "range(",
    "sum(",
    "len(",
    "index(",
    "fill_none(",
    "combinations(",
    "outputs.x",
    "key=lambda j: ",
    "[]",
    "Jet_pt",
    "µ",
    "#",
    "\n",
    "\\",
    "...",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_results_or_errors(text in any::<String>(), words in prop::collection::vec(prop::sample::select(WORDS), 1..8)) {
        let mut expression = words.concat();
        let open = |bracket| expression.matches(bracket).count();
        expression += &")".repeat(open('(').saturating_sub(open(')')));
        let model = echo(&[("x", "FP32", "[-1]")]);
        let quoted = serde_json::to_string(&expression).unwrap();
        let recipes = [format!("inputs.x = {quoted}"), format!("inputs.x = '1'\nresults.r = {quoted}")];
        for recipe in recipes.into_iter().chain([format!("where = {}", serde_json::to_string(&text).unwrap()), text]) {
            match run(&recipe, &model, &events()) {
                Ok(results) => prop_assert_eq!(results.len(), 3),
                Err(errors) => prop_assert!(errors.to_string().starts_with("error: ")),
            }
        }
    }
}
