//! `--target recipe`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sonic_schema::recipe::Recipe;
use sonic_schema::{Config, Model, Options, ParseOptions, Source};
use sonic_tests::{hostile_text, octal_literal, root};

use crate::support::{SMALL, Sandbox, assert_has, codegen, run};

/// The messages of the check, with no file at hand.
fn mistakes(recipe: &str, config: &Config, options: &Options) -> Vec<String> {
    let model = Model::new(config, options).unwrap();
    let recipe = Recipe::parse(&Source::new("recipe.toml", recipe)).unwrap();
    let errors = recipe.check(&model, None).err();
    let errors = errors.iter().flat_map(|all| all.iter());
    errors.map(|error| error.message.clone()).collect()
}

fn load(folder: impl AsRef<std::path::Path>) -> Config {
    Config::load(folder, ParseOptions::default()).unwrap()
}

#[test]
fn a_starter_shows_each_tensor_and_says_what_is_left_to_fill() {
    let sandbox = Sandbox::new();
    let config = r#"
        max_batch_size: 4
        input { name: "where" data_type: TYPE_INT32 dims: [2, -1] }
        input { name: "pf/mask" data_type: TYPE_BOOL dims: 1 optional: true }
        output { name: "scores" data_type: TYPE_FP32 dims: 2 label_filename: "labels" }
        output { name: "top/class" data_type: TYPE_INT64 dims: 1 reshape { shape: [] } }"#;
    sandbox.write("tagger/config.pbtxt", config);
    sandbox.write("tagger/labels", "b\nlight quark\n");
    let printed = sandbox.codegen(&["tagger", "--target=recipe", "--model-version=2"]);
    let recipe = printed.success().stdout;
    insta::assert_snapshot!(recipe);
    let (config, options) = (load(sandbox.path("tagger")), Options::default());
    let left = mistakes(&recipe, &config, &options);
    assert_eq!(left, ["input `where` is left to fill"]);
}

#[test]
fn a_starter_lists_each_feature_of_a_preprocess_json_once() {
    let folder = root().join("models/particlenet_AK4");
    let recipe = run(codegen([&folder]).arg("--target=recipe"))
        .success()
        .stdout;
    let table: toml::Table = recipe.parse().unwrap();
    assert_eq!(table["features"].as_table().unwrap().len(), 33);
    let options = Options {
        preprocess: Some(folder.join("preprocess.json")),
        ..Options::default()
    };
    let filled = recipe.replace("= \"...\"", "= \"Jet_pt\"");
    assert_eq!(mistakes(&filled, &load(folder), &options), [""; 0]);
}

#[test]
fn a_batch_of_exactly_one_is_left_out_of_the_shapes() {
    let sandbox = Sandbox::new();
    let config = "input { name: 'x' data_type: TYPE_FP32 dims: [1, 3] }
        output { name: 'y' data_type: TYPE_FP64 dims: 1 }";
    sandbox.write("m/config.pbtxt", config);
    let recipe = sandbox.codegen(&["m", "--target=recipe"]).success().stdout;
    assert_has(&recipe, &["# FP32 [3]\nx =", "# FP64, one value\ny ="]);
}

#[test]
fn what_a_recipe_cannot_do_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", SMALL);
    let refused = |flag| sandbox.codegen(&["m", "--target=recipe", flag]);
    refused("--out=x").failure(&["makes no folder"]);
    refused("--decoupled").failure(&["a decoupled model, which a recipe cannot call"]);
    refused("--preprocess=other.json").failure(&["the model's own preprocess.json"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn names_labels_and_paths_stay_text(
        [input, output, label, folder] in prop::array::uniform4(hostile_text()),
    ) {
        let config = format!(
            "input {{ name: {} data_type: TYPE_FP32 dims: 1 }}
             output {{ name: {} data_type: TYPE_FP32 dims: 9 label_filename: 'labels' }}",
            octal_literal(&input), octal_literal(&output),
        );
        let folder = format!("repo{}/m", folder.replace(['/', '\0'], ""));
        let sandbox = Sandbox::new();
        sandbox.write(format!("{folder}/config.pbtxt"), config).write(format!("{folder}/labels"), label);
        let recipe = sandbox.codegen(&[&folder, "--target=recipe"]).success().stdout;
        assert!(!recipe.contains(['\0', '\r', '\x1b', '\u{202e}']), "{recipe:?}");

        let table: toml::Table = recipe.parse().unwrap();
        let keys = |name: &str| table[name].as_table().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(table.len(), 4, "{recipe}");
        assert_eq!(table["model"].as_str(), Some(&*folder));
        assert_eq!([keys("let"), keys("inputs"), keys("results")], [vec![], vec![input], vec![output]]);

        // The example of a label's score, where there is one, is an expression too.
        let filled = recipe.replace("= \"...\"", "= \"1\"").replace("\n# One label's score is", "\nscore =");
        assert_eq!(mistakes(&filled, &load(sandbox.path(&folder)), &Options::default()), [""; 0]);
    }
}
