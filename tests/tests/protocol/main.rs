//! The `.proto` files against the code generated from them and against NVIDIA's client.

mod freshness;
mod reference;
mod tables;

use prost_types::FileDescriptorSet;

fn our_descriptors() -> FileDescriptorSet {
    protox::compile(["grpc_service.proto"], [sonic_tests::root().join("proto")]).unwrap()
}
