//! Bugs that a test can switch on, to prove that the simulator's checks can fail.
//!
//! Without the `planted-bugs` feature there is no switch, and the faulty branches compile away.

/// A way to break the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// An owner confirms a tick that only one of its standbys holds.
    ConfirmEarly,
    /// A new owner forgets which inputs its predecessor had read.
    ApplyInputTwice,
    /// A player that loses its owner follows any other at once, however old its world.
    FollowStaleOwner,
    /// A zone takes in a parcel that it has had already.
    TakeParcelTwice,
    /// A zone lets a parcel go before the tick that made it is confirmed.
    SendParcelEarly,
    /// An owner in a fleet confirms without a standby that the store still lists.
    StrikeWithoutArbiter,
}

#[cfg(feature = "planted-bugs")]
thread_local!(static PLANTED: std::cell::Cell<Option<Bug>> = const { std::cell::Cell::new(None) });

impl Bug {
    /// Gives this bug to every node that runs on this thread.
    #[cfg(feature = "planted-bugs")]
    pub fn plant(self) {
        PLANTED.set(Some(self));
    }

    #[inline]
    pub(crate) fn is_planted(self) -> bool {
        #[cfg(feature = "planted-bugs")]
        return PLANTED.get() == Some(self);
        #[cfg(not(feature = "planted-bugs"))]
        false
    }
}
