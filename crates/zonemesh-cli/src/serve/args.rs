//! The flags of `serve`, which are also the keys of its configuration.

use crate::args::address;
use crate::guests::GuestArgs;
use crate::store::StoreArgs;
use crate::{BadInput, Playable};
use clap::{Args, ValueEnum, value_parser};
use std::net::SocketAddr;
use std::path::PathBuf;
use zonemesh::server::{Login, Serving, Strategy, TokenKey};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum LoginKind {
    /// A device's key is its account
    #[default]
    Device,
    /// A name and a password
    Password,
    /// A token signed by your login service
    Token,
}

#[derive(Args)]
pub struct ServeArgs<S: Args> {
    #[command(flatten)]
    pub store: StoreArgs,
    /// The only address to use, with or without a UDP port [default: all, on the port of last time]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub bind: Option<SocketAddr>,
    /// Where players reach this server, if no adapter has that address, as behind a cloud's NAT
    #[arg(long, value_name = "ADDR", value_parser = address)]
    public_address: Vec<SocketAddr>,
    /// Let players reach this server through a relay; tickets then name it
    #[arg(long, value_name = "ADDRESS")]
    relay: Vec<String>,
    /// The same, through the relays that iroh's makers run for anyone
    #[arg(long)]
    public_relays: bool,
    /// How many players this server takes
    #[arg(long, value_name = "N", default_value_t = Serving::CAPACITY, value_parser = value_parser!(u32).range(1..=60_000))]
    capacity: u32,
    /// How many more may wait for a place
    #[arg(long, value_name = "N", default_value_t = Serving::QUEUE)]
    queue: u32,
    /// How a fleet shares out its world; `sim balance` compares the ways
    #[arg(long, value_name = "NAME", default_value_t)]
    strategy: Strategy,
    /// Serve /healthz, /readyz and /metrics at this address and TCP port, besides the status port
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// The port on 127.0.0.1 that `status` asks [default: any free one]
    #[arg(long, value_name = "PORT")]
    pub status_port: Option<u16>,
    /// Like --json; a server has no view to list
    #[arg(long, hide = true)]
    pub json_entities: bool,
    /// Drain when standard input closes
    #[arg(long, hide = true)]
    pub tethered: bool,
    /// How players say who they are
    #[arg(long, value_enum, value_name = "WAY", default_value_t, help_heading = "Accounts")]
    login: LoginKind,
    /// With passwords: a name that nobody has goes to whoever first gives it
    #[arg(long, help_heading = "Accounts")]
    registration: bool,
    /// With tokens: the login service's public key, in PEM
    #[arg(long, value_name = "FILE", help_heading = "Accounts")]
    token_key: Option<PathBuf>,
    /// With tokens: what their `aud` claim must name [default: the game's name]
    #[arg(long, value_name = "NAME", help_heading = "Accounts")]
    token_audience: Option<String>,
    /// Let only accounts on the allow list play
    #[arg(long, help_heading = "Accounts")]
    allow_list: bool,
    #[command(flatten)]
    pub guests: GuestArgs,
    #[command(flatten, next_help_heading = "A new world")]
    pub setup: S,
}

impl<S: Args> ServeArgs<S> {
    pub fn serving<G: Playable>(&self) -> Result<Serving, BadInput> {
        let mut serving = self.store.serving::<G>()?.login(self.login::<G>()?);
        serving = serving.capacity(self.capacity).queue(self.queue).strategy(self.strategy);
        serving = self.bind.into_iter().fold(serving, Serving::bind);
        serving = self.public_address.iter().copied().fold(serving, Serving::public_address);
        serving = self.relay.iter().fold(serving, Serving::relay);
        serving = if self.public_relays { serving.public_relays() } else { serving };
        Ok(if self.allow_list { serving.allow_list() } else { serving })
    }

    fn login<G: Playable>(&self) -> Result<Login, BadInput> {
        let has_token_flags = self.token_key.is_some() || self.token_audience.is_some();
        match (self.login, &self.token_key) {
            (kind, _) if self.registration && kind != LoginKind::Password => {
                Err(BadInput("--registration needs --login password".into()))
            }
            (LoginKind::Token, Some(path)) => {
                let unusable = |why: String| BadInput(format!("{}: {why}", path.display()));
                let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
                let key = TokenKey::new(&pem, self.token_audience.as_deref().unwrap_or(G::NAME));
                Ok(Login::Token(Box::new(key.map_err(|error| unusable(error.to_string()))?)))
            }
            (LoginKind::Token, None) => Err(BadInput("--login token needs --token-key".into())),
            _ if has_token_flags => {
                Err(BadInput("--token-key and --token-audience need --login token".into()))
            }
            (LoginKind::Password, _) => Ok(Login::Password { registration: self.registration }),
            (LoginKind::Device, _) => Ok(Login::Device),
        }
    }
}
