//! Holds each address to its guesses at logins, however many connections it has.

use crate::transport::{Origin, Transport};
use std::collections::HashMap;
use zonemesh_core::NodeId;
use zonemesh_core::hosting::fleet::Credentials;

/// The logins that are being checked, each with where it has come from and whether it is a password.
#[derive(Default)]
pub(super) struct Logins(HashMap<NodeId, (Origin, bool)>);

impl Logins {
    /// Whether a login may be checked now. An address has one password checked at a time, so each
    /// counts before the next, and nobody can fill the queue for hashing.
    pub fn begin(
        &mut self,
        transport: &Transport,
        node: NodeId,
        credentials: &Credentials,
    ) -> bool {
        let Some(origin) = transport.guesser(node) else { return false };
        let login = (origin, matches!(credentials, Credentials::Password { .. }));
        let may_begin = !(login.1 && self.0.values().any(|other| *other == login));
        self.0.extend(may_begin.then_some((node, login)));
        may_begin
    }

    pub fn end(&mut self, transport: &Transport, node: NodeId, is_wrong: bool) {
        self.0
            .remove(&node)
            .filter(|_| is_wrong)
            .inspect(|&(origin, _)| transport.note_wrong(origin));
    }
}
