//! Which converter wins. Each level names another format, and the bits that are sent show it.

use sonic_runtime::Datatype::{Fp16, Fp32, Uint8, Uint16};
use sonic_runtime::{ModelSettings, Settings, SonicModel};
use sonic_tests::Faast;

use crate::support::{Facile, Suffixed, announcing, assert_mentions, at, connect, infer};

const BY_SETTING: [u8; 2] = (1_u16 << 13).to_le_bytes();
/// 1.0 saturates to the highest value.
const BY_ATTRIBUTE: [u8; 2] = i16::MAX.to_le_bytes();
const BY_SERVER: [u8; 2] = (1_u16 << 11).to_le_bytes();
const BY_CONFIG: [u8; 2] = (1_u16 << 10).to_le_bytes();

#[derive(SonicModel)]
#[sonic(config = "tests/converters/configs/facile_fpga.pbtxt")]
#[sonic(input("input", converter = "ap_fixed<16,1,AP_TRN,AP_SAT>"))]
struct Attributed;

fn setting(settings: Settings, converter: &str) -> Settings {
    settings.every_model(ModelSettings::new().converter("input", converter))
}

/// The bytes of the first value that `server` receives.
fn sent<M>(server: &Faast, settings: Settings) -> Vec<u8>
where
    M: SonicModel<Inputs: Extend<[f32; 47]>>,
{
    let model = connect::<M>(settings).unwrap();
    let mut inputs = model.inputs();
    inputs.extend([[1.0; 47]]);
    model.infer_blocking(inputs).unwrap();
    let row = server.received().pop().unwrap();
    row[..row.len() / 47].to_vec()
}

#[test]
fn the_settings_beat_the_attribute() {
    let server = announcing(Uint16, Some("ap_fixed<16,3>"));
    let settings = setting(at(&server), "ap_fixed<16,3,AP_RND>");
    assert_eq!(sent::<Attributed>(&server, settings), BY_SETTING);
}

#[test]
fn the_attribute_beats_the_servers_suffix() {
    let server = announcing(Uint16, Some("ap_fixed<16,1>"));
    assert_eq!(sent::<Attributed>(&server, at(&server)), BY_ATTRIBUTE);
}

#[test]
fn the_servers_suffix_beats_the_configs() {
    let server = announcing(Uint16, Some("ap_fixed<16,5>"));
    assert_eq!(sent::<Suffixed>(&server, at(&server)), BY_SERVER);
}

#[test]
fn the_configs_suffix_serves_where_the_server_names_none() {
    let server = announcing(Uint16, None);
    assert_eq!(sent::<Suffixed>(&server, at(&server)), BY_CONFIG);
}

#[test]
fn the_standard_converter_changes_nothing() {
    for suffix in [None, Some("FloatStandardConverter")] {
        let server = announcing(Fp32, suffix);
        assert_eq!(sent::<Facile>(&server, at(&server)), 1_f32.to_le_bytes());
    }
}

#[test]
fn what_was_compiled_in_is_passed_over_where_it_does_not_fit() {
    for (datatype, suffix, one) in [
        (Fp32, None, &1_f32.to_le_bytes()[..]),
        (Fp16, Some("fp16"), &[0x00, 0x3c]),
        (Uint8, Some("ap_fixed<8,3>"), &[1 << 5]),
    ] {
        let server = announcing(datatype, suffix);
        assert_eq!(sent::<Attributed>(&server, at(&server)), one);
    }
}

#[test]
fn an_output_is_decoded_by_its_own_converter() {
    let server = announcing(Uint16, None);
    let converters = ModelSettings::new()
        .converter("input", "ap_fixed<16,3>")
        .converter("output/BiasAdd", "ap_fixed<16,5>");
    let model = connect(at(&server).every_model(converters)).unwrap();
    assert_eq!(infer(&model, &[[1.0; 47]]).unwrap(), [4.0]);
}

#[test]
fn a_setting_that_does_not_fit_the_server_is_an_error() {
    let server = announcing(Fp32, None);
    let error = connect::<Facile>(setting(at(&server), "ap_fixed<16,6>")).unwrap_err();
    assert_mentions(&error, &["`input`", "settings", "UINT16", "FP32"]);
}

#[test]
fn integers_with_no_converter_are_a_mismatch() {
    let error = connect::<Facile>(at(&announcing(Uint16, None))).unwrap_err();
    assert_mentions(&error, &["`input`", "UINT16", "FP32"]);
}

#[test]
fn an_unknown_name_fails_at_connection_and_lists_the_known_ones() {
    let (misnamed, good) = (announcing(Uint16, Some("posit16")), Faast::facile());
    for settings in [at(&misnamed), setting(at(&good), "posit16")] {
        let error = connect::<Facile>(settings).unwrap_err();
        assert_mentions(
            &error,
            &["`posit16`", "ap_fixed<", "bf16", "FloatStandardConverter"],
        );
    }
}
