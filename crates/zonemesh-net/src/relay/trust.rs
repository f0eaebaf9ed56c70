//! Which certificates a node accepts from relays: the pinned one where an address has a pin, and
//! otherwise one from a public authority.

use super::{Relay, pin};
use iroh::tls::CaTlsConfig;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};
use std::sync::Arc;

#[derive(Debug)]
struct Pins {
    relays: Vec<Relay>,
    authorities: Arc<dyn ServerCertVerifier>,
}

pub(crate) fn tls_config(relays: &[Relay]) -> CaTlsConfig {
    let relays = relays.to_vec();
    CaTlsConfig::custom_server_cert_verifier(Arc::new(move |provider| {
        let authorities = CaTlsConfig::embedded().server_cert_verifier(provider)?;
        Ok(Arc::new(Pins { relays: relays.clone(), authorities }))
    }))
}

impl ServerCertVerifier for Pins {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let bare = |host: &str| host.trim_matches(['[', ']', '.']).to_owned();
        let named = |relay: &&Relay| relay.url.host_str().map(bare) == Some(bare(&name.to_str()));
        let pins: Vec<_> = self.relays.iter().filter(named).filter_map(|r| r.secrets).collect();
        if pins.is_empty() {
            return self.authorities.verify_server_cert(certificate, chain, name, ocsp, now);
        }
        let is_pinned = pins.iter().any(|&(pinned, _)| pinned == pin(certificate));
        let refusal = CertificateError::ApplicationVerificationFailure.into();
        is_pinned.then(ServerCertVerified::assertion).ok_or(refusal)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.authorities.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.authorities.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.authorities.supported_verify_schemes()
    }
}
