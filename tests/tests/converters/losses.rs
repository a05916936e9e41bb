//! Values that a converter cannot represent are counted, or refused.

use sonic_runtime::convert::Losses;
use sonic_runtime::{Client, Datatype};
use sonic_tests::{Faast, Log};
use tokio::runtime::Builder;

use crate::support::{FACILE, Facile, announcing, assert_mentions, at, connect, infer};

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
        let client = Client::new(at(&server)).unwrap();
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

#[test]
fn strict_conversion_refuses_that_event_before_sending_it() {
    let server = Faast::facile();
    let model = connect(at(&server).strict_conversion(true)).unwrap();
    for value in [32.0, f32::NAN] {
        let mut row = [0.0; 47];
        row[9] = value;
        let error = infer(&model, &[row]).unwrap_err();
        assert_mentions(
            &error,
            &["`input`", FACILE, "ap_fixed<16,6>", "strict_conversion"],
        );
        assert!(error.is_event_specific());
    }
    assert!(server.received().is_empty());
    assert_eq!(infer(&model, &[[-32.0; 47]]).unwrap(), [-32.0]);
}

#[test]
fn nothing_is_lost_on_the_way_to_a_gpu() {
    let server = announcing(Datatype::Fp32, None);
    let client = Client::new(at(&server).strict_conversion(true)).unwrap();
    let model = client.model_blocking().unwrap();
    assert_eq!(infer(&model, &[lossy_row()]).unwrap(), [40.0]);
    assert!(client.stats().losses.is_empty());
}
