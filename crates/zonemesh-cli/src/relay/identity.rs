//! A relay's private key and its own certificate, together in one PEM file.

use crate::BadInput;
use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

pub struct Identity {
    pub certificate: CertificateDer<'static>,
    pub key: PrivateKeyDer<'static>,
}

impl Identity {
    /// Makes the file if there is none. One that is damaged is left as it is.
    pub fn open(folder: &Path) -> Result<Self, BadInput> {
        let path = folder.join("relay.pem");
        let read = || {
            let pem = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => create(folder, &path)?,
                other => other?,
            };
            let parse = || {
                let certificate = CertificateDer::from_pem_slice(&pem)?;
                let identity = Self { certificate, key: PrivateKeyDer::from_pem_slice(&pem)? };
                identity.tls_config().map(|_| identity)
            };
            parse().context("it is not a key and its certificate; delete it to get a new address")
        };
        read().map_err(|error: anyhow::Error| BadInput(format!("{}: {error:#}", path.display())))
    }

    pub fn tls_config(&self) -> Result<rustls::ServerConfig> {
        Ok(rustls::ServerConfig::builder_with_provider(iroh_relay::tls::default_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.clone()], self.key.clone_key())?)
    }
}

/// A temporary file is readable by its user only, and appears whole.
fn create(folder: &Path, path: &Path) -> Result<Vec<u8>> {
    let made = rcgen::generate_simple_self_signed(["zonemesh-relay".to_owned()])?;
    let pem = made.signing_key.serialize_pem() + &made.cert.pem();
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(pem.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path)?;
    Ok(pem.into_bytes())
}
