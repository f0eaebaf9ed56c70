//! Which addresses are served without TLS, and what a door's URL may be.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

/// Whether `ip` is one that the internet doesn't route. A carrier's shared range doesn't count,
/// since strangers are in it.
pub fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => ip.is_private() || ip.is_loopback() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local(),
    }
}

/// An origin to which a guest may send its secrets: `https`, or `http` on a private network.
#[derive(Clone, Debug, PartialEq)]
pub struct DoorUrl {
    text: String,
    is_loopback: bool,
}

impl DoorUrl {
    pub fn of(addr: SocketAddr, is_secure: bool) -> Self {
        let scheme = if is_secure { "https" } else { "http" };
        Self { text: format!("{scheme}://{addr}"), is_loopback: addr.ip().is_loopback() }
    }

    pub fn is_secure(&self) -> bool {
        self.text.starts_with("https:")
    }

    /// Those of other members' `doors` that are of use to a guest who came through this one.
    pub fn neighbours(&self, doors: &[String]) -> Vec<String> {
        let sound = doors.iter().flat_map(|door| door.parse::<Self>());
        let useful = sound.filter(|door| door != self && (self.is_loopback || !door.is_loopback));
        useful.map(|door| door.text).collect()
    }
}

impl fmt::Display for DoorUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for DoorUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "give up to 100 characters and no path, such as https://play.example.org:8443";
        let text = text.strip_suffix('/').unwrap_or(text).to_ascii_lowercase();
        let (scheme, rest) = text.split_once("://").filter(|_| text.len() <= 100).ok_or(FORM)?;
        let is_port = |port: &str| !port.starts_with('+') && port.parse::<u16>().is_ok();
        let host = rest.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(rest, |it| it.0);
        let ip = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(bare) => bare.parse().ok().map(IpAddr::V6),
            None => host.parse().ok().map(IpAddr::V4),
        };
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
        };
        if ip.is_none() && !host.split('.').all(is_label) {
            return Err(FORM);
        }
        let is_loopback = host == "localhost" || ip.is_some_and(|ip| ip.is_loopback());
        let is_near = is_loopback || host.ends_with(".local") || ip.is_some_and(is_private);
        match scheme {
            "http" if !is_near => Err("http needs a private address or a .local name: use https"),
            "http" | "https" => Ok(Self { text, is_loopback }),
            _ => Err(FORM),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_that_the_internet_does_not_route_are_private() {
        let private = "10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.5 127.0.0.1 169.254.3.4 \
                       ::1 fd00::1 fe80::1 ::ffff:192.168.1.5";
        let public = "203.0.113.7 172.32.0.1 192.169.0.1 100.64.0.1 0.0.0.0 2001:db8::1 :: \
                      ::ffff:203.0.113.7 64:ff9b::a00:1";
        for (addresses, expected) in [(private, true), (public, false)] {
            for ip in addresses.split_whitespace() {
                assert_eq!(is_private(ip.parse().unwrap()), expected, "{ip}");
            }
        }
    }

    #[test]
    fn a_guest_hears_only_of_doors_that_are_plain_origins_and_safe_for_its_secrets() {
        let good = "http://10.0.0.2:1 http://[fd00::2]:1 http://ada.local https://example.org:8443";
        let bad = "http://10.0.0.1:1 http://127.0.0.1:1 http://example.org http://203.0.113.7 \
                   https://a@example.org https://example.org/path https://example.org:99999 \
                   http://10.0.0.2:1@example.org javascript://x https:// <script>";
        let doors: Vec<_> = [good, bad].join(" ").split_whitespace().map(String::from).collect();
        let own: DoorUrl = "http://10.0.0.1:1/".parse().unwrap();
        assert_eq!(own.neighbours(&doors).join(" "), good);
    }
}
