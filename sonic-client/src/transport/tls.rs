//! TLS, through rustls.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::certificates::explain;
use crate::failure::{Failure, Fault, Reach};
use crate::{Protocol, Server};

pub(super) struct Tls {
    for_grpc: TlsConnector,
    for_http: TlsConnector,
    name: ServerName<'static>,
}

impl Tls {
    pub(super) fn new(server: &Server, host: &str) -> Result<Self, String> {
        // A program that wants post-quantum key exchange installs a provider that has it.
        #[allow(deprecated, reason = "the others need a long C build")]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = CryptoProvider::get_default().map_or_else(ring, Arc::clone);
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots(server.root_certificates.as_deref())?);
        let config = match (&server.certificate_chain, &server.private_key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => {
                let identity = SingleCertAndKey::from(identity(chain, key, &provider)?);
                builder.with_client_cert_resolver(Arc::new(identity))
            }
            _ => return Err("mutual TLS needs both `private_key` and `certificate_chain`".into()),
        };
        let offering = |alpn: &[u8]| {
            let mut config = config.clone();
            config.alpn_protocols = vec![alpn.to_vec()];
            Arc::new(config).into()
        };
        Ok(Self {
            for_grpc: offering(b"h2"),
            for_http: offering(b"http/1.1"),
            name: ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?,
        })
    }

    pub(super) async fn connect(
        &self,
        socket: TcpStream,
        protocol: Protocol,
    ) -> Result<TlsStream<TcpStream>, Failure> {
        let connector = match protocol {
            Protocol::Grpc => &self.for_grpc,
            Protocol::Http => &self.for_http,
        };
        let connected = connector.connect(self.name.clone(), socket).await;
        connected.map_err(|error| {
            let failed =
                |fault, why| Failure::new(fault, format!("the TLS handshake failed: {why}"));
            match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(refusal) => {
                    failed(Fault::Denied, explain(refusal)).reached(Reach::Undelivered)
                }
                None => failed(Fault::Disconnected, error.to_string()),
            }
        })
    }
}

/// Only the server has to read our certificate, so one that rustls cannot parse is still sent. That
/// lets through X.509 version 1, which `openssl x509 -req` writes unless it is given extensions.
fn identity(chain: &Path, key: &Path, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
    let chain = certificates("certificate_chain", chain)?;
    let loaded = provider.key_provider.load_private_key(private_key(key)?);
    let key = loaded.map_err(|_| {
        format!(
            "`private_key`: {} must hold a key for RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519",
            key.display()
        )
    })?;
    let identity = CertifiedKey::new(chain, key);
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(
            "`private_key` does not fit the first certificate of `certificate_chain`".to_owned(),
        );
    }
    Ok(identity)
}

fn roots(path: Option<&Path>) -> Result<RootCertStore, String> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(match path {
        Some(path) => certificates("root_certificates", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if store.is_empty() {
        return Err("found no authority to trust; set `root_certificates` to a PEM file".into());
    }
    Ok(store)
}

fn certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let shown = path.display();
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => {
            Err(format!("`{setting}`: {shown} holds no PEM certificate"))
        }
        Ok(found) => Ok(found),
        Err(error) => Err(format!("`{setting}`: cannot read {shown}: {error}")),
    }
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let shown = path.display();
    let pem = std::fs::read(path)
        .map_err(|error| format!("`private_key`: cannot read {shown}: {error}"))?;
    // The parser's error can quote the file.
    PrivateKeyDer::from_pem_slice(&pem)
        .map_err(|_| format!("`private_key`: {shown} holds no unencrypted PEM key"))
}
