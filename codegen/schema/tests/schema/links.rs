//! The parameters that link dimensions.

use sonic_schema::{Config, Diagnostics, Model, Options, ParseOptions, Source};

fn model(links: &[(&str, &str)]) -> Result<Model, Diagnostics> {
    let tensors = "
        input { name: 'a_DataConverter:fp16' data_type: TYPE_FP16 dims: [2, -1] }
        input { name: 'b' data_type: TYPE_FP32 dims: [-1, -1, -1] }
        output { name: 'y' data_type: TYPE_FP32 dims: -1 }";
    let parameter = |(tensor, dims): &(&str, &str)| {
        format!("parameters {{ key: 'sonic.dims.{tensor}' value {{ string_value: '{dims}' }} }}")
    };
    let text = (links.iter().map(parameter)).fold(tensors.to_owned(), |text, own| text + &own);
    let config = Config::parse(
        Source::new("m/config.pbtxt", &text),
        ParseOptions::default(),
    )?;
    Model::new(&config, &Options::default())
}

#[test]
fn each_length_is_one_argument_with_a_name_of_its_own() {
    let linked = model(&[("a", "[2, N]"), ("b", " n,-1 , N"), ("y", "entry")]).unwrap();
    let shaping = linked.shaping.unwrap();
    assert_eq!(shaping.arguments, ["n", "n_1", "b_1"]);
    assert_eq!(shaping.inputs, [&["n"][..], &["n_1", "b_1", "n"]]);
    let reserved = model(&[("b", "entry, self, 2x")]).unwrap().shaping.unwrap();
    assert_eq!(reserved.arguments, ["entry_", "self_", "length_2x"]);
    assert!(!model(&[("a", "2, -1")]).unwrap().has_links());
}

#[test]
fn a_list_that_is_not_the_tensors_dims_is_refused() {
    for dims in ["n", "n, n", "3, n", "2, 5", "2,", "2, n, n", ""] {
        let problems = model(&[("a", dims)]).unwrap_err();
        assert!(problems[0].message.contains("`dims` [2, -1]"), "{dims}");
    }
    let problems = model(&[("c", "n")]).unwrap_err();
    assert_eq!(problems[0].message, "the model has no tensor `c`");
}
