//! Any text, as a recipe and as one of its expressions, through the parser and the check.

#![no_main]

use std::sync::LazyLock;

use sonic_schema::recipe::{Kind, Recipe};
use sonic_schema::{Config, Model, Options, ParseOptions, Source};

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let text = "name: 'm' max_batch_size: 8 input { name: 'x' data_type: TYPE_FP32 dims: [-1, 2] }
        output { name: 'y' data_type: TYPE_FP32 dims: 2 }";
    let config = Config::parse(Source::new("config.pbtxt", text), ParseOptions::default());
    Model::new(&config.unwrap(), &Options::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let list = |item| Kind::List(Box::new(item), None);
    let columns = [
        ("n", Kind::Integer),
        ("J_pt", list(Kind::Float)),
        ("L", list(Kind::Record(vec![("i".to_owned(), Kind::Integer)]))),
    ]
    .map(|(name, kind)| (name.to_owned(), kind));
    let within = |key| format!("{key} = '''{text}'''");
    for text in [text.to_owned(), within("inputs.x"), within("results.r"), within("each")] {
        let recipe = Recipe::parse(&Source::new("recipe.toml", &text));
        if let Err(errors) = recipe.and_then(|recipe| recipe.check(&MODEL, Some(&columns))) {
            assert!(errors.to_string().starts_with("error: "));
        }
    }
});
