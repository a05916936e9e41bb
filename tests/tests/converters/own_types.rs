//! A converter from outside the runtime, and tensors that a producer fills with fixed point.

use fixed::types::I6F10;
use sonic_runtime::convert::{Converter, Losses};
use sonic_runtime::{Datatype, ModelSettings, Result, Settings, SonicModel};
use sonic_server::Emulation;
use sonic_tests::{Act, Faast, Mock, root};

use crate::support::{Facile, announcing, assert_mentions, at, connect, infer, serve};

/// Whole tenths in a byte.
#[derive(Default)]
struct Tenths;

impl Converter for Tenths {
    fn name(&self) -> &'static str {
        "tenths"
    }

    fn wire_type(&self) -> Datatype {
        Datatype::Uint8
    }

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "it saturates"
    )]
    fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses {
        for (value, byte) in values.iter().zip(wire) {
            *byte = (value * 10.0).round() as u8;
        }
        Losses::default()
    }

    fn decode(&self, wire: &[u8], values: &mut [f32]) {
        for (&byte, value) in wire.iter().zip(values) {
            *value = f32::from(byte) / 10.0;
        }
    }
}

#[derive(SonicModel)]
#[sonic(config = "../models/facile_all_v2/config.pbtxt")]
#[sonic(input("input", converter = Tenths), output("output/BiasAdd", converter = Tenths))]
struct InTenths;

#[derive(SonicModel)]
#[sonic(config = "../models/facile_all_v2/config.pbtxt")]
#[sonic(input("input", fixed = I6F10), output("output/BiasAdd", fixed = I6F10))]
struct Aware;

#[test]
fn an_added_converter_is_found_by_the_name_that_an_emulator_announces() {
    let emulation = Emulation::client_converts()
        .add_converter(Tenths)
        .converter("tenths");
    let server = serve(&root().join("models"), Some(emulation));
    let settings = Settings::new().server(server.start().unwrap());
    assert_mentions(
        &connect::<Facile>(settings.clone()).unwrap_err(),
        &["`tenths`"],
    );

    let model = connect(settings.add_converter(Tenths)).unwrap();
    assert_eq!(infer(&model, &[[2.54; 47]]).unwrap(), [2.5]);
}

#[test]
fn an_added_converter_is_found_by_the_name_in_the_settings() {
    let server = announcing(Datatype::Uint8, None);
    let chosen = ModelSettings::new()
        .converter("input", "tenths")
        .converter("output/BiasAdd", "ap_ufixed<8,8>");
    let model = connect(at(&server).add_converter(Tenths).every_model(chosen)).unwrap();
    assert_eq!(infer(&model, &[[2.54; 47]]).unwrap(), [25.0]);
}

#[test]
fn the_attribute_names_a_converter_by_its_path() {
    let server = announcing(Datatype::Uint8, None);
    let model = connect::<InTenths>(at(&server)).unwrap();
    let mut inputs = model.inputs();
    inputs.push().input.fill(2.54);
    assert_eq!(
        model.infer_blocking(inputs).unwrap().output_bias_add(),
        [[2.5]]
    );
    assert_eq!(server.received(), [vec![25; 47]]);
}

fn infer_fixed(server: &Faast, value: I6F10) -> Result<I6F10> {
    let model = connect::<Aware>(at(server))?;
    let mut inputs = model.inputs();
    inputs.push().input.fill(value);
    Ok(model.infer_blocking(inputs)?.output_bias_add()[0][0])
}

#[test]
fn fixed_point_passes_through_to_a_server_of_the_same_layout() {
    let value = I6F10::from_bits(-12_345);
    for suffix in [
        Some("FloatApFixed16F6Converter"),
        Some("ap_fixed<16,6,AP_RND,AP_SAT>"),
        None,
    ] {
        let server = announcing(Datatype::Uint16, suffix);
        assert_eq!(infer_fixed(&server, value).unwrap(), value);
        assert_eq!(server.received(), [value.to_le_bytes().repeat(47)]);
    }
}

#[test]
fn fixed_point_reaches_a_gpu_as_floats() {
    let (server, value) = (announcing(Datatype::Fp32, None), I6F10::from_num(-1.5));
    assert_eq!(infer_fixed(&server, value).unwrap(), value);
    assert_eq!(server.received(), [(-1.5_f32).to_le_bytes().repeat(47)]);
}

#[test]
fn fixed_point_is_not_sent_to_a_server_that_would_misread_it() {
    for theirs in ["ap_fixed<16,5>", "ap_ufixed<16,6>", "ap_fixed<14,4>"] {
        let server = announcing(Datatype::Uint16, Some(theirs));
        let error = infer_fixed(&server, I6F10::ONE).unwrap_err();
        assert_mentions(&error, &["ap_fixed<16,6>", theirs]);
    }
}

#[test]
fn an_output_that_does_not_fit_the_producers_fixed_point_makes_a_bad_event() {
    let mock = Mock::serve("../models/facile_all_v2");
    mock.always(Act::tamper(|reply| {
        reply.outputs[0].shape = vec![1, 1];
        reply.raw_output_contents = vec![33_f32.to_le_bytes().to_vec().into()];
    }));
    let model = connect::<Aware>(Settings::new().server(mock.address())).unwrap();
    let mut inputs = model.inputs();
    inputs.push();
    let error = model.infer_blocking(inputs).unwrap_err();
    assert_mentions(&error, &["output/BiasAdd", "33.0 would become -31.0"]);
    assert!(error.is_event_specific());
}
