//! Where the program listens, and how large an entry it takes.

use std::net::Ipv4Addr;

use tonic::{Code, Status};

use crate::support::{FACILE, Program, assert_mentions, connect, models, request};

async fn tag_jets(program: &Program, jets: i64, particles: i64) -> Result<(), Status> {
    let inputs = [
        ("pf_points", &[jets, 2, particles][..]),
        ("pf_features", &[jets, 20, particles]),
        ("pf_mask", &[jets, 1, particles]),
        ("sv_points", &[jets, 2, 1]),
        ("sv_features", &[jets, 11, 1]),
        ("sv_mask", &[jets, 1, 1]),
    ];
    let request = request("particlenet_AK4", &inputs, 1.0);
    connect(program.address)
        .await
        .model_infer(request)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_jet_of_60000_particles_is_refused_and_the_server_goes_on() {
    let program = Program::start(&models(), &[]).unwrap();
    let refusal = tag_jets(&program, 1, 60_000).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert_mentions(
        refusal.message(),
        &[
            "particlenet_AK4",
            "5520056 bytes",
            "1048576",
            "--max-entry-bytes",
        ],
    );
    tag_jets(&program, 1, 50).await.unwrap();
}

#[tokio::test]
async fn the_limit_is_on_one_entry_and_leaves_fixed_shapes_alone() {
    // Ten particles of 23 floats, and a vertex of 14.
    let program = Program::start(&models(), &["--max-entry-bytes", "976"]).unwrap();
    tag_jets(&program, 8, 10).await.unwrap();
    assert_mentions(
        tag_jets(&program, 1, 11).await.unwrap_err().message(),
        &["1068 bytes"],
    );

    let program = Program::start(&models(), &["--max-entry-bytes", "1"]).unwrap();
    let rows = request(FACILE, &[("input", &[100, 47])], 1.0);
    connect(program.address)
        .await
        .model_infer(rows)
        .await
        .unwrap();
}

/// Linux answers on all of 127.0.0.0/8, so this opens no port to other machines.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_listens_on_loopback_unless_a_host_is_given() {
    for (flags, host) in [
        (&[][..], Ipv4Addr::LOCALHOST),
        (&["--host", "127.0.0.2"], Ipv4Addr::new(127, 0, 0, 2)),
    ] {
        let program = Program::start(&models(), flags).unwrap();
        assert_eq!(program.address.ip(), host);
        tag_jets(&program, 1, 2).await.unwrap();
    }
}
