//! The server's side of TLS.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::config::{ServerTls, TlsVersion};

pub fn acceptor(tls: &ServerTls) -> Result<TlsAcceptor, String> {
    // ring has no post-quantum key exchange, but unlike the alternative needs only a C compiler.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let versions = [(TlsVersion::V12, &TLS12), (TlsVersion::V13, &TLS13)].into_iter();
    let versions = versions.filter(|(own, _)| (tls.versions.0..=tls.versions.1).contains(own));
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions.map(|(_, version)| version).collect::<Vec<_>>())
        .map_err(|error| format!("{error}; check min_version and max_version"))?;
    let builder = match &tls.client_ca {
        None => builder.with_no_client_auth(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(pem, "client_ca_file")?);
            let mut verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
            if !tls.requires_client_certificate {
                verifier = verifier.allow_unauthenticated();
            }
            let unusable =
                |_| "client_ca_file has no usable certificate; give the authority's PEM file";
            builder.with_client_cert_verifier(verifier.build().map_err(unusable)?)
        }
    };
    let key = PrivateKeyDer::from_pem_slice(tls.key.as_bytes())
        .map_err(|_| "key_file is damaged; give a whole PEM file")?;
    let mismatch = |error| {
        format!("cannot use key_file with cert_file: {error}; give the certificate's own key")
    };
    let config = builder.with_single_cert(certificates(&tls.certificate, "cert_file")?, key);
    Ok(Arc::new(config.map_err(mismatch)?).into())
}

fn certificates(pem: &str, key: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed: Result<_, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    parsed.map_err(|_| format!("{key} is damaged; give a whole PEM file"))
}
