//! Home-made certificates either work, or the error says what to change.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use sonic_runtime::{Cause, Client, Server};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::support::{Echo, assert_echoes, assert_says, call_error, connect, echoes, on, refusal};

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A folder of `NAME.key` and `NAME.pem`, which starts with the authority `ca`.
pub(crate) struct Certificates(TempDir);

impl Certificates {
    pub(crate) fn new() -> Self {
        let certificates = Self(TempDir::new().unwrap());
        certificates.self_signed("ca", "");
        certificates
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn self_signed(&self, name: &str, options: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        ));
    }

    /// Has `ca` sign one with these `extensions`.
    pub(crate) fn issue(&self, name: &str, extensions: &str) {
        self.openssl(&format!(
            "req {NEW_KEY} -subj /CN=localhost -keyout {name}.key -out request"
        ));
        std::fs::write(self.file("extensions"), extensions).unwrap();
        let options = if extensions.is_empty() {
            ""
        } else {
            "-extfile extensions"
        };
        self.openssl(&format!(
            "x509 -req -in request -CA ca.pem -CAkey ca.key -set_serial 1 -days 2 -out {name}.pem {options}"
        ));
    }

    fn openssl(&self, arguments: &str) {
        let mut openssl = Command::new("openssl");
        openssl
            .current_dir(self.0.path())
            .args(arguments.split_whitespace());
        let output = openssl
            .output()
            .expect("the TLS tests need the openssl command");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Ends TLS in front of `server`, with the certificate `name`.
    async fn front(&self, name: &str, server: SocketAddr) -> SocketAddr {
        #[allow(deprecated, reason = "it is the provider that the client uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::from_pem_file(self.file(&format!("{name}.key"))).unwrap();
        let own = CertificateDer::from_pem_file(self.file(&format!("{name}.pem"))).unwrap();
        let identity = CertifiedKey::new(
            vec![own],
            provider.key_provider.load_private_key(key).unwrap(),
        );
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let (mut client, mut server) =
                        (handshake.await?, TcpStream::connect(server).await?);
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        address
    }
}

#[tokio::test]
async fn a_certificate_that_is_refused_is_explained() {
    let ([mock], certificates) = (echoes(), Certificates::new());
    let name = "subjectAltName=IP:127.0.0.1";
    certificates.issue("good", name);
    certificates.issue("bare", "");
    certificates.issue("nameless", "basicConstraints=CA:FALSE");
    certificates.issue(
        "elsewhere",
        "subjectAltName=DNS:triton.example,IP:192.0.2.1",
    );
    certificates.issue("clients", &format!("{name}\nextendedKeyUsage=clientAuth"));
    certificates.self_signed("own", &format!("-addext {name}"));
    for (own, root, says) in [
        ("good", "own", "set `root_certificates`"),
        ("bare", "ca", "no subjectAltName"),
        ("nameless", "ca", "a common name does not count"),
        (
            "elsewhere",
            "ca",
            "for `triton.example`, `192.0.2.1`, not `127.0.0.1`",
        ),
        ("clients", "ca", "extendedKeyUsage=serverAuth"),
        ("own", "own", "basicConstraints=CA:FALSE"),
    ] {
        let server = Server::from(certificates.front(own, mock.address()).await);
        let server = server.root_certificates(certificates.file(&format!("{root}.pem")));
        let error = call_error(refusal::<Echo>(on([]).server(server)).await);
        assert_says(&error, &[says]);
        assert_eq!((error.cause(), error.attempts().len()), (Cause::Denied, 1));
    }
}

#[tokio::test]
async fn the_changes_that_the_errors_suggest_work() {
    let ([mock], certificates) = (echoes(), Certificates::new());
    let name = "subjectAltName=DNS:triton.example";
    certificates.issue("elsewhere", name);
    certificates.self_signed(
        "own",
        &format!("-addext basicConstraints=CA:FALSE -addext {name}"),
    );
    for (own, root) in [("elsewhere", "ca.pem"), ("own", "own.pem")] {
        let server = Server::from(certificates.front(own, mock.address()).await);
        let server = server
            .root_certificates(certificates.file(root))
            .authority("triton.example");
        assert_echoes(&connect(Echo, on([]).server(server)).await.1, 0..1).await;
    }
}

#[test]
fn a_key_is_blamed_only_if_it_does_not_fit() {
    let certificates = Certificates::new();
    certificates.issue("bare", "");
    certificates.issue("full", "basicConstraints=CA:FALSE");
    let client = |chain, key| {
        let server = Server::new("127.0.0.1:1")
            .root_certificates(certificates.file("ca.pem"))
            .certificate_chain(certificates.file(chain))
            .private_key(certificates.file(key));
        Client::new(on([]).server(server))
    };
    client("bare.pem", "bare.key").unwrap();
    assert_says(
        &client("full.pem", "bare.key").unwrap_err(),
        &["does not fit"],
    );
}
