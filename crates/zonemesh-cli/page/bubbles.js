// Speech bubbles: each player's newest line, over their head for as long as it takes to read.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Line, Player } from "./protocol.js" */
import { playerRadius } from "./sprites.js";
import { FONT, NIGHT, colourOf } from "./theme.js";

const SHORTEST_MS = 3000;
const MS_PER_LETTER = 40;
const FADE_MS = 250;
const TYPE = `500 12px ${FONT}`;
const MOST_ROWS = 3;
const WIDEST_PX = 170;
const ROW_PX = 15;
const PAD_PX = 9;
const TAIL_PX = 5;
const SIDE_MARGIN_PX = 4;
// The canvas reaches under the masthead.
const TOP_MARGIN_PX = 20;
// Clear of the crown above a player and of the name below.
const CLEARANCE_PX = 26;

export class Bubbles {
  /** @type {Map<string, {text: string, until: number, rows?: string[]}>} */
  #said = new Map();

  /**
   * @param {Line} line
   * @param {number} now
   */
  add({ avatar, text }, now) {
    if (!avatar) return;
    // Put last, so that the newest is drawn on top.
    this.#said.delete(avatar);
    this.#said.set(avatar, { text, until: now + SHORTEST_MS + text.length * MS_PER_LETTER });
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   * @param {Player[]} players
   * @param {{width: number, height: number}} canvas
   * @param {number} now
   */
  draw(pen, camera, players, { width, height }, now) {
    pen.save();
    pen.font = TYPE;
    for (const [id, said] of this.#said) {
      if (now >= said.until) this.#said.delete(id);
      const speaker = players.find((player) => player.id === id);
      if (!speaker || now >= said.until) continue;
      const head = camera.project(speaker);
      if (head.x < 0 || head.x > width || head.y < 0 || head.y > height) continue;
      said.rows ??= wrap(pen, said.text);
      pen.globalAlpha = Math.min(1, (said.until - now) / FADE_MS);
      bubble(pen, head, playerRadius(camera.scale) + CLEARANCE_PX, said.rows, colourOf(id), width);
    }
    pen.restore();
  }
}

/**
 * Breaks at spaces where it can. What does not fit is left to the log.
 * @type {(pen: CanvasRenderingContext2D, text: string) => string[]}
 */
function wrap(pen, text) {
  const rows = [];
  let row = "";
  for (const letter of text.trim().replace(/\s+/g, " ")) {
    if (letter !== " " && pen.measureText(row + letter).width > WIDEST_PX) {
      if (rows.length === MOST_ROWS - 1) return [...rows, `${row.trimEnd()}…`];
      const cut = row.lastIndexOf(" ") + 1 || row.length;
      rows.push(row.slice(0, cut).trimEnd());
      row = row.slice(cut);
    }
    row += letter;
  }
  return [...rows, row];
}

/**
 * Hangs below a player who has no room above.
 * @type {(pen: CanvasRenderingContext2D, head: Point, reach: number, rows: string[], colour: string, room: number) => void}
 */
function bubble(pen, head, reach, rows, colour, room) {
  const width = Math.max(2 * PAD_PX, ...rows.map((row) => pen.measureText(row).width)) + 2 * PAD_PX;
  const height = rows.length * ROW_PX + PAD_PX;
  const above = head.y - reach - height >= TOP_MARGIN_PX;
  const down = above ? 1 : -1;
  const base = head.y - down * reach;
  const top = above ? base - height : base;
  const left = Math.max(SIDE_MARGIN_PX, Math.min(room - SIDE_MARGIN_PX - width, head.x - width / 2));
  const inset = PAD_PX + TAIL_PX;
  const tail = Math.max(left + inset, Math.min(left + width - inset, head.x));
  pen.save();
  pen.beginPath();
  pen.roundRect(left, top, width, height, PAD_PX);
  pen.moveTo(tail - TAIL_PX, base);
  pen.lineTo(tail, base + down * TAIL_PX);
  pen.lineTo(tail + TAIL_PX, base);
  pen.fillStyle = colour;
  pen.fill();
  // Stacked accents would climb out of the bubble.
  pen.clip();
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillStyle = NIGHT;
  rows.forEach((row, index) => pen.fillText(row, left + width / 2, top + PAD_PX / 2 + (index + 0.5) * ROW_PX));
  pen.restore();
}
