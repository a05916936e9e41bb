//! Which names of a network's axes the completed config keeps.

use std::fs;

use sonic_schema::{Config, ParseOptions, Source};
use sonic_tests::shared;

use super::with_network;
use crate::support::{Sandbox, assert_has};

/// The links of the completed config of the folder `m`, as `tensor: dims`.
fn links(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let whole = sandbox.codegen(&[&["inspect", "--pbtxt", "m"], flags].concat());
    let source = Source::new("config.pbtxt", &whole.success().stdout);
    let config = Config::parse(source, ParseOptions::default()).unwrap();
    let link =
        |(key, dims): (&str, _)| Some(format!("{}: {dims}", key.strip_prefix("sonic.dims.")?));
    config.parameters().into_iter().filter_map(link).collect()
}

#[test]
fn a_name_is_kept_only_where_the_network_needs_its_axes_to_agree() {
    for (network, flags, expected) in [
        (
            "product",
            &[][..],
            &["a: length", "b: length", "y: length"][..],
        ),
        (
            "product",
            &["--max-batch-size=0"],
            &["a: batch, length", "b: batch, length", "y: batch, length"],
        ),
        ("comma", &[], &["a: n m", "b: n m", "y: n m"]),
        ("joined", &[], &[]),
        ("two_pairs", &[], &[]),
        ("doubled", &[], &["a: length", "b: length"]),
        (
            "filtered",
            &["--max-batch-size=0"],
            &["a: batch, length", "b: batch, length"],
        ),
        ("unknown", &[], &[]),
        ("none", &[], &[]),
        ("question", &[], &[]),
        ("foreign", &[], &[]),
    ] {
        let Some(sandbox) = with_network(&format!("links/{network}"), "m/1/model.onnx") else {
            return;
        };
        assert_eq!(links(&sandbox, flags), expected, "{network}");
    }
}

#[test]
fn links_that_a_sparse_config_writes_stand_alone() {
    let Some(sandbox) = with_network("links/product", "m/1/model.onnx") else {
        return;
    };
    let bindings = || sandbox.codegen(&["bindings", "m"]).success().stdout;
    assert_has(&bindings(), &["fn push_shaped(", "length: usize"]);
    let none = "parameters { key: 'sonic.dims.a' value { string_value: '-1' } }";
    sandbox.write("m/config.pbtxt", none);
    assert!(!bindings().contains("length"));
}

#[test]
fn of_the_cms_networks_only_particlenet_has_links() {
    let Some(models) = shared("cms/models") else {
        return;
    };
    let particlenet = [
        "pf_features: 20, n_pf",
        "pf_mask: 1, n_pf",
        "pf_points: 2, n_pf",
        "sv_features: 11, n_sv",
        "sv_mask: 1, n_sv",
        "sv_points: 2, n_sv",
    ];
    for (model, expected) in [
        ("deepmet", &[][..]),
        ("facile_all_v2", &[]),
        ("particlenet_AK4", &particlenet),
    ] {
        let network = fs::read(models.join(model).join("1/model.onnx")).unwrap();
        let sandbox = Sandbox::new();
        sandbox.write("m/1/model.onnx", network);
        assert_eq!(links(&sandbox, &["--max-batch-size=8"]), expected);
    }
}
