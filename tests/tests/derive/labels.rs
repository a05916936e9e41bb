//! Named scores. The label file reads `b`, `bb`, a blank line, `b` again and `WHITE SHARK`.

use sonic_runtime::SonicModel;

use crate::triton::on_triton;

#[derive(SonicModel)]
#[sonic(config = "configs/labelled")]
struct Labelled;

#[test]
fn each_label_names_the_value_at_its_line() {
    let scores = LabelledJetOutScores(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(
        [scores.b(), scores.bb(), scores.b_3(), scores.white_shark()],
        [0.0, 1.0, 3.0, 4.0]
    );
    assert_eq!(scores.get("b"), Some(0.0));
    assert_eq!(scores.get("white_shark"), None);
    assert_eq!(scores.iter().last(), Some(("WHITE SHARK", 4.0)));
    assert_eq!(scores.as_slice().len(), 6);
}

#[test]
fn labels_past_the_last_value_are_dropped() {
    assert_eq!(LabelledShortOutScores::LABELS, ["b", "bb"]);
}

#[test]
fn scores_come_for_each_entry_or_for_each_of_its_rows() {
    on_triton::<Labelled>(|model, _| {
        let mut inputs = model.inputs();
        for (value, length) in [(1.0, 1), (2.0, 2)] {
            let LabelledEntry {
                jet,
                tokens,
                any,
                short,
            } = inputs.push();
            jet[1] = value;
            short[0][1] = -value;
            tokens
                .set(&vec![[0.0, value, 0.0, 0.0, 0.0]; length])
                .unwrap();
            any.set(&vec![value; length]).unwrap();
        }
        let outputs = model.infer_blocking(inputs).unwrap();
        assert!(
            outputs
                .jet_out_scores()
                .map(LabelledJetOutScores::bb)
                .eq([1.0, 2.0])
        );
        assert!(
            outputs
                .short_out_scores()
                .map(LabelledShortOutScores::bb)
                .eq([-1.0, -2.0])
        );
        assert!(
            outputs
                .tokens_out_scores()
                .map(LabelledTokensOutScores::bb)
                .eq([1.0, 2.0, 2.0])
        );
        assert!(
            outputs
                .any_out_scores()
                .map(LabelledAnyOutScores::bb)
                .eq([None, Some(2.0)])
        );
    });
}
