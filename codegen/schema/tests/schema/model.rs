//! The names and types that the checked model decides on, and what else a config tells.

use sonic_schema::{
    ConverterChoice, Datatype, Model, OptionKey, Options, Side, TensorOptions, VersionPolicy,
};

use crate::{OUTPUT, messages, parse, typed};

fn with_input(name: &str, datatype: &str) -> String {
    format!("input {{ name: '{name}' data_type: TYPE_{datatype} dims: 1 }} {OUTPUT}")
}

/// Users' code spells these names, so they may never change.
#[test]
fn tensor_names_become_these_identifiers() {
    for (name, rust_name) in [
        ("output/BiasAdd", "output_bias_add"),
        ("INPUT__0", "input_0"),
        ("INPUT0", "input0"),
        ("xECAL_batch__6", "x_ecal_batch_6"),
        ("dense:0", "dense_0"),
        ("type", "type_"),
        ("Self", "self_"),
        ("gen", "gen_"),
        ("495", "tensor_495"),
        ("::", "u3a_u3a"),
        ("Δφ", "u394_u3c6"),
        ("x_DataConverter:ap_fixed<16,6>", "x"),
    ] {
        assert_eq!(
            typed(&with_input(name, "FP32")).unwrap().inputs[0].rust_name,
            rust_name
        );
    }
}

#[test]
fn the_prefix_is_the_option_or_else_the_parameter_or_else_the_name() {
    let prefix = |text: &str, option: Option<&str>| {
        let options = Options {
            prefix: option.map(str::to_owned),
            ..Options::default()
        };
        let config = parse(&format!("{text} {}", with_input("x", "FP32"))).unwrap();
        Model::new(&config, &options).unwrap().prefix
    };
    let parameter = "name: 'a' parameters { key: 'sonic.name' value { string_value: 'DeepMET' } }";
    assert_eq!(prefix(parameter, Some("my-net")), "MyNet");
    assert_eq!(prefix(parameter, None), "DeepMET");
    assert_eq!(prefix("name: 'particlenet_AK4'", None), "ParticlenetAk4");
    assert_eq!(prefix("name: '3d.net'", None), "Model3dNet");
}

#[test]
fn a_converted_tensor_is_f32_unless_its_converter_is_a_standard_one() {
    let element = |suffix: &str, chosen: Option<&str>| {
        let converter = chosen.map(|name| ConverterChoice::BuiltIn(name.to_owned()));
        let tensors = vec![TensorOptions {
            name: "x".to_owned(),
            converter,
            ..TensorOptions::default()
        }];
        let config = parse(&with_input(&format!("x{suffix}"), "UINT16")).unwrap();
        Model::new(
            &config,
            &Options {
                tensors,
                ..Options::default()
            },
        )
        .unwrap()
        .inputs[0]
            .element
    };
    let fixed_point = "_DataConverter:FloatApFixed16F6Converter";
    assert_eq!(element("", None), Datatype::Uint16);
    assert_eq!(element(fixed_point, None), Datatype::Fp32);
    assert_eq!(
        element("_DataConverter:Uint16StandardConverter", None),
        Datatype::Uint16
    );
    assert_eq!(element("", Some("ap_fixed<16,6>")), Datatype::Fp32);
    assert_eq!(
        element(fixed_point, Some("Uint16StandardConverter")),
        Datatype::Uint16
    );
}

#[test]
fn a_rename_or_a_selection_resolves_a_collision() {
    let text = with_input("y", "FP32") + "output { name: 'Y' data_type: TYPE_FP32 dims: 1 }";
    let config = parse(&text).unwrap();
    let errors = Model::new(&config, &Options::default()).unwrap_err();
    assert_eq!(
        messages(&errors),
        ["output `y` and output `Y` both get the Rust name `y`"]
    );

    let rename = TensorOptions {
        name: "y".to_owned(),
        side: Some(Side::Output),
        rename: Some("small_y".to_owned()),
        converter: None,
    };
    let model = Model::new(
        &config,
        &Options {
            tensors: vec![rename],
            ..Options::default()
        },
    )
    .unwrap();
    assert!(
        model
            .inputs
            .iter()
            .chain(&model.outputs)
            .map(|t| &t.rust_name)
            .eq(["y", "small_y", "y"])
    );

    let model = Model::new(
        &config,
        &Options {
            outputs: Some(vec!["Y".to_owned()]),
            ..Options::default()
        },
    )
    .unwrap();
    assert!(model.outputs.iter().map(|output| &output.name).eq(["Y"]));
}

#[test]
fn an_error_says_which_option_caused_it() {
    let options = Options {
        outputs: Some(vec!["y".to_owned(), "x".to_owned()]),
        ..Options::default()
    };
    let errors = Model::new(&parse(&with_input("x", "FP32")).unwrap(), &options).unwrap_err();
    assert_eq!(messages(&errors), ["the model has no output `x`"]);
    assert_eq!(errors[0].option, Some(OptionKey::Output(1)));
}

#[test]
fn a_name_that_differs_from_the_folder_fails_only_the_load_rules() {
    let text = format!("name: 'other' {}", with_input("x", "FP32"));
    assert_eq!(typed(&text).unwrap().name, "other");
    assert!(parse(&text).unwrap().check_load_rules().is_err());
}

#[test]
fn the_default_version_policy_is_the_latest_one() {
    for (text, policy) in [
        ("", VersionPolicy::Latest(1)),
        (
            "version_policy { latest { num_versions: 2 } }",
            VersionPolicy::Latest(2),
        ),
        ("version_policy { all {} }", VersionPolicy::All),
        (
            "version_policy { specific { versions: [ 1, 3 ] } }",
            VersionPolicy::Specific(vec![1, 3]),
        ),
    ] {
        assert_eq!(parse(text).unwrap().version_policy(), policy);
    }
}

#[test]
fn checksums_come_only_from_their_own_agent() {
    let text = "model_repository_agents {
        agents { name: 'other' parameters { key: 'MD5:a' value: '1' } }
        agents { name: 'checksum' parameters { key: 'MD5:1/model.onnx' value: '2' } } }";
    let checksums = parse(text).unwrap().checksums();
    let found: Vec<_> = checksums
        .iter()
        .map(|c| [&c.algorithm, &c.file, &c.digest])
        .collect();
    assert_eq!(found, [["MD5", "1/model.onnx", "2"]]);
}
