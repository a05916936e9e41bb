#![deny(warnings)]

#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/byte_order_mark.pbtxt")]
pub struct Tagger;

fn main() {}
