//! The coin game's chat: to everyone, to those near, or to one player.

use super::{Coins, Runner};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use zonemesh::prelude::*;

/// A player may say a line each second, and five at once.
const TICKS_PER_LINE: u64 = 20;
const LINES_AT_ONCE: u64 = 5;
const MAX_LINE_CHARS: usize = 120;
const EARSHOT_M: f32 = 20.0;

#[derive(Clone, Copy, Default, Replicated, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum To {
    #[default]
    Everyone,
    Near,
    /// The one with this avatar.
    Player(#[serde(serialize_with = "as_text", deserialize_with = "from_text")] EntityId),
}

/// What a player asks for.
#[derive(Clone, Replicated, Deserialize)]
pub struct Speech {
    pub(super) say: String,
    #[serde(default)]
    pub(super) to: To,
}

/// A line of chat.
#[derive(Clone, Replicated, Serialize)]
pub struct Line {
    from: String,
    #[serde(serialize_with = "as_text")]
    avatar: EntityId,
    text: String,
    to: To,
}

fn as_text<S: Serializer>(id: &EntityId, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(id)
}

fn from_text<'a, D: Deserializer<'a>>(text: D) -> Result<EntityId, D::Error> {
    String::deserialize(text)?.parse().map_err(|_| serde::de::Error::custom("no such id"))
}

pub(super) fn speak(runner: &mut Runner, tick: &mut Tick<Coins>) {
    for &Speech { ref say, to } in tick.commands() {
        let until = runner.talked_until.max(tick.number()) + TICKS_PER_LINE;
        if until - tick.number() > LINES_AT_ONCE * TICKS_PER_LINE {
            continue;
        }
        runner.talked_until = until;
        let text = say.chars().filter(|c| !c.is_control()).take(MAX_LINE_CHARS).collect();
        let (me, from) = (tick.id(), runner.name.clone());
        let line = Line { from, avatar: me, text, to };
        match to {
            To::Everyone => tick.emit(Audience::Everyone, line),
            To::Near => tick.emit_near(EARSHOT_M, line),
            To::Player(other) => {
                if other != me {
                    tick.emit(Audience::Player(other), line.clone());
                }
                tick.emit(Audience::Player(me), line);
            }
        }
    }
}
