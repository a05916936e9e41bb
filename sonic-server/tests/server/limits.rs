//! Where the program listens, and how large an entry it takes.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};

use sonic_runtime::Fallback;
use sonic_server::LocalServer;
use sonic_tests::copy_folder;
use tempfile::TempDir;
use tonic::{Code, Status};

use crate::support::{Program, assert_mentions, connect, models, request};

async fn tag_jets(server: SocketAddr, jets: i64, particles: i64) -> Result<(), Status> {
    let inputs = [
        ("pf_points", &[jets, 2, particles][..]),
        ("pf_features", &[jets, 20, particles]),
        ("pf_mask", &[jets, 1, particles]),
        ("sv_points", &[jets, 2, 1]),
        ("sv_features", &[jets, 11, 1]),
        ("sv_mask", &[jets, 1, 1]),
    ];
    let request = request("particlenet_AK4", &inputs, 1.0);
    connect(server).await.model_infer(request).await.map(drop)
}

#[tokio::test]
async fn a_jet_of_60000_particles_is_refused_and_the_server_goes_on() {
    let program = Program::start(&models(), &[]).unwrap();
    let refusal = tag_jets(program.address, 1, 60_000).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_mentions(
        refusal.message(),
        &[
            "input 'pf_points' for model 'particlenet_AK4'",
            "of 60000, and the limit is 50000",
            "sonic.max_length",
            "config.pbtxt",
        ],
    );
    tag_jets(program.address, 1, 50).await.unwrap();
}

/// A job's fallback, with a line added to `ParticleNet`'s config.
fn fallback_with(line: &str) -> (TempDir, LocalServer) {
    let copy = TempDir::new().unwrap();
    copy_folder(&models(), copy.path());
    let path = copy.path().join("particlenet_AK4/config.pbtxt");
    fs::write(&path, fs::read_to_string(&path).unwrap() + line).unwrap();
    let server = LocalServer::new(copy.path());
    (copy, server)
}

fn limit(text: &str) -> String {
    format!("parameters {{ key: 'sonic.max_length' value {{ string_value: '{text}' }} }}")
}

#[tokio::test]
async fn the_line_that_a_refusal_quotes_lifts_it() {
    let (_folder, server) = fallback_with("");
    let address = server.serve("particlenet_AK4").unwrap();
    let refusal = tag_jets(address, 1, 50_001).await.unwrap_err();

    let (_folder, server) = fallback_with(refusal.message().split('`').nth(1).unwrap());
    let address = server.serve("particlenet_AK4").unwrap();
    // The stand-in's memory grows in proportion.
    tag_jets(address, 1, 50_001).await.unwrap();
}

#[tokio::test]
async fn a_config_lowers_the_limit_which_is_not_on_the_batch() {
    let (_folder, server) = fallback_with(&limit("10"));
    let address = server.serve("particlenet_AK4").unwrap();
    tag_jets(address, 20, 10).await.unwrap();
    let refusal = tag_jets(address, 1, 11).await.unwrap_err();
    assert_mentions(refusal.message(), &["of 11, and the limit is 10"]);
}

#[test]
fn a_limit_that_is_no_length_fails_the_load() {
    for text in ["0", "-1", "1e5", ""] {
        let (_folder, server) = fallback_with(&limit(text));
        let error = server.load("particlenet_AK4").unwrap_err().to_string();
        assert_mentions(&error, &["config.pbtxt: ", "`sonic.max_length` is"]);
    }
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
        tag_jets(program.address, 1, 2).await.unwrap();
    }
}
