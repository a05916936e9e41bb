//! One compiled model on every kind of server, with the same settings.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use sonic_runtime::{Cause, Client, Datatype, Error, Settings, SonicModel};
use sonic_server::Emulation;
use sonic_tests::{Faast, Triton, root, shared};

use crate::support::{FACILE, Facile, Suffixed, at, connect, infer, serve};

#[derive(Deserialize)]
struct Channel {
    input: Vec<f32>,
    fp32: f32,
    ap_fixed_16_6: f32,
}

/// Runs the reference channels, and compares with the values that `expected` picks.
fn assert_reference_values(cms: &Path, settings: Settings, expected: fn(&Channel) -> f32) {
    let text = fs::read_to_string(cms.join("events/facile.jsonl")).unwrap();
    let channels: Vec<Channel> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let rows: Vec<_> = channels
        .iter()
        .map(|c| c.input[..].try_into().unwrap())
        .collect();
    let energies = infer(&connect(settings).unwrap(), &rows).unwrap();
    assert_eq!(energies.len(), 64);
    for (energy, expected) in energies.iter().zip(channels.iter().map(expected)) {
        assert!(
            (energy - expected).abs() <= 0.005,
            "{energy} is not {expected}"
        );
    }
}

#[test]
fn real_facile_is_right_on_a_plain_server_and_on_both_emulators() {
    let Some(cms) = shared("cms") else { return };
    let server = serve(&cms.join("models"), None);
    assert_reference_values(&cms, Settings::new().fallback(server), |c| c.fp32);

    for emulation in [Emulation::client_converts(), Emulation::server_converts()] {
        let server = serve(
            &cms.join("models"),
            Some(emulation.converter("ap_fixed<16,6>")),
        );
        let settings = Settings::new().server(server.start().unwrap());
        assert_reference_values(&cms, settings, |c| c.ap_fixed_16_6);
    }
}

#[test]
fn real_facile_is_right_on_real_triton_with_suffixed_names() {
    let Some(cms) = shared("cms") else { return };
    let network = "facile_all_v2/1/model.onnx";
    let script = include_str!("../../python/fixed_point_model.py");
    let builder = Triton::builder()
        .model(FACILE, include_str!("configs/facile_fpga.pbtxt"), script)
        .file(network, fs::read(cms.join("models").join(network)).unwrap());
    let Some(triton) = builder.start() else {
        return;
    };
    for shared_memory in [true, false] {
        let settings = Settings::new()
            .server(triton.address())
            .use_shared_memory(shared_memory);
        assert_reference_values(&cms, settings, |c| c.ap_fixed_16_6);
    }
}

#[test]
fn a_batch_above_faasts_limit_is_split_and_comes_back_in_order() {
    let server = Faast::facile();
    let values: Vec<_> = (-20_000..20_000_i16)
        .map(|steps| f32::from(steps) / 1024.0)
        .collect();
    let rows: Vec<_> = values.iter().map(|&value| [value; 47]).collect();
    assert_eq!(
        infer(&connect(at(&server)).unwrap(), &rows).unwrap(),
        values
    );
    assert_eq!(server.received().len(), 3);
}

#[test]
fn inputs_reach_faast_in_its_order_and_not_the_configs() {
    #[derive(SonicModel)]
    #[sonic(config = "tests/converters/configs/two_inputs.pbtxt")]
    struct Two;

    let server = Faast::start(
        "two_inputs",
        &[("b", 1), ("a", 1)],
        Datatype::Fp16,
        Some("fp16"),
    );
    let model = connect::<Two>(at(&server)).unwrap();
    let mut inputs = model.inputs();
    let TwoEntry { a, b } = inputs.push();
    (*a, *b) = ([1.0], [2.0]);
    assert_eq!(
        model.infer_blocking(inputs).unwrap().output_bias_add(),
        [[2.0]]
    );
}

#[test]
fn a_model_that_faast_lacks_is_not_found_and_goes_to_the_fallback() {
    let server = Faast::start("other", &[("input", 47)], Datatype::Fp32, None);
    let error = connect::<Facile>(at(&server)).unwrap_err();
    assert!(
        matches!(&error, Error::Call(call) if call.cause() == Cause::ModelNotFound),
        "{error}"
    );

    let settings = at(&server).fallback(serve(&root().join("models"), None));
    assert!(connect::<Facile>(settings).unwrap().is_stand_in());
}

#[test]
fn a_config_with_suffixes_is_filled_as_floats_under_bare_names() {
    let server = Faast::facile();
    let model = connect::<Suffixed>(at(&server)).unwrap();
    let mut inputs = model.inputs();
    inputs.push().input.fill(-0.0001);
    assert_eq!(
        model.infer_blocking(inputs).unwrap().output_bias_add(),
        [[-1.0 / 1024.0]]
    );
}

#[test]
fn a_job_that_allows_it_fails_over_between_an_fpga_and_a_gpu_in_mid_run() {
    // The stand-in is a mean, so a row of 40s gives 40, or -24 where that wraps.
    let fpga = (Some(Emulation::client_converts()), -24.0);
    let gpu = (None, 40.0);
    for [(first, before), (second, after)] in [[fpga.clone(), gpu.clone()], [gpu, fpga]] {
        let [first, second] =
            [first, second].map(|emulation| serve(&root().join("models"), emulation));
        let preferred = first.start().unwrap();
        let settings = Settings::new()
            .server(second.start().unwrap())
            .server(preferred)
            .preferred_server(preferred.to_string())
            .allow_mixed_converters(true)
            .allow_wrapping(true);
        let client = Client::new(settings).unwrap();
        let model = client.model_blocking().unwrap();
        let energy = || infer(&model, &[[40.0; 47]]).unwrap()[0];

        assert!((energy() - before).abs() < 0.002);
        drop(first);
        assert!((energy() - after).abs() < 0.002);
        let overflowed = client
            .stats()
            .losses
            .values()
            .map(|losses| losses.total())
            .sum::<u64>();
        assert_eq!(overflowed, 47, "only what an FPGA answered is counted");
    }
}
