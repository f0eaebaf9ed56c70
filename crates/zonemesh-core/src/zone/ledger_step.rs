//! One tick's change to the ledger, as the log carries it.
//!
//! In most ticks nothing changes in a seat but its turn, so turns go first and by themselves. The
//! general change that follows would spend a bit on every field of each of those seats.
//!
//! Invariant: writer and reader bring the old ledger to the same state before that change.

use crate::Replicated;
use crate::codec::{BitReader, BitWriter, Decoded, Format, Lens, Malformed};
use crate::world::{Game, LedgerOf};

pub(super) fn write<G: Game>(new: &LedgerOf<G>, mut old: LedgerOf<G>, out: &mut BitWriter) {
    old.expect_inputs();
    let mut next = 0;
    for (place, seats) in new.seats.iter().zip(&mut old.seats).enumerate() {
        if let (Some(new), Some(old)) = seats
            && !new.turn.same(&old.turn, Lens::ALL)
        {
            out.flag(true);
            out.count(place - std::mem::replace(&mut next, place + 1));
            new.turn.write_change(&old.turn, Format::Exact, Lens::ALL, out);
            old.turn.clone_from(&new.turn);
        }
    }
    out.flag(false);
    out.change(new, &old);
}

pub(super) fn read<G: Game>(ledger: &mut LedgerOf<G>, bits: &mut BitReader) -> Decoded<()> {
    ledger.expect_inputs();
    let mut next = 0;
    while bits.flag()? {
        let place = next + bits.index(ledger.seats.len() - next)?;
        let seat = ledger.seats[place].as_mut().ok_or(Malformed)?;
        seat.turn.read_change(Format::Exact, Lens::ALL, bits)?;
        next = place + 1;
    }
    bits.change(ledger).map(drop)
}
