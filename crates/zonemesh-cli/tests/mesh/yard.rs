//! Nine players on a mesh of eleven machines, two of which only route.
//!
//! ```text
//!                        Bo          Dex ---- Gus
//!                       /  \        / | \
//! Ivo --- o --- o --- Ada - Cleo --+  |  Finn
//!                                   \ | /
//!                                    Esme --- Hana
//! ```
//!
//! Ada, Bo and Cleo are the fittest, so they own and stand by. Finn, Gus and Hana can't host, so
//! Dex and Esme must serve. Ivo could host, but is far from everyone.

use crate::air::Air;
use crate::common::{Player, ZONEMESH, wait_until};
use std::collections::BTreeMap;
use std::ops::Index;

pub const ADA: usize = 0;
pub const BO: usize = 1;
pub const CLEO: usize = 2;
pub const DEX: usize = 3;
pub const ESME: usize = 4;
pub const FINN: usize = 5;
pub const GUS: usize = 6;
pub const HANA: usize = 7;
pub const IVO: usize = 8;
const ROUTERS: [usize; 2] = [9, 10];

const NAMES: [&str; 9] = ["Ada", "Bo", "Cleo", "Dex", "Esme", "Finn", "Gus", "Hana", "Ivo"];
const WEIGHTS: [u8; 9] = [95, 70, 70, 35, 35, 0, 0, 0, 20];

pub struct Yard {
    pub players: BTreeMap<usize, Player>,
    pub air: Air,
    flags: String,
}

impl Yard {
    /// Returns when the servers are elected and in use. Every player gets `flags`.
    pub fn new(test: &str, flags: &str) -> Self {
        let west = [(IVO, ROUTERS[1]), (ROUTERS[1], ROUTERS[0]), (ROUTERS[0], ADA)];
        let middle = [(ADA, BO), (ADA, CLEO), (BO, CLEO), (CLEO, DEX), (CLEO, ESME)];
        let east = [(DEX, ESME), (DEX, FINN), (ESME, FINN), (DEX, GUS), (ESME, HANA)];
        let air = Air::new(test, &[&west[..], &middle, &east].concat());
        let mut yard = Self { players: BTreeMap::new(), air, flags: flags.into() };
        yard.start(ADA);
        wait_until(|| yard[ADA].role() == "owner");
        (BO..=IVO).for_each(|player| yard.start(player));
        yard.wait_for_servers();
        yard
    }

    pub fn start(&mut self, player: usize) {
        let way = match player {
            IVO => format!("--join {}", self[ADA].ready("ticket")),
            _ => "--party yard".into(),
        };
        let (name, weight) = (NAMES[player], WEIGHTS[player]);
        let flags = format!("play --bot {way} --name {name} --weight {weight} {}", self.flags);
        let mut command = self.air.inside(player, ZONEMESH);
        command.args(flags.split_whitespace());
        self.players.insert(player, Player::follow(command));
    }

    pub fn uses(&self, player: usize, gateway: usize) -> bool {
        self[player].last("gateway")["gateway"] == self[gateway].ready("node")
    }

    #[track_caller]
    pub fn wait_for_servers(&self) {
        wait_until(|| {
            let epoch = self[ADA].last("view")["epoch"].clone();
            self.players.values().all(|player| player.last("view")["epoch"] == epoch)
                && [ADA, BO, CLEO, DEX, ESME].map(|player| self[player].role())
                    == ["owner", "standby", "standby", "gateway", "gateway"]
                && self.uses(GUS, DEX)
                && self.uses(HANA, ESME)
                && (self.uses(FINN, DEX) || self.uses(FINN, ESME))
        });
    }
}

impl Index<usize> for Yard {
    type Output = Player;

    fn index(&self, player: usize) -> &Player {
        &self.players[&player]
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        for (&number, player) in self.players.iter().filter(|_| std::thread::panicking()) {
            eprintln!("{}:\n{}", NAMES[number], player.story());
        }
    }
}
