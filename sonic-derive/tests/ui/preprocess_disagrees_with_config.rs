#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/tagger_3_rows.pbtxt")]
#[sonic(preprocess = "models/preprocess.json")]
struct Tagger;

fn jet<'a>(eta: &'a [f32], phi: &'a [f32]) -> TaggerFeatures<&'a [f32]> {
    TaggerFeatures { eta, phi }
}

fn main() {}
