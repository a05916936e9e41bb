//! TLS, through rustls.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::Server;

pub(super) struct Tls {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl Tls {
    pub(super) fn new(server: &Server, host: &str) -> Result<Self, String> {
        // A program that wants post-quantum key exchange installs a provider that has it.
        #[allow(deprecated, reason = "the others need a long C build")]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = CryptoProvider::get_default().map_or_else(ring, Arc::clone);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots(server.root_certificates.as_deref())?);
        let mut config = match (&server.certificate_chain, &server.private_key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => builder
                .with_client_auth_cert(certificates("certificate_chain", chain)?, private_key(key)?)
                .map_err(|error| {
                    format!("`private_key` does not fit `certificate_chain`: {error}")
                })?,
            _ => {
                return Err(
                    "mutual TLS needs both `private_key` and `certificate_chain`".to_owned(),
                );
            }
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self {
            connector: Arc::new(config).into(),
            name: ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?,
        })
    }

    pub(super) async fn connect(&self, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        self.connector.connect(self.name.clone(), socket).await
    }
}

fn roots(path: Option<&Path>) -> Result<RootCertStore, String> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(match path {
        Some(path) => certificates("root_certificates", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if store.is_empty() {
        return Err(
            "found no authority to trust; set `root_certificates` to a PEM file".to_owned(),
        );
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

/// Whether one side turned the other down, which trying again will not change.
pub(crate) fn is_refusal(error: &io::Error) -> bool {
    matches!(error.get_ref(), Some(inner) if inner.is::<rustls::Error>())
        // h2 keeps only the text of an error, and TLS 1.3 refuses a client after the handshake.
        || error.to_string().contains("received fatal alert")
}
