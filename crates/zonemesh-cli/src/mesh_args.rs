//! The flags that say how a node takes part in the mesh.

use clap::{Args, ValueEnum, value_parser};
use zonemesh::{Delivery, Hosting, MAX_PLAYERS, Rule};

#[derive(Args)]
#[command(next_help_heading = "Servers")]
pub struct MeshArgs {
    /// How servers are elected: cover, paper or paper-improved
    #[arg(long, default_value_t)]
    rule: Rule,
    /// As the owner, appoint servers until there are this many
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(0..=MAX_PLAYERS as i64))]
    least_servers: u8,
    /// How frames reach players
    #[arg(long, value_enum, value_name = "WAY", default_value_t)]
    delivery: Way,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Way {
    /// By a gateway, in one multicast to its neighbours where that works
    #[default]
    Multicast,
    /// By a gateway, to each player
    Unicast,
    /// Straight from the owner
    Direct,
}

impl MeshArgs {
    pub fn apply(&self, hosting: Hosting) -> Hosting {
        hosting.election(self.rule).least_servers(self.least_servers.into()).delivery(
            match self.delivery {
                Way::Multicast => Delivery::Multicast,
                Way::Unicast => Delivery::Unicast,
                Way::Direct => Delivery::Direct,
            },
        )
    }
}
