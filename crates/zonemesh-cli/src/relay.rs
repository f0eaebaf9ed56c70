//! `zonemesh relay`: iroh's relay, for players whom NATs keep apart.
//!
//! It tells each player its public address, so that most can punch a hole and talk directly, and
//! carries the traffic of the rest, which it can't read. Only those who have its address may use it.

mod identity;

use crate::BadInput;
use crate::output::{print_json, print_words};
use crate::signals::Signals;
use anyhow::{Context, Result, bail};
use clap::{Args, value_parser};
use identity::Identity;
use iroh_relay::server::{
    Access, AccessControl, CertConfig, ClientRateLimit, ClientRequest, QuicConfig, RelayConfig,
    Server, ServerConfig, TlsConfig,
};
use serde_json::json;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use zonemesh::Relay;

/// iroh's own default takes tens of megabytes.
const KEY_CACHE: usize = 16_384;

#[derive(Args)]
pub struct RelayArgs {
    /// The name or IP address at which players reach this machine [default: that of --bind]
    #[arg(long, value_name = "HOST")]
    host: Option<String>,
    /// Where to listen, over both TCP and UDP
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:31343")]
    bind: SocketAddr,
    /// Where the relay keeps its key, and so its address
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The most that one player may send through it, in kilobytes a second
    #[arg(long, value_name = "KB", default_value_t = 4000, value_parser = value_parser!(u32).range(16..=4_000_000))]
    max_rate: u32,
}

/// Hashes compare in constant time.
#[derive(Debug)]
struct Token(blake3::Hash);

impl AccessControl for Token {
    async fn on_connect(&self, request: &ClientRequest) -> Access {
        match request.auth_token().map(|token| blake3::hash(token.as_bytes())) {
            Some(shown) if shown == self.0 => Access::Allow,
            _ => Access::Deny { reason: Some("the address is not this relay's".into()) },
        }
    }
}

pub fn run(args: &RelayArgs, json: bool) -> Result<()> {
    let host = host(args)?;
    let folder = args.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("zonemesh")));
    let identity = Identity::open(&folder.ok_or(BadInput("give a --data-dir".into()))?)?;
    // Port 0 must come to one port for both TCP and UDP.
    let bound = TcpListener::bind(args.bind).and_then(|listener| listener.local_addr());
    let bound =
        bound.map_err(|error| BadInput(format!("can't listen on {}: {error}", args.bind)))?;
    let url = format!("https://{host}:{}", bound.port());
    let relay = Relay::own(&url, &identity.certificate, identity.key.secret_der())
        .map_err(|_| BadInput(format!("--host {host:?} is no name or IP address")))?;

    // iroh also answers checks for captive portals over plain HTTP, which players don't make.
    let mut relaying = RelayConfig::new((Ipv4Addr::LOCALHOST, 0));
    let certificate = CertConfig::Manual { server_config: identity.tls_config()? };
    relaying.tls = Some(TlsConfig::new(bound, certificate));
    relaying.access = Arc::new(Token(blake3::hash(relay.token().unwrap_or_default().as_bytes())));
    relaying.limits.client_rx = NonZeroU32::new(args.max_rate * 1000).map(ClientRateLimit::new);
    relaying.key_cache_capacity = Some(KEY_CACHE);
    let mut config = ServerConfig::default();
    (config.relay, config.quic) = (Some(relaying), Some(QuicConfig::new(bound)));

    let signals = Signals::watch()?;
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let mut server =
            Server::spawn(config).await.with_context(|| format!("can't relay on {bound}"))?;
        match json {
            true => print_json(&json!({"event": "ready", "relay": relay.to_string()}))?,
            false => print_words(&format!(
                "Relaying on {bound}, over TCP and UDP. Start a party with\n  \
                 zonemesh play --relay '{relay}'\nand its ticket brings the others here."
            ))?,
        }
        tokio::select! {
            () = signals.wait() => {}
            ended = server.join() => bail!("the relay has stopped: {ended:?}"),
        }
        Ok(server.shutdown().await?)
    })
}

/// As it stands in a URL.
fn host(args: &RelayArgs) -> Result<String, BadInput> {
    let bound = Some(args.bind.ip()).filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string());
    let host = args.host.clone().or(bound).ok_or(BadInput(
        "give --host: the name or public IP address at which players reach this machine".into(),
    ))?;
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V6(ip)) => Ok(format!("[{ip}]")),
        _ if host.chars().all(|c| c.is_alphanumeric() || ".-".contains(c)) => Ok(host),
        _ => Err(BadInput(format!(
            "--host {host:?} is no name or IP address; give the port in --bind"
        ))),
    }
}
