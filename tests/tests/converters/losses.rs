//! Values that a converter cannot represent are counted, or refused.

use std::time::Duration;

use futures_util::future::join_all;
use sonic_proto::inference::ModelParameter;
use sonic_runtime::convert::Losses;
use sonic_runtime::{Client, Datatype, Result, Settings};
use sonic_server::Emulation;
use sonic_tests::{Act, Faast, Log, Mock, root};
use tokio::runtime::Builder;

use crate::support::{FACILE, Facile, announcing, assert_mentions, at, connect, infer, serve};

/// Three values overflow `ap_fixed<16,6>`, and two are not finite.
fn lossy_row() -> [f32; 47] {
    let mut row = [31.5; 47];
    row[..3].copy_from_slice(&[40.0, f32::NAN, -1e30]);
    row[45..].copy_from_slice(&[f32::INFINITY, 32.0]);
    row
}

#[test]
fn losses_are_totalled_per_tensor_and_warned_of_once() {
    let (server, log) = (Faast::facile(), Log::capture());
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let losses = runtime.block_on(async {
        let client = Client::new(at(&server).allow_wrapping(true)).unwrap();
        let model = client.model::<Facile>().await.unwrap();
        // The last batch takes two requests.
        for rows in [
            vec![[1.0; 47]],
            vec![lossy_row()],
            vec![lossy_row(); 19_999],
        ] {
            let mut inputs = model.inputs();
            inputs.extend_from_slice(&rows);
            model.infer(inputs).await.unwrap();
        }
        Vec::from_iter(client.stats().losses)
    });
    assert_eq!(
        losses,
        [((FACILE.into(), "input".into()), Losses::new(60_000, 40_000))]
    );
    assert_eq!(log.warnings("overflowed"), 1);
    assert_mentions(
        &log.text(),
        &["`input`", "3 values overflowed `ap_fixed<16,6>`"],
    );
}

/// The stand-in's answer to a row of `value`, which is that value as the network got it.
fn through(emulation: Emulation, settings: Settings, value: f32) -> Result<f32> {
    let server = serve(&root().join("models"), Some(emulation));
    let model = connect(settings.server(server.start().unwrap())).unwrap();
    Ok(infer(&model, &[[0.0; 47], [value; 47]])?[1])
}

#[test]
fn a_value_that_would_change_is_refused_whichever_side_converts() {
    const SATURATING: &str = "ap_fixed<16,6,AP_RND,AP_SAT>";
    for side in [Emulation::client_converts, Emulation::server_converts] {
        for (converter, value, change) in [
            ("ap_fixed<16,6>", 33.0, "33.0 would become -31.0"),
            ("ap_fixed<16,6>", 32.0, "32.0 would become -32.0"),
            ("ap_fixed<16,6,AP_RND>", 31.9999, "would become -32.0"),
            ("ap_fixed<16,6>", f32::INFINITY, "inf would become 0.0"),
            ("ap_ufixed<8,8>", -1.0, "-1.0 would become 255.0"),
            ("ap_int<8>", 128.0, "128.0 would become -128.0"),
            (SATURATING, f32::NAN, "NaN would become 0.0"),
            ("fp16", 70_000.0, "70000.0 would become inf"),
        ] {
            let error = through(side().converter(converter), Settings::new(), value).unwrap_err();
            assert_mentions(&error, &["input `input`", change, "`allow_wrapping`"]);
            assert!(error.is_event_specific());
        }
        for (converter, value, expected) in [
            ("ap_fixed<16,6>", -31.0, -31.0),
            (SATURATING, 33.0, 32.0),
            (SATURATING, f32::NEG_INFINITY, -32.0),
            ("ap_fixed<16,6,AP_TRN,AP_SAT_ZERO>", 33.0, 0.0),
        ] {
            let found = through(side().converter(converter), Settings::new(), value).unwrap();
            assert!((found - expected).abs() < 0.01, "{converter}: {found}");
        }
        let halves = through(side().converter("fp16"), Settings::new(), f32::NAN);
        assert!(halves.unwrap().is_nan());

        let strict = Settings::new().strict_conversion(true);
        let error = through(side().converter(SATURATING), strict, 33.0).unwrap_err();
        assert_mentions(&error, &["47 values overflowed", "strict_conversion"]);
    }
}

#[test]
fn an_event_that_would_wrap_is_never_sent_and_costs_those_merged_with_it_nothing() {
    let server = Faast::facile();
    let settings = (at(&server).batch_size(4)).batch_delay(Duration::from_mins(10));
    let client = Client::new(settings).unwrap();
    let model = client.model_blocking::<Facile>().unwrap();
    let answers = join_all([1.0, 33.0, 3.0, 4.0].map(async |value| {
        let mut inputs = model.inputs();
        inputs.push().input.fill(value);
        let outputs = model.infer(inputs).await;
        (outputs.map(|own| own.output_bias_add()[0][0])).map_err(|error| error.is_event_specific())
    }));
    let runtime = Builder::new_current_thread().build().unwrap();
    assert_eq!(
        runtime.block_on(answers),
        [Ok(1.0), Err(true), Ok(3.0), Ok(4.0)]
    );
    let wrapped = (-31_i16 << 10).to_le_bytes();
    assert!(!(server.received().concat().as_chunks().0).contains(&wrapped));
}

#[test]
fn a_servers_own_type_is_checked_even_if_it_is_wider_than_any_converter() {
    let mock = Mock::serve("../models/facile_all_v2");
    mock.always(Act::Zeros);
    let string_value = "ap_fixed<40,12>".to_owned();
    let key = "sonic.server_converter.input".to_owned();
    (mock.state().config.parameters).insert(key, ModelParameter { string_value });
    let model = connect(Settings::new().server(mock.address())).unwrap();
    assert_eq!(infer(&model, &[[2047.0; 47]]).unwrap(), [0.0]);
    let error = infer(&model, &[[2049.0; 47]]).unwrap_err();
    assert_mentions(&error, &["2049.0 would become -2047.0"]);
}

#[test]
fn nothing_is_lost_on_the_way_to_a_gpu() {
    let server = announcing(Datatype::Fp32, None);
    let client = Client::new(at(&server).strict_conversion(true)).unwrap();
    let model = client.model_blocking().unwrap();
    assert_eq!(infer(&model, &[lossy_row()]).unwrap(), [40.0]);
    assert!(client.stats().losses.is_empty());
}
