//! The avatars of players who are away, and the effects that wait for them.
//!
//! In a party they stay here. In a fleet the first zone has the vault, each checkpoint moves it to
//! the store, and an avatar is fetched back before its player is let in.
//!
//! Invariant: in a fleet, an account's rows in the store are current unless it is in `taken`.

use super::{EntityId, NodeId, TickNo};
use crate::Replicated;
use crate::codec::Blob;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// More effects for one avatar go back to their senders.
pub(super) const MAX_WAITING: u32 = 1024;
/// In a party with more, the player who has been away the longest is gone for good.
pub(super) const MAX_KEPT_IN_PARTY: usize = 1024;

/// The avatar that an effect waits for, the tick in which it began to, and its number in that tick.
pub(crate) type MailKey = (EntityId, TickNo, u32);

#[derive(Clone, Replicated)]
pub(crate) struct Kept {
    pub avatar: EntityId,
    /// The avatar and what is attached to it.
    pub company: Blob,
}

/// Each entry has the tick in which it was made.
#[derive(Clone, Replicated)]
pub(crate) struct Vault {
    pub avatars: BTreeMap<NodeId, (TickNo, Kept)>,
    pub mail: BTreeMap<MailKey, (TickNo, Blob)>,
    /// Accounts whose rows the next checkpoint must delete.
    pub taken: BTreeMap<NodeId, TickNo>,
    /// Accounts that have a seat in another zone, or on the way to one.
    pub abroad: BTreeSet<NodeId>,
}

#[derive(Clone, Replicated)]
pub(crate) enum VaultChange {
    Keep(NodeId, Kept),
    Hold(MailKey, Blob),
    /// The avatar and its mail are out of the vault.
    Release(NodeId),
    Take(NodeId),
    Abroad(NodeId, bool),
    /// The store has all that was here after this tick.
    Stored(TickNo),
}

pub(super) fn mail_of(avatar: EntityId) -> RangeInclusive<MailKey> {
    (avatar, TickNo(0), 0)..=(avatar, TickNo(u64::MAX), u32::MAX)
}

impl Vault {
    pub(super) fn apply(&mut self, tick: TickNo, change: &VaultChange) {
        match change {
            VaultChange::Keep(account, kept) => {
                _ = self.avatars.insert(*account, (tick, kept.clone()))
            }
            VaultChange::Hold(key, mail) => _ = self.mail.insert(*key, (tick, mail.clone())),
            VaultChange::Release(account) => {
                if let Some((_, kept)) = self.avatars.remove(account) {
                    self.mail.extract_if(mail_of(kept.avatar), |_, _| true).for_each(drop);
                }
            }
            VaultChange::Take(account) => _ = self.taken.insert(*account, tick),
            VaultChange::Abroad(account, true) => _ = self.abroad.insert(*account),
            VaultChange::Abroad(account, false) => _ = self.abroad.remove(account),
            VaultChange::Stored(stored) => {
                self.avatars.retain(|_, (since, _)| *since > *stored);
                self.mail.retain(|_, (since, _)| *since > *stored);
                self.taken.retain(|_, since| *since > *stored);
            }
        }
    }
}
