//! Brings a subscriber's grid from one tick to the next. It reads what `cells` writes.

use crate::Replicated;
use crate::codec::{BitReader, Decoded, Format, Lens, Malformed, Motion};
use crate::world::{CellId, EntityId, Geometry, Grid, Realm, Slot};

/// Why an entity is no longer in a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// It still exists, out of sight.
    OutOfView,
    /// It exists no more.
    Destroyed,
    /// It went while the stream was broken or behind, as by a change of owner, so the reason isn't known.
    Unknown,
}

/// Reads the deltas of every cell in a player's `grid`.
///
/// `on_leave` gets each entity that leaves its cell; it may arrive in another. After an error the
/// grid is of no further use.
pub(crate) fn read_deltas<E: Replicated, N>(
    grid: &mut Grid<E, N>,
    bits: &mut BitReader,
    mut on_leave: impl FnMut(EntityId, Departure),
) -> Decoded<()> {
    let mut woken = Vec::new();
    for cell in grid.cells.iter_mut().map(|cell| &mut cell.slots).filter(|slots| !slots.is_empty())
    {
        read_delta(cell, Lens::PUBLIC, bits, &mut woken, &mut on_leave)?;
        grid.has_gaps |= cell.is_empty();
    }
    Ok(())
}

/// Reads the deltas that [`write_step`](super::write_step) wrote.
pub(crate) fn read_named_deltas<E: Replicated, N>(
    grid: &mut Grid<E, N>,
    bits: &mut BitReader,
) -> Decoded<()> {
    let (mut woken, mut id) = (Vec::new(), CellId::FIRST);
    while bits.flag()? {
        bits.change(&mut id)?;
        let cell = &mut grid.cells[grid.ids.binary_search(&id).map_err(|_| Malformed)?];
        read_delta(&mut cell.slots, Lens::ALL, bits, &mut woken, &mut |_, _| {})?;
        cell.calm = cell.slots.iter().all(|slot| slot.motion.is_rest());
        (grid.has_gaps, id) = (grid.has_gaps || cell.slots.is_empty(), id.next());
    }
    Ok(())
}

#[inline]
fn read_delta<E: Replicated, N>(
    cell: &mut Vec<Slot<E, N>>,
    lens: Lens,
    bits: &mut BitReader,
    woken: &mut Vec<usize>,
    on_leave: &mut impl FnMut(EntityId, Departure),
) -> Decoded<()> {
    let vacated = read_events(cell, lens.without_pose(), bits, woken, on_leave)?;
    read_motions(cell, woken, bits)?;
    if vacated {
        cell.retain(|slot| slot.id != EntityId::NONE);
    }
    Ok(())
}

/// Reads records of entities, and adds them to `grid`.
pub(crate) fn read_records<'a, E: Replicated, N: Default>(
    grid: &mut Grid<E, N>,
    lens: Lens,
    geometry_of: impl Fn(Realm) -> Option<&'a Geometry>,
    bits: &mut BitReader,
) -> Decoded<()> {
    let mut arrivals = Vec::new();
    while bits.flag()? {
        let realm = if lens.private { bits.value()? } else { Realm::default() };
        let (id, state) = (bits.value()?, E::read(Format::Exact, lens, bits)?);
        let motion = match state.pose() {
            Some(pose) if bits.flag()? => pose.read_motion(Motion::default(), bits)?,
            _ => Motion::default(),
        };
        let cell = geometry_of(realm)
            .filter(|_| realm.is_valid())
            .ok_or(Malformed)?
            .cell_of(realm, &state);
        arrivals.push((cell, Slot { id, state, motion, note: N::default() }));
    }
    arrivals.sort_by_key(|arrival| arrival.0);
    grid.prune();
    grid.open(&arrivals);
    grid.admit(&mut arrivals);
    Ok(())
}

/// Returns whether any entity left. Those that did keep their places, without an id.
#[inline]
fn read_events<E: Replicated, N>(
    cell: &mut [Slot<E, N>],
    body: Lens,
    bits: &mut BitReader,
    woken: &mut Vec<usize>,
    on_leave: &mut impl FnMut(EntityId, Departure),
) -> Decoded<bool> {
    woken.clear();
    let (mut next, mut vacated) = (0, false);
    while bits.flag()? {
        let index = next + bits.small()? as usize;
        let slot = cell.get_mut(index).ok_or(Malformed)?;
        next = index + 1;
        if bits.flag()? {
            on_leave(
                slot.id,
                if bits.flag()? { Departure::Destroyed } else { Departure::OutOfView },
            );
            (slot.id, slot.motion, vacated) = (EntityId::NONE, Motion::default(), true);
            continue;
        }
        let wakes = slot.motion.is_rest() && bits.flag()?;
        if wakes {
            woken.push(index);
        }
        if !wakes || bits.flag()? {
            // A change of variant arrives without the pose, which the new variant takes over.
            let pose = slot.state.pose();
            slot.state.read_change(Format::Exact, body, bits)?;
            pose.inspect(|pose| slot.state.set_pose(pose));
        }
    }
    Ok(vacated)
}

#[inline]
fn read_motions<E: Replicated, N>(
    cell: &mut [Slot<E, N>],
    woken: &[usize],
    bits: &mut BitReader,
) -> Decoded<()> {
    let mut woken = woken.iter().peekable();
    for (index, slot) in cell.iter_mut().enumerate() {
        if !slot.motion.is_rest() || woken.next_if_eq(&&index).is_some() {
            let pose = slot.state.pose().ok_or(Malformed)?;
            slot.motion = pose.read_motion(slot.motion, bits)?;
            slot.state.set_pose(&pose.after(slot.motion));
        }
    }
    Ok(())
}
