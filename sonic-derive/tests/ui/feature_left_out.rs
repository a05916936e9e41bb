#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/tagger.pbtxt")]
#[sonic(preprocess = "models/preprocess.json")]
struct Tagger;

fn jet(eta: &[f32]) -> TaggerFeatures<&[f32]> {
    TaggerFeatures { eta }
}

fn main() {}
