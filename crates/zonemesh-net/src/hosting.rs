//! A game's choice of how it is hosted, and this node's settings.

use crate::relay::parse_all;
use crate::{Error, Relay, SharedThread, WeightFactors, random, saves};
use std::net::SocketAddr;
use std::path::PathBuf;
use zonemesh_core::hosting::fleet::Credentials;
use zonemesh_core::hosting::party::{Delivery, Entry, MAX_WEIGHT, MeshSettings, Rule, is_door};
use zonemesh_core::hosting::{Code, Kind, Secret, Ticket};
use zonemesh_core::world::Profile;
use zonemesh_core::{Game, Replicated};

#[derive(Clone)]
enum Way {
    NewParty,
    Party(String),
    Join(String),
    Resume,
}

/// Which game to take part in, and how. Mistakes in it are reported by `Node::start`.
///
/// Nothing leaves the local network unless you name a relay, or a ticket or a member names a relay
/// or an address beyond it.
#[derive(Clone)]
#[must_use]
pub struct Hosting {
    way: Way,
    relays: Vec<String>,
    pub(crate) profile: Profile,
    pub(crate) beacons: bool,
    pub(crate) weight: Option<u8>,
    pub(crate) factors: WeightFactors,
    pub(crate) mesh: MeshSettings,
    pub(crate) bind: Option<SocketAddr>,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) key: Option<[u8; 32]>,
    pub(crate) door: Option<String>,
    pub(crate) credentials: Credentials,
    pub(crate) is_world_new: bool,
    pub(crate) thread: Option<SharedThread>,
}

/// What a [`Hosting`] comes to.
pub(crate) struct Admission {
    pub kind: Kind,
    pub secret: Secret,
    pub entry: Entry,
    pub code: Option<Code>,
    pub relays: Vec<Relay>,
}

impl Hosting {
    fn new(way: Way) -> Self {
        Self {
            way,
            relays: Vec::new(),
            profile: Profile::default(),
            beacons: true,
            weight: None,
            factors: WeightFactors::default(),
            mesh: MeshSettings::default(),
            bind: None,
            data_dir: None,
            key: None,
            door: None,
            credentials: Credentials::Device,
            is_world_new: false,
            thread: None,
        }
    }

    /// Starts a party under a code that nobody will guess. `Node::code` and `Node::ticket` give
    /// what others need to join it.
    pub fn new_party() -> Self {
        Self::new(Way::NewParty)
    }

    /// Finds the party with this code on the local network, or starts it: from its save, if the
    /// [data folder](Self::data_dir) has one. Anyone on that network who guesses the code can join.
    pub fn party(code: impl Into<String>) -> Self {
        Self::new(Way::Party(code.into()))
    }

    /// Joins a game that exists: by a ticket from a server or from any player, or by a party's code
    /// on the local network. The node fails if nobody has answered after eight seconds.
    pub fn join(ticket_or_code: impl Into<String>) -> Self {
        Self::new(Way::Join(ticket_or_code.into()))
    }

    /// Like [`party`](Self::party), for the party that was last saved in the
    /// [data folder](Self::data_dir). It needs no code, so a host who joined by ticket can use it.
    pub fn resume() -> Self {
        Self::new(Way::Resume)
    }

    /// Has a party start afresh. Its saves in the data folder are renamed to end in `.old`.
    pub fn new_world(self) -> Self {
        Self { is_world_new: true, ..self }
    }

    /// Logs in to a server that asks for a name and a password. The player goes by that name.
    pub fn password(self, name: impl Into<String>, password: impl Into<String>) -> Self {
        Self {
            credentials: Credentials::Password { name: name.into(), password: password.into() },
            ..self
        }
    }

    /// Logs in to a server that asks for a token from the studio's login service.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { credentials: Credentials::Token(token.into()), ..self }
    }

    /// Runs the node on a thread that it shares with others, in place of one of its own.
    pub fn thread(self, thread: &SharedThread) -> Self {
        Self { thread: Some(thread.clone()), ..self }
    }

    /// The player's name, of up to 32 bytes.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.profile.set_name(name);
        self
    }

    /// A value for the game's `join`, such as a team, of up to 16 KiB.
    pub fn bring(mut self, value: &impl Replicated) -> Self {
        self.profile.bring(value);
        self
    }

    /// This node's fitness to host, from 0 to 99; 0 never hosts. The default is measured from
    /// the machine's CPU, free memory and battery.
    pub fn weight(self, weight: u8) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Scales the weight, measured or given, by how far this node is trusted and how much it moves.
    pub fn weight_factors(self, factors: WeightFactors) -> Self {
        Self { factors, ..self }
    }

    /// How servers are elected. The default is [`Rule::Cover`].
    pub fn election(mut self, rule: Rule) -> Self {
        self.mesh.rule = rule;
        self
    }

    /// While this node is the owner, it appoints servers beyond the elected ones until there are
    /// this many, or nobody else can host. Any node may come to own, so give all the same number.
    pub fn least_servers(mut self, servers: usize) -> Self {
        self.mesh.least_servers = servers;
        self
    }

    /// How frames reach this player, and those that it serves. The default is
    /// [`Delivery::Multicast`].
    pub fn delivery(mut self, delivery: Delivery) -> Self {
        self.mesh.delivery = delivery;
        self
    }

    /// Lets players in other homes join, by way of the relay with this address: one that
    /// `zonemesh relay` has printed, or the `https` URL of any iroh relay. This node's tickets then
    /// name the relay, so those who join need no setting.
    pub fn relay(mut self, address: impl Into<String>) -> Self {
        self.relays.push(address.into());
        self
    }

    /// Like [`relay`](Self::relay), with the relays that iroh's makers run for anyone. They see
    /// players' keys and addresses, and none of the game.
    pub fn public_relays(mut self) -> Self {
        self.relays.extend(Relay::public().iter().map(Relay::to_string));
        self
    }

    /// The only address to use. Port 0 takes any free port. The default is every adapter.
    pub fn bind(self, addr: impl Into<SocketAddr>) -> Self {
        Self { bind: Some(addr.into()), ..self }
    }

    /// A folder in which the node keeps its key, so that a player who restarts the game gets the
    /// same avatar back; and, while it hosts a party, its saves. It also caches large setups there,
    /// and the members of its last parties, whom it tries when it looks for one of those again.
    /// Copies that run at once each get their own key. By default the key is new at each start.
    pub fn data_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(folder.into()), ..self }
    }

    /// The node's secret key, in place of a new one or the one in the data folder. Whoever has it
    /// is this player, and two nodes must not run with it at once.
    pub fn key(self, key: [u8; 32]) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Tells the party of a URL at which this program takes guests, of up to 100 bytes of ASCII.
    /// In return, `Node::doors` gives those of the others.
    pub fn door(self, url: impl Into<String>) -> Self {
        Self { door: Some(url.into()), ..self }
    }

    /// Sends and hears no beacons or other multicast, so that this node is found only by ticket.
    pub fn without_beacons(self) -> Self {
        Self { beacons: false, ..self }
    }

    /// Whether it joins dedicated servers, which may ask for a login.
    pub fn is_dedicated(&self) -> bool {
        matches!(&self.way, Way::Join(text) if text.parse().is_ok_and(|it: Ticket| it.kind == Kind::Fleet))
    }

    /// What the player brings, with whether it can come back as the same player.
    pub(crate) fn profile(&self) -> Profile {
        let mut profile = self.profile.clone();
        if self.data_dir.is_some()
            || self.key.is_some()
            || !matches!(self.credentials, Credentials::Device)
        {
            profile.set_lasting();
        }
        profile
    }

    pub(crate) fn admission<G: Game>(&self) -> Result<Admission, Error> {
        let admission = match (&self.way, &self.data_dir) {
            (Way::Resume, Some(folder)) => {
                let (secret, relays) = (saves::last_party::<G>(folder)?, parse_all(&self.relays)?);
                Admission {
                    kind: Kind::Party,
                    secret,
                    entry: Entry::FindOrOpen,
                    code: None,
                    relays,
                }
            }
            _ => self.stated_admission()?,
        };
        self.check_settings(admission.kind).map(|()| admission)
    }

    fn check_settings(&self, kind: Kind) -> Result<(), Error> {
        let secret_bytes = match &self.credentials {
            Credentials::Device => 0,
            _ if kind == Kind::Party => {
                return Err(Error::Setting("a party takes no password or token"));
            }
            Credentials::Password { name, password } => name.len() + password.len(),
            Credentials::Token(token) => token.len(),
        };
        if secret_bytes > Credentials::MAX_BYTES {
            return Err(Error::Setting("a password or a token may have at most 8,000 bytes"));
        }
        if self.is_world_new && matches!(self.way, Way::Join(_)) {
            return Err(Error::Setting("a player who joins can't start a new world"));
        }
        if let Some(problem) = self.profile.problem() {
            return Err(Error::Setting(problem));
        }
        if self.door.as_deref().is_some_and(|door| !is_door(door)) {
            return Err(Error::Setting("a door is a URL of up to 100 bytes of ASCII"));
        }
        self.weight.map(check_weight).transpose().map(drop)
    }

    /// What a code or a ticket comes to.
    pub(crate) fn stated_admission(&self) -> Result<Admission, Error> {
        let (code, entry) = match &self.way {
            Way::Resume => return Err(Error::Setting("resuming a party needs a data folder")),
            Way::NewParty => (Code::generate(random()?), Entry::Open),
            Way::Party(text) if text.parse::<Ticket>().is_ok() => {
                return Err(Error::Setting("that is a ticket, not a party code: join with it"));
            }
            Way::Party(code) => (code.parse()?, Entry::FindOrOpen),
            Way::Join(text) if Ticket::resembles(text) => {
                let Ticket { kind, secret, members, relays } = text.parse()?;
                let relays = parse_all(relays.iter().chain(&self.relays))?;
                return Ok(Admission {
                    kind,
                    secret,
                    entry: Entry::Join(members),
                    code: None,
                    relays,
                });
            }
            Way::Join(code) => (code.parse()?, Entry::Join(Vec::new())),
        };
        let (secret, relays) = (code.secret(), parse_all(&self.relays)?);
        Ok(Admission { kind: Kind::Party, secret, entry, code: Some(code), relays })
    }
}

fn check_weight(weight: u8) -> Result<u8, Error> {
    if weight <= MAX_WEIGHT { Ok(weight) } else { Err(Error::Setting("a weight is from 0 to 99")) }
}
