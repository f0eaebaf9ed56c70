//! Guests: players in a browser, for each of whom this process runs a node.
//!
//! A command calls [`GuestArgs::listen`] before it joins or opens anything, and [`Door::open`] once
//! it has a ticket. Invariant: a guest is sent only what its own node sees, and never a ticket.

mod address;
mod hello;
mod invitation;
mod listener;
mod lobby;
mod places;
mod visit;

pub use invitation::Invitation;

use crate::{BadInput, Playable, args, loopback, page};
use address::{DoorUrl, is_private};
use anyhow::Result;
use axum::middleware::map_response;
use axum::routing::get;
use clap::{Args, value_parser};
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;
use tracing_subscriber::EnvFilter;
use visit::Reception;
use zonemesh::{Game, Hosting, Node};

/// A browser keeps its token for one origin, so the port should be the same another day.
const USUAL_PORT: u16 = 31343;
/// A page may go on at any member's door.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; connect-src 'self' ws: wss:; frame-ancestors 'none'";

#[derive(Args)]
#[command(next_help_heading = "Guests")]
pub struct GuestArgs {
    /// Show a QR code, by which a phone's browser joins as a player of its own
    #[arg(long)]
    guests: bool,
    /// Where to listen for guests [default: as --bind or everywhere, on TCP port 31343 if it is free]
    #[arg(long, value_name = "ADDR", requires = "guests", value_parser = args::address)]
    guest_bind: Option<SocketAddr>,
    /// The address in the QR code, such as https://play.example.org [default: the listener's]
    #[arg(long, value_name = "URL", requires = "guests")]
    guest_url: Option<DoorUrl>,
    /// A PEM certificate chain for TLS; without one, only private addresses are served
    #[arg(long, value_name = "FILE", requires = "guests", requires = "guest_key")]
    guest_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "guest_cert")]
    guest_key: Option<PathBuf>,
    /// How many guests may play through this process
    #[arg(long, value_name = "N", requires = "guests", default_value_t = 16, value_parser = value_parser!(u16).range(1..=256))]
    max_guests: u16,
}

/// All that guests need from the member or server that takes them.
pub trait Host: Send + Sync + 'static {
    /// What a guest's node joins by now. `None` sends the guest on to another door.
    fn ticket(&self) -> Option<String>;

    /// Where else guests are taken. The texts needn't have been checked.
    fn doors(&self) -> Vec<String>;
}

impl<G: Game> Host for Weak<Node<G>> {
    fn ticket(&self) -> Option<String> {
        self.upgrade().filter(|node| !node.status().phase.is_over()).map(|node| node.ticket())
    }

    fn doors(&self) -> Vec<String> {
        self.upgrade().map(|node| node.doors()).unwrap_or_default()
    }
}

/// The guests' listener, bound but not yet answering.
pub struct Door {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    url: DoorUrl,
    bind: Option<IpAddr>,
    max_guests: usize,
}

impl GuestArgs {
    /// `None` without `--guests`. `bind` is the only address that the process is to use, if any.
    pub fn listen(&self, bind: Option<IpAddr>) -> Result<Option<Door>> {
        if !self.guests {
            return Ok(None);
        }
        let files = self.guest_cert.as_deref().zip(self.guest_key.as_deref());
        let tls = files.map(|(chain, key)| listener::tls(chain, key)).transpose()?;
        let usual = SocketAddr::new(bind.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), 0);
        let addr = self.guest_bind.unwrap_or(usual);
        let can_serve = |ip: IpAddr| tls.is_some() || is_private(ip);
        let ip = match addr.ip() {
            any if any.is_unspecified() => {
                let own = zonemesh::own_addresses().into_iter();
                own.filter(|ip| ip.is_ipv4() || any.is_ipv6())
                    .find(|&ip| can_serve(ip) && !ip.is_loopback())
                    .unwrap_or(Ipv4Addr::LOCALHOST.into())
            }
            ip if can_serve(ip) => ip,
            ip => {
                let advice = "give --guest-cert and --guest-key, or another --guest-bind";
                return Err(BadInput(format!("{ip} is not a private address: {advice}")).into());
            }
        };
        if tls.is_some() && self.guest_url.as_ref().is_some_and(|url| !url.is_secure()) {
            return Err(BadInput("with a certificate, --guest-url must be https".into()).into());
        }
        let listener = bind_listener(addr)?;
        let own = DoorUrl::of(SocketAddr::new(ip, listener.local_addr()?.port()), tls.is_some());
        let url = self.guest_url.clone().unwrap_or(own);
        Ok(Some(Door { listener, tls, url, bind, max_guests: self.max_guests.into() }))
    }
}

fn bind_listener(addr: SocketAddr) -> Result<TcpListener, BadInput> {
    let usual = (addr.port() == 0).then(|| TcpListener::bind((addr.ip(), USUAL_PORT)).ok());
    usual.flatten().map_or_else(|| TcpListener::bind(addr), Ok).map_err(|error| {
        let problem = match error.kind() {
            ErrorKind::AddrInUse => "the TCP port is in use".into(),
            ErrorKind::AddrNotAvailable => "this machine has no such address".into(),
            _ => error.to_string(),
        };
        BadInput(format!("can't take guests at {addr}: {problem}; choose another --guest-bind"))
    })
}

impl Door {
    /// What to give [`Hosting::door`]. It holds no secret.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    /// Takes guests for as long as `runtime` runs. When the process ends, their nodes fall silent
    /// and don't leave, so that their avatars wait for them to come through another door.
    pub fn open<G: Playable>(self, host: impl Host, runtime: &Handle) -> Result<Invitation> {
        let ticket = host.ticket().ok_or(zonemesh::Error::Left)?;
        let secret = hello::hex(&Hosting::join(ticket).guest_secret()?);
        let invitation = Invitation::new(format!("{}/#guest={secret}", self.url))?;
        let reception = Reception::new(host, &secret, self.url, self.bind, self.max_guests);
        let app = page::files::<G, _>()
            .route("/ws", get(visit::upgrade::<G>))
            .layer(map_response(async |response| loopback::restrict(response, POLICY)))
            .with_state(Arc::new(reception));
        listener::serve(self.listener, self.tls, app, runtime)?;
        Ok(invitation)
    }
}

/// Every log needs this: the WebSocket library traces whole messages, a guest's secrets included.
pub fn without_secrets(filter: EnvFilter) -> EnvFilter {
    let modules = ["tungstenite::protocol=off", "tungstenite::protocol::frame=off"];
    modules.into_iter().flat_map(str::parse).fold(filter, EnvFilter::add_directive)
}
