//! Accepts guests' connections, into the lobby and through TLS, and hands them to the router.

use super::address::is_private;
use super::lobby::{Lobby, Pass};
use crate::BadInput;
use anyhow::{Context, Result};
use axum::Router;
use axum::serve::{Listener, ListenerExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::io;
use std::path::Path;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

pub fn tls(chain: &Path, key: &Path) -> Result<TlsAcceptor, BadInput> {
    let load = || -> Result<_> {
        let read = |path| std::fs::read(path).with_context(|| format!("can't read {path:?}"));
        // A parser's own words may quote the file, so they are left out.
        let certificates = CertificateDer::pem_slice_iter(&read(chain)?).collect();
        let certificates = Result::<Vec<_>, _>::ok(certificates).filter(|all| !all.is_empty());
        let certificates =
            certificates.with_context(|| format!("{chain:?} is not a certificate in PEM"))?;
        let secret = PrivateKeyDer::from_pem_slice(&read(key)?).ok();
        let secret = secret.with_context(|| format!("{key:?} is not a private key in PEM"))?;
        rustls::ServerConfig::builder_with_provider(iroh_relay::tls::default_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(certificates, secret)
            .with_context(|| format!("can't use {key:?} as the key of {chain:?}"))
    };
    load().map(|config| Arc::new(config).into()).map_err(|error| BadInput(format!("{error:#}")))
}

pub fn serve(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    app: Router,
    runtime: &Handle,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let _context = runtime.enter();
    let tcp = TcpListener::from_std(listener)?;
    let entrance = Entrance { tcp, tls, lobby: Lobby::default(), handshakes: JoinSet::new() };
    // It is by way of a tap that axum tells a handler the `Addr` of a listener not its own.
    let app = app.into_make_service_with_connect_info::<Pass>();
    runtime.spawn(axum::serve(entrance.tap_io(|_| {}), app).into_future());
    Ok(())
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

struct Entrance {
    tcp: TcpListener,
    tls: Option<TlsAcceptor>,
    lobby: Lobby,
    /// The lobby bounds their number and their time.
    handshakes: JoinSet<io::Result<(Box<dyn Stream>, Pass)>>,
}

impl Listener for Entrance {
    type Io = Box<dyn Stream>;
    type Addr = Pass;

    async fn accept(&mut self) -> (Self::Io, Pass) {
        loop {
            // Those that the lobby has closed must give up their sockets before more are taken.
            tokio::task::yield_now().await;
            let (stream, from) = tokio::select! {
                biased;
                Some(handshake) = self.handshakes.join_next() => match handshake {
                    Ok(Ok(secured)) => return secured,
                    _ => continue,
                },
                accepted = Listener::accept(&mut self.tcp) => accepted,
            };
            if self.tls.is_none() && !is_private(from.ip()) {
                tracing::debug!(%from, "without TLS, guests need a private address");
                continue;
            }
            _ = stream.set_nodelay(true);
            let (stream, pass) = self.lobby.enter(from.ip().into(), stream);
            let Some(tls) = &self.tls else { return (Box::new(stream), pass) };
            let handshake = tls.accept(stream);
            self.handshakes.spawn(async { Ok((Box::new(handshake.await?) as Self::Io, pass)) });
        }
    }

    fn local_addr(&self) -> io::Result<Pass> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
