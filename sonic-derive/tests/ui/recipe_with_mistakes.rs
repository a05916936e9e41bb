use sonic_runtime::{Client, Result, SonicModel};

#[derive(SonicModel)]
#[sonic(recipe = "models/mistakes.toml")]
struct Tagger;

pub async fn uses_cause_no_more_errors(client: &Client) -> Result<()> {
    let tagger = client.connect(Tagger).await?;
    tagger.process(&Default::default()).await.map(drop)
}

fn main() {}
