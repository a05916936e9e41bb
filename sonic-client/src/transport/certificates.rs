//! Says why a TLS handshake was refused, and what to change.
//!
//! rustls is stricter than the OpenSSL in gRPC's own clients, so a home-made certificate that works
//! with those may be refused here.

use rustls::{AlertDescription, CertificateError, Error};

const REISSUE: &str = "`-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:HOST` to `openssl req -x509`, \
    or an `-extfile` with those two lines to `openssl x509 -req`";

pub(super) fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(problem) => {
            format!("invalid peer certificate: {}", explain_certificate(problem))
        }
        Error::InvalidMessage(_) => {
            "the server does not speak TLS on this port; remove `use_ssl` and the certificates"
                .into()
        }
        Error::NoApplicationProtocol
        | Error::AlertReceived(AlertDescription::NoApplicationProtocol) => {
            "the server does not offer our version of HTTP; does `protocol` suit this port?".into()
        }
        Error::AlertReceived(_) => format!(
            "{error}; the server may want a `certificate_chain` that it trusts, or another `authority`"
        ),
        other => other.to_string(),
    }
}

fn explain_certificate(problem: &CertificateError) -> String {
    use CertificateError as Problem;
    match problem {
        Problem::UnknownIssuer | Problem::BadSignature => {
            "no trusted authority has signed it; set `root_certificates` to the PEM file of the one \
             that has, and have the server send any intermediate certificates"
                .into()
        }
        Problem::NotValidForNameContext {
            expected,
            presented,
        } => {
            let expected = expected.to_str();
            let names: Vec<_> = presented.iter().map(|name| bare_name(name)).collect();
            match names.as_slice() {
                [] => format!(
                    "it has no subjectAltName, and a common name does not count; reissue it with \
                     one for `{expected}`"
                ),
                _ => format!(
                    "it is for `{}`, not `{expected}`; connect by that name, or set `authority` to it",
                    names.join("`, `")
                ),
            }
        }
        Problem::Expired
        | Problem::ExpiredContext { .. }
        | Problem::NotValidYet
        | Problem::NotValidYetContext { .. } => {
            format!("{problem}; renew it, or correct this machine's clock")
        }
        Problem::InvalidPurpose | Problem::InvalidPurposeContext { .. } => {
            "it is not meant for a server; reissue it with `extendedKeyUsage=serverAuth`".into()
        }
        Problem::UnsupportedSignatureAlgorithmContext { .. }
        | Problem::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "its signature is of a kind that is not accepted; reissue it with SHA-256, and keys for \
             RSA of at least 2048 bits, P-256, P-384 or Ed25519"
                .into()
        }
        Problem::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => format!(
                "it is X.509 version 1, which has no subjectAltName; reissue it, giving {REISSUE}"
            ),
            Some(webpki::Error::CaUsedAsEndEntity) => format!(
                "it is an authority's (CA:TRUE), which a server cannot use as its own; reissue it, \
                 giving {REISSUE}"
            ),
            Some(webpki::Error::EndEntityUsedAsCa) => {
                "the certificate that signed it is not an authority's; reissue that one with \
                 `basicConstraints=CA:TRUE`"
                    .into()
            }
            _ => format!("it breaks a rule of X.509 ({other}); reissue it, giving {REISSUE}"),
        },
        other => format!("it cannot be used ({other}); reissue it, giving {REISSUE}"),
    }
}

/// rustls gives a name as `DnsName("host")` or `IpAddress(10.0.0.1)`.
fn bare_name(shown: &str) -> &str {
    let name = shown.split_once('(').map_or(shown, |(_, name)| name);
    name.trim_matches(['"', ')'])
}
