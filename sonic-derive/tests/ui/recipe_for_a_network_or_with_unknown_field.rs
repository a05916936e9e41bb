#[derive(sonic_runtime::SonicModel)]
#[sonic(recipe = "models/network.toml")]
struct Network;

#[derive(sonic_runtime::SonicModel)]
#[sonic(recipe = "models/network.toml", config = "models/tagger.pbtxt")]
struct Tagger {
    max_pt: f64,
}

fn main() {}
