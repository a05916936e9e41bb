//! A signature that is made as the program runs.

use sonic_client::untyped::Signature;
use sonic_runtime::{AnyModel, SonicModel};
use sonic_schema::{Config, Model, Options, ParseOptions};

#[derive(SonicModel)]
#[sonic(config = "tests/models/everything/config.pbtxt", version = "2")]
struct Everything;

#[derive(SonicModel)]
#[sonic(config = "../models/particlenet_AK4/config.pbtxt")]
#[sonic(preprocess = "../models/particlenet_AK4/preprocess.json")]
struct Tagger;

fn built(folder: &str, options: &Options) -> String {
    let config = Config::load(folder, ParseOptions::default()).unwrap();
    format!(
        "{:?}",
        Signature::of(Model::new(&config, options).unwrap().interface())
    )
}

#[test]
fn a_signature_from_a_config_is_the_one_that_the_derive_declares() {
    let versioned = Options {
        version: Some("2".to_owned()),
        ..Options::default()
    };
    let everything = built("tests/models/everything", &versioned);
    assert_eq!(
        everything,
        format!("{:?}", <Everything as AnyModel>::SIGNATURE)
    );
    assert!(everything.contains(r#"[("MD5:2/model.py", "aa"), ("weights", "bb")]"#));

    let with_features = Options {
        preprocess: Some("../models/particlenet_AK4/preprocess.json".into()),
        ..Options::default()
    };
    assert_eq!(
        built("../models/particlenet_AK4", &with_features),
        format!("{:?}", <Tagger as SonicModel>::SIGNATURE)
    );
}

#[test]
fn equal_interfaces_share_one_signature() {
    let of = |version: &str| {
        let config = Config::load("../models/deepmet", ParseOptions::default()).unwrap();
        let mut interface = Model::new(&config, &Options::default())
            .unwrap()
            .interface();
        interface.version = Some(version.to_owned());
        Signature::of(interface)
    };
    assert!(std::ptr::eq(of("1"), of("1")));
    assert_eq!(of("2").version, Some("2"));
}
