//! The names and types that the checked model decides on, and what else a config tells.

use sonic_schema::{
    ConverterChoice, Datatype, Diagnostics, Model, OptionKey, Options, Side, Target, TensorOptions,
    VersionPolicy,
};

use crate::{OUTPUT, messages, parse, typed};

fn with_input(name: &str, datatype: &str) -> String {
    format!("input {{ name: '{name}' data_type: TYPE_{datatype} dims: 1 }} {OUTPUT}")
}

/// Users' code spells these names, so they may never change.
#[test]
fn tensor_names_become_these_identifiers() {
    for (name, identifier) in [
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
            typed(&with_input(name, "FP32")).unwrap().inputs[0].identifier,
            identifier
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
        ..TensorOptions::default()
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
            .map(|t| &t.identifier)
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
        ("version_policy {}", VersionPolicy::All),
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

fn typed_for(target: Target, text: &str) -> Result<Model, Diagnostics> {
    let options = Options {
        target,
        ..Options::default()
    };
    Model::new(&parse(text).unwrap(), &options)
}

/// Users' code spells these names too.
#[test]
fn each_language_avoids_only_its_own_words() {
    for (name, rust, cpp) in [
        ("output/BiasAdd", "output_bias_add", "output_bias_add"),
        ("type", "type_", "type"),
        ("class", "class", "class_"),
        ("for", "for_", "for_"),
        ("errno", "errno", "errno_"),
        ("len", "len_", "len"),
        ("Size", "size", "size_"),
    ] {
        let text = format!(
            "input {{ name: 'x' data_type: TYPE_FP32 dims: 1 }}
             output {{ name: '{name}' data_type: TYPE_FP32 dims: 1 }}"
        );
        let found = [Target::Rust, Target::Cpp, Target::Cmssw].map(|target| {
            typed_for(target, &text)
                .unwrap()
                .outputs
                .remove(0)
                .identifier
        });
        assert_eq!(found, [rust, cpp, cpp]);
    }
}

#[test]
fn a_clash_is_told_in_the_terms_of_the_target() {
    let text = with_input("x", "FP32") + "input { name: 'X' data_type: TYPE_FP32 dims: 1 }";
    let errors = typed_for(Target::Cpp, &text).unwrap_err();
    assert_eq!(
        messages(&errors),
        ["input `x` and input `X` both get the C++ name `x`"]
    );
    let help = errors[0].help.as_deref();
    assert_eq!(help, Some("rename one, with `--rename 'X=new_name'`"));
}

#[test]
fn a_new_name_has_to_be_free_only_in_the_language_of_the_target() {
    let config = parse(&with_input("x", "FP32")).unwrap();
    let accepts = |target, name: &str| {
        let rename = TensorOptions {
            name: "x".to_owned(),
            rename: Some(name.to_owned()),
            ..TensorOptions::default()
        };
        let options = Options {
            target,
            tensors: vec![rename],
            ..Options::default()
        };
        Model::new(&config, &options).is_ok()
    };
    assert!(accepts(Target::Rust, "class") && !accepts(Target::Cpp, "class"));
    assert!(accepts(Target::Cpp, "match") && !accepts(Target::Rust, "match"));
}

#[test]
fn only_cmssw_refuses_the_types_that_its_client_cannot_send() {
    for (datatype, shown) in [("BF16", "BF16"), ("STRING", "BYTES")] {
        let text = with_input("x", datatype);
        assert!(typed_for(Target::Cpp, &text).is_ok());
        let errors = typed_for(Target::Cmssw, &text).unwrap_err();
        let start = format!("input `x` is {shown}, and CMSSW's client ");
        assert!(errors[0].message.starts_with(&start), "{errors}");
    }
}
