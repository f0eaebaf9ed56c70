//! What a program needs to take guests: players who have no node of their own, and for each of
//! whom it runs one.

use crate::{Error, Hosting, adapters};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

impl Hosting {
    /// A secret to ask of guests. It is the same for the party's code and all its tickets, and
    /// leads back to none of them.
    pub fn guest_secret(&self) -> Result<[u8; 16], Error> {
        Ok(self.stated_admission()?.secret.for_guests())
    }
}

/// This machine's addresses, the likeliest to be reached by others first.
pub fn own_addresses() -> Vec<IpAddr> {
    let any = [(Ipv4Addr::UNSPECIFIED, 0).into(), (Ipv6Addr::UNSPECIFIED, 0).into()];
    adapters::addresses(&adapters::survey(None), &any).iter().map(SocketAddr::ip).collect()
}
