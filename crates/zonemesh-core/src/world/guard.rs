//! Keeps a panic in a game's code from ending the node that runs it.
//!
//! The standard panic hook is passed over for such a panic: resolving a backtrace can take
//! longer than standbys wait, and would unseat one owner after another.

use super::EntityId;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// A game's hook panicked or broke a limit. What that call did was undone, and play goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Fault {
    /// The name of the hook, such as `think`.
    pub hook: &'static str,
    /// The entity that it ran for.
    pub entity: Option<EntityId>,
    /// The tick that it ran in.
    pub tick: u64,
    /// What went wrong, and for a panic, where.
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the game's `{}` failed", self.hook)?;
        if let Some(entity) = self.entity {
            write!(f, " for entity {entity}")?;
        }
        write!(f, " at tick {}: {}", self.tick, self.message.escape_debug())
    }
}

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs a game's code. The error is the panic's message.
#[inline]
pub(super) fn run<T>(hook: impl FnOnce() -> T) -> Result<T, String> {
    // `LocalKey::set` isn't inlined, and this runs for every entity.
    GUARDED.with(|guarded| guarded.set(true));
    let result = panic::catch_unwind(AssertUnwindSafe(hook));
    GUARDED.with(|guarded| guarded.set(false));
    result.map_err(describe)
}

/// Like [`run`], and it may be called from within a hook.
pub(super) fn run_nested<T>(hook: impl FnOnce() -> T) -> Result<T, String> {
    let was_guarded = GUARDED.get();
    let result = run(hook);
    GUARDED.set(was_guarded);
    result
}

#[cold]
fn describe(payload: Box<dyn std::any::Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
    format!("{}{}", text.unwrap_or("it panicked"), PLACE.take())
}

/// Must have been called before [`run`].
pub(super) fn prepare() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install_hook);
}

fn install_hook() {
    let outer = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(place) if GUARDED.get() => PLACE.set(format!(" ({place})")),
        _ => outer(info),
    }));
}

/// Runs a game's code outside a tick.
pub(crate) fn run_hook(hook: impl FnOnce()) -> Result<(), String> {
    prepare();
    run(hook)
}
