#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/tagger.pbtxt")]
struct Tagger;

fn read(scores: TaggerSoftmaxScores<'_>) -> f32 {
    scores.cc()
}

fn main() {}
