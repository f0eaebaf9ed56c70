// The colours and type that the canvases share with style.css, and each player's colour.

/** @import { View } from "./protocol.js" */

export const NIGHT = "#090e14";
export const TEXT = "#edf0ee";
export const SOFT = "#a3b2bd";
export const GOLD = "#f5c66b";
export const TEAL = "#74d9c8";
export const CORAL = "#ff8573";
export const FONT = getComputedStyle(document.body).fontFamily;

// No gold, teal or white: those mean the owner, a standby and you.
export const PALETTE = ["#7db4ff", "#f58fb8", "#a9dc7c", "#b79cff", "#ff9f70", "#62cdf0", "#e08ff0", "#f07178"];

/** @type {Map<string, string>} */
let colours = new Map();

/**
 * Gives each newcomer the least used colour; the others keep theirs while in view.
 * @param {View} view
 */
export function assignColours(view) {
  const ids = new Set(view.entities.filter((e) => e.kind === "player" && e.id !== view.me).map((e) => e.id));
  colours = new Map([...colours].filter(([id]) => ids.has(id)));
  /** @param {string} colour */
  const uses = (colour) => [...colours.values()].filter((used) => used === colour).length;
  for (const id of ids) {
    if (!colours.has(id)) colours.set(id, PALETTE.reduce((a, b) => (uses(b) < uses(a) ? b : a)));
  }
  if (view.me) colours.set(view.me, TEXT);
}

/** @param {string} id */
export function colourOf(id) {
  return colours.get(id) ?? SOFT;
}
