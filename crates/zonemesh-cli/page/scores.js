// The scoreboard: the richest players in view, and always you.

/** @import { View } from "./protocol.js" */
/** @import { Status } from "./zonemesh.js" */
import { find, setText, stamp } from "./dom.js";
import { colourOf } from "./theme.js";

const MOST_ROWS = 7;

const list = find("#scores", HTMLOListElement);
let shown = "";

/**
 * @param {View} view
 * @param {Status | null} status
 */
export function showScores(view, status) {
  const ranked = view.entities
    .filter((entity) => entity.kind === "player")
    .sort((a, b) => b.coins - a.coins || a.id.localeCompare(b.id));
  const top = ranked.slice(0, MOST_ROWS);
  const me = ranked.find((player) => player.id === view.me);
  if (me && !top.includes(me)) top[MOST_ROWS - 1] = me;
  const rows = top.map(({ id, name, coins, away }) => ({
    name,
    coins,
    colour: colourOf(id),
    marks: {
      away,
      me: id === view.me,
      tagged: id === view.me && name.toLowerCase() !== "you",
      owner: id === status?.owner?.avatar,
      standby: status?.standbys.some((host) => host.avatar === id) ?? false,
    },
  }));

  // Most views change no score, and rebuilding the list costs a layout.
  const digest = JSON.stringify(rows);
  if (digest === shown) return;
  shown = digest;

  const best = Math.max(1, top[0]?.coins ?? 0);
  list.replaceChildren(
    ...rows.map(({ name, coins, colour, marks }) => {
      const row = stamp("#score-row");
      for (const [mark, on] of Object.entries(marks)) row.classList.toggle(mark, on);
      row.style.setProperty("--colour", colour);
      row.style.setProperty("--share", `${(100 * coins) / best}%`);
      find("use", SVGUseElement, row).setAttribute("href", marks.owner ? "#crown" : "#shield");
      setText(find("bdi", HTMLElement, row), name);
      setText(find("b", HTMLElement, row), String(coins));
      return row;
    }),
  );
}
