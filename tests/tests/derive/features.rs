//! Tensors from named features, as a model that echoes them sees them.

use sonic_runtime::SonicModel;

use crate::triton::on_triton;

#[derive(SonicModel)]
#[sonic(
    config = "configs/tagger",
    preprocess = "configs/tagger/preprocess.json"
)]
struct Tagger;

fn jet<'a>(pf_log_pt: &'a [f32], sv_mass: &'a [f32]) -> TaggerFeatures<&'a [f32]> {
    let particles = pf_log_pt.len();
    TaggerFeatures {
        pf_eta: &[0.25; 8][..particles],
        pf_log_pt,
        pf_mask: &[1.0; 8][..particles],
        sv_mass,
    }
}

#[test]
fn values_are_replaced_shifted_scaled_and_clamped() {
    on_triton::<Tagger>(|model, _| {
        let mut inputs = model.inputs();
        let jets = [
            jet(&[2.0, -100.0, 100.0, 1e32], &[]),
            jet(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -2e32], &[]),
        ];
        inputs.extend_from_features(&jets).unwrap();
        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(outputs.pf_points_out().at(0).at(1), [0.5, -2.0, 5.0, 5.0]);
        assert_eq!(outputs.pf_points_out().at(1).at(1), [1.0; 4]);
    });
}

#[test]
fn the_longest_jet_of_a_call_sets_the_length_within_the_limits() {
    on_triton::<Tagger>(|model, _| {
        let mut inputs = model.inputs();
        inputs
            .extend_from_features(&[jet(&[3.0], &[1.0]), jet(&[3.0; 3], &[1.0, 2.0, 3.0])])
            .unwrap();
        inputs.extend_from_features(&[jet(&[], &[])]).unwrap();
        inputs
            .extend_from_features(&[jet(&[1.0, 3.0, 5.0, 7.0, 9.0], &[])])
            .unwrap();

        let outputs = model.infer_blocking(inputs).unwrap();
        let points: Vec<_> = outputs
            .pf_points_out()
            .iter()
            .map(|entry| entry.as_flat())
            .collect();
        let expected: [&[f32]; 4] = [
            &[0.25, 0.0, 0.0, 1.0, -9.0, -9.0],
            &[0.25, 0.25, 0.25, 1.0, 1.0, 1.0],
            &[0.0, 0.0, -9.0, -9.0],
            &[0.25, 0.25, 0.25, 0.25, 0.0, 1.0, 2.0, 3.0],
        ];
        assert_eq!(points, expected);
        assert_eq!(outputs.pf_mask_out().flat(0), [1.0, 0.0, 0.0]);
        assert_eq!(
            outputs.sv_features_out(),
            [[[2.0, 0.0]], [[2.0, 4.0]], [[0.0; 2]], [[0.0; 2]]]
        );
    });
}

#[test]
fn features_of_one_collection_must_have_one_length() {
    on_triton::<Tagger>(|model, _| {
        let mut inputs = model.inputs();
        let good = jet(&[1.0; 3], &[]);
        let bad = TaggerFeatures {
            pf_mask: &[1.0; 2][..],
            ..good
        };
        let error = inputs.extend_from_features([&good, &bad]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "input `pf_mask` of model `tagger`: in entry 1, `pf_mask` has 2 values, but `pf_eta` has 3"
        );
        assert!(inputs.is_empty());
    });
}

#[test]
fn serde_reads_features_by_their_names_in_the_file() {
    let read = serde_json::from_str::<TaggerFeatures>;
    let jet = read(r#"{"pf_eta": [1], "pf_logPt": [2], "pf_mask": [1], "sv_mass": []}"#).unwrap();
    assert_eq!(jet.pf_log_pt, [2.0]);
    let error = read(r#"{"pf_eta": [1], "pf_mask": [1], "sv_mass": []}"#).unwrap_err();
    assert!(
        error.to_string().starts_with("missing field `pf_logPt`"),
        "{error}"
    );
}
